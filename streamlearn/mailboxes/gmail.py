"""Tells spam from wanted mail in Gmail's export, which keeps both in one mbox."""

import re
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from streamlearn.mail.mime.encoded_words import decode_header
from streamlearn.mailboxes.folder_names import JUNK, TRASH


class Filed(IntEnum):
    """Where Gmail had filed a mail."""

    UNKNOWN = 0  # it is not from Gmail
    KEPT = 1
    SPAM = 2
    DISCARDED = 3  # deleted, or never mail at all: a draft or a chat


# The export names its labels in the account's language.
_NEVER_MAIL = (
    "chat chats draft drafts entwürfe brouillons borradores bozze rascunhos concepten черновики "
    "下書き 草稿"
)
_LABELS = {
    name.lower(): filed
    for names, filed in ((JUNK, Filed.SPAM), ((*TRASH, *_NEVER_MAIL.split()), Filed.DISCARDED))
    for name in names
}
_HEADER = re.compile(
    rb"\nX-(?:Gmail-Labels|GMAIL-LABELS):([^\n]{0,998}(?:\n[ \t][^\n]{0,998}){0,9})"
)
_LABEL = re.compile(r'"[^"]*"|[^,\s][^,]*')  # one that holds a comma is in quotes

SKIPPED = {
    Filed.KEPT: "skipped: Gmail does not label it as spam; give this mailbox with --ham to read it",
    Filed.SPAM: "skipped: Gmail labels it as spam; give this mailbox with --spam to read it",
    Filed.DISCARDED: "skipped: Gmail labels it as deleted, a draft or a chat",
}


def filed(headers: bytes) -> Filed:
    """Read a mail's X-Gmail-Labels header.

    >>> filed(b"X-GM-THRID: 1\\nX-Gmail-Labels: Spam,Unread\\n").name
    'SPAM'
    """
    if not (header := _HEADER.search(b"\n" + headers)):
        return Filed.UNKNOWN
    value = decode_header(b" ".join(header[1].split())).decode(errors="replace").lower()
    found = {_LABELS.get(label.strip('"\\ ')) for label in _LABEL.findall(value)}
    return next((kind for kind in (Filed.SPAM, Filed.DISCARDED) if kind in found), Filed.KEPT)


def misfiled(mailbox: NDArray[np.int64], is_spam: bool) -> NDArray[np.bool_]:
    """Mark the mails that are not of the kind that a mailbox was given as, from their `Filed`.

    If none is of that kind, the user has picked them against Gmail's verdict, and none is marked.
    """
    fitting = mailbox == (Filed.SPAM if is_spam else Filed.KEPT)
    unknown = mailbox == Filed.UNKNOWN
    is_mixed = fitting.any() or (unknown.any() and not is_spam)
    marked: NDArray[np.bool_] = ~(fitting | unknown) & is_mixed
    return marked
