"""The join stage: labels meet their mail, and each label gets exactly one outcome."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.pipeline.journal import Block, Label
from streamlearn.pipeline.label_store import EarlyLabels, Held, Standing, StandingLabels
from streamlearn.pipeline.ledger import Ledger
from streamlearn.pipeline.mail_store import MailStore, Stored

MAX_EARLY_LABELS = 2_000_000
# More than a journal record brings, yet few enough that the loop goes on after a long stop.
EXPIRED_AT_ONCE = 5000


class Lesson(NamedTuple):
    """A change to a mail's label, for the learn stage."""

    excerpt: bytes
    label: Standing
    charged: bool | None  # the label that the ledger holds so far
    taught: bool | None  # and the one that the model does


def outcome_of(label: Label, standing: Standing) -> str:
    """What a label does to the one that stands: a person outranks automation, else last wins."""
    if label.value == standing.value:
        return "duplicate"
    if standing.value is None:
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
        ledger, held = self._ledger, self.standing.get(mail)
        old, taught = held or Held(
            Standing(None, True, mail.block.epoch, mail.receipt.served), None
        )
        outcome = outcome_of(label, old)
        ledger.labels[outcome] += 1
        if outcome == "overruled" or (held is None and label.value is None):
            return
        if held is None:
            ledger.label_delays.observe((ledger.time - mail.time) / 1000)
        # An automatic duplicate leaves a person's label theirs.
        automatic = label.automatic and (old.automatic or outcome != "duplicate")
        new = Standing(label.value, automatic, old.epoch, old.served)
        if (new, new.value) != held:
            self.standing.put(mail, new, ledger.offset, turn=sum(ledger.labels.values()))
            yield Lesson(mail.excerpt, new, old.value, taught)

    def expire(self) -> None:
        """Let go of what has waited too long or does not fit, oldest first."""
        ledger, settings = self._ledger, self._ledger.settings
        window_start = ledger.time - settings.label_window * 1000
        removed, least = None, self.mails.count - EXPIRED_AT_ONCE
        while self.mails.count > least and (oldest := self.mails.oldest()):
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
        dropped = self.early.drop(waited_enough, MAX_EARLY_LABELS, limit=EXPIRED_AT_ONCE)
        ledger.labels["unmatched"] += dropped

    def recent(self, limit: int, from_offset: int = 0) -> Iterator[tuple[Stored, Held]]:
        """The stored mails that were last labelled, in that order."""
        for name in self.standing.latest(from_offset, limit):
            mail = self.mails.copy_in(*name)
            if held := self.standing.get(mail):
                yield mail, held

    def after_rollback(self, taught: bytes, from_offset: int) -> Iterator[Lesson]:
        """Note what the new model has learned, and give it the labels that came since."""
        self.standing.set_taught(taught)
        for mail, (label, learned) in self.recent(-1, from_offset):
            self.standing.put(mail, label, self._ledger.offset, sum(self._ledger.labels.values()))
            yield Lesson(mail.excerpt, label, label.value, learned)
