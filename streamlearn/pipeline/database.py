"""The SQLite file that holds the fold's state between checkpoints and restarts."""

import sqlite3
from pathlib import Path

from streamlearn.errors import StreamlearnError

VERSION = 1
# A commit after so many changed rows keeps the write-ahead log to a few hundred MB.
ROWS_PER_COMMIT = 100_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, time INTEGER, partition INTEGER, last_offset INTEGER, data BLOB);
CREATE INDEX blocks_by_delivery ON blocks (partition, last_offset);
CREATE TABLE mails (
    key INTEGER, fingerprint INTEGER, block INTEGER,
    PRIMARY KEY (key, fingerprint, block)) WITHOUT ROWID;
CREATE TABLE labels (
    key INTEGER, fingerprint INTEGER, block INTEGER, standing BLOB, taught INTEGER,
    journal_offset INTEGER, turn INTEGER, PRIMARY KEY (key, fingerprint)) WITHOUT ROWID;
CREATE INDEX labels_by_block ON labels (block);
CREATE TABLE early_labels (
    id INTEGER PRIMARY KEY, since INTEGER, key INTEGER, offset INTEGER, value INTEGER,
    automatic INTEGER);
CREATE INDEX early_labels_by_mail ON early_labels (key, offset);
CREATE TABLE model_parts (rollback TEXT, number INTEGER, time INTEGER, data BLOB);
PRAGMA user_version = {VERSION};
COMMIT;
"""

# The file is a cache of the journal, so a commit need not reach the disk at once.
_TUNING = """
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -40000;
PRAGMA journal_size_limit = 0;
PRAGMA secure_delete = ON;
"""


def open_database(path: Path | str = ":memory:") -> sqlite3.Connection:
    """Open or create the file. Changes last only once committed, which a checkpoint does."""
    db = sqlite3.connect(path, check_same_thread=False)  # a checkpoint may borrow it
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise StreamlearnError(
            f"{path} has format {version}, and this release reads up to {VERSION}: "
            "upgrade streamlearn"
        )
    db.executescript(_TUNING if version else _TUNING + _SCHEMA)
    return db


def read_state(db: sqlite3.Connection, name: str) -> bytes | None:
    row = db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def write_state(db: sqlite3.Connection, name: str, value: bytes) -> None:
    db.execute("REPLACE INTO state VALUES (?, ?)", (name, value))


def clear(db: sqlite3.Connection) -> None:
    """The state goes first, so that the rest is void. Slices keep the write-ahead log short."""
    for table in ("state", "mails", "labels", "early_labels", "model_parts"):
        db.execute(f"DELETE FROM {table}")
    while db.execute("DELETE FROM blocks WHERE id IN (SELECT id FROM blocks LIMIT 5000)").rowcount:
        db.commit()
    db.commit()
