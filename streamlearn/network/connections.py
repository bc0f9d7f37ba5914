"""The limits that every listener puts on its connections, whatever their protocol."""

import asyncio
import logging
import math
import resource
import socket
import traceback
from collections.abc import Callable
from time import monotonic
from typing import ClassVar, cast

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
    """Accepts connections on a socket, and drops those that are too many or past their deadline."""

    _serving: ClassVar[set["Listener"]] = set()  # they share the process's open files

    def __init__(self, sock: socket.socket) -> None:
        self.connections: set[Connection] = set()
        self._sock = sock
        self._files = _as_number(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        self._warned_at: dict[str, float] = {}

    async def accept_forever(self, connect: Callable[[], "Connection"]) -> None:
        """Accept until cancelled. Open connections stay so, until `drop_all`."""
        loop = asyncio.get_running_loop()
        server = await loop.create_server(connect, sock=self._sock, backlog=ACCEPTED_AT_ONCE)
        self._sock.listen(MAX_CONNECTIONS)  # asyncio took its backlog for the queue's length too
        self._serving.add(self)
        try:
            while True:
                await asyncio.sleep(CHECK_SECONDS)
                now = monotonic()
                for late in [one for one in self.connections if one.deadline < now]:
                    late.drop()
        finally:
            self._serving.discard(self)
            server.close()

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


class Connection(asyncio.Protocol):
    """One client of a listener. It passes all that happens on to the protocol that it wraps."""

    def __init__(self, listener: Listener, protocol: asyncio.Protocol, seconds: float) -> None:
        self.listener, self.protocol = listener, protocol
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        """Note that the client has got on, and give it so long for its next step."""
        self.heard_at = monotonic()
        self.deadline = self.heard_at + seconds

    def drop(self) -> None:
        """Close the connection without sending what is left."""
        self.listener.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.listener.admit(self)
        self.protocol.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.listener.connections.discard(self)
        self.protocol.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self.protocol.data_received(data)

    def eof_received(self) -> bool | None:
        return self.protocol.eof_received()

    def pause_writing(self) -> None:
        self.protocol.pause_writing()

    def resume_writing(self) -> None:
        self.protocol.resume_writing()
