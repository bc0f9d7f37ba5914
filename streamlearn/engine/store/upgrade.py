"""Brings a state database of an earlier format to the current format."""

import sqlite3

import msgspec

from streamlearn.engine.store.schema import ADDED_IN_FORMAT_2, ADDED_IN_FORMAT_3, share_of_cap
from streamlearn.journal.entries import Block
from streamlearn.journal.release import FORMAT

_FROM_FORMAT_1 = (
    "ALTER TABLE blocks RENAME COLUMN partition TO source",
    "ALTER TABLE blocks RENAME COLUMN last_offset TO last_number",
    "ALTER TABLE blocks ADD COLUMN generation INTEGER DEFAULT 0",
    "ALTER TABLE labels RENAME COLUMN standing TO label",
    "ALTER TABLE early_labels RENAME COLUMN offset TO number",
    "ALTER TABLE early_labels ADD COLUMN user TEXT",
    "ALTER TABLE model_parts RENAME COLUMN rollback TO swap",
    "DROP INDEX blocks_by_delivery",
    "ALTER TABLE mails RENAME TO old_mails",
    *ADDED_IN_FORMAT_2,
    "INSERT INTO segments SELECT 0, 0, count(*) FROM old_mails",
    "INSERT INTO mail_keys SELECT 0, key, fingerprint, block FROM old_mails",
    "INSERT INTO mail_fingerprints SELECT 0, fingerprint, block, key FROM old_mails ORDER BY 2",
    "DROP TABLE old_mails",
)


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Upgrade in one transaction, so that a crash leaves the file in its old format."""
    with db:
        db.execute("BEGIN")
        if version == 1:
            for statement in _FROM_FORMAT_1:
                db.execute(statement)
            _describe_blocks(db)
        for statement in ADDED_IN_FORMAT_3:
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _describe_blocks(db: sqlite3.Connection) -> None:
    decode = msgspec.msgpack.Decoder(Block).decode
    newest: dict[int, tuple[int, int]] = {}
    later = []
    for block_id, time, data in db.execute("SELECT id, time, data FROM blocks ORDER BY id"):
        block = decode(data)
        size = share_of_cap(block, msgspec.msgpack.encode(block))
        summary = (block_id, time, len(block.mails), size)
        db.execute("INSERT INTO block_summaries VALUES (?, ?, ?, ?, NULL)", summary)
        generation = block.generation_after(newest.get(block.source))
        newest[block.source] = generation, block.mails[-1].number
        if generation:
            later.append((generation, block_id))
    db.executemany("UPDATE blocks SET generation = ? WHERE id = ?", later)
    totals = db.execute("SELECT total(mails), total(size) FROM block_summaries").fetchone()
    db.execute("REPLACE INTO state VALUES ('mail_totals', ?)", (b"[%d, %d]" % totals,))
