"""Turns scored mail and feedback into the journal entries that record them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from streamlearn.engine.records import Email, Feedback
from streamlearn.filter import Served
from streamlearn.journal.entries import (
    BY_ID,
    Block,
    BlockMail,
    Label,
    MailMatch,
    pack_excerpts,
)
from streamlearn.journal.ids import clean_id, id_key, source_key, split_delivery, training_key
from streamlearn.mail import Excerpt, Mail
from streamlearn.usernames import user_name

# More mails to a block compress better; fewer are quicker to unpack for one label.
BLOCK_MAILS = 16
TRAINING_EPOCH = 0  # no epoch has served training mail


class PendingMail(NamedTuple):
    """A mail on its way into a block."""

    summary: BlockMail
    excerpt: Excerpt


def served_mail(number: int, name: str, email: Email, served: Served) -> PendingMail:
    """The receipt of a mail that got this id, and this number for its delivery."""
    mail, others = email.mail, (email.mail.message_id, email.queue_id)
    aliases = tuple(id_key(clean_id(other) or "") for other in others if other and other != name)
    known = (id_key(name), mail.fingerprint, number, served, mail.refused, aliases, email.user)
    return PendingMail(BlockMail(*known), mail.excerpt)


def training_mail(number: int, mail: Mail, user: str | None = None) -> PendingMail:
    """A mail that came with its label, to be learned if no served copy of it is stored."""
    key = training_key(mail.fingerprint)
    summary = BlockMail(key, mail.fingerprint, number, None, mail.refused, (), user_name(user))
    return PendingMail(summary, mail.excerpt)


def blocks_of(source: str, epoch: int, mails: Sequence[PendingMail]) -> Iterator[Block]:
    """The blocks that hold these mails, whose numbers must rise."""
    for start in range(0, len(mails), BLOCK_MAILS):
        summaries, excerpts = zip(*mails[start : start + BLOCK_MAILS], strict=True)
        yield Block(source_key(source), epoch, list(summaries), pack_excerpts(excerpts))


def label_entry(feedback: Feedback) -> Label:
    """The entry for a label, or a ValueError if it names no mail."""
    match = None
    if feedback.delivery is not None:
        key, number = _delivery_keys(feedback.delivery)
    elif mail := feedback.mail:
        key, number = training_key(mail.fingerprint), BY_ID
        stamp, name = None, clean_id(mail.message_id)
        with suppress(ValueError):
            stamp = _delivery_keys(feedback.stamp) if feedback.stamp else None
        match = MailMatch(mail.fingerprint, id_key(name) if name else None, stamp)
    elif name := clean_id(feedback.id):
        key, number = id_key(name), BY_ID
    else:
        raise ValueError("the record names no mail: it needs an id, a delivery, a mail or a key")
    said = (feedback.value, feedback.automatic, user_name(feedback.user))
    return Label(key, number, *said, match, feedback.request)


def _delivery_keys(delivery: str) -> tuple[int, int]:
    source, number = split_delivery(delivery)
    return source_key(source), number
