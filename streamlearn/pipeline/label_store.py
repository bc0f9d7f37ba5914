"""Labels on disk: the one that stands for each mail, and those that overtook their mail."""

import sqlite3
from collections.abc import Iterator

import msgspec

from streamlearn.filter import Served
from streamlearn.pipeline.journal import BY_ID, Block, Label
from streamlearn.pipeline.mail_store import Stored


class Standing(msgspec.Struct, array_like=True, frozen=True):
    """A mail's label, with what it was charged on, so that a correction can undo just that."""

    value: bool | None
    automatic: bool
    previous: bool | None
    epoch: int
    served: Served | None


_decode_standing = msgspec.msgpack.Decoder(Standing).decode


class StandingLabels:
    """One label for all copies of a mail, kept as long as any copy is."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, mail: Stored) -> Standing | None:
        query = "SELECT standing FROM labels WHERE key = ? AND fingerprint = ?"
        row = self._db.execute(query, (mail.receipt.key, mail.receipt.fingerprint)).fetchone()
        return _decode_standing(row[0]) if row else None

    def put(self, mail: Stored, standing: Standing, journal_offset: int, turn: int) -> None:
        name = (mail.receipt.key, mail.receipt.fingerprint, mail.block_id)
        row = (*name, msgspec.msgpack.encode(standing), journal_offset, turn)
        self._db.execute("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?)", row)

    def promote(self, mail: Stored, standing: Standing) -> None:
        """Make an automatic label a person's, who has confirmed it."""
        confirmed = msgspec.msgpack.encode(msgspec.structs.replace(standing, automatic=False))
        query = "UPDATE labels SET standing = ? WHERE key = ? AND fingerprint = ?"
        self._db.execute(query, (confirmed, mail.receipt.key, mail.receipt.fingerprint))

    def release(self, before_block: int) -> None:
        """Move the labels of removed blocks to a later copy, and drop those that have none."""
        self._db.execute(
            "UPDATE labels SET block = coalesce((SELECT max(block) FROM mails "
            "WHERE key = labels.key AND fingerprint = labels.fingerprint), -1) WHERE block < ?",
            (before_block,),
        )
        self._db.execute("DELETE FROM labels WHERE block = -1")

    def latest(self, from_offset: int, limit: int) -> Iterator[tuple[int, int, int, Standing]]:
        """Block, key, fingerprint and label of the last labels given, oldest first."""
        rows = self._db.execute(
            "SELECT block, key, fingerprint, standing FROM (SELECT * FROM labels "
            "WHERE journal_offset >= ? ORDER BY turn DESC LIMIT ?) ORDER BY turn",
            (from_offset, limit),
        )
        for block, key, fingerprint, standing in rows:
            yield block, key, fingerprint, _decode_standing(standing)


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
            Label(key, offset, None if value is None else bool(value), bool(automatic))
            for _, key, offset, value, automatic in sorted(rows)
        ]

    def drop(self, before: int, keep_at_most: int) -> int:
        """Remove those that came before the time, or do not fit; say how many."""
        oldest = "SELECT id, since FROM early_labels ORDER BY id LIMIT 1"
        dropped = 0
        while self.count:
            row_id, since = self._db.execute(oldest).fetchone()
            if since >= before and self.count <= keep_at_most:
                break
            self._db.execute("DELETE FROM early_labels WHERE id = ?", (row_id,))
            self.count -= 1
            dropped += 1
        return dropped
