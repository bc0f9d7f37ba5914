"""The connections of the protocols that read a stream."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

from streamlearn.network.connections import Connection, Listener, log_failure

GREETING_SECONDS = 10  # for a client's first byte
TRANSFER_SECONDS = 60  # for a mail to arrive, and for a reply to be taken
# A milter hears nothing while a sender uploads. With a short limit, slow spam would go unmarked.
IDLE_SECONDS = 2 * 3600

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class ProtocolError(Exception):
    """A client broke its protocol. The message is logged, so it never quotes the client."""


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
