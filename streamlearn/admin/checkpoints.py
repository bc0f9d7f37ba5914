"""Lets a command read a state folder's checkpoint, in place of folding the journal itself."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streamlearn.engine.ledger import Ledger, read_ledger
from streamlearn.engine.restore import ledger_in
from streamlearn.engine.state_folder import (
    JOURNAL_ID_FILE,
    ask_for_checkpoint,
    is_in_use,
    last_checkpoint,
)
from streamlearn.errors import StreamlearnError
from streamlearn.journal import entries, release
from streamlearn.journal.base import Journal
from streamlearn.journal.snapshots import DamagedSnapshot

WAIT_SECONDS = 3
# These carry no mail, label, rule, setting or model.
_ROUTINE = (
    entries.Tick,
    entries.Backlog,
    entries.Consumed,
    entries.Outcome,
    entries.SnapshotDue,
    entries.SnapshotPublished,
)


@contextmanager
def usable_checkpoint(journal: Journal, folder: Path | None) -> Iterator[sqlite3.Connection | None]:
    """A read-only view of the folder's checkpoint, or None unless the journal goes on from it."""
    view, usable = None, False
    with suppress(OSError, sqlite3.DatabaseError, StreamlearnError):  # the journal will do
        if folder and (folder / JOURNAL_ID_FILE).read_text() == journal.identity():
            ledger = read_ledger(view := last_checkpoint(folder))
            first, end = journal.bounds()
            usable = ledger.release == release.CURRENT and first <= ledger.offset <= end
    try:
        yield view if usable else None
    finally:
        if view:
            view.close()


def is_current(view: sqlite3.Connection, journal: Journal, end: int) -> bool:
    """Whether a checkpoint holds all that happened in the journal before offset `end`."""
    later = journal.read(read_ledger(view).offset, end)
    return all(isinstance(entry, _ROUTINE) for record in later for entry in record.entries)


def await_checkpoint(folder: Path, end: int) -> None:
    """Have the engine that runs in this folder save its fold up to `end`, if it does so soon."""
    deadline = time.monotonic() + WAIT_SECONDS
    with suppress(OSError):  # a folder that this user may only read
        while is_in_use(folder) and time.monotonic() < deadline:
            with closing(last_checkpoint(folder)) as view:
                if read_ledger(view).offset >= end:
                    return
            ask_for_checkpoint(folder)
            time.sleep(0.05)


def saved_ledger(journal: Journal, folder: Path | None) -> Ledger:
    """The ledger of the folder's checkpoint, else of the newest whole snapshot, else a new one."""
    with usable_checkpoint(journal, folder) as view:
        if view:
            return read_ledger(view)
    for manifest in journal.snapshots.newest_first():
        with suppress(DamagedSnapshot), tempfile.TemporaryFile() as file:
            file.writelines(journal.snapshots.read(manifest.tables))
            return ledger_in(file)
    if journal.bounds()[0] > 0:
        raise StreamlearnError(
            "every snapshot is damaged and the journal no longer reaches back to its start: give "
            "a worker's --state-dir as well"
        )
    return Ledger()
