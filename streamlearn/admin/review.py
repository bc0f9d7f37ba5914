"""The mail that waits for an operator's review, and the entries that carry the answers."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from streamlearn.engine.fold import Fold
from streamlearn.engine.store.mails import StoredMail
from streamlearn.journal.entries import Entry, Label, MailMatch, Review

ROUND = 50  # mails, of which a round offers 20
LEANING = 0.5  # the score above which a mail leans toward spam


class Item(NamedTuple):
    """A mail to review, whether it was drawn by lot, and when it was served."""

    mail: StoredMail
    drawn: bool
    date: float


def review_queue(
    fold: Fold, limit: int, only: str | None = None, among: Sequence[StoredMail] | None = None
) -> list[Item]:
    """What was drawn by lot, then unsure mail. On probation, that starts with what ends it.

    `only` is "drawn" or "unsure". Unsure mail is sought `among` these, the newest first, or else by
    a scan of the store.
    """
    drawn = {} if only == "unsure" else _by_place(islice(drawn_mail(fold), limit))
    mails, date_of = drawn, fold.ledger.clock.date_of
    if only != "drawn":
        first = islice(probation_mail(fold, among), limit if fold.model.filter.probation else 0)
        mails = drawn | _by_place(first) | _by_place(islice(unsure_mail(fold, among), limit))
    chosen = islice(mails.items(), limit)
    return [Item(mail, place in drawn, date_of(mail.time) / 1000) for place, mail in chosen]


def item_of(fold: Fold, mail: StoredMail) -> Item:
    """A mail as the queue gives it, whether or not it still waits."""
    query = "SELECT 1 FROM audits WHERE block = ? AND slot = ?"
    drawn = fold.db.execute(query, (mail.block_id, mail.slot)).fetchone()
    return Item(mail, bool(drawn), fold.ledger.clock.date_of(mail.time) / 1000)


def _by_place(mails: Iterator[StoredMail]) -> dict[tuple[int, int], StoredMail]:
    return {(mail.block_id, mail.slot): mail for mail in mails}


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


def unsure_mail(fold: Fold, among: Sequence[StoredMail] | None = None) -> Iterator[StoredMail]:
    """The unsure mail that has no label, the newest first, with one copy of each."""
    seen = set()
    for mail in fold.join.mails.mentioning("unsure") if among is None else among:
        summary = mail.summary
        if summary.served and summary.served.verdict == "unsure":
            name, stored = (summary.key, summary.fingerprint), fold.join.labels.get(mail)
            if name not in seen and (stored is None or stored.current.value is None):
                seen.add(name)
                yield mail


def probation_mail(fold: Fold, among: Sequence[StoredMail] | None = None) -> Iterator[StoredMail]:
    """The mail whose review ends probation soonest: the newest that scored as spam.

    Half is the most doubtful, since wanted mail that would be blocked is likeliest to be there.
    """
    if fold.model.filter.untrained:  # it needs a label of ham, which the others may not give
        yield from sorted(islice(unsure_mail(fold, among), ROUND), key=_score)[:1]
    leaning = (mail for mail in unsure_mail(fold, among) if _score(mail) > LEANING)
    passed_over: list[StoredMail] = []
    while some := sorted(islice(leaning, ROUND), key=_score):
        doubtful, others = some[: ROUND // 5], some[ROUND // 5 :]
        yield from doubtful + others[::4]
        passed_over += (mail for place, mail in enumerate(others) if place % 4)
    yield from passed_over


def _score(mail: StoredMail) -> float:
    return mail.summary.served.score if mail.summary.served else 0.0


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
        entries.append(Label(*delivery, value, automatic=False, match=match, reviewed=True))
    return entries
