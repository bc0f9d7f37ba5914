"""A gateway with fixed verdicts, and a listener on a thread, for testing the protocols alone."""

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from streamlearn.network.addresses import Address, bind
from streamlearn.servers.buffers import MAX_BUFFERED, Budget
from streamlearn.servers.listeners import serve_forever

LOOPBACK = Address("127.0.0.1", 0)


class FixedGateway:
    """Mail that says "pills" is spam, and scoring fails on mail that says "unscorable"."""

    authserv_id = "mx.example.com"
    waits = False

    def __init__(self):
        self.checked, self.cleaned, self.taught, self.explained = [], [], [], 0
        self.outcome, self.memory = "learned", Budget(MAX_BUFFERED)

    def check(self, raw, user=None, queue_id=None, cleaned=None, recipients=()):
        self.cleaned.append(cleaned)
        self.checked.append((raw, user, queue_id))
        if b"unscorable" in raw:
            return None
        verdict, points = ("spam", 9.5) if b"pills" in raw else ("ham", -2.0)
        stamp = f"{verdict}; id=7%s"
        return SimpleNamespace(
            delivery="7%s", verdict=verdict, points=points, reason=None, stamp=stamp
        )

    def teach(self, raw, label, user, **how):
        self.taught.append((raw, label, user, *(name for name, is_so in how.items() if is_so)))
        return self.outcome

    def clues(self, raw):
        self.explained += 1
        return [SimpleNamespace(view="word", text="pills\x1b[2J\r\n", weight=3.25)]


class Listener:
    def __init__(self, sock):
        self.family, self.address = sock.family, sock.getsockname()

    def __str__(self):
        return str(self.address if self.family == socket.AF_UNIX else Address(*self.address))

    def connect(self):
        client = socket.socket(self.family)
        client.settimeout(60)
        client.connect(self.address)
        return client

    def exchange(self, *pieces):
        """Send everything, then read until the server closes."""
        with self.connect() as client:
            with suppress(OSError):  # it may hang up on nonsense
                for piece in pieces:
                    client.sendall(piece)
                client.shutdown(socket.SHUT_WR)
            return read_to_end(client)


def read_to_end(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while data := client.recv(2**20):
            received += data
    return bytes(received)


@contextmanager
def listening(handle, address=LOOPBACK):
    sock, loop = bind(address), asyncio.new_event_loop()
    serving = loop.create_task(serve_forever(sock, handle))

    def run():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([serving]))

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield Listener(sock)
    finally:
        loop.call_soon_threadsafe(serving.cancel)
        thread.join()
