"""The state folder: one engine's fold, and with the embedded journal that journal too."""

import socket
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from streamlearn.engine.store.database import open_database
from streamlearn.errors import StreamlearnError
from streamlearn.journal.release import FORMAT
from streamlearn.journal.sqlite_file import (
    close_keeping_index,
    damage,
    format_of,
    is_damage,
    read_only,
)

STATE_FILE = "state.sqlite"
IDENTITY_FILE = "identity.sqlite"
JOURNAL_ID_FILE = "journal-id"  # for commands, which cannot read the locked identity file
CHECKPOINT_REQUEST_FILE = "checkpoint-wanted"


class StateFolder:
    """A folder that this process has to itself. Get one from `state_folder`."""

    def __init__(self, path: Path, identity: sqlite3.Connection) -> None:
        self.path, self._identity = path, identity
        self._db: sqlite3.Connection | None = None
        # The same after a restart, but different for a copy of the folder.
        place = (self._first("folder", uuid.uuid4().hex), socket.gethostname(), path.resolve())
        self.name = xxh3_64_hexdigest(ascii([*map(str, place)]).encode())

    def belong_to(self, journal_identity: str) -> None:
        """Tie a new folder to a journal, and refuse any other journal from then on."""
        if self._first("journal", journal_identity) != journal_identity:
            raise StreamlearnError(
                f"{self.path} holds the state of another journal: check --bootstrap-servers and "
                "--instance, or choose another --state-dir. If its journal is gone, `streamlearn "
                f"export FILE --state-dir {self.path}` saves its model for `streamlearn import`"
            )
        file = self.path / JOURNAL_ID_FILE
        with suppress(OSError):  # commands are only slower without it
            file.touch(mode=0o600)
            if file.read_text() != journal_identity:
                file.write_text(journal_identity)

    def take_checkpoint_request(self) -> bool:
        """Whether a command has asked for a checkpoint since the last call."""
        try:
            (self.path / CHECKPOINT_REQUEST_FILE).unlink()
        except OSError:
            return False
        return True

    @property
    def is_up_to_date(self) -> bool:
        """Whether it belongs to a journal, and opening its database would change nothing."""
        with closing(read_only(file := self.path / STATE_FILE)) as db:
            return bool(self.recall("journal")) and format_of(db, file) == FORMAT

    @property
    def db(self) -> sqlite3.Connection:
        """The state database. It is opened, and upgraded if need be, on first use."""
        self._db = self._db or open_database(self.path / STATE_FILE)
        return self._db

    def close(self) -> None:
        """Close the state database. What no checkpoint has committed is dropped."""
        if self._db:
            close_keeping_index(self._db, self.path / STATE_FILE)

    def recall(self, name: str) -> str | None:
        """The value that was remembered under this name."""
        query = "SELECT value FROM identity WHERE name = ?"
        with database_errors_in_words(self.path, IDENTITY_FILE):
            row = self._identity.execute(query, (name,)).fetchone()
        return row[0] if row else None

    def remember(self, name: str, value: str) -> None:
        """Keep a small value durably, for the next process that gets this folder."""
        with self._identity as identity:
            identity.execute("REPLACE INTO identity VALUES (?, ?)", (name, value))

    def _first(self, name: str, value: str) -> str:
        if (known := self.recall(name)) is None:
            self.remember(name, value)
        return value if known is None else known


def is_in_use(folder: Path) -> bool:
    """Whether a process holds this state folder."""
    try:
        with closing(read_only(folder / IDENTITY_FILE, timeout=0)) as identity:
            identity.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def ask_for_checkpoint(folder: Path) -> None:
    """Ask the engine that runs in this folder to save its fold soon."""
    (folder / CHECKPOINT_REQUEST_FILE).touch(mode=0o600)


def last_checkpoint(folder: Path) -> sqlite3.Connection:
    """A read-only view of a folder's state database, which later checkpoints do not change."""
    file = folder / STATE_FILE
    if not file.is_file() or not file.stat().st_size:
        raise StreamlearnError(f"{folder} is not a state folder: it has no {STATE_FILE}")
    view = read_only(file)
    format_of(view, file)
    view.execute("BEGIN")
    view.execute("SELECT count(*) FROM state").fetchall()
    return view


@contextmanager
def database_errors_in_words(path: Path | None, file: str = STATE_FILE) -> Iterator[None]:
    """Turn SQLite's errors about a file of this state folder into ones that say what to do."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            problem = "is in use by another worker: give each its own --state-dir"
        elif is_damage(error):
            problem = f"is damaged ({error}): move {file}* away, and the next start rebuilds it"
        else:
            problem = f"cannot be written or read: {error}"
        place = f"the state folder {path}" if path else "the temporary folder"
        raise StreamlearnError(f"{place} {problem}") from error


@contextmanager
def state_folder(path: Path) -> Iterator[StateFolder]:
    """Create the folder if need be, and hold it for this process alone."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (IDENTITY_FILE, STATE_FILE):
        (path / name).touch(mode=0o600)  # it holds mail text, and the folder may be a shared one
    with (
        database_errors_in_words(path),
        closing(sqlite3.connect(path / IDENTITY_FILE, 1, check_same_thread=False)) as identity,
    ):
        with database_errors_in_words(path, IDENTITY_FILE):
            identity.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS identity (name TEXT PRIMARY KEY, value TEXT); COMMIT;"
            )
            if identity.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                raise damage("its table and its index differ")
        with closing(StateFolder(path, identity)) as folder:
            yield folder
