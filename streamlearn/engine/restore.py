"""Rebuilds a state database from a snapshot and the journal."""

import logging
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import IO

from streamlearn.engine.ledger import Ledger, decode_ledger
from streamlearn.engine.store.database import ROWS_PER_COMMIT, clear
from streamlearn.engine.store.labels import LabelStore
from streamlearn.engine.store.mails import MailStore
from streamlearn.journal.base import Journal
from streamlearn.journal.entries import Block
from streamlearn.journal.snapshot_format import Extent, Manifest, block_id, frames, load_parts
from streamlearn.journal.snapshots import DamagedSnapshot

log = logging.getLogger(__name__)

Pulse = Callable[[], None]  # called often in long work; it may raise to end the work


def restore(
    journal: Journal,
    db: sqlite3.Connection,
    candidates: Iterable[Manifest],
    pulse: Pulse = lambda: None,
) -> Manifest | None:
    """Load the first of the snapshots that is whole, and say which that was.

    If it is cut short, the database is as it was or counts as empty.
    """
    for manifest in candidates:
        extent = manifest.extent
        if extent.offset > journal.bounds()[1]:
            log.error("a snapshot lies past the journal's end, at offset %d", extent.offset)
            continue
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in manifest.parts]
            try:
                for part, file in zip(manifest.parts, files, strict=True):
                    file.writelines(journal.snapshots.read(part))
                    file.seek(0)
            except DamagedSnapshot:
                log.error("the snapshot at journal offset %d is damaged", extent.offset)
                continue
            _load(journal, db, extent, files, pulse)
        log.info("restored the snapshot at journal offset %d", extent.offset)
        return manifest
    return None


def ledger_in(tables: IO[bytes]) -> Ledger:
    """The ledger in a snapshot's tables, which are left to be read from their start."""
    tables.seek(0)
    _, state = next(frames(tables))
    tables.seek(0)
    return decode_ledger({row[0]: row[1] for row in state}["ledger"])


def _load(
    journal: Journal,
    db: sqlite3.Connection,
    extent: Extent,
    files: Sequence[IO[bytes]],
    pulse: Pulse,
) -> None:
    first, _ = journal.bounds()
    if first > extent.first_offset < extent.offset:
        log.warning("some mail that was waiting has passed out of the journal's retention")
    clear(db)
    ledger, mails, committed = ledger_in(files[0]), MailStore(db), db.total_changes
    time = extent.oldest_time
    for offset, stamp, entries in journal.read(max(first, extent.first_offset), extent.offset):
        pulse()
        if time is None:  # in format 2, a clock that had once been far ahead stayed there
            time = extent.time if stamp < extent.time - ledger.settings.label_window * 1000 else 0
        time = max(time, ledger.clock.time_of(offset, stamp))
        for index, entry in enumerate(entries):
            if isinstance(entry, Block) and block_id(offset, index) >= extent.oldest_block:
                mails.add(block_id(offset, index), time, entry)
        if db.total_changes - committed > ROWS_PER_COMMIT:
            db.commit()
            committed = db.total_changes
    with db:
        load_parts(db, files)
        for offset, _ in ledger.repeats:
            mails.remove_between(block_id(offset, 0), block_id(offset + 1, 0))
        for user, place in ledger.forgotten.items():
            mails.erase(user, before=place)
        mails.save()
        oldest = mails.oldest()
        # The journal's retention may have taken mail that these labels belong to.
        LabelStore(db).release(oldest[0] if oldest else block_id(extent.offset, 0))
