import asyncio
import gc
import socket
import stat
import struct
import threading
import weakref
from contextlib import ExitStack
from pathlib import Path

import pytest

from streamlearn import StreamlearnError
from streamlearn.network import connections
from streamlearn.network.addresses import Address, bind
from streamlearn.servers import listeners
from tests.servers.stand_in import LOOPBACK, listening, read_to_end
from tests.support.broker import wait_until


async def echo(client):
    while data := await client.read(100):
        await client.send(data)


def answers(client):
    client.sendall(b"x")
    return client.recv(1) == b"x"


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("127.0.0.1:783", Address("127.0.0.1", 783)),
        ("localhost:0", Address("localhost", 0)),
        ("[::1]:783", Address("::1", 783)),
        ("/run/a:1", Address(path=Path("/run/a:1"))),
        ("run/milter", Address(path=Path("run/milter"))),
    ],
)
def test_addresses_are_read_and_written(text, address):
    assert Address.parse(text) == address
    assert str(address) == text


@pytest.mark.parametrize(
    "text", ["", "783", ":783", "host:", "host:65536", "host:-1", "::1:783", "[]:1", "unix:/run/a"]
)
def test_other_text_is_no_address(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        Address.parse(text)


def test_a_unix_socket_replaces_only_a_stale_socket(tmp_path):
    address = Address(path=tmp_path / "s")
    with bind(address):
        assert stat.S_IMODE(address.path.stat().st_mode) == 0o660
        with pytest.raises(StreamlearnError, match="already in use"):
            bind(address)
    with listening(echo, address) as server:
        assert server.exchange(b"again") == b"again"

    address.path.unlink()
    address.path.write_text("precious")
    with pytest.raises(StreamlearnError, match="not a socket"):
        bind(address)
    assert address.path.read_text() == "precious"


def test_a_failure_to_listen_names_the_address_and_the_cause(tmp_path):
    with pytest.raises(StreamlearnError, match="missing/s: No such file"):
        bind(Address(path=tmp_path / "missing" / "s"))
    with bind(LOOPBACK) as taken, pytest.raises(StreamlearnError, match=r"0\.1:\d+: .* in use"):
        bind(Address(*taken.getsockname()))


def test_one_connection_too_many_replaces_the_longest_silent(listen, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 3)
    server = listen(echo)
    with ExitStack() as stack:
        first, second, third = (stack.enter_context(server.connect()) for _ in range(3))
        assert all(map(answers, [second, third, first]))
        assert answers(stack.enter_context(server.connect()))
        assert read_to_end(second) == b""
        assert answers(first)
        assert answers(third)


def test_the_handler_of_a_dropped_client_is_ended(listen, monkeypatch):
    monkeypatch.setattr(listeners, "GREETING_SECONDS", 0.05)
    ended = threading.Event()

    async def wait_for_ever(client):
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    gc.disable()  # which would end it too, in its own time
    try:
        with listen(wait_for_ever).connect():
            assert ended.wait(10)
    finally:
        gc.enable()


def test_a_client_that_never_speaks_is_dropped_and_one_that_paused_is_not(listen, monkeypatch):
    server = listen(echo)
    with server.connect() as paused:
        assert answers(paused)
        monkeypatch.setattr(listeners, "GREETING_SECONDS", 0.05)
        with server.connect() as mute:
            assert read_to_end(mute) == b""
        assert answers(paused)


def test_a_client_that_falls_silent_is_dropped(listen, monkeypatch):
    monkeypatch.setattr(listeners, "GREETING_SECONDS", 0.2)
    monkeypatch.setattr(listeners, "IDLE_SECONDS", 0.3)
    with listen(echo).connect() as client:
        client.sendall(b"x")
        assert read_to_end(client) in (b"x", b"")


def test_a_client_that_takes_no_reply_is_dropped(listen, monkeypatch, caplog):
    monkeypatch.setattr(listeners, "TRANSFER_SECONDS", 0.05)

    async def flood(client):
        await client.send(bytes(2**25))

    with listen(flood).connect() as client:
        wait_until(lambda: "took over" in caplog.text, "the client to be dropped")
        assert len(read_to_end(client)) < 2**25


def test_a_failing_handler_costs_one_connection_and_logs_no_mail(listen, caplog):
    async def parse(client):
        await client.send(b"%d" % int(await client.read_all()))

    server = listen(parse)
    assert server.exchange(b"confidential") == b""
    assert server.exchange(b"12") == b"12"
    assert "ValueError" in caplog.text
    assert "confidential" not in caplog.text


@pytest.mark.parametrize("waits_to", ["read", "send"])
@pytest.mark.parametrize("end", ["reset", "dropped"])
def test_the_mail_of_a_lost_client_is_freed_without_the_collector(
    listen, monkeypatch, waits_to, end
):
    monkeypatch.setattr(connections, "CHECK_SECONDS", 0.01)
    held = []

    class Mail(bytearray):
        pass

    async def hold(client):
        held.append(weakref.ref(mail := Mail(2**25)))
        if end == "dropped":
            client.allow(0)
        await client.send(b"x")
        await (client.read() if waits_to == "read" else client.send(mail))

    gc.disable()  # a server runs it seldom
    try:
        with listen(hold).connect() as client:
            assert client.recv(1)
            if end == "reset":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
            wait_until(lambda: held[0]() is None, "the mail to be freed", 5)
    finally:
        gc.enable()


def test_stopping_closes_the_listener_and_its_connections():
    with socket.socket() as client:
        with listening(echo) as server:
            client.connect(server.address)
            assert answers(client)
        assert read_to_end(client) == b""


def test_lines_and_bytes_come_whole_however_the_stream_is_cut(listen):
    async def parts(client):
        lines = [await client.read_line() for _ in range(2)]
        await client.finish(b"|".join([*lines, await client.read_all()]))

    server, stream = listen(parts), b"first\r\n\nthe\nrest"
    for cut in range(len(stream)):
        with server.connect() as client:
            client.sendall(stream[:cut])
            client.sendall(stream[cut:])
            client.shutdown(socket.SHUT_WR)
            assert read_to_end(client) == b"first\r\n|\n|the\nrest"
    assert server.exchange(b"no end") == b"no end||"
    assert server.exchange(bytes(listeners.MAX_LINE) + b"\n") == b""


def test_last_bytes_that_overflow_the_socket_all_arrive(listen):
    data = bytes(range(256)) * 2**15
    with listen(lambda client: client.finish(data)).connect() as client:
        assert read_to_end(client) == data
