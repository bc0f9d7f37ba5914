"""A fold that keeps up with a journal, and saves itself as it goes."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from streamlearn.engine.background import in_background
from streamlearn.engine.fold import Fold
from streamlearn.engine.live_model import Models
from streamlearn.engine.restore import Pulse, restore
from streamlearn.engine.store.database import ROWS_PER_COMMIT
from streamlearn.errors import StreamlearnError
from streamlearn.journal.base import Journal, JournalRecord
from streamlearn.journal.entries import Entry
from streamlearn.journal.snapshot_format import Manifest

CHECKPOINT_SECONDS = 60

log = logging.getLogger(__name__)


class Follower:
    """Feeds a journal's records to a fold. `watch` is shown each record's entries afterwards."""

    def __init__(
        self,
        journal: Journal,
        db: sqlite3.Connection,
        models: Models,
        pulse: Pulse = lambda: None,
        watch: Callable[[list[Entry]], None] = lambda entries: None,
    ) -> None:
        self._journal, self._db, self._models = journal, db, models
        self._pulse, self._watch = pulse, watch
        self._saving: Future[None] | None = None
        self._failure: BaseException | None = None
        self.lag = 0  # about how many offsets were unread after the last step
        self._open_fold()

    @property
    def is_saving(self) -> bool:
        """Whether a checkpoint is using the database in the background."""
        return self._saving is not None and not self._saving.done()

    def catch_up(self) -> None:
        """Fold all that can be read, from a snapshot where that is needed or quicker."""
        with suppress(sqlite3.OperationalError):
            self.finish_saving()
        if self._failure:  # as on a full disk, which may have room again
            self._db.rollback()
            self._open_fold()
            self._failure = None
        first, end = self._journal.bounds()
        offset = self.fold.ledger.offset
        if offset > end:
            raise StreamlearnError(
                f"the state folder has reached offset {offset} of a journal that ends at {end}, so "
                "the journal has lost records: save the folder's model with `streamlearn export "
                "FILE --state-dir DIR`, move the folder away, and `streamlearn import FILE`"
            )
        self.reload(
            manifest
            for manifest in self._journal.snapshots.newest_first()
            if offset < manifest.extent.offset
            and offset < max(first, manifest.extent.first_offset, 1)
        )
        self.fold.model.catch_up_own_models()
        if self.fold.ledger.offset < first:
            self._skip_to(first)
        for record in self._journal.read(self.fold.ledger.offset, end):
            self._pulse()
            self._apply(record)
        self.fold.ledger.offset = max(self.fold.ledger.offset, end)

    def reload(self, candidates: Iterable[Manifest]) -> None:
        """Go back or forward to the first of these snapshots that is whole, if any is."""
        if candidates := list(candidates):
            self.checkpoint()  # in case none is whole
            try:
                restore(self._journal, self._db, candidates, self._pulse)
            finally:
                self._db.rollback()
                self._open_fold()

    def step(self, wait: float) -> bool:
        """Fold one page of records, waiting up to `wait` seconds for it. Says if there were any."""
        if self.is_saving:
            return False
        self.finish_saving()
        page = self._journal.log.fetch(self.fold.ledger.offset, wait)
        for record in page.records:
            self._apply(JournalRecord.decode(record))
        self.fold.ledger.offset, self.lag = page.next_offset, page.lag
        return bool(page.records)

    def checkpoint(self) -> None:
        """Commit the fold to its database."""
        self.finish_saving()
        with self._failing_for_good():
            self.fold.checkpoint()
        self._note_checkpoint()

    def save_if_due(self, asked: bool = False) -> None:
        """Start a checkpoint in the background. Folding pauses for it, but scoring does not."""
        if self._saving is None and self._failure is None:
            overdue = time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
            if asked or overdue or self._unsaved_rows() > ROWS_PER_COMMIT / 2:
                self._note_checkpoint()
                self._saving = in_background(self.fold.checkpoint)

    def finish_saving(self) -> None:
        """Wait for a checkpoint in the background. Raises if it, or any record, has failed."""
        saving, self._saving = self._saving, None
        if saving:
            self._failure = self._failure or saving.exception()
        if self._failure:
            raise self._failure

    def _skip_to(self, first: int) -> None:
        ledger = self.fold.ledger
        if ledger.offset == 0 and self._journal.snapshots.any_written():
            raise StreamlearnError(
                "every snapshot is damaged and the journal no longer reaches back to its start: "
                "run from a state folder that has the model, or start a new service and import "
                "a backup"
            )
        log.error("journal offsets %d to %d passed out of retention unread", ledger.offset, first)
        ledger.gaps["journal"] += first - ledger.offset
        ledger.offset = first

    def _unsaved_rows(self) -> int:
        return self._db.total_changes - self._saved_changes

    def _open_fold(self) -> None:
        self.fold = Fold(self._db, self._models)
        self._note_checkpoint()

    def _note_checkpoint(self) -> None:
        self._saved_at, self._saved_changes = time.monotonic(), self._db.total_changes

    @contextmanager
    def _failing_for_good(self) -> Iterator[None]:
        """After half a record, or a write that SQLite undid, nothing may be folded or saved."""
        try:
            yield
        except BaseException as error:
            self._failure = error
            raise

    def _apply(self, record: JournalRecord) -> None:
        with self._failing_for_good():
            self.fold.apply(*record)
        self._watch(record.entries)
        if self._unsaved_rows() > ROWS_PER_COMMIT:
            self.checkpoint()
