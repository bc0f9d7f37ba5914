"""The mail that waits for an operator's review, and the entries that carry the answers."""

from collections.abc import Iterator

from streamlearn.engine.fold import Fold
from streamlearn.engine.store.mails import StoredMail
from streamlearn.journal.entries import Entry, Label, MailMatch, Review


def drawn_mail(fold: Fold) -> Iterator[StoredMail]:
    """The mail that was drawn by lot and has no review, the oldest first.

    Neither the order nor the choice depends on a mail's text, verdict or labels, so the estimates
    hold wherever the reviewer stops.
    """
    query = (
        "SELECT block, slot FROM audits JOIN blocks ON block = id WHERE NOT reviewed "
        "ORDER BY block, slot"
    )
    for block_id, slot in fold.db.execute(query):
        if not (mail := fold.join.mails.at(block_id, slot)).summary.is_erased:
            yield mail


def unsure_mail(fold: Fold) -> Iterator[StoredMail]:
    """The unsure mail that has no label, the newest first, with one copy of each."""
    seen = set()
    for mail in fold.join.mails.mentioning("unsure"):
        summary = mail.summary
        if summary.served and summary.served.verdict == "unsure":
            name, stored = (summary.key, summary.fingerprint), fold.join.labels.get(mail)
            if name not in seen and (stored is None or stored.current.value is None):
                seen.add(name)
                yield mail


def answer_entries(
    mail: StoredMail, drawn: bool, value: bool | None, previous: bool | None = None
) -> list[Entry]:
    """The entries for an answer, which may replace this reviewer's previous one.

    None says that the reviewer cannot tell.
    """
    entries: list[Entry] = [Review(mail.block_id, mail.slot, value)] if drawn else []
    if value != previous:
        delivery = mail.block.source, mail.summary.number
        match = MailMatch(mail.summary.fingerprint, None, delivery)
        entries.append(Label(*delivery, value, automatic=False, match=match))
    return entries
