"""Finds mail that is given as both spam and ham."""

from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.mail import Mail
from streamlearn.mail.gateways.subject_tags import untagged
from streamlearn.mail.mime.headers import split_headers
from streamlearn.mail.mime.storage import as_sent
from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import HEAD
from streamlearn.mailboxes.warnings import log

BODY_START = 2048  # bytes

Flags = NDArray[np.bool_]


def identity(mail: bytes) -> int:
    """Return a number that a mail's copies share. Only its first HEAD bytes are looked at."""
    raw = as_sent(mail[:HEAD])
    (sender, subject, message_id, *_), start, end = split_headers(raw)
    body = raw[start : min(end, start + BODY_START)]
    # Gateways tag the subject, so it counts only where there is no id.
    return xxh3_64_intdigest(b"\n".join((sender, message_id or untagged(subject), body))) >> 1


def resolve(identities: NDArray[np.int64], is_spam: Flags) -> tuple[Flags, str]:
    """Choose which copies to skip of the mails that have both labels, and say why.

    If most of one label's mail has the other label too, it is a selection from the other, as Junk
    is from All Mail, and its label stands. Otherwise there is no telling which label is right.
    """
    both = np.isin(identities, np.intersect1d(identities[is_spam], identities[~is_spam]))
    selections = [
        label
        for label in LABEL_NAMES
        if 2 * both[is_spam == label].sum() > (is_spam == label).sum()
    ]
    if len(selections) == 2:
        raise StreamlearnError(
            "most of the mail is given as both spam and ham; keep the two kinds in separate "
            "mailboxes, and name each once"
        )
    for label in selections:
        kept, skipped = LABEL_NAMES[label], LABEL_NAMES[not label]
        why = f"given as both spam and ham, like most of the {kept}; skipped as {skipped}"
        return both & (is_spam != label), why
    return both, "skipped: given as both spam and ham"


class ConflictCounter:
    """Counts the mails that a stream gives under both labels, as a table or an index may."""

    def __init__(self) -> None:
        self._fingerprints = {True: array("q"), False: array("q")}

    def add(self, examples: Iterable[Example], mails: Iterable[Mail]) -> None:
        """Note these examples, of which `mails` are the parsed form."""
        for example, mail in zip(examples, mails, strict=True):
            if example.label is not None:
                self._fingerprints[example.label].append(mail.fingerprint)

    def warn(self) -> None:
        """Log a warning if there were any."""
        if count := len(np.intersect1d(self._fingerprints[True], self._fingerprints[False])):
            log.warning("Mails given as both spam and ham, and used as both: %s.", f"{count:,}")
