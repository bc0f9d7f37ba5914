"""The HTTP server's limits, with a small application in place of the product's."""

import asyncio
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from aiohttp import web

from streamlearn.network import connections, http
from tests.servers.stand_in import Listener, read_to_end
from tests.support.broker import wait_until

GET = b"GET /echo HTTP/1.1\r\nHost: a\r\n\r\n"


def post(body, *headers, path=b"/echo"):
    lines = [b"POST %b HTTP/1.1" % path, b"Host: a", *headers, b"Content-Length: %d" % len(body)]
    return b"\r\n".join([*lines, b"", body])


class Site(Listener):
    def __init__(self, stack):
        self.begun, self.go_on = threading.Event(), threading.Event()
        app = web.Application()
        app.router.add_route("*", "/{what}", self._handle)
        sock = socket.create_server(("127.0.0.1", 0))
        super().__init__(sock)
        stack.enter_context(http.serving_on_thread(sock, app))

    async def _handle(self, request):
        self.begun.set()
        body = await request.read()
        if request.path == "/slow":
            await asyncio.to_thread(self.go_on.wait, 60)
        if request.path == "/number":
            int(body)
        return web.Response(body=bytes(2**25) if request.path == "/long" else b"<%b>" % body)


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setattr(connections, "CHECK_SECONDS", 0.02)
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def site(stack):
    return Site(stack)


def is_dropped_while_sending(client, piece):
    def refuses():
        try:
            client.sendall(piece)
        except ConnectionError:
            return True

    return wait_until(refuses, "the client to be dropped", 20)


@pytest.mark.parametrize(
    ("limit", "start"),
    [("HEAD_SECONDS", GET[:-4]), ("TRANSFER_SECONDS", post(bytes(9999))[:-9999])],
    ids=["headers", "body"],
)
def test_sending_a_byte_now_and_then_extends_no_deadline(site, monkeypatch, limit, start):
    monkeypatch.setattr(http, "HEAD_SECONDS", 100)
    monkeypatch.setattr(http, limit, 1)
    with site.connect() as client:
        client.sendall(start)
        assert is_dropped_while_sending(client, b"a")


def test_a_connection_is_kept_between_requests_and_closed_once_idle(site, monkeypatch):
    with site.connect() as client:
        client.sendall(post(b"one"))
        assert client.recv(1000).endswith(b"<one>")
        monkeypatch.setattr(http, "HEAD_SECONDS", 0.05)
        client.settimeout(20)
        client.sendall(post(b"two") + post(b"three"))
        assert read_to_end(client).count(b"200 OK") == 2


def test_those_who_dribble_headers_are_replaced_before_a_request_under_way(
    site, stack, monkeypatch, caplog
):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(http, "HEAD_SECONDS", 100)
    first, second, working = (stack.enter_context(site.connect()) for _ in range(3))
    working.sendall(post(b"kept", path=b"/slow"))
    assert site.begun.wait(60)
    for dribbler in first, second:
        dribbler.sendall(b"G")
    for _ in range(2):
        new = stack.enter_context(site.connect())
        new.sendall(GET)
        assert b"200 OK" in new.recv(1000)
    assert read_to_end(first) == read_to_end(second) == b""
    site.go_on.set()
    assert working.recv(1000).endswith(b"<kept>")
    assert caplog.text.count("Over 3 connections") == 1


def test_a_client_that_has_left_takes_no_place(site, monkeypatch, caplog):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
    for _ in range(5):
        assert b"200 OK" in site.exchange(GET)
    assert not caplog.text


def test_a_client_that_closes_its_side_gets_its_response(site):
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(site.exchange, post(b"late", path=b"/slow"))
        assert site.begun.wait(60)
        assert site.exchange(b"GET /echo HTTP/1.0\r\n\r\n").endswith(b"<>")
        site.go_on.set()
        assert answer.result().endswith(b"<late>")


@pytest.mark.parametrize("rest", [b"zz\r\n", b"1\r\ntoo long\r\n", b"0\r\nno trailer\r\n\r\n"])
def test_a_broken_chunk_is_refused_at_once(site, rest):
    start = b"POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
    with site.connect() as client:
        client.sendall(start)
        assert site.begun.wait(20)
        client.sendall(rest)
        assert read_to_end(client).startswith(b"HTTP/1.1 400")


def test_an_offer_of_http_2_as_java_makes_it_costs_no_body(site):
    offer = b"Connection: Upgrade, HTTP2-Settings", b"Upgrade: h2c", b"HTTP2-Settings: AA"
    assert site.exchange(post(b"body", *offer)).endswith(b"<body>")


def test_a_client_that_asks_on_and_reads_nothing_is_dropped(site):
    with site.connect() as client:
        client.sendall(post(b"", path=b"/long"))
        assert client.recv(12) == b"HTTP/1.1 200"
        assert is_dropped_while_sending(client, GET)


@pytest.mark.parametrize("headers", [b"A: b\r\n" * 100, b"A: %b\r\n" % (b"b" * 9000)], ids=len)
def test_too_many_or_too_long_headers_are_refused(site, headers):
    assert b" 400 " in site.exchange(GET[:-2] + headers + b"\r\n")


def test_a_stop_waits_for_a_response_under_way():
    with socket.socket() as client:
        with ExitStack() as stack:
            site = Site(stack)
            client.connect(site.address)
            client.sendall(post(b"last", path=b"/slow"))
            assert site.begun.wait(60)
            threading.Timer(0.2, site.go_on.set).start()
        assert read_to_end(client).endswith(b"<last>")


def test_failures_and_fuzzed_requests_put_nothing_of_theirs_in_the_log(site, caplog, monkeypatch):
    assert b" 500 " in site.exchange(post(b"secret", path=b"/number"))
    assert "ValueError" in caplog.text
    monkeypatch.setattr(http, "HEAD_SECONDS", 0.05)
    choose = random.Random(0)
    for _ in range(200):
        stream = bytearray(post(b"secret", b"Authorization: secret"))
        at = choose.randrange(len(stream))
        stream[at : at + choose.randrange(3)] = choose.randbytes(choose.randrange(3))
        assert site.exchange(stream)[:5] in (b"HTTP/", b"")
    assert "secret" not in caplog.text
    assert caplog.text.count("failed after") == 1
