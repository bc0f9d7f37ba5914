"""Ticks and snapshots: written by one worker, the keeper, and checked by all."""

import logging
import math
import time
from concurrent.futures import Future
from contextlib import closing

import msgspec
from xxhash import xxh3_64_hexdigest

from streamlearn.pipeline.journal import SnapshotDue, SnapshotPublished, Tick
from streamlearn.pipeline.report import Report
from streamlearn.service import snapshots
from streamlearn.service.background import in_background
from streamlearn.service.cluster import Cluster
from streamlearn.service.follower import Follower
from streamlearn.service.state_folder import StateFolder
from streamlearn.service.writer import Notes

IDLE_TICK_SECONDS = 10
RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, cluster: Cluster, folder: StateFolder, follower: Follower) -> None:
        self._cluster, self._folder, self._follower = cluster, folder, follower
        self.last_snapshot = 0  # in the journal's time
        self.mark: SnapshotPublished | None = None  # our state when a snapshot was last due
        self.diverged = False
        self._ticked_at = self._asked_at = -math.inf
        self._ticked_counts: object = None
        self._asked = False
        self._upload: tuple[Future[None], SnapshotPublished] | None = None

    def snapshot_due(self) -> None:
        fold = self._follower.fold
        state = fold.learner.digest.encode() + msgspec.json.encode(fold.ledger)
        self.mark = SnapshotPublished(fold.ledger.offset, xxh3_64_hexdigest(state))
        if self._asked:
            self._asked = False
            self._upload = self.publish_in_background(), self.mark

    def snapshot_published(self, published: SnapshotPublished) -> None:
        self.last_snapshot = max(self.last_snapshot, self._follower.fold.ledger.time)
        if self.mark and self.mark.offset == published.offset and self.mark != published:
            self.mark, self.diverged = published, True

    def keep(self, notes: Notes, report: Report) -> None:
        """The keeper's duties; call it often."""
        now, ledger = time.monotonic(), self._follower.fold.ledger
        # Ticks also drive expiry, so they come quickly for as long as mail is being let go.
        counts = (
            report.verdicts,
            report.labels,
            report.labels_waiting,
            report.epoch,
            report.evicted,
        )
        if counts != self._ticked_counts or now - self._ticked_at > IDLE_TICK_SECONDS:
            notes.send(Tick(msgspec.json.encode(report)))
            self._ticked_at, self._ticked_counts = now, counts

        interval = ledger.settings.snapshot_interval
        if self._upload is None:
            overdue = ledger.time - self.last_snapshot >= interval * 1000
            if overdue and now - self._asked_at > min(interval, RETRY_SECONDS):
                notes.send(SnapshotDue())
                self._asked, self._asked_at = True, now
        elif self._upload[0].done():
            (upload, mark), self._upload = self._upload, None
            if upload.exception():
                log.error("a snapshot failed, and will be tried again: %s", upload.exception())
            else:
                notes.send(mark)
                self.last_snapshot = ledger.time

    def publish_in_background(self) -> Future[None]:
        """Publish the fold as it is now, and delete the snapshots that are no longer needed."""
        self._follower.checkpoint()
        view, ledger = self._folder.last_checkpoint(), self._follower.fold.ledger
        horizon = ledger.time - int(ledger.settings.rollback_horizon * 1000)

        def publish() -> None:
            with closing(view):
                manifest = snapshots.publish(self._cluster, view)
            log.info("published a snapshot at journal offset %d", manifest.extent.offset)
            snapshots.trim(self._cluster, horizon)

        return in_background(publish)
