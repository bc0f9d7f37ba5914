"""What an SQLite file in WAL mode needs, if several processes use it and the disk may fill."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from streamlearn.journal.release import require_readable

BUSY_SECONDS = 30


def read_only(file: Path, timeout: float = 5) -> sqlite3.Connection:
    """A connection that can neither commit nor checkpoint."""
    uri = f"{file.resolve().as_uri()}?mode=ro"
    return sqlite3.connect(uri, timeout, uri=True, check_same_thread=False)


def format_of(db: sqlite3.Connection, path: Path | str) -> int:
    """The format of an SQLite file, or 0 for a new one. A newer format is an error."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    require_readable(str(path), version)
    return version


def is_damage(error: sqlite3.Error) -> bool:
    """Whether an error says that the file's content is wrong."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage(what: str) -> sqlite3.DatabaseError:
    """The error for damage that SQLite cannot see, such as a changed bit in a value."""
    error = sqlite3.DatabaseError(what)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Keep other processes from writing in this folder meanwhile.

    Up to SQLite 3.51.2, a commit in one connection while another starts a checkpoint can corrupt
    the file. SQLite's own lock ends before a commit's checkpoint does, and this one covers both.
    """
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + BUSY_SECONDS
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError(f"another process keeps {folder} locked")
            time.sleep(0.001)
        yield
    finally:
        os.close(descriptor)


def close_keeping_index(db: sqlite3.Connection, file: Path) -> None:
    """Close with all that is committed in the main file, but leave the `-shm` file in its place.

    The last writer to close would delete it, and on a full disk the next could then not even read.
    """
    with ExitStack() as stack, closing(db), suppress(sqlite3.Error):
        db.rollback()
        db.execute("PRAGMA busy_timeout = 0")
        stack.enter_context(closing(read_only(file))).execute("PRAGMA schema_version")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
