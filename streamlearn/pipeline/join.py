"""The join stage: labels meet their mail, and each label gets exactly one outcome."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.pipeline.journal import Block, Label
from streamlearn.pipeline.label_store import EarlyLabels, Standing, StandingLabels
from streamlearn.pipeline.ledger import Ledger
from streamlearn.pipeline.mail_store import MailStore, Stored

MAX_EARLY_LABELS = 2_000_000


class Lesson(NamedTuple):
    """A change to a mail's label, for the learn stage."""

    excerpt: bytes
    label: Standing


def outcome_of(label: Label, standing: Standing | None) -> str:
    """What a label does to the one that stands: a person outranks automation, else last wins."""
    if label.value == (standing.value if standing else None):
        return "duplicate"
    if standing is None or standing.value is None:
        return "joined"
    if label.automatic and not standing.automatic:
        return "overruled"
    return "retracted" if label.value is None else "corrected"


class Join:
    def __init__(self, db: sqlite3.Connection, ledger: Ledger) -> None:
        self.mails = MailStore(db)
        self.standing = StandingLabels(db)
        self.early = EarlyLabels(db)
        self._ledger = ledger

    def add_block(self, block_id: int, block: Block) -> Iterator[Lesson]:
        """Keep the block's mail, and join the labels that were waiting for it."""
        self.mails.add(block_id, self._ledger.time, block)
        for label in self.early.take_for(block):
            yield from self.add_label(label)

    def add_label(self, label: Label) -> Iterator[Lesson]:
        match self.mails.named_by(label):
            case []:
                self.early.add(label, self._ledger.running_time)
            case [mail]:
                yield from self._apply(label, mail)
            case _:
                self._ledger.labels["ambiguous"] += 1

    def _apply(self, label: Label, mail: Stored) -> Iterator[Lesson]:
        ledger = self._ledger
        old = self.standing.get(mail)
        outcome = outcome_of(label, old)
        ledger.labels[outcome] += 1
        if outcome == "duplicate" and old and old.automatic and not label.automatic:
            self.standing.promote(mail, old)
        if outcome in ("duplicate", "overruled"):
            return
        if old is None:
            ledger.label_delays.observe((ledger.time - mail.time) / 1000)
            old = Standing(None, False, None, mail.block.epoch, mail.receipt.served)
        new = Standing(label.value, label.automatic, old.value, old.epoch, old.served)
        self.standing.put(mail, new, ledger.offset, turn=sum(ledger.labels.values()))
        yield Lesson(mail.excerpt, new)

    def expire(self) -> None:
        """Let go of what has waited too long or does not fit, oldest first."""
        ledger, settings = self._ledger, self._ledger.settings
        window_start = ledger.time - settings.label_window * 1000
        removed = None
        while oldest := self.mails.oldest():
            block_id, time = oldest
            if time < window_start:
                self.mails.remove(block_id)
            elif self.mails.size > settings.store_cap:
                ledger.evicted_by_cap += self.mails.remove(block_id)
            else:
                break
            removed = block_id
        if removed is not None:
            self.standing.release(before_block=removed + 1)
        waited_enough = ledger.running_time - int(settings.label_wait * 1000)
        ledger.labels["unmatched"] += self.early.drop(waited_enough, MAX_EARLY_LABELS)

    def lessons(self, from_offset: int = 0, limit: int = -1) -> Iterator[Lesson]:
        """The last change to each stored mail's label, in the order given."""
        for block_id, key, fingerprint, label in self.standing.latest(from_offset, limit):
            yield Lesson(self.mails.copy_in(block_id, key, fingerprint).excerpt, label)
