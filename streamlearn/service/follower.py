"""A fold that keeps up with the journal in Kafka."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline.database import ROWS_PER_COMMIT
from streamlearn.pipeline.fold import Fold
from streamlearn.pipeline.journal import Entry
from streamlearn.pipeline.learn import AbsentGuest, GuestNamed
from streamlearn.service import snapshots
from streamlearn.service.background import in_background
from streamlearn.service.cluster import Cluster
from streamlearn.service.log_reader import LogReader
from streamlearn.service.recovery import (
    Pulse,
    decoded,
    journal_records,
    refuse_to_start_empty,
    restore,
)

CHECKPOINT_SECONDS = 60
LAGGING_OFFSETS = 50

log = logging.getLogger(__name__)


class Follower:
    """`watch` is shown the entries of each record, once they are folded."""

    def __init__(
        self,
        cluster: Cluster,
        db: sqlite3.Connection,
        guest: GuestNamed = AbsentGuest,
        pulse: Pulse = lambda: None,
        watch: Callable[[list[Entry]], None] = lambda entries: None,
    ) -> None:
        self._cluster, self._db, self._guest = cluster, db, guest
        self._pulse, self._watch = pulse, watch
        self._saving: Future[None] | None = None
        self._open_fold()

    def catch_up(self, reader: LogReader) -> None:
        """Fold all that is committed, from a snapshot where that is needed or quicker."""
        self.finish_saving()
        first, end = reader.bounds()
        offset = self.fold.ledger.offset
        if offset > end:
            raise StreamlearnError(
                f"the state folder has reached offset {offset} of a journal that ends at {end}, so "
                "Kafka has lost records: move the folder away to go on with what Kafka has"
            )
        self.reload(
            manifest
            for manifest in snapshots.newest_first(self._cluster)
            if offset < manifest.extent.offset
            and offset < max(first, manifest.extent.first_offset, 1)
        )
        ledger = self.fold.ledger
        if ledger.offset < first:
            if ledger.offset == 0:
                refuse_to_start_empty(self._cluster)
            log.error(
                "journal offsets %d to %d passed out of retention unread", ledger.offset, first
            )
            ledger.gaps["journal"] += first - ledger.offset
            ledger.offset = first
        for record in journal_records(reader, ledger.offset, end, self._pulse):
            self._apply(*record)
        ledger.offset = max(ledger.offset, end)
        reader.seek(ledger.offset)

    def reload(self, candidates: Iterable[snapshots.Manifest]) -> None:
        """Go back or forward to the first of these snapshots that is whole, if any is."""
        if candidates := list(candidates):
            self.checkpoint()  # in case none is whole
            try:
                restore(self._cluster, self._db, candidates, self._pulse)
            finally:
                self._open_fold()

    def step(self, reader: LogReader, timeout_ms: int) -> bool:
        """Fold what has come. Says whether much more is there to be read."""
        if self._saving and not self._saving.done():
            return False
        self.finish_saving()
        records = reader.poll(timeout_ms)
        for record in records:
            self._apply(*decoded(record))
        return bool(records) and reader.highwater - self.fold.ledger.offset > LAGGING_OFFSETS

    def checkpoint(self) -> None:
        self.finish_saving()
        self.fold.checkpoint()
        self._note_checkpoint()

    def save_if_due(self) -> None:
        """Start a checkpoint in the background. Folding pauses for it, but scoring need not."""
        if self._saving is None:
            overdue = time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
            if overdue or self._unsaved_rows() > ROWS_PER_COMMIT / 2:
                self._note_checkpoint()
                self._saving = in_background(self.fold.checkpoint)

    def finish_saving(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            saving.result()

    def _unsaved_rows(self) -> int:
        return self._db.total_changes - self._saved_changes

    def _open_fold(self) -> None:
        self.fold = Fold(self._db, self._guest)
        self._note_checkpoint()

    def _note_checkpoint(self) -> None:
        self._saved_at, self._saved_changes = time.monotonic(), self._db.total_changes

    def _apply(self, offset: int, appended: int, entries: list[Entry]) -> None:
        self.fold.apply(offset, appended, entries)
        self._watch(entries)
        if self._unsaved_rows() > ROWS_PER_COMMIT:
            self.checkpoint()
