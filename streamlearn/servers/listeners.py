"""The connections of the protocols that read a stream.

They use their sockets directly, since asyncio's streams cost as much as judging a mail does.
"""

import asyncio
import math
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from traceback import clear_frames
from typing import Any

from streamlearn.network.connections import CHECK_SECONDS, Connection, Listener, log_failure
from streamlearn.network.peers import is_local_stranger

GREETING_SECONDS = 10  # for a client's first byte
TRANSFER_SECONDS = 60  # for a mail to arrive, and for a reply to be taken
# A milter hears nothing while a sender uploads. With a short limit, slow spam would go unmarked.
IDLE_SECONDS = 2 * 3600
MAX_READ = 256 * 1024
MAX_LINE = 64 * 1024
_MORE = getattr(socket, "MSG_MORE", 0)

Handler = Callable[["Client"], Awaitable[None]]


class ProtocolError(Exception):
    """A client broke its protocol. The message is logged, so it never quotes the client."""


async def serve_forever(sock: socket.socket, handle: Handler) -> None:
    """Run `handle` for each connection, until cancelled. Then the socket is closed."""
    listener, loop = Listener(), asyncio.get_running_loop()

    def listen() -> None:
        if sock.fileno() >= 0:
            loop.add_reader(sock, accept)

    def accept() -> None:
        try:
            accepted, peer = sock.accept()
        except (BlockingIOError, ConnectionError):  # it has left already
            return
        except OSError as error:  # as with too many open files
            listener.warn(f"Cannot accept a client: {error.strerror}")
            loop.remove_reader(sock)
            loop.call_later(CHECK_SECONDS, listen)
        else:
            listener.admit(Client(listener, accepted, peer, handle))

    with sock:
        sock.setblocking(False)
        listen()
        try:
            await listener.keep_deadlines()
        finally:
            loop.remove_reader(sock)
            listener.drop_all()


def transfer_deadline() -> float:
    """By when a transfer that starts now must be complete."""
    return monotonic() + TRANSFER_SECONDS


class Client(Connection):
    """One connection, whose handler runs until it returns or the client is dropped.

    Attributes
    ----------
    peer
        The client's address, which is a tuple unless the socket is a Unix one.
    due
        The handler may set this to a `transfer_deadline`, and to infinity when that is met.
    """

    def __init__(self, listener: Listener, sock: socket.socket, peer: Any, handle: Handler) -> None:
        super().__init__(listener, GREETING_SECONDS)
        sock.setblocking(False)
        self.peer, self.due = peer, math.inf
        self._socket, self._loop = sock, asyncio.get_running_loop()
        self._unread = bytearray()  # what came after the last line
        self._arrival: asyncio.Future[bytes] | None = None
        self._has_read = self._is_watched = self._is_sending = False
        self._handling = self._loop.create_task(self._run(handle))

    def is_local_stranger(self) -> bool:
        """Whether it comes over loopback from an account that is no mail server's."""
        return is_local_stranger(self._socket, self.peer)

    async def read(self, most: int = MAX_READ) -> bytes:
        """The next bytes, or none once the client has closed its side."""
        if not self._unread:
            return await self._receive(min(most, MAX_READ))
        data = bytes(self._unread[:most])
        del self._unread[:most]
        return data

    async def read_line(self) -> bytes:
        """The next line with its end, or what is left once the client has closed its side."""
        searched = 0
        while not (length := self._unread.find(b"\n", searched, MAX_LINE) + 1):
            if (searched := len(self._unread)) >= MAX_LINE:
                raise ProtocolError("a line of the request is too long")
            if not (data := await self._receive(MAX_READ)):
                length = searched
                break
            self._unread += data
        line = bytes(self._unread[:length])
        del self._unread[:length]
        return line

    async def read_all(self) -> bytes:
        """All that comes until the client closes its side."""
        pieces = []
        while piece := await self.read():
            pieces.append(piece)
        return b"".join(pieces)

    async def send(self, data: bytes) -> None:
        """Write to the client, which is dropped if it does not take the data in time."""
        due, self.due, self._is_sending = self.due, min(self.due, transfer_deadline()), True
        await self._loop.sock_sendall(self._socket, data)
        self.due, self._is_sending = due, False

    async def finish(self, data: bytes) -> None:
        """`send` the last bytes. On Linux the end of the stream goes in the same packet."""
        with suppress(BlockingIOError):
            data = data[self._socket.send(data, _MORE) :]
        if data:
            await self.send(data)
        with suppress(OSError):  # it has left
            self._socket.shutdown(socket.SHUT_WR)

    def drop_if_late(self, now: float) -> None:
        """Drop a client that has been silent for too long, or whose transfer is overdue."""
        if self.due < now:
            self.listener.warn(f"Dropped a client that took over {TRANSFER_SECONDS:g} s for a mail")
        if min(self.due, self.deadline) < now:
            self.drop()

    def drop(self) -> None:
        """Close the connection without sending what is left, and end its handler."""
        self._handling.cancel()
        self._close()

    async def _run(self, handle: Handler) -> None:
        try:
            await handle(self)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, ProtocolError):
                self.listener.warn(f"Dropped a client: {error}")
            elif not isinstance(error, ConnectionError | TimeoutError | asyncio.CancelledError):
                log_failure("Dropped a client", error)
            # Its frames hold the mail, in a cycle with a future, and the collector seldom runs.
            clear_frames(error.__traceback__)
        finally:
            self._close()

    async def _receive(self, most: int) -> bytes:
        # Most often the request is there already. Later reads wait their turn among the clients.
        is_first, self._has_read = not self._has_read, True
        if is_first and (data := self._take(most)) is not None:
            return data
        if isinstance(self.peer, tuple) and hasattr(socket, "TCP_QUICKACK"):
            # A client that expects no reply would wait 40 ms for our delayed acknowledgement.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        if not self._is_watched:
            self._is_watched = True
            self._loop.add_reader(self._socket.fileno(), self._on_readable)
        self._most, self._arrival = most, self._loop.create_future()
        return await self._arrival

    def _on_readable(self) -> None:
        if not self._arrival or self._arrival.done():  # the handler is busy with something else
            self._unwatch()
            return
        try:
            if (data := self._take(self._most)) is not None:
                self._arrival.set_result(data)
        except ConnectionError as error:
            self._arrival.set_exception(error)

    def _take(self, most: int) -> bytes | None:
        try:
            data = self._socket.recv(most)
        except BlockingIOError:
            return None
        except OSError as error:
            raise ConnectionError from error
        self.allow(IDLE_SECONDS)
        return data

    def _unwatch(self) -> None:
        if self._is_watched:
            self._is_watched = False
            self._loop.remove_reader(self._socket.fileno())

    def _close(self) -> None:
        if self._socket.fileno() < 0:
            return
        self.listener.connections.discard(self)
        self._unwatch()
        self._unread, self._arrival = bytearray(), None
        if self._is_sending:
            self._loop.remove_writer(self._socket.fileno())
        with self._socket, suppress(OSError):
            self._socket.recv(MAX_READ)  # unread bytes would make a reset of the close
