"""Mail that waits for its label: blocks as the journal has them, found by id or by delivery."""

import sqlite3
from functools import lru_cache
from typing import NamedTuple

import msgspec

from streamlearn.pipeline.database import read_state, write_state
from streamlearn.pipeline.journal import BY_ID, Block, Label, Receipt

# A block's id is its place in the journal, so that a rebuilt store gives it the same one.
_ENTRY_BITS = 20
# The index row, a label and the pages' slack, so that the cap is one on the file's size.
_OVERHEAD_PER_MAIL = 160
_decode_block = msgspec.msgpack.Decoder(Block).decode


def block_id(journal_offset: int, entry: int) -> int:
    return journal_offset << _ENTRY_BITS | entry


def journal_offset_of(block: int) -> int:
    return block >> _ENTRY_BITS


class Stored(NamedTuple):
    block_id: int
    time: int
    block: Block
    slot: int

    @property
    def receipt(self) -> Receipt:
        return self.block.receipts[self.slot]

    @property
    def excerpt(self) -> bytes:
        return self.block.excerpt(self.slot)


class MailStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        totals = read_state(db, "mail_totals") or b"[0, 0]"
        self.count, self.size = msgspec.json.decode(totals, type=tuple[int, int])
        self._block = lru_cache(maxsize=64)(self._load_block)

    def save(self) -> None:
        write_state(self._db, "mail_totals", msgspec.json.encode([self.count, self.size]))

    def add(self, block_id: int, time: int, block: Block) -> None:
        data = msgspec.msgpack.encode(block)
        row = (block_id, time, block.partition, block.receipts[-1].offset, data)
        self._db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", row)
        self._db.executemany(
            "INSERT OR IGNORE INTO mails VALUES (?, ?, ?)",
            [(receipt.key, receipt.fingerprint, block_id) for receipt in block.receipts],
        )
        self.count += len(block.receipts)
        self.size += len(data) + _OVERHEAD_PER_MAIL * len(block.receipts)

    def oldest(self) -> tuple[int, int] | None:
        """The id and time of the oldest block."""
        row = self._db.execute("SELECT id, time FROM blocks ORDER BY id LIMIT 1").fetchone()
        return (row[0], row[1]) if row else None

    def remove(self, block_id: int) -> int:
        """Remove a block, and say how many mails it held."""
        query = "DELETE FROM blocks WHERE id = ? RETURNING data"
        ((data,),) = self._db.execute(query, (block_id,))
        receipts = _decode_block(data).receipts
        self._db.executemany(
            "DELETE FROM mails WHERE key = ? AND fingerprint = ? AND block = ?",
            [(receipt.key, receipt.fingerprint, block_id) for receipt in receipts],
        )
        self.count -= len(receipts)
        self.size -= len(data) + _OVERHEAD_PER_MAIL * len(receipts)
        return len(receipts)

    def named_by(self, label: Label) -> list[Stored]:
        """No mail, the one mail (its first copy), or two of the mails that share the id."""
        if label.offset != BY_ID:
            return self._delivered(label.key, label.offset)
        # Two seeks, however many mails a sender has given this id.
        first = (
            "SELECT fingerprint, block FROM mails WHERE key = ? AND fingerprint >= ? "
            "ORDER BY fingerprint, block LIMIT 1"
        )
        one = self._db.execute(first, (label.key, -(2**63))).fetchone()
        other = one and self._db.execute(first.replace(">=", ">"), (label.key, one[0])).fetchone()
        return [self.copy_in(block, label.key, mark) for mark, block in filter(None, (one, other))]

    def copy_in(self, block_id: int, key: int, fingerprint: int) -> Stored:
        time, block = self._block(block_id)
        names = [(receipt.key, receipt.fingerprint) for receipt in block.receipts]
        return Stored(block_id, time, block, names.index((key, fingerprint)))

    def _delivered(self, partition: int, offset: int) -> list[Stored]:
        row = self._db.execute(
            "SELECT id FROM blocks WHERE partition = ? AND last_offset >= ? "
            "ORDER BY last_offset LIMIT 1",
            (partition, offset),
        ).fetchone()
        if row is None:
            return []
        time, block = self._block(row[0])
        return [
            Stored(row[0], time, block, slot)
            for slot, receipt in enumerate(block.receipts)
            if receipt.offset == offset
        ]

    def _load_block(self, block_id: int) -> tuple[int, Block]:
        query = "SELECT time, data FROM blocks WHERE id = ?"
        time, data = self._db.execute(query, (block_id,)).fetchone()
        return time, _decode_block(data)
