"""All state is this fold over the journal: the same records give the same model and ledger."""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec

from streamlearn.pipeline.database import clear, read_state, write_state
from streamlearn.pipeline.join import Join
from streamlearn.pipeline.journal import (
    Backlog,
    Block,
    Consumed,
    Entry,
    Epoch,
    Gap,
    Invalid,
    Label,
    ModelPart,
    Rollback,
    chunks,
)
from streamlearn.pipeline.learn import AbsentGuest, GuestNamed, Learner
from streamlearn.pipeline.ledger import Ledger
from streamlearn.pipeline.mail_store import block_id
from streamlearn.pipeline.settings import DAY, Settings


class Fold:
    """Resumes from the database's last checkpoint, or from nothing if it has none."""

    def __init__(self, db: sqlite3.Connection, guest: GuestNamed = AbsentGuest) -> None:
        self.db = db
        if (saved := read_state(db, "ledger")) is None:
            clear(db)  # of what a restore that was cut short has left
        self.ledger = msgspec.json.decode(saved or b"{}", type=Ledger)
        weights = msgspec.json.decode(read_state(db, "aggregators") or b"[]")
        self.join = Join(db, self.ledger)
        self.learner = Learner(self.ledger, read_state(db, "model"), weights, guest)

    def apply(self, offset: int, time: int, entries: Iterable[Entry]) -> None:
        """Fold one journal record, which the broker appended at `time`."""
        ledger = self.ledger
        ledger.advance(offset, time)
        for index, entry in enumerate(entries):
            match entry:
                case Block():
                    ledger.count(entry)
                    for lesson in self.join.add_block(block_id(offset, index), entry):
                        self.learner.learn(lesson)
                case Label():
                    for lesson in self.join.add_label(entry):
                        self.learner.learn(lesson)
                case Invalid(kind="emails"):
                    ledger.invalid_emails += 1
                case Invalid():
                    ledger.labels["invalid"] += 1
                case Gap():
                    ledger.gaps[entry.kind] += entry.offsets
                case Consumed():
                    ledger.consumed |= entry.offsets
                case Backlog(emails=int(oldest)):
                    ledger.note_unread_mail(oldest)
                case Epoch():
                    self._open_epoch(entry.settings)
                case ModelPart():
                    row = (entry.rollback, entry.number, ledger.time, entry.data)
                    self.db.execute("INSERT INTO model_parts VALUES (?, ?, ?, ?)", row)
                case Rollback():
                    self._roll_back(entry)
        self.join.expire()
        ledger.offset = offset + 1

    def checkpoint(self) -> None:
        """Commit, in one step, all that was folded and the offset it reaches."""
        weights = [aggregator.state.tolist() for aggregator in self.learner.aggregators]
        write_state(self.db, "aggregators", msgspec.json.encode(weights))
        write_state(self.db, "ledger", msgspec.json.encode(self.ledger))
        write_state(self.db, "model", self.learner.model.to_bytes())
        self.join.mails.save()
        self.db.commit()

    def as_rollback(self, name: str) -> Iterator[Entry]:
        """The entries that make any other fold take this one's model."""
        data = msgspec.msgpack.encode((self.learner.model.to_bytes(), self.join.standing.taught()))
        parts = chunks(data)
        for number, part in enumerate(parts):
            yield ModelPart(name, number, part)
        yield Rollback(name, len(parts), through=self.ledger.offset)

    def _open_epoch(self, settings: Settings) -> None:
        # Workers that start together each announce the same settings.
        if self.ledger.epoch == 0 or settings != self.ledger.settings:
            self.ledger.epoch += 1
            self.ledger.settings = settings
            self.learner.load(self.learner.model.to_bytes())

    def _roll_back(self, rollback: Rollback) -> None:
        query = "SELECT data FROM model_parts WHERE rollback = ? ORDER BY number"
        parts = [data for (data,) in self.db.execute(query, (rollback.name,))]
        self.db.execute(
            "DELETE FROM model_parts WHERE rollback = ? OR time < ?",  # also those left unfinished
            (rollback.name, self.ledger.time - DAY * 1000),
        )
        if len(parts) != rollback.parts:
            return
        self.ledger.epoch += 1
        self.ledger.rollbacks += 1
        model, taught = msgspec.msgpack.decode(b"".join(parts), type=tuple[bytes, bytes])
        self.learner.load(model)
        for lesson in self.join.after_rollback(taught, from_offset=rollback.through):
            self.learner.learn(lesson)
