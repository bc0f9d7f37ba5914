"""Ticks and snapshots. One engine, the leader, writes them, and all compare their state."""

import logging
import math
import sqlite3
import time
from concurrent.futures import Future, wait
from contextlib import closing
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from streamlearn.engine.background import in_background
from streamlearn.engine.follower import Follower
from streamlearn.engine.ledger import read_ledger
from streamlearn.engine.report import Report
from streamlearn.engine.state_folder import last_checkpoint
from streamlearn.engine.store.database import read_state
from streamlearn.engine.store.mails import MailStore
from streamlearn.journal import release
from streamlearn.journal.base import Journal
from streamlearn.journal.entries import Entry, SnapshotDue, SnapshotPublished
from streamlearn.journal.snapshot_format import Extent, Manifest, block_id

IDLE_TICK_SECONDS = 10
RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class Snapshotter:
    """Takes the snapshots that are due, and notices when this engine's state differs from one."""

    def __init__(self, journal: Journal, folder: Path, follower: Follower) -> None:
        self._journal, self._folder, self._follower = journal, folder, follower
        self.saved_at = 0  # the journal's time at the last snapshot
        self.mark: SnapshotPublished | None = None  # our state when a snapshot was last due
        self.diverged = False
        self._ticked_at = self._asked_at = -math.inf
        self._ticked_counts: object = None
        self._asked = False
        self._upload: tuple[Future[None], SnapshotPublished] | None = None

    @property
    def last_snapshot(self) -> int:
        """The date of the last snapshot in milliseconds, or 0 if there is none."""
        return self.saved_at and self._follower.fold.ledger.clock.date_of(self.saved_at)

    def watch(self, entry: Entry) -> None:
        """Take note of an entry that has just been folded."""
        fold = self._follower.fold
        # An older release computed its digests in its own way.
        if isinstance(entry, SnapshotDue) and fold.ledger.release == release.CURRENT:
            checksums = [part.checksum for part in fold.model.users.parts]
            state = msgspec.json.encode((fold.model.digest, checksums, fold.ledger))
            self.mark = SnapshotPublished(fold.ledger.offset, xxh3_64_hexdigest(state))
            if self._asked:
                self._asked = False
                self._upload = self.save_in_background(), self.mark
        elif isinstance(entry, SnapshotPublished):
            self.saved_at = max(self.saved_at, fold.ledger.time)
            if self.mark and self.mark.offset == entry.offset and self.mark != entry:
                self.mark, self.diverged = entry, True

    def lead(self, report: Report) -> None:
        """Write the tick and the snapshot entries that are due. The leader calls it often."""
        now, ledger, append = time.monotonic(), self._follower.fold.ledger, self._journal.append
        # Ticks also drive expiry, so they come quickly for as long as mail is being let go.
        counts: tuple[object, ...]
        counts = report.verdicts, report.labels, report.labels_waiting, report.epoch, report.evicted
        counts += (report.regrets and report.regrets.audit.mails,)
        if counts != self._ticked_counts or now - self._ticked_at > IDLE_TICK_SECONDS:
            append([report.as_tick()])
            self._ticked_at, self._ticked_counts = now, counts

        interval = ledger.settings.snapshot_interval
        if self._upload is None:
            overdue = not self.saved_at or ledger.clock.age_of(self.saved_at) >= interval * 1000
            if overdue and now - self._asked_at > min(interval, RETRY_SECONDS):
                self._asked, self._asked_at = True, now
                append([SnapshotDue()])
        elif self._upload[0].done():
            (upload, mark), self._upload = self._upload, None
            if upload.exception():
                log.error("a snapshot failed, and will be tried again: %s", upload.exception())
            else:
                append([mark])
                self.saved_at = ledger.time

    def save_in_background(self, keep_earlier: bool = True) -> Future[None]:
        """Save the fold as it is now, and then delete what is no longer needed."""
        self._follower.checkpoint()
        view, ledger = last_checkpoint(self._folder), self._follower.fold.ledger
        journal, settings = self._journal, ledger.settings
        horizon = ledger.clock.ago(int(settings.rollback_horizon * 1000) if keep_earlier else 0)
        earlier = [self._upload[0]] if self._upload else []

        def save() -> None:
            with closing(view):
                wait(earlier)
                manifest = _save(view, journal)
            log.info("published a snapshot at journal offset %d", manifest.extent.offset)
            journal.snapshots.trim(horizon)
            journal.trim(settings.journal_retention, horizon)

        return in_background(save)


def _save(db: sqlite3.Connection, journal: Journal) -> Manifest:
    """Make a snapshot of the checkpoint that `db` sees."""
    for (name,) in db.execute("SELECT name FROM state").fetchall():
        read_state(db, name)  # which verifies it, so that no damage gets into a snapshot
    ledger, oldest = read_ledger(db), MailStore(db).oldest()
    extent = Extent(ledger.offset, ledger.time, *(oldest or (block_id(ledger.offset, 0), 0)))
    digest = (read_state(db, "model_digest") or b"").decode()
    frozen = "+".join(freeze.digest for freeze in ledger.regret.freezes if freeze.digest)
    return journal.snapshots.save(db, extent, digest or None, frozen or None)
