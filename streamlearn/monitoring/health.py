"""What a worker shows of itself: its figures, and whether it is alive and ready."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy

from streamlearn.engine.engine import Engine
from streamlearn.engine.report import Report
from streamlearn.journal.entries import Block
from streamlearn.monitoring.drift import DriftDetector
from streamlearn.monitoring.metrics import WorkerFigures

STUCK_SECONDS = 120  # longer than any wait for Kafka that the loop gives up on by itself
CLOCK_SLACK_SECONDS = 60


class Health:
    """Written by the worker's loop, and read by the HTTP servers."""

    def __init__(self) -> None:
        self.report: Report | None = None  # None until the worker has caught up
        self.url = ""
        self.trouble = "not in the consumer group"  # what is wrong while it is not ready
        self.awaits_listeners = False  # a server is not ready until it takes connections
        self._is_compiling = False
        self.figures = WorkerFigures()
        self._latency = deepcopy(self.figures.latency)
        self._drift = DriftDetector()
        self.note_no_mail_waits()
        self.pulse()

    def pulse(self) -> None:
        """Note that the loop is still turning."""
        self._pulsed_at = time.monotonic()
        self.figures.last_loop = time.time()

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Stay alive meanwhile: on a small share of a CPU, the first start takes many minutes."""
        self._is_compiling = True
        try:
            yield
        finally:
            self.pulse()
            self._is_compiling = False

    def not_alive(self) -> str | None:
        """Why the worker should be restarted, if it should."""
        if self._is_compiling:
            return None
        silence = time.monotonic() - self._pulsed_at
        return f"the loop has not turned for {silence:.0f} s" if silence > STUCK_SECONDS else None

    def not_ready(self) -> str | None:
        """Why the worker gives no verdicts just now, if it gives none."""
        if self._is_compiling:
            return "compiling the filter"
        if self.report is None:
            return self.not_alive() or "catching up with the journal"
        if self.awaits_listeners and self.figures.ready:
            return "not listening yet"
        return self.not_alive() or (None if self.figures.ready else self.trouble)

    def note_no_mail_waits(self) -> None:
        """Note that all mail so far is served, so that any further mail arrives after now."""
        self._caught_up_at = time.time()

    def note_served(self, timestamps: Iterable[int]) -> None:
        """Measure the latency of mails whose records have these timestamps, in milliseconds.

        A producer may stamp a record with any time, such as the mail's date. A time that cannot be
        the record's arrival is left out.
        """
        now, earliest = time.time(), self._caught_up_at - CLOCK_SLACK_SECONDS
        for timestamp in timestamps:
            if (arrival := timestamp / 1000) >= earliest:
                self._latency.observe(max(0, now - arrival))

    def watch_scores(self, block: Block) -> None:
        """Look for drift in the scores of a block that was just folded."""
        for mail in block.mails:
            if mail.served is not None:
                self.figures.drifts += self._drift.has_drifted(mail.served.score)

    def show(self, engine: Engine, report: Report) -> None:
        """Publish the figures that the next scrapes will see."""
        figures, snapshotter = self.figures, engine.snapshotter
        figures.latency = deepcopy(self._latency)
        figures.last_snapshot = snapshotter.last_snapshot / 1000
        figures.snapshot_digest = snapshotter.mark.digest if snapshotter.mark else "0"
        figures.set_aside, figures.reloads = engine.set_aside, engine.reloads
        self.report = report
