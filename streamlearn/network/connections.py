"""The limits that every listener puts on its connections, whatever their protocol."""

import asyncio
import logging
import math
import resource
import traceback
from abc import ABC, abstractmethod
from time import monotonic
from typing import ClassVar

MAX_CONNECTIONS = 500  # for each listener; one more replaces the one that has been silent longest
WANTED_FILES = 8192
OTHER_FILES = 300  # kept for the journal, Kafka, temporary files and connections being accepted
ACCEPTED_AT_ONCE = 8  # each holds a file before the one that it replaces is closed
CHECK_SECONDS = 1  # between looks at the deadlines
REPEAT_SECONDS = 60  # before the same warning is logged again

log = logging.getLogger(__name__)


def raise_file_limit() -> None:
    """Allow this process the open files that its listeners need, as far as the system lets it."""
    soft, hard = map(_as_number, resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < (wanted := min(WANTED_FILES, hard)):
        _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (int(wanted), ceiling))


def _as_number(limit: int) -> float:
    return math.inf if limit == resource.RLIM_INFINITY else limit


def log_failure(what: str, error: BaseException) -> None:
    """Log an error's kind and place. Its own text may quote a mail."""
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s after %s:\n%s", what, type(error).__name__, place)


class Listener:
    """Counts a socket's connections, and drops those that are too many or past their deadline."""

    _serving: ClassVar[set["Listener"]] = set()  # they share the process's open files

    def __init__(self) -> None:
        self.connections: set[Connection] = set()
        self._files = _as_number(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        self._warned_at: dict[str, float] = {}

    async def keep_deadlines(self) -> None:
        """Drop late connections until cancelled. The others stay open, until `drop_all`."""
        self._serving.add(self)
        try:
            while True:
                await asyncio.sleep(CHECK_SECONDS)
                now = monotonic()
                for connection in list(self.connections):
                    connection.drop_if_late(now)
        finally:
            self._serving.discard(self)

    def admit(self, connection: "Connection") -> None:
        """Count a new connection, in the place of an old one if need be."""
        share = (self._files - OTHER_FILES) / max(1, len(self._serving))
        most = int(min(MAX_CONNECTIONS, max(ACCEPTED_AT_ONCE, share)))
        while len(self.connections) >= most:
            cause = "" if most == MAX_CONNECTIONS else ". A higher `ulimit -n` allows more"
            self.warn(f"Over {most} connections: dropped the longest silent{cause}")
            min(self.connections, key=lambda other: other.heard_at).drop()
        self.connections.add(connection)

    def drop_all(self) -> None:
        """Close every connection at once."""
        for connection in list(self.connections):
            connection.drop()

    def warn(self, message: str) -> None:
        """Log what clients have caused, but not so often that they can flood the log."""
        if monotonic() - self._warned_at.get(message, -math.inf) > REPEAT_SECONDS:
            self._warned_at[message] = monotonic()
            log.warning("%s", message)


class Connection(ABC):
    """One client of a listener."""

    def __init__(self, listener: Listener, seconds: float) -> None:
        self.listener = listener
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        """Note that the client has got on, and give it so long for its next step."""
        self.heard_at = monotonic()
        self.deadline = self.heard_at + seconds

    def drop_if_late(self, now: float) -> None:
        """Drop it if its deadline has passed."""
        if self.deadline < now:
            self.drop()

    @abstractmethod
    def drop(self) -> None:
        """Close the connection without sending what is left, and leave its listener."""
