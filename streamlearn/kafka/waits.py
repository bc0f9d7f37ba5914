"""How long a worker and its consumers wait for records.

A broker answers a fetch as soon as a record comes, so a long wait delays no mail and costs less
CPU. But a partition that is resumed or drained waits for the fetch in flight to end, and so does
every other request on that connection. So the wait is long only while nothing is happening.
"""

from time import monotonic
from typing import Any

BUSY_WAIT_MS = 50  # for a poll and for a fetch
IDLE_POLL_MS, IDLE_FETCH_MS = 500, 2000  # a poll ends sooner, for the worker's chores
QUIET_SECONDS = 0.25  # after which a worker counts as idle


def set_fetch_wait(consumer: Any, is_idle: bool) -> None:
    """Change a consumer's `fetch_max_wait_ms`, for which kafka-python has no public way."""
    consumer._fetcher.config["fetch_max_wait_ms"] = IDLE_FETCH_MS if is_idle else BUSY_WAIT_MS


class IdleClock:
    """Tells from the time of the last work whether a worker is idle."""

    def __init__(self) -> None:
        self.note_work()

    def note_work(self) -> None:
        """Note that something has just happened, or is still to be done."""
        self._worked_at = monotonic()

    @property
    def is_idle(self) -> bool:
        """Whether nothing has happened for a while."""
        return monotonic() - self._worked_at > QUIET_SECONDS
