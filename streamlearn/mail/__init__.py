"""From the bytes of a mail to its excerpt, and from there to features."""

from typing import TYPE_CHECKING

from streamlearn.lazy import lazy_names

if TYPE_CHECKING:
    from streamlearn.mail.encoder import SentenceEncoder
    from streamlearn.mail.excerpt import Excerpt, Mail, fields, sender
    from streamlearn.mail.excerpt_writing import MAX_EXCERPT
    from streamlearn.mail.features import MailFeatures
    from streamlearn.mail.reading import read_mail, read_mails
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "encoder": "SentenceEncoder",
            "excerpt": "Excerpt Mail fields sender",
            "excerpt_writing": "MAX_EXCERPT",
            "features": "MailFeatures",
            "reading": "read_mail read_mails",
        },
    )

__all__ = [
    "MAX_EXCERPT",
    "Excerpt",
    "Mail",
    "MailFeatures",
    "SentenceEncoder",
    "fields",
    "read_mail",
    "read_mails",
    "sender",
]
