"""Serves an aiohttp application within the limits of `connections`.

An application's handlers run on the event loop, so they give slow work to a thread.
"""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Thread
from time import monotonic
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from streamlearn.network.connections import (
    ACCEPTED_AT_ONCE,
    MAX_CONNECTIONS,
    Connection,
    Listener,
    log_failure,
)

HEAD_SECONDS = 5  # for a request's line and headers, from the connection or the last response
TRANSFER_SECONDS = 60  # for its body; and again for the response to be made and taken
STOP_SECONDS = 5  # for the responses that are under way when the server stops
MAX_HEADERS = 64  # of up to 8 KB each
MAX_UNREAD = 64 * 1024  # bytes of responses, beyond which a client may send no more requests

# It would log each malformed request, and quote it. `_within_limits` logs a handler's failure.
logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)


async def serve_http(sock: socket.socket, app: web.Application) -> None:
    """Serve until cancelled."""
    app.middlewares.insert(0, _within_limits)
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        max_headers=MAX_HEADERS,
        shutdown_timeout=STOP_SECONDS / 2,  # it waits twice
    )
    await runner.setup()
    listener, new_protocol = Listener(), cast(web.Server, runner.server)
    try:
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(listener, new_protocol()), sock=sock, backlog=ACCEPTED_AT_ONCE
        )
        sock.listen(MAX_CONNECTIONS)  # asyncio took its backlog for the queue's length too
        with closing(server):
            await listener.keep_deadlines()
    finally:
        await runner.cleanup()
        listener.drop_all()


@contextmanager
def serving_on_thread(sock: socket.socket, app: web.Application) -> Iterator[None]:
    """Serve on an event loop of its own, which no other work of the process can hold up."""
    loop = asyncio.new_event_loop()
    serving = loop.create_task(serve_http(sock, app))

    def run() -> None:
        with sock, asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([serving]))

    thread = Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(serving.cancel)
        thread.join()


class _Connection(Connection, asyncio.Protocol):
    """Sets the deadline for each step of a request. Sending a little at a time never extends it.

    It passes all that happens on to aiohttp's protocol.
    """

    def __init__(self, listener: Listener, protocol: asyncio.Protocol) -> None:
        super().__init__(listener, HEAD_SECONDS)
        self.protocol = protocol
        self._request: web.Request | None = None
        self._is_idle = True  # nothing has come since the last response
        self._has_ended = False  # the client will send no more

    def begin(self, request: web.Request) -> None:
        self._request, self._is_idle = request, False
        if not self._has_ended:
            self.allow(TRANSFER_SECONDS)
        request.content.on_eof(self._note_whole_body)
        self._end_broken_body()

    def finish(self, request: web.Request) -> None:
        if request is not self._request:  # the next has begun already
            return
        self._request, self._is_idle = None, True
        if self._has_ended:
            self.transport.close()
        if not self.transport.get_write_buffer_size():
            self.allow(HEAD_SECONDS)

    def _note_whole_body(self) -> None:
        if self._request is not None:  # and not refused already
            self.allow(TRANSFER_SECONDS)

    def _end_broken_body(self) -> None:
        # aiohttp queues a broken chunk's error as the next request, and lets this one wait on.
        request, queued = self._request, cast(web.RequestHandler, self.protocol)._messages
        if queued and request is not None and not request.content.is_eof():
            request.content.set_exception(web.RequestPayloadError("a chunk is broken"))

    def drop(self) -> None:
        self.listener.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.listener.admit(self)
        self.protocol.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.listener.connections.discard(self)
        self.protocol.connection_lost(error)

    def pause_writing(self) -> None:
        self.protocol.pause_writing()

    def resume_writing(self) -> None:
        self.protocol.resume_writing()

    def data_received(self, data: bytes) -> None:
        self._is_idle = False
        if self._request is not None:  # so those who dribble headers are the first to be replaced
            self.heard_at = monotonic()
        if self.transport.get_write_buffer_size() > MAX_UNREAD:
            self.drop()
        else:
            self.protocol.data_received(data)
            self._end_broken_body()

    def eof_received(self) -> bool:
        # Some clients, such as netcat, close their side and then wait for the response.
        self._has_ended = True
        if self._request is None:
            return not self._is_idle
        return self._request.content.is_eof()


@web.middleware
async def _within_limits(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.transport is None or request.transport.is_closing():
        raise web.HTTPBadRequest  # which nobody will read
    connection = cast(_Connection, request.transport.get_protocol())
    connection.begin(request)
    # The task ends once the response is written.
    cast(asyncio.Task[object], asyncio.current_task()).add_done_callback(
        lambda _: connection.finish(request)
    )
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except (ConnectionError, web.RequestPayloadError):  # the body was cut short
        raise web.HTTPBadRequest from None
    except Exception as error:
        log_failure("An HTTP request failed", error)
        raise web.HTTPInternalServerError from None
