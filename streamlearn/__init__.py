"""A streaming spam filter and online-learning library."""

from typing import TYPE_CHECKING

from streamlearn.errors import StreamlearnError, TryAgain
from streamlearn.lazy import lazy_names

if TYPE_CHECKING:
    from streamlearn.filter import SpamFilter
    from streamlearn.mail import MailFeatures, SentenceEncoder
else:
    __getattr__ = lazy_names(
        __name__, {"filter": "SpamFilter", "mail": "MailFeatures SentenceEncoder"}
    )

__all__ = ["MailFeatures", "SentenceEncoder", "SpamFilter", "StreamlearnError", "TryAgain"]
