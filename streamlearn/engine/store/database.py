"""The SQLite file that holds the fold's state between checkpoints and restarts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from xxhash import xxh3_64_digest

from streamlearn.engine.store.schema import ADDED_IN_FORMAT_2, ADDED_IN_FORMAT_3
from streamlearn.engine.store.upgrade import upgrade
from streamlearn.journal.release import FORMAT
from streamlearn.journal.sqlite_file import damage, format_of

# A commit after so many changed rows keeps the write-ahead log to a few hundred MB.
ROWS_PER_COMMIT = 200_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, time INTEGER, source INTEGER, last_number INTEGER, data BLOB,
    generation INTEGER DEFAULT 0);
CREATE TABLE labels (
    key INTEGER, fingerprint INTEGER, block INTEGER, label BLOB, taught INTEGER,
    journal_offset INTEGER, turn INTEGER, PRIMARY KEY (key, fingerprint)) WITHOUT ROWID;
CREATE INDEX labels_by_block ON labels (block);
CREATE TABLE early_labels (
    id INTEGER PRIMARY KEY, since INTEGER, key INTEGER, number INTEGER, value INTEGER,
    automatic INTEGER, user TEXT);
CREATE INDEX early_labels_by_mail ON early_labels (key, number);
CREATE TABLE model_parts (swap TEXT, number INTEGER, time INTEGER, data BLOB);
{";".join(ADDED_IN_FORMAT_2 + ADDED_IN_FORMAT_3)};
PRAGMA user_version = {FORMAT};
COMMIT;
"""

# The journal can rebuild this file, so a commit need not reach the disk at once.
_TUNING = """
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA fullfsync = ON;
PRAGMA cache_size = -40000;
PRAGMA journal_size_limit = 0;
PRAGMA secure_delete = ON;
"""


def open_database(path: Path | str = ":memory:") -> sqlite3.Connection:
    """Open, create or upgrade the file. Changes last only once a checkpoint commits them."""
    db = sqlite3.connect(path, check_same_thread=False)  # the engine's lock guards it
    version = format_of(db, path)
    db.executescript(_TUNING if version else _TUNING + _SCHEMA)
    if 0 < version < FORMAT:
        upgrade(db, version)
    return db


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """An empty database in the temporary folder, for a private fold.

    SQLite gives its file no name, so nothing is left of it however the process ends.
    """
    with closing(open_database("")) as db:
        yield db


def read_state(db: sqlite3.Connection, name: str) -> bytes | None:
    """A named value, such as the ledger or the model."""
    for _, value, *checksum in db.execute("SELECT * FROM state WHERE name = ?", (name,)).fetchall():
        if any(checksum) and checksum != [xxh3_64_digest(value)]:  # earlier formats have none
            raise damage(f"its {name} is not as it was written")
        return bytes(value)
    return None


def write_state(db: sqlite3.Connection, name: str, value: bytes) -> None:
    """Set a named value."""
    db.execute("REPLACE INTO state VALUES (?, ?, ?)", (name, value, xxh3_64_digest(value)))


def clear(db: sqlite3.Connection) -> None:
    """Empty the database. If this is cut short, it counts as empty, since the ledger goes first."""
    others = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'blocks'"
    for (table,) in db.execute(others).fetchall():
        db.execute(f"DELETE FROM {table}")
    # In slices, to keep the write-ahead log short.
    while db.execute("DELETE FROM blocks WHERE id IN (SELECT id FROM blocks LIMIT 5000)").rowcount:
        db.commit()
    db.commit()
