"""A streaming spam filter and online-learning library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamlearn.errors import StreamlearnError

if TYPE_CHECKING:
    from streamlearn.filter import SpamFilter
    from streamlearn.mail import MailFeatures

__all__ = ["MailFeatures", "SpamFilter", "StreamlearnError"]

_HOMES = {"SpamFilter": "streamlearn.filter", "MailFeatures": "streamlearn.mail"}


def __getattr__(name: str) -> Any:
    # Importing numba takes longer than `streamlearn --help` may.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
