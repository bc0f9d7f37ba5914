"""A real `serve` process among clients that are too many, too slow or too large."""

import json
import resource
import socket
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import pytest

from streamlearn.network.connections import WANTED_FILES, raise_file_limit
from streamlearn.servers.marks import MAX_HEADERS
from tests.servers.stand_in import read_to_end
from tests.servers.test_spamd import request, text_of
from tests.support.broker import free_port, wait_until
from tests.support.server import Embedded, HttpServer

OFFER = {"body": "Watches at half the price"}
# A first start that takes longer than the main loop may be silent, until the file `go` exists.
SLOW_COMPILER = """
import os, time
from streamlearn.cli import main
from streamlearn.monitoring import health
import streamlearn.filter
health.STUCK_SECONDS = 0
def compile_kernels():
    while not os.path.exists("go"):
        time.sleep(0.01)
    health.STUCK_SECONDS = 120
streamlearn.filter.compile_kernels = compile_kernels
main()
"""


@pytest.fixture
def server(tmp_path):
    raise_file_limit()  # for the clients
    milter, spamd = free_port(), free_port()
    with Embedded(tmp_path) as service:
        made = HttpServer(service, f"--milter=127.0.0.1:{milter}", f"--spamd=127.0.0.1:{spamd}")
        made.milter, made.spamd, made.http = milter, spamd, urlsplit(made.url).port
        yield made


def connect(port):
    return socket.create_connection(("127.0.0.1", port), 60)


def crowd(stack, port, many, start):
    clients = [stack.enter_context(connect(port)) for _ in range(many)]
    for client in clients:
        with suppress(ConnectionError):
            client.sendall(start)
    return clients


def ask_spamd(server, *arguments):
    with connect(server.spamd) as client:
        client.sendall(request(*arguments))
        return read_to_end(client)


def limited_to(soft, hard):
    return partial(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))


def test_slow_clients_large_requests_and_forged_headers(server):
    server.start(preexec_fn=limited_to(1024, WANTED_FILES)).ready().listening()
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] == WANTED_FILES

    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        slow = [c for port in (server.http, server.port) for c in crowd(stack, port, 505, b"GET /")]
        answers = [pool.submit(server.call, "/v1/score", OFFER)]
        answers += [pool.submit(server.get, path) for path in ("/healthz", "/metrics")]

        def answered():
            for client in slow:
                with suppress(ConnectionError):
                    client.sendall(b"a")
            return all(answer.done() for answer in answers)

        wait_until(answered, "the answers")
        assert [answer.result()[0] for answer in answers] == [200] * 3

    idle = server.peak_memory()
    large = json.dumps({"raw": "Subject: Report\n\n" + "word " * 9_000_000}).encode()
    score = partial(server.call, "/v1/score", **{"Content-Type": "application/json"})
    with ThreadPoolExecutor(20) as pool:
        assert [status for status, _ in pool.map(score, [large] * 20)] == [200] * 20
    assert server.peak_memory() - idle < 400

    forged = b"X-Spam-:\n" * 3_600_000 + b"\nHello"
    marked = text_of(ask_spamd(server, b"PROCESS", zlib.compress(forged), b"Compress: zlib"))
    head, _, body = marked.partition(b"\n\n")
    assert [line.partition(b":")[0] for line in head.split(b"\n")] == [
        b"X-Spam-Status",
        b"X-Streamlearn",
    ]
    assert len(body) >= len(forged) - MAX_HEADERS  # no more than that was searched
    assert server.stop() == 0
    assert "Traceback" not in server.log


def test_with_1024_open_files_every_listener_is_full_and_all_still_works(server):
    server.start(preexec_fn=limited_to(1024, 1024)).ready().listening()
    with ExitStack() as stack:
        for port in server.milter, server.spamd, server.http, server.port:
            crowd(stack, port, 500, b"\0" if port == server.milter else b"P")
        assert b"EX_OK" in ask_spamd(server, b"CHECK", b"Subject: Lunch\n\nAt noon?")
        label = {"mail": OFFER, "label": "spam"}
        assert server.call("/v1/label", label) == (200, {"outcome": "learned"})
        assert server.get("/readyz") == (200, "ok\n")
        assert server.stop() == 0
    assert "Too many open files" not in server.log
    assert "ulimit -n" in server.log
    assert server.log.count("\n") < 20


def test_a_long_first_compile_is_alive_and_says_why_it_is_not_ready(server, tmp_path):
    server.program = (sys.executable, "-c", SLOW_COMPILER)
    server.start()
    wait_until(lambda: server.get("/readyz") == (503, "compiling the filter\n"), "the compiler")
    assert server.get("/healthz") == (200, "ok\n")
    (tmp_path / "go").touch()
    wait_until(lambda: server.get("/readyz")[0] == 200, "the server to be ready", 180)
