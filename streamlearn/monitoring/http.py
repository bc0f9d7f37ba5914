"""/metrics and the health checks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from streamlearn.errors import StreamlearnError
from streamlearn.network.addresses import Address, bind
from streamlearn.network.http import serving_on_thread

Check = Callable[[], str | None]  # says what is wrong, if anything


def monitoring_app(
    registry: CollectorRegistry, checks: Mapping[str, Check] | None = None
) -> web.Application:
    """Answers /metrics, and each check under its path."""
    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    for path, check in (checks or {}).items():
        app.router.add_route("*", path, partial(_answer, check))  # HAProxy asks with OPTIONS
    return app


async def _answer(check: Check, request: web.Request) -> web.Response:
    problem = check()
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")


@contextmanager
def serving(app: web.Application, host: str, port: int) -> Iterator[int]:
    """Serve the monitoring application. Gives the port, for when 0 was asked for."""
    try:
        listener = bind(Address(host, port))
    except StreamlearnError as error:
        raise StreamlearnError(f"cannot serve metrics: {error}") from error
    port = listener.getsockname()[1]
    with serving_on_thread(listener, app):
        yield port
