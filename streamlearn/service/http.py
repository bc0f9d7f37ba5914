"""The HTTP endpoints: /metrics, and the health checks."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from streamlearn.errors import StreamlearnError

Check = Callable[[], str | None]  # says what is wrong, if anything


@contextmanager
def serve_metrics(
    registry: CollectorRegistry, host: str, port: int, checks: Mapping[str, Check] | None = None
) -> Iterator[int]:
    """Serve /metrics, and each check under its path. Gives the port, for when 0 was asked."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                status, body = HTTPStatus.OK, generate_latest(registry)
            elif checks and path in checks:
                problem = checks[path]()
                status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
                body = f"{problem or 'ok'}\n".encode()
            else:
                status, body = HTTPStatus.NOT_FOUND, b"not found\n"
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line for each scrape would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 64

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        reason = error.strerror or error
        raise StreamlearnError(f"cannot serve metrics on {host}:{port}: {reason}") from error
    with server:
        Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
