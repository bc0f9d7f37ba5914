"""What a worker shows of itself: its figures, and whether it is alive and ready."""

import time
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from river.drift import ADWIN

from streamlearn.pipeline.journal import Block
from streamlearn.pipeline.report import Report
from streamlearn.service.metrics import WorkerFigures

STUCK_SECONDS = 120  # longer than any wait for Kafka that the loop gives up on by itself


class Health:
    """Written by the loop, and read by the HTTP threads."""

    def __init__(self) -> None:
        self.report: Report | None = None  # None until the worker has caught up
        self.url = ""
        self.figures = WorkerFigures()
        self._latency = deepcopy(self.figures.latency)
        self._drift = ADWIN()
        self.pulse()

    def pulse(self) -> None:
        self._pulsed_at = time.monotonic()
        self.figures.last_loop = time.time()

    def not_alive(self) -> str | None:
        silence = time.monotonic() - self._pulsed_at
        return f"the loop has not turned for {silence:.0f} s" if silence > STUCK_SECONDS else None

    def not_ready(self) -> str | None:
        if self.report is None:
            return self.not_alive() or "catching up with the journal"
        return self.not_alive() or (None if self.figures.ready else "not in the consumer group")

    def served(self, records: Iterable[Any]) -> None:
        now = time.time()
        for record in records:
            self._latency.observe(max(0, now - record.timestamp / 1000))

    def watch_scores(self, block: Block) -> None:
        for receipt in block.receipts:
            if receipt.served is not None:
                self._drift.update(receipt.served.score)
                self.figures.drifts += self._drift.drift_detected

    def show(self, report: Report) -> None:
        self.report, self.figures.latency = report, deepcopy(self._latency)
