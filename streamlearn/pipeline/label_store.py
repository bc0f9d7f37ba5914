"""Labels on disk: the one that stands for each mail, and those that overtook their mail."""

import sqlite3
import struct
from typing import NamedTuple

import msgspec

from streamlearn.filter import Served
from streamlearn.pipeline.journal import BY_ID, Block, Label
from streamlearn.pipeline.mail_store import Stored


class Standing(msgspec.Struct, array_like=True, frozen=True):
    """A mail's label, with what it was charged on, so that a correction can undo just that."""

    value: bool | None
    automatic: bool
    epoch: int
    served: Served | None


class Held(NamedTuple):
    standing: Standing
    taught: bool | None  # differs from the label that stands only where a rollback skipped that


_decode_standing = msgspec.msgpack.Decoder(Standing).decode
_TAUGHT = struct.Struct("<qq?")  # key, fingerprint, label


def _optional_bool(value: int | None) -> bool | None:
    return None if value is None else bool(value)


class StandingLabels:
    """One label for all copies of a mail, kept as long as any copy is."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, mail: Stored) -> Held | None:
        query = "SELECT standing, taught FROM labels WHERE key = ? AND fingerprint = ?"
        row = self._db.execute(query, (mail.receipt.key, mail.receipt.fingerprint)).fetchone()
        return Held(_decode_standing(row[0]), _optional_bool(row[1])) if row else None

    def put(self, mail: Stored, standing: Standing, journal_offset: int, turn: int) -> None:
        """Store a label that the model is about to be taught."""
        name = (mail.receipt.key, mail.receipt.fingerprint, mail.block_id)
        row = (*name, msgspec.msgpack.encode(standing), standing.value, journal_offset, turn)
        self._db.execute("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def taught(self) -> bytes:
        """Which label the model has learned for each mail."""
        query = "SELECT key, fingerprint, taught FROM labels WHERE taught IS NOT NULL"
        packed = bytearray()
        for row in self._db.execute(query):
            packed += _TAUGHT.pack(*row)
        return bytes(packed)

    def set_taught(self, taught: bytes) -> None:
        self._db.execute("UPDATE labels SET taught = NULL")
        self._db.executemany(
            "UPDATE labels SET taught = ? WHERE key = ? AND fingerprint = ?",
            ((label, key, mark) for key, mark, label in _TAUGHT.iter_unpack(taught)),
        )

    def release(self, before_block: int) -> None:
        """Move the labels of removed blocks to a later copy, and drop those that have none."""
        self._db.execute(
            "UPDATE labels SET block = coalesce((SELECT max(block) FROM mails "
            "WHERE key = labels.key AND fingerprint = labels.fingerprint), -1) WHERE block < ?",
            (before_block,),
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
        row = (since, label.key, label.offset, label.value, label.automatic)
        self._db.execute("INSERT INTO early_labels VALUES (NULL, ?, ?, ?, ?, ?)", row)
        self.count += 1

    def take_for(self, block: Block) -> list[Label]:
        """Remove and return the labels that may be for the block's mail."""
        if not self.count:
            return []
        keys = [receipt.key for receipt in block.receipts]
        rows = self._db.execute(
            f"DELETE FROM early_labels WHERE key IN ({','.join('?' * len(keys))}) AND offset = ? "
            "OR key = ? AND offset BETWEEN ? AND ? RETURNING id, key, offset, value, automatic",
            (*keys, BY_ID, block.partition, block.receipts[0].offset, block.receipts[-1].offset),
        ).fetchall()
        self.count -= len(rows)
        return [
            Label(key, offset, _optional_bool(value), bool(automatic))
            for _, key, offset, value, automatic in sorted(rows)
        ]

    def drop(self, before: int, keep_at_most: int, limit: int) -> int:
        """Remove those that came before the time, or do not fit; say how many."""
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
