"""Listening sockets, and the connections of the protocols that read a stream."""

import asyncio
import errno
import socket
import stat
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from streamlearn.errors import StreamlearnError
from streamlearn.network.connections import MAX_CONNECTIONS, Connection, Listener, log_failure

GREETING_SECONDS = 10  # for a client's first byte
TRANSFER_SECONDS = 60  # for a mail to arrive, and for a reply to be taken
# A milter hears nothing while a sender uploads. With a short limit, slow spam would go unmarked.
IDLE_SECONDS = 2 * 3600

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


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
    """Run `handle` for each connection, until cancelled."""
    listener = Listener(sock)
    try:
        await listener.accept_forever(lambda: _Connection(listener, handle))
    finally:
        listener.drop_all()


class _Connection(Connection):
    """One client, whose handler runs for as long as it is connected."""

    def __init__(self, listener: Listener, handle: Handler) -> None:
        self._handle, self._reader = handle, asyncio.StreamReader()
        super().__init__(listener, asyncio.StreamReaderProtocol(self._reader), GREETING_SECONDS)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._socket = transport.get_extra_info("socket")
        self._handling = asyncio.create_task(self._run())

    def connection_lost(self, error: Exception | None) -> None:
        self._handling.cancel()
        super().connection_lost(None)  # no handler is left to hear of the error

    def data_received(self, data: bytes) -> None:
        self.allow(IDLE_SECONDS)
        if self._socket.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
            # A client that expects no reply would wait 40 ms for our delayed acknowledgement.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        super().data_received(data)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        writer = asyncio.StreamWriter(self.transport, self.protocol, self._reader, loop)
        self.transport.set_write_buffer_limits(0)  # so that drain() waits for the last byte
        try:
            await self._handle(self._reader, writer)
            await send(writer, b"")
        except ProtocolError as error:
            self.listener.warn(f"Dropped a client: {error}")
        except TimeoutError:
            self.listener.warn(f"Dropped a client that took over {TRANSFER_SECONDS:g} s for a mail")
        except ConnectionError:
            pass
        except Exception as error:
            log_failure("Dropped a client", error)
        finally:
            self.drop()


async def send(writer: asyncio.StreamWriter, data: bytes) -> None:
    """Write to a client, and raise TimeoutError if it does not take the data in time."""
    writer.write(data)
    if writer.transport.get_write_buffer_size() or writer.is_closing():
        async with asyncio.timeout(TRANSFER_SECONDS):
            await writer.drain()
