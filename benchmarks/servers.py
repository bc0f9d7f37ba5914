"""`streamlearn serve`, timed from a bare client. A section yields a header, then rows."""

import http.client
import json
import os
import random
import socket
import statistics
import tempfile
import time
from collections import namedtuple
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import psutil

from benchmarks.offline import elapsed_and_cpu
from benchmarks.workloads import mail_of, with_attachment
from streamlearn.mail import fields, read_mail
from tests.support import milter_client
from tests.support.broker import free_port
from tests.support.releases import RELEASES, checked_out, program_in
from tests.support.serve_process import NoKafka, Server
from tests.support.service import COMMAND, total

TRAINING = 500


class Costs(namedtuple("Costs", "wait cpu")):
    @property
    def shown(self):
        return f"{self.wait:.2f}", f"{self.cpu:.2f}"


def cpu_seconds(*daemons):
    """Of these processes and their children, user and system time together."""
    parents = [psutil.Process(daemon.process.pid) for daemon in daemons]
    family = [*parents, *(child for parent in parents for child in parent.children(True))]
    return sum(sum(process.cpu_times()[:2]) for process in family)


def exchange(address, request):
    """Send a request on a new connection, and read the reply until the server hangs up."""
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port)), 60) as client:
        client.sendall(request)
        return client.makefile("rb").read()


def ask_spamd(address, verb, raw, headers=b""):
    head = b"%b SPAMC/1.5\r\n%bContent-length: %d\r\n\r\n" % (verb, headers, len(raw))
    return exchange(address, head + raw)


def milter_session(raw):
    head, _, body = raw.partition(b"\r\n\r\n")
    lines = head.replace(b"\r\n ", b"\n ").replace(b"\r\n\t", b"\n\t").split(b"\r\n")
    headers = [line.partition(b":")[::2] for line in lines]
    packets = milter_client.mail_packets(headers, body)
    return b"".join([milter_client.offer(), *packets, milter_client.packet(b"Q")])


class AllProtocols(Server):
    def __init__(self, folder, *options, program=(COMMAND,)):
        self._http_port = free_port()
        options = "--http", f"127.0.0.1:{self._http_port}", *options
        super().__init__(NoKafka(folder), "state", *options)
        self.program = program

    def post(self, path, body, kind="application/json"):
        token = (self.state_dir / "http-token").read_text().strip()
        client = http.client.HTTPConnection("127.0.0.1", self._http_port, timeout=60)
        client.request(
            "POST", path, body, {"Authorization": f"Bearer {token}", "Content-Type": kind}
        )
        reply = client.getresponse()
        answer = reply.read()
        client.close()
        assert reply.status == 200, answer
        return answer

    def label(self, is_spam, **record):
        self.post("/v1/label", json.dumps({"label": "spam" if is_spam else "ham", **record}))


@contextmanager
def taught_server(*options, **program):
    """Gives a server on the embedded journal, and mail that it has not seen."""
    mails = mail_of("spamassassin")
    random.Random(0).shuffle(mails)
    with (
        tempfile.TemporaryDirectory() as scratch,
        AllProtocols(Path(scratch), *options, **program) as server,
    ):
        server.ready()
        for raw, is_spam in mails[:TRAINING]:
            server.label(is_spam, mail={"raw": raw.decode(errors="replace")})
        yield server, mails[TRAINING:]


def costs(server, ask, requests):
    """The median milliseconds of a request, and the server's CPU milliseconds with its journal."""
    expected = total(server.metrics(), "emails_total") + len(requests)
    times, before = [], cpu_seconds(server)
    for request in requests:
        start = time.perf_counter()
        ask(request)
        times.append(time.perf_counter() - start)
    server.counted(expected)
    cpu = (cpu_seconds(server) - before) / len(requests)
    return Costs(1000 * statistics.median(times), 1000 * cpu)


def in_turns(servers, ask, requests, rounds=4):
    """Each server's CPU for a request in µs, in the best of the rounds that they take in turn."""
    shares = (requests[number::rounds] for number in range(rounds))
    cpus = [[costs(one, partial(ask, one), share).cpu for one in servers] for share in shares]
    return [1000 * min(column) for column in zip(*cpus, strict=True)]


def by_milter(server, session):
    return exchange(server.milter, session)


def by_spamd(server, raw):
    return ask_spamd(server.spamd, b"CHECK", raw)


def last_release():
    """A server's CPU for one mail of spamassassin on a new connection, in µs"""
    yield "Protocol", "Now", "Release 0.2.0", "Ratio"
    released = program_in(checked_out(RELEASES["0.2.0"]))
    with taught_server() as (now, mails), taught_server(program=released) as (before, _):
        for name, prepare, ask in ("milter", milter_session, by_milter), ("spamd", bytes, by_spamd):
            own, old = in_turns((now, before), ask, [prepare(raw) for raw, _ in mails])
            yield name, f"{own:.0f}", f"{old:.0f}", f"{own / old:.2f}"


def protocols():
    """One mail on a new connection, in milliseconds"""
    yield "Protocol", "Mean KB", "Median wait", "The server's CPU"
    with taught_server() as (server, mails):
        raws = [raw for raw, _ in mails[:2000]]
        sizes = [raws] + [
            [with_attachment(b"Subject: Report\n\nHello", os.urandom(size))] * times
            for size, times in ((73_000, 1000), (730_000, 300))
        ]
        for name, (prepare, ask) in {
            "milter": (milter_session, partial(by_milter, server)),
            "spamd": (bytes, partial(by_spamd, server)),
            "HTTP": (bytes, lambda raw: server.post("/v1/score", raw, "message/rfc822")),
        }.items():
            for sized in sizes:
                size = f"{statistics.mean(map(len, sized)) / 1000:,.0f}"
                yield name, size, *costs(server, ask, list(map(prepare, sized))).shown


def users():
    """Scoring a mail for a user and taking that user's label, by HTTP, in milliseconds"""
    yield "Users", "Median wait", "The server's CPU"
    for many in 1, 300, 3000:
        with taught_server() as (server, mails):
            numbers = count()

            def ask(example, server=server, numbers=numbers, many=many):
                (mail, is_spam), number = example, next(numbers)
                named = {"id": f"mail-{number}", "user": f"user-{number % many}"}
                server.post("/v1/score", json.dumps(mail | named))
                server.label(is_spam, **named)

            examples = [(fields(read_mail(raw).excerpt), label) for raw, label in mails[:3000]]
            yield f"{many:,}", *costs(server, ask, examples).shown


def commands():
    """Commands for a running server with a state folder, in seconds"""
    yield "Command", "Mails stored", "Elapsed", "CPU"
    with taught_server() as (server, mails):
        stored = 0
        for wanted in 2000, 20_000:
            for number in range(stored, wanted):
                raw = b"Message-ID: <%d@example.com>\r\n%b" % (number, mails[number % 5000][0])
                ask_spamd(server.spamd, b"CHECK", raw)
            server.counted(stored := wanted)
            for name, arguments in {
                "`status`": ["status"],
                "`label spam ID`": ["label", "spam", "7@example.com"],
                "`label spam`, with the mail": ["label", "spam"],
                "`why ID`": ["why", "7@example.com"],
            }.items():
                command = COMMAND, *arguments, "--state-dir", server.state_dir
                yield name, f"{stored:,}", *elapsed_and_cpu(command, mails[0][0], runs=5)


SECTIONS = [protocols, last_release, users, commands]
