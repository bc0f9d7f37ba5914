"""Labels on disk: each stored mail's current label, and labels that came before their mail."""

import sqlite3
import struct
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamlearn.engine.store.mails import StoredMail
from streamlearn.filter import Served
from streamlearn.filter.users.votes import Heard, Vote, Votes
from streamlearn.journal.entries import BY_ID, Block, Label
from streamlearn.journal.ids import training_key

FORGOTTEN = "A forgotten user"  # no user's name has a capital letter


class LabelNote(msgspec.Struct, frozen=True, array_like=True):
    """One label that came for a mail: when, what it said, from whom, and what came of it."""

    time: int
    value: bool | None
    automatic: bool
    user: str | None
    outcome: str
    offset: int = 0  # in the journal
    turn: int = 0  # orders all labels
    alias: str | None = None
    reviewed: bool = False
    sampled: bool = False

    @property
    def vote(self) -> Vote:
        """What it said, and who said it."""
        return Vote(self.value, self.automatic, self.user, self.alias, self.reviewed, self.sampled)


class CurrentLabel(msgspec.Struct, array_like=True, frozen=True):
    """A mail's effective label, with the verdict that it was counted against."""

    value: bool | None
    automatic: bool
    epoch: int
    served: Served | None
    history: tuple[LabelNote, ...] = ()
    adoptable: bool = False  # it came with its mail, and a served copy may yet take it over
    earlier_differs: bool = False  # whether the frozen model gave the other verdict
    by_users: Votes | None = None  # all votes, if a user has one

    @property
    def votes(self) -> Votes:
        """The labels that stand on the mail."""
        return self.by_users or Votes(self.value, self.automatic)

    def with_votes(self, votes: Votes) -> "CurrentLabel":
        """The label that these votes add up to."""
        by_users = votes if votes.users else None
        return replace(self, value=votes.effective, automatic=votes.automatic, by_users=by_users)


class StoredLabel(NamedTuple):
    """A mail's current label, and what the model knows of its labels."""

    current: CurrentLabel
    heard: Heard  # a rollback takes votes from it, and an import the label that was taught


_decode_label = msgspec.msgpack.Decoder(CurrentLabel).decode
_decode_votes = msgspec.msgpack.Decoder(Votes).decode
_TAUGHT = struct.Struct("<qq?")  # key, fingerprint, label
_BY_NAME = "WHERE key = ? AND fingerprint = ?"

HeardRows = list[tuple[bytes, int, int]]  # the votes, key and fingerprint of each mail


def _optional_bool(value: int | None) -> bool | None:
    return None if value is None else bool(value)


class LabelStore:
    """One label for all copies of a mail, kept as long as any copy is."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.create_function("training_key", 1, training_key, deterministic=True)

    def get(self, mail: StoredMail) -> StoredLabel | None:
        """The mail's label, if it has ever had one."""
        query = f"SELECT label, taught, heard FROM labels {_BY_NAME}"
        row = self._db.execute(query, mail.name).fetchone()
        if row is None:
            return None
        label, taught = _decode_label(row[0]), _optional_bool(row[1])
        votes = _decode_votes(row[2]) if row[2] else Votes(taught, label.automatic)  # format 1
        return StoredLabel(label, Heard(votes, taught))

    def of_names(self, names: Sequence[tuple[int, int]]) -> dict[tuple[int, int], CurrentLabel]:
        """The labels of the mails with these keys and fingerprints, where they have one."""
        if not names:
            return {}
        query = (
            f"SELECT key, fingerprint, label FROM (VALUES {','.join(['(?, ?)'] * len(names))}) "
            "CROSS JOIN labels ON key = column1 AND fingerprint = column2"
        )
        rows = self._db.execute(query, [half for name in names for half in name])
        return {(key, mark): _decode_label(label) for key, mark, label in rows}

    def put(self, mail: StoredMail, label: CurrentLabel) -> None:
        """Store a label that has just got a note. The model has yet to hear of it."""
        note = label.history[-1]
        self._db.execute(
            "INSERT INTO labels VALUES (?1, ?2, ?3, ?4, NULL, ?5, ?6, NULL) "
            "ON CONFLICT (key, fingerprint) "
            "DO UPDATE SET block = ?3, label = ?4, journal_offset = ?5, turn = ?6",
            (*mail.name, mail.block_id, msgspec.msgpack.encode(label), note.offset, note.turn),
        )

    def set_heard(self, news: Sequence[tuple[StoredMail, Heard]]) -> None:
        """Record what the model now knows of each mail's labels."""
        rows = [(now.taught, msgspec.msgpack.encode(now.votes), *mail.name) for mail, now in news]
        self._db.executemany(f"UPDATE labels SET taught = ?, heard = ? {_BY_NAME}", rows)

    def replace(self, key: int, mail: StoredMail, label: CurrentLabel) -> None:
        """Give this mail the row that it, or a copy with this key, has. The model is not taught."""
        new = (mail.summary.key, mail.block_id, msgspec.msgpack.encode(label))
        self._db.execute(
            "UPDATE labels SET key = ?, block = ?, label = ? WHERE key = ? AND fingerprint = ?",
            (*new, key, mail.summary.fingerprint),
        )

    def of_training_copies(self, fingerprints: Sequence[int]) -> dict[int, CurrentLabel]:
        """By fingerprint, the labels that came with their mail and have met no served copy."""
        # The second column makes it two seeks for each, however many copies have a label.
        query = (
            "SELECT fingerprint, (SELECT label FROM labels WHERE fingerprint = found.fingerprint "
            "AND key = training_key(found.fingerprint)) FROM (SELECT DISTINCT fingerprint "
            f"FROM labels WHERE fingerprint IN ({','.join('?' * len(fingerprints))})) AS found"
        )
        rows = self._db.execute(query, fingerprints)
        return {mark: _decode_label(label) for mark, label in rows if label}

    def labelled_among(self, fingerprints: Sequence[int]) -> set[int]:
        """Those of the fingerprints that have a label which no rollback has skipped."""
        marks = ",".join("?" * len(fingerprints))
        query = f"SELECT fingerprint, taught, heard FROM labels WHERE fingerprint IN ({marks})"
        return {
            mark
            for mark, taught, heard in self._db.execute(query, fingerprints)
            if taught is not None or (heard and _decode_votes(heard).effective is not None)
        }

    def labelled_copy(self, fingerprint: int) -> tuple[int, int, int] | None:
        """Block, key and fingerprint of some mail with this fingerprint that has had a label."""
        query = "SELECT block, key, fingerprint FROM labels WHERE fingerprint = ? ORDER BY key"
        row = self._db.execute(f"{query} LIMIT 1", (fingerprint,)).fetchone()
        return (row[0], row[1], row[2]) if row else None

    def taught(self) -> bytes:
        """Which label the model has learned for each mail, packed for `set_taught`."""
        query = "SELECT key, fingerprint, taught FROM labels WHERE taught IS NOT NULL"
        packed = bytearray()
        for row in self._db.execute(query):
            packed += _TAUGHT.pack(*row)
        return bytes(packed)

    def set_taught(self, taught: bytes) -> None:
        """Record that the model has learned these labels, and no others."""
        self._db.execute("UPDATE labels SET taught = NULL")
        self._db.executemany(
            "UPDATE labels SET taught = ? WHERE key = ? AND fingerprint = ?",
            ((label, key, mark) for key, mark, label in _TAUGHT.iter_unpack(taught)),
        )

    def heard(self) -> HeardRows:
        """The votes that the model has heard on each mail, for `replace_heard`."""
        query = "SELECT heard, key, fingerprint FROM labels WHERE heard NOT NULL"
        return self._db.execute(query).fetchall()

    def replace_heard(self, heard: HeardRows) -> None:
        """Record that the model has heard these votes, and no others."""
        self._db.execute("UPDATE labels SET heard = NULL")
        self._db.executemany(f"UPDATE labels SET heard = ? {_BY_NAME}", heard)

    def anonymize(self, user: str) -> None:
        """Take a user's name out of the notes. Their votes stand, so no count changes."""
        query = "SELECT label, key, fingerprint FROM labels WHERE instr(label, ?)"
        for data, *name in self._db.execute(query, (msgspec.msgpack.encode(user),)).fetchall():
            label = _decode_label(data)
            notes = (replace(n, user=FORGOTTEN) if n.user == user else n for n in label.history)
            history = tuple(replace(n, alias=None) if n.alias == user else n for n in notes)
            data = msgspec.msgpack.encode(replace(label, history=history))
            self._db.execute(f"UPDATE labels SET label = ? {_BY_NAME}", (data, *name))

    def release(self, before_block: int) -> None:
        """Move the labels of removed blocks to a later copy, and drop those that have none."""
        self._release("block < ?", [before_block])

    def release_from(self, blocks: Sequence[int]) -> None:
        """Do the same for blocks that have lost only some of their mail."""
        self._release("block = ?", blocks)

    def _release(self, condition: str, values: Sequence[int]) -> None:
        self._db.executemany(
            "UPDATE labels SET block = coalesce((SELECT max(block) FROM mails "
            f"WHERE key = labels.key AND fingerprint = labels.fingerprint), -1) WHERE {condition}",
            zip(values),
        )
        # A label that came with its mail goes on under that copy, which is the younger one.
        self._db.execute(
            "UPDATE OR IGNORE labels SET (key, block) = (SELECT key, max(block) FROM mails "
            "WHERE key = training_key(labels.fingerprint) AND fingerprint = labels.fingerprint) "
            "WHERE block = -1 AND EXISTS (SELECT 1 FROM mails "
            "WHERE key = training_key(labels.fingerprint) AND fingerprint = labels.fingerprint)"
        )
        self._db.execute("DELETE FROM labels WHERE block = -1")

    def latest(self, from_offset: int, limit: int) -> list[tuple[int, int, int]]:
        """Block, key and fingerprint of the mails last labelled, oldest first."""
        return self._db.execute(
            "SELECT block, key, fingerprint FROM labels WHERE journal_offset >= ? "
            "ORDER BY turn DESC LIMIT ?",
            (from_offset, limit),
        ).fetchall()[::-1]


class EarlyLabels:
    """Labels whose mail is not in the store, in the order they came."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.count: int = db.execute("SELECT count(*) FROM early_labels").fetchone()[0]

    def add(self, label: Label, since: int) -> None:
        """Let a label wait for its mail from this time on."""
        row = (since, label.key, label.number, label.value, label.automatic, label.user)
        self._db.execute("INSERT INTO early_labels VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        self.count += 1

    def take_for(self, block: Block) -> list[Label]:
        """Remove and return the labels that may be for the block's mail."""
        if not self.count:
            return []
        keys = [mail.key for mail in block.mails]
        rows = self._db.execute(
            "SELECT id, key, number, value, automatic, user FROM early_labels "
            f"WHERE key IN ({','.join('?' * len(keys))}) AND number = ? "
            "OR key = ? AND number BETWEEN ? AND ?",
            (*keys, BY_ID, block.source, block.mails[0].number, block.mails[-1].number),
        ).fetchall()
        self._db.executemany("DELETE FROM early_labels WHERE id = ?", [row[:1] for row in rows])
        self.count -= len(rows)
        return [
            Label(key, number, _optional_bool(value), bool(automatic), user)
            for _, key, number, value, automatic, user in sorted(rows)
        ]

    def drop_from(self, user: str) -> int:
        """Remove a user's labels, and say how many."""
        dropped = self._db.execute("DELETE FROM early_labels WHERE user = ?", (user,)).rowcount
        self.count -= dropped
        return dropped

    def drop(self, before: int, keep_at_most: int, limit: int) -> int:
        """Remove those that came before the time, or do not fit, and say how many."""
        oldest = "SELECT id, since FROM early_labels ORDER BY id LIMIT 1"
        dropped = 0
        while self.count and dropped < limit:
            row_id, since = self._db.execute(oldest).fetchone()
            if since >= before and self.count <= keep_at_most:
                break
            self._db.execute("DELETE FROM early_labels WHERE id = ?", (row_id,))
            self.count -= 1
            dropped += 1
        return dropped
