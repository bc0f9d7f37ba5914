"""The state folder: one worker's cache of the fold."""

import socket
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline.database import open_database


class StateFolder:
    def __init__(self, path: Path, lock: sqlite3.Connection) -> None:
        self._file = path / "state.sqlite"
        self._lock = lock
        self.db = open_database(self._file)
        # The same after a restart, so that Kafka at once ends what the last run left open.
        place = (self._remember("folder", uuid.uuid4().hex), socket.gethostname(), path.resolve())
        self.worker_name = xxh3_64_hexdigest(ascii([*map(str, place)]).encode())

    def belong_to(self, journal_id: str) -> None:
        if self._remember("journal", journal_id) != journal_id:
            raise StreamlearnError(
                f"{self._file.parent} holds the state of another journal: check "
                "--bootstrap-servers and --instance, or choose another --state-dir"
            )

    def last_checkpoint(self) -> sqlite3.Connection:
        """A view that later checkpoints do not change, for another thread to read."""
        view = sqlite3.connect(self._file, check_same_thread=False)
        view.execute("BEGIN")
        view.execute("SELECT count(*) FROM state").fetchall()
        return view

    def _remember(self, name: str, value: str) -> str:
        """The value first given under this name."""
        with self._lock as lock:
            lock.execute("INSERT OR IGNORE INTO identity VALUES (?, ?)", (name, value))
            return str(
                lock.execute("SELECT value FROM identity WHERE name = ?", (name,)).fetchone()[0]
            )


@contextmanager
def state_folder(path: Path) -> Iterator[StateFolder]:
    """Hold the folder for this process alone, and put its failures into words."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in ("identity.sqlite", "state.sqlite"):
        (path / name).touch(mode=0o600)  # it holds mail text, and the folder may be a shared one
    try:
        with closing(sqlite3.connect(path / "identity.sqlite", timeout=1)) as lock:
            lock.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS identity (name TEXT PRIMARY KEY, value TEXT); COMMIT;"
            )
            folder = StateFolder(path, lock)
            with closing(folder.db):
                yield folder
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            problem = "is in use by another worker: give each its own --state-dir"
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            problem = f"is damaged ({error}): move it away, and it is rebuilt from Kafka"
        else:
            problem = f"cannot be written or read: {error}"
        raise StreamlearnError(f"the state folder {path} {problem}") from error
