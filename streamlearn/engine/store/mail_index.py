"""Finds the blocks that hold a mail, by its id's key or by its fingerprint.

The keys are random, so one large index would be rewritten all over at each checkpoint. This one
has segments by age. Only the newest is written, and the oldest goes whole once its blocks have.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache

from streamlearn.journal.entries import BlockMail

LEAST_SEGMENT = 50_000  # mails, for as long as the store is still filling
SEGMENTS = 8  # about how many a full store has. A search makes a seek in each
SWEPT_AT_ONCE = 5000
FEW_COPIES = 8
_TABLES = {"mail_keys": "key", "mail_fingerprints": "fingerprint"}


@cache
def _insert(table: str, mails: int) -> str:
    rows = ",".join(f"(?1, ?2, ?{2 * n + 3}, ?{2 * n + 4})" for n in range(mails))
    return f"INSERT OR IGNORE INTO {table} (segment, block, key, fingerprint) VALUES {rows}"


class MailIndex:
    """The index of the stored mail. SQL reads it as the views `mails` and `copies`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        newest = db.execute("SELECT number, mails FROM segments ORDER BY number DESC LIMIT 1")
        row = newest.fetchone()
        self._segment: int = row[0] if row else -1
        self._filled: int = row[1] if row else 0
        self._may_have_stale_rows, self._least = True, LEAST_SEGMENT

    def save(self) -> None:
        """Write how full the newest segment is, as part of a checkpoint."""
        query = "UPDATE segments SET mails = ? WHERE number = ?"
        self._db.execute(query, (self._filled, self._segment))

    def add(self, block_id: int, mails: Sequence[BlockMail], stored: int) -> None:
        """Index a block's mails. `stored` is how many mails the store has."""
        if self._segment < 0 or self._filled >= max(self._least, stored // SEGMENTS):
            self._segment, self._filled = self._segment + 1, 0
            self._db.execute("INSERT INTO segments VALUES (?, ?, 0)", (self._segment, block_id))
        values = [self._segment, block_id]
        for mail in mails:
            values += mail.key, mail.fingerprint
        for table in _TABLES:
            self._db.execute(_insert(table, len(mails)), values)
        self._filled += len(mails)

    def remove(self, block_id: int, mails: Sequence[BlockMail]) -> None:
        """Remove some mails of a block. Those of the oldest blocks need only a `sweep`."""
        for table in _TABLES:
            self._db.executemany(
                f"DELETE FROM {table} WHERE key = ?1 AND fingerprint = ?2 AND block = ?3 "
                "AND segment = (SELECT max(number) FROM segments WHERE first_block <= ?3)",
                [(mail.key, mail.fingerprint, block_id) for mail in mails],
            )

    def sweep(self, blocks_have_left: bool) -> None:
        """Delete a share of the segments whose blocks have all left the store."""
        if blocks_have_left:
            self._least = 1
        elif not self._may_have_stale_rows:
            return
        db, self._may_have_stale_rows = self._db, False
        [(oldest,)] = db.execute(
            "SELECT coalesce(max(number), 0) FROM segments "
            "WHERE first_block <= coalesce((SELECT min(id) FROM blocks), 1 << 62)"
        )
        db.execute("DELETE FROM segments WHERE number < ?", (oldest,))
        for table, column in _TABLES.items():
            query = f"SELECT segment, {column} FROM {table} WHERE segment < ? LIMIT 1 OFFSET ?"
            if last := db.execute(query, (oldest, SWEPT_AT_ONCE)).fetchone():
                db.execute(f"DELETE FROM {table} WHERE segment = ? AND {column} <= ?", last)
                self._may_have_stale_rows = True
            db.execute(f"DELETE FROM {table} WHERE segment < ?", (last[0] if last else oldest,))

    def with_key(self, key: int) -> list[tuple[int, int]]:
        """The fingerprint and first block of the mail with this key, and of another if there is."""
        query = "SELECT fingerprint, block FROM mails WHERE key = ?1"
        order = "ORDER BY segment, fingerprint, block LIMIT ?2"
        rows = self._db.execute(f"{query} {order}", (key, FEW_COPIES)).fetchall()
        others = [row for row in rows if row[0] != rows[0][0]]
        if len(rows) == FEW_COPIES and not others:  # by seeks, however many copies there are
            either = f"{query} AND fingerprint < ?2 UNION ALL {query} AND fingerprint > ?2 LIMIT 1"
            others = self._db.execute(either, (key, rows[0][0])).fetchall()
        return rows[:1] + others[:1]

    def latest_blocks(self, key: int, limit: int) -> list[int]:
        """The blocks that have a mail with this key, the newest first."""
        query = "SELECT DISTINCT block FROM mails WHERE key = ? ORDER BY block DESC LIMIT ?"
        return [block for (block,) in self._db.execute(query, (key, limit))]

    def first_block(self, key: int | None, fingerprint: int) -> int | None:
        """The oldest block that has a mail with this key and fingerprint."""
        row = self._db.execute(
            "SELECT block FROM mails WHERE key = ? AND fingerprint = ? "
            "ORDER BY segment, block LIMIT 1",
            (key, fingerprint),
        ).fetchone()
        return row[0] if row else None

    def only_copy(self, fingerprint: int) -> tuple[int, int] | None:
        """The block and key of the mail with this fingerprint, if there is exactly one."""
        query = "SELECT block, key FROM copies WHERE fingerprint = ? LIMIT 2"
        rows = self._db.execute(query, (fingerprint,)).fetchall()
        return rows[0] if len(rows) == 1 else None

    def first_copy(self, fingerprint: int, except_key: int) -> tuple[int, int] | None:
        """The block and key of the oldest mail with this fingerprint, under any key but one."""
        row = self._db.execute(
            "SELECT block, key FROM copies WHERE fingerprint = ? AND key != ? "
            "ORDER BY segment, block, key LIMIT 1",
            (fingerprint, except_key),
        ).fetchone()
        return (row[0], row[1]) if row else None
