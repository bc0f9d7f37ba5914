"""The embedded journal: one SQLite file, which is the only copy of all that was learned."""

import math
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Condition
from typing import Any

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from streamlearn.journal.base import Journal
from streamlearn.journal.log import JournalDamaged, JournalUnavailable, LogRecord, Page
from streamlearn.journal.release import FORMAT
from streamlearn.journal.sqlite_file import (
    BUSY_SECONDS,
    close_keeping_index,
    damage,
    format_of,
    is_damage,
    only_writer,
    read_only,
)

PAGE_BYTES = 4 * 2**20
SLICE_BYTES = 2**20
_LOGS = ("entries", "manifests", "chunks")
_TUNING = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON; -- without which macOS leaves the data in the drive's cache
PRAGMA journal_size_limit = 8000000;
PRAGMA secure_delete = ON;
"""

Clock = Callable[[], float]  # gives seconds since 1970


@contextmanager
def _errors_in_words(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise JournalUnavailable(f"the journal {path} cannot be used: {error}") from error
        raise JournalDamaged(
            f"the journal {path} is damaged ({error}): stop the server, and start it on a copy of "
            f"a backup. To keep the latest model, move {path.name}* away, run `streamlearn export "
            f"FILE --state-dir {path.parent}`, and `streamlearn import FILE` into that copy or a "
            "new folder"
        ) from error


class _File:
    """The one connection that the three logs share."""

    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)  # it holds mail text
        self.path, self.changed = path, Condition()
        self.db = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    @contextmanager
    def locked(self) -> Iterator[sqlite3.Connection]:
        with _errors_in_words(self.path), self.changed:
            yield self.db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.locked() as db, db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.locked() as db, only_writer(self.path.parent), db:
            db.execute("BEGIN IMMEDIATE")
            yield db


def _sealed(record: LogRecord) -> bytes:
    """The key as it is stored: followed by a NUL and the record's checksum."""
    head = b"%d %d %b" % (record.offset, record.timestamp, record.key or b"")
    return (
        (record.key or b"") + b"\0" + xxh3_64_digest(record.value or b"", xxh3_64_intdigest(head))
    )


def _unsealed(row: tuple[Any, ...]) -> LogRecord:
    """A stored record, with no value if it is damaged. Those of format 2 have no checksum."""
    offset, stamp, key, value = row
    if not (isinstance(stamp, int) and isinstance(key, bytes | None) and isinstance(value, bytes)):
        return LogRecord(offset, 0, None, None)
    if not key or b"\0" not in key:
        return LogRecord(*row)
    record = LogRecord(offset, stamp, key[:-9] or None, value)
    return record if _sealed(record) == key else record._replace(value=None)


class _Table:
    """A `Log` in a table."""

    def __init__(self, file: _File, name: str, clock: Clock) -> None:
        self._file, self._name, self._clock = file, name, clock

    def append(self, value: bytes, key: bytes | None = None) -> int:
        with self._file.writing() as db:
            _, offset = self._bounds(db)
            record = LogRecord(offset, int(self._clock() * 1000), key, value)
            row = record._replace(key=_sealed(record))
            db.execute(f"INSERT INTO {self._name} VALUES (?, ?, ?, ?)", row)
            db.execute("UPDATE bounds SET next = next + 1 WHERE log = ?", (self._name,))
            self._file.changed.notify_all()
        return offset

    def bounds(self) -> tuple[int, int]:
        with self._file.locked() as db:
            return self._bounds(db)

    def fetch(self, offset: int, wait: float) -> Page:
        with self._file.changed:
            self._file.changed.wait_for(lambda: self.bounds()[1] > offset, wait)
        records, size = [], 0
        with self._file.reading() as db:
            first, end = self._bounds(db)
            if offset < first:
                raise JournalUnavailable(f"offset {offset} of the journal has been deleted")
            query = f"SELECT * FROM {self._name} WHERE position >= ? ORDER BY position"
            with closing(db.execute(query, (offset,))) as rows:
                while size < PAGE_BYTES and (row := rows.fetchone()):
                    records.append(record := _unsealed(row))
                    size += len(record.value or b"") + 100
                    # Another snapshot can stand in for a damaged one, but nothing for an entry.
                    if self._name == "entries":
                        _require_whole(self._name, record, offset + len(records) - 1)
            if self._name == "entries" and offset < end and not records:
                raise damage(f"record {offset} of its entries is missing")
        next_offset = records[-1].offset + 1 if records else offset
        return Page(records, next_offset, max(0, end - next_offset))

    def delete_before(self, offset: int) -> None:
        # In slices, since the write-ahead log needs as much room as a transaction frees.
        query = f"SELECT position, length(value) FROM {self._name} WHERE position < ? ORDER BY 1"
        while True:
            with self._file.writing() as db:
                last, size = None, 0
                with closing(db.execute(query, (offset,))) as rows:
                    while size < SLICE_BYTES and (row := rows.fetchone()):
                        last, size = row[0], size + row[1] + 100
                if last is None:
                    return
                db.execute(f"DELETE FROM {self._name} WHERE position <= ?", (last,))
                db.execute("UPDATE bounds SET first = ? WHERE log = ?", (last + 1, self._name))
            time.sleep(0.002)  # lets a label in

    def _bounds(self, db: sqlite3.Connection) -> tuple[int, int]:
        query = "SELECT first, next FROM bounds WHERE log = ?"
        first, end = db.execute(query, (self._name,)).fetchone()
        return first, end


class SqliteJournal(Journal):
    """A journal in a file. An append has reached the disk when it returns.

    Several processes may open one file. `clock` gives the records their time.
    """

    def __init__(self, path: Path, clock: Clock = time.time) -> None:
        self._file = file = _File(path)
        with file.locked() as db, only_writer(path.parent):
            format_of(db, path)
            db.executescript(_TUNING)
        with file.writing() as db:
            if not format_of(db, path):
                _create_tables(db)
        super().__init__(*(_Table(file, name, clock) for name in _LOGS))

    def identity(self) -> str:
        """A random text that the file got when it was made."""
        with self._file.locked() as db:
            return str(db.execute("SELECT value FROM identity").fetchone()[0])

    def trim(self, retention: float, horizon: int) -> None:
        """Delete old records at once, unless a rollback may have to start from the first."""
        if any(manifest.extent.time <= horizon for manifest in self.snapshots.newest_first()):
            self._delete_unneeded()

    def copy_to(self, path: Path) -> None:
        """Write a copy as of one moment, while others go on appending, and verify it."""
        with self._file.locked() as db, closing(sqlite3.connect(path)) as copy:
            db.backup(copy)  # which copies damaged pages without complaint
            copy.execute("PRAGMA journal_mode = DELETE")  # so that the copy is this one file
            _verify(copy)

    def verify(self) -> None:
        """Read the whole file from the disk, and raise `JournalDamaged` unless it is whole."""
        with _errors_in_words(self._file.path), closing(read_only(self._file.path)) as db:
            _verify(db)

    def unused_bytes(self) -> int:
        """The room that deleted records have left in the file, which new ones take first."""
        with self._file.locked() as db:
            query = "SELECT * FROM pragma_freelist_count, pragma_page_size"
            return int(math.prod(db.execute(query).fetchone()))

    def close(self) -> None:
        """Close the file."""
        path, if_moved = self._file.path, suppress(FileNotFoundError)
        with self._file.locked() as db, closing(db), if_moved, only_writer(path.parent):
            close_keeping_index(db, path)


def _require_whole(log: str, record: LogRecord, offset: int) -> None:
    if record.value is None or record.offset != offset:
        raise damage(f"record {offset} of its {log} is not as it was written")


def _verify(db: sqlite3.Connection) -> None:
    db.execute("BEGIN")
    [(finding,)] = db.execute("PRAGMA quick_check(1)")
    if finding != "ok":
        raise damage(finding.splitlines()[-1])
    for log, offset, end in db.execute("SELECT * FROM bounds").fetchall():
        for row in db.execute(f"SELECT * FROM {log} ORDER BY position") if log in _LOGS else ():
            _require_whole(log, _unsealed(row), offset)
            offset += 1
        if offset != end:
            raise damage(f"its {log} end at record {offset}, and not at {end}")
    db.rollback()


def _create_tables(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE identity (value TEXT)")
    db.execute("INSERT INTO identity VALUES (?)", (uuid.uuid4().hex,))
    db.execute("CREATE TABLE bounds (log TEXT PRIMARY KEY, first INTEGER, next INTEGER)")
    for name in _LOGS:
        columns = "position INTEGER PRIMARY KEY, time INTEGER, key BLOB, value BLOB"
        db.execute(f"CREATE TABLE {name} ({columns})")
        db.execute("INSERT INTO bounds VALUES (?, 0, 0)", (name,))
    db.execute(f"PRAGMA user_version = {FORMAT}")
