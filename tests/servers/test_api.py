"""The HTTP interface's limits on memory and on labels, with a stand-in for the engine."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import Mock

import pytest

from streamlearn import TryAgain
from streamlearn.journal.log import JournalUnavailable
from streamlearn.mail.mapping import RecordFormat
from streamlearn.monitoring.health import Health
from streamlearn.network.http import serving_on_thread
from streamlearn.servers import api
from streamlearn.servers.buffers import MAX_BUFFERED
from streamlearn.servers.gateway import Gateway
from tests.support.broker import wait_until

LABEL = b'{"id": "c1", "label": "spam"}'
LARGE = LABEL.ljust(10**6)


@pytest.fixture
def address(gateway, stack, monkeypatch):
    monkeypatch.setattr(api, "MAX_WAITING_LABELS", 1)
    gateway.engine = Mock(**{"label.return_value": ["joined"]})
    sock = socket.create_server(("127.0.0.1", 0))
    stack.enter_context(serving_on_thread(sock, api.Api(gateway, None).app))
    return sock.getsockname()


@pytest.fixture
def send(address):
    def label(body):
        client = HTTPConnection(*address, timeout=60)
        client.request("POST", "/v1/label", body)  # a list goes in chunks
        with client.getresponse() as response:
            answer = json.load(response)
        client.close()
        assert list(answer) == ["outcome" if response.status == 200 else "error"]
        return response.status

    return label


def test_a_label_frees_its_place_and_its_memory_however_it_ends(send, gateway, caplog):
    for failure, status in (JournalUnavailable(), 503), (ValueError(), 400), (KeyError(LABEL), 500):
        gateway.engine.label.side_effect = [failure, ["joined"], ["joined"]]
        statuses = [send(body) for body in (LARGE, b"{" + LARGE, LARGE, [LARGE])]
        assert statuses == [status, 400, 200, 200]
        assert gateway.memory.free == MAX_BUFFERED
    assert "KeyError" in caplog.text
    assert "c1" not in caplog.text


def test_a_large_body_waits_for_memory_and_a_small_one_does_not(
    send, gateway, address, monkeypatch, caplog
):
    gateway.memory.free = len(LARGE)
    with ThreadPoolExecutor() as pool:
        with socket.create_connection(address, 60) as stalled:
            head = b"POST /v1/label HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(LARGE)
            stalled.sendall(head + LARGE[:-1])
            wait_until(lambda: gateway.memory.free == 0, "the memory to be taken")
            with monkeypatch.context() as impatient:
                impatient.setattr(api, "ROOM_SECONDS", 0.05)
                assert send(LARGE) == 503
            waiting = pool.submit(send, LARGE)
            assert (send(LABEL), waiting.done()) == (200, False)
        assert waiting.result() == 200
    assert gateway.memory.free == len(LARGE)
    assert not caplog.text


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(send, gateway, monkeypatch):
    monkeypatch.setattr(api, "MAX_BODY_BYTES", len(LARGE))
    assert [send(body) for body in (LARGE, LARGE + b" ", [LARGE], [LARGE, b" "])] == [200, 413] * 2
    assert gateway.memory.free == MAX_BUFFERED


def test_the_users_own_records_are_mapped_and_decoded_or_refused(site, stack):
    def decode(value):
        if value == b"later":
            raise TryAgain
        return json.loads(value.removeprefix(b"framed"))

    records = RecordFormat(["id=n", "body=c.text", "label=is"], decode)
    sock = socket.create_server(("127.0.0.1", 0))
    served = api.Api(Gateway(site().engine, Health()), None, records)
    stack.enter_context(serving_on_thread(sock, served.app))

    def post(path, body):
        with closing(HTTPConnection(*sock.getsockname(), timeout=60)) as client:
            client.request("POST", f"/v1/{path}", body)
            response = client.getresponse()
            return response.status, json.load(response)

    assert post("score", b'framed{"n": 7, "c": {"text": "Hi"}}')[1]["id"] == "7"
    assert post("label", b'framed{"n": 7, "is": "spam"}') == (200, {"outcome": "joined"})
    status, answer = post("score", b'framed{"comment": "Hi"}')
    assert (status, answer["error"].endswith("its keys are 'comment'")) == (400, True)
    assert [post(path, b"later")[0] for path in ("score", "label")] == [503, 503]
