"""Listening sockets, and the limits on their connections."""

import asyncio
import errno
import logging
import socket
import stat
import traceback
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

from streamlearn.errors import StreamlearnError

MAX_CONNECTIONS = 500  # for each listener; one more replaces the one that has been silent longest
GREETING_SECONDS = 10  # for a client's first byte
TRANSFER_SECONDS = 60  # for a mail to arrive, and for a reply to be taken
# A milter hears nothing while a sender uploads. With a short limit, slow spam would go unmarked.
IDLE_SECONDS = 2 * 3600

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

log = logging.getLogger(__name__)


class ProtocolError(Exception):
    """A client broke its protocol. The message is logged, so it never quotes the client."""


@dataclass(frozen=True)
class Address:
    """Where to listen: a host and a port, or the path of a Unix socket.

    >>> Address.parse("[::1]:783")
    Address(host='::1', port=783, path=None)
    >>> print(Address.parse("/run/streamlearn/milter"))
    /run/streamlearn/milter
    """

    host: str = ""
    port: int = 0
    path: Path | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, [IPV6]:PORT or a path with a slash in it, or raise ValueError."""
        # Postfix's unix:/path would otherwise be taken for a folder named "unix:".
        if "/" in text and ":" not in text.partition("/")[0] and "\0" not in text:
            return cls(path=Path(text))
        host, _, port = text.rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        host = host[1:-1] if bracketed else host
        plain = host.isprintable() and not set(host) & set("[]/ ") and bracketed == (":" in host)
        if host and plain and port.isascii() and port.isdigit() and int(port) < 65536:
            return cls(host, int(port))
        raise ValueError(f"{text!r} is not HOST:PORT, [IPV6]:PORT or a socket's path with a slash")

    def __str__(self) -> str:
        if self.path:
            return str(self.path)
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def bind(address: Address, mode: int = 0o660) -> socket.socket:
    """Open a listening socket. A Unix one gets this mode, and replaces a stale one."""
    try:
        if address.path:
            return _bind_unix(address.path, mode)
        return _bind_tcp(address.host, address.port)
    except OSError as error:
        raise StreamlearnError(f"cannot listen on {address}: {error.strerror or error}") from error


def _bind_tcp(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _bind_unix(path: Path, mode: int) -> socket.socket:
    _remove_stale(path)
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        path.chmod(mode)  # nobody can connect before listen()
        listener.listen(MAX_CONNECTIONS)
        on_failure.pop_all()
    return listener


def _remove_stale(path: Path) -> None:
    with suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise OSError("a file that is not a socket is there")
        probe.setblocking(False)
        if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()


async def serve_forever(sock: socket.socket, handle: Handler) -> None:
    """Run `handle` for each connection, within this module's limits, until cancelled."""
    loop = asyncio.get_running_loop()
    connections: set[_Connection] = set()
    server = await loop.create_server(
        lambda: _Connection(handle, connections), sock=sock, backlog=MAX_CONNECTIONS
    )
    try:
        await loop.create_future()
    finally:
        server.close()
        for connection in list(connections):
            connection.drop()


class _Connection(asyncio.StreamReaderProtocol):
    """One client. It runs the handler, and drops the client when that has been silent too long."""

    def __init__(self, handle: Handler, connections: set["_Connection"]) -> None:
        self._handle, self._connections = handle, connections
        self._events = asyncio.get_running_loop()
        self._reader = asyncio.StreamReader()
        self._heard_at = self._events.time()
        self._patience: float = GREETING_SECONDS
        super().__init__(self._reader)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if len(self._connections) >= MAX_CONNECTIONS:
            log.warning("Over %d connections: dropped the longest silent", MAX_CONNECTIONS)
            min(self._connections, key=lambda other: other._heard_at).drop()
        self._connections.add(self)
        self._wire = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")
        self._timer = self._events.call_later(self._patience, self._check_silence)
        self._handling = self._events.create_task(self._run())

    def data_received(self, data: bytes) -> None:
        self._heard_at, self._patience = self._events.time(), IDLE_SECONDS
        if self._socket.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
            # A client that expects no reply would wait 40 ms for our delayed acknowledgement.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        super().data_received(data)

    def drop(self) -> None:
        self._handling.cancel()
        self._release()

    def _release(self) -> None:
        self._connections.discard(self)
        self._timer.cancel()
        self._wire.abort()

    def _check_silence(self) -> None:
        left = self._heard_at + self._patience - self._events.time()
        if left > 0:
            self._timer = self._events.call_later(left, self._check_silence)
        else:
            self.drop()

    async def _run(self) -> None:
        writer = asyncio.StreamWriter(self._wire, self, self._reader, self._events)
        self._wire.set_write_buffer_limits(0)  # so that drain() waits for the last byte
        try:
            await self._handle(self._reader, writer)
            await send(writer, b"")
        except ProtocolError as error:
            log.warning("Dropped a client: %s", error)
        except TimeoutError:
            log.warning("Dropped a client that took over %g s for one mail", TRANSFER_SECONDS)
        except ConnectionError:
            pass
        except Exception as error:
            # An exception's own text may quote the mail.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("Dropped a client after %s:\n%s", type(error).__name__, place)
        finally:
            self._release()


async def send(writer: asyncio.StreamWriter, data: bytes) -> None:
    """Write to a client, and raise TimeoutError if it does not take the data in time."""
    writer.write(data)
    if writer.transport.get_write_buffer_size() or writer.is_closing():
        async with asyncio.timeout(TRANSFER_SECONDS):
            await writer.drain()
