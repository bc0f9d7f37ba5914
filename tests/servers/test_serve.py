"""`serve` over HTTP, and the operator's commands on its embedded journal."""

import json
import mailbox
import resource
import shutil
import socket
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.parse import urlsplit

import jsonschema
import pytest

from streamlearn import SpamFilter
from streamlearn.admin.checkpoints import saved_ledger
from streamlearn.filter import Served
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.servers.gateway import points_of
from tests.support.broker import wait_until
from tests.support.server import Embedded, HttpServer
from tests.support.service import Service, total
from tests.support.traffic import generated

EXAMPLES = generated(300)
OFFER = {"id": "c1", "sender": "shop@example.net", "body": "Watches \x1b[2J at half the price"}
RAW = "Message-ID: <m@example.net>\nFrom: shop@example.net\nSubject: Offer\n\nCheap watches\n"
WITHOUT_NUMBA = [
    *(sys.executable, "-c"),
    "import sys; sys.modules['numba'] = None; import streamlearn.cli as c; c.main()",
]


@pytest.fixture
def server(tmp_path):
    with Embedded(tmp_path) as service:
        yield HttpServer(service).start().ready().listening()


def test_http_scores_explains_and_labels_as_its_description_says(server):
    description = server.call("/openapi.json", Authorization="")[1]

    def call(path, body=None, **headers):
        status, answer = server.call(path, body, **headers)
        [operation] = description["paths"][path].values()
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        jsonschema.validate(answer, schema | {"components": description["components"]})
        return status, answer

    for wrong in "", "Bearer wrong", "Bearer ü":
        assert call("/v1/label", {"id": "c1", "label": "ham"}, Authorization=wrong)[0] == 401
    assert (server.state_dir / "http-token").stat().st_mode & 0o077 == 0
    assert call("/v1/score", OFFER)[1]["id"] == "c1"
    delivery = call("/v1/score", RAW.encode())[1]["delivery"]
    labels = [
        {"id": "c1", "label": "spam", "user": "moderator"},
        {"delivery": delivery, "label": "spam"},
        {"mail": {"raw": RAW}, "label": "spam"},
        {"mail": {"body": "See you at noon"}, "label": "ham"},
        {"id": "later", "label": "ham"},
    ]
    outcomes = [call("/v1/label", label)[1]["outcome"] for label in labels]
    assert outcomes == ["joined", "joined", "duplicate", "learned", "waiting"]
    explained = call("/v1/explain", {"body": "watches"})[1]
    assert (explained["score"] > 0.5, explained["clues"][0]["text"]) == (True, "watches")

    for path, bad in [
        ("/v1/score", {"colour": "red"}),
        ("/v1/score", ["text"]),
        ("/v1/score", {"body": 5}),
        ("/v1/label", {"label": "spam"}),
        ("/v1/label", {"id": "c1", "label": "perhaps"}),
    ]:
        assert call(path, bad)[0] == 400
    assert (server.call("/v1/score")[0], server.call("/other")[0]) == (405, 404)
    server.counted(2, 4)
    status = call("/v1/status")[1]
    assert (status["ready"], sum(status["report"]["verdicts"].values())) == (True, 2)
    assert "atches" not in server.log


def test_an_operators_bad_day(server, tmp_path):
    command = server.service.command
    for user in "sales", "support":
        (tmp_path / "vmail" / user).mkdir(parents=True)
        inbox = mailbox.Maildir(tmp_path / "vmail" / user / "Maildir")
        junk = inbox.add_folder("Junk")
        for example in EXAMPLES[user == "sales" :: 2]:
            (junk if example.label else inbox).add(example.mail)
    expanded = sorted(tmp_path.glob("vmail/*/Maildir/.Junk"))
    assert "Taught" in command("train", "--spam", *expanded, "--ham", "vmail/*/Maildir").stdout
    trained = server.counted(0, 300)["model_digest"]
    assert "workers running: 1" in command("status").stdout

    server.call("/v1/score", OFFER)
    server.call("/v1/score", RAW.encode())
    assert command("label", "ham", "--user", "sales", stdin=RAW).stdout.startswith("joined: ")
    assert "ham by sales: joined" in command("why", "m@example.net").stdout
    assert "\x1b" not in command("why", "c1").stdout
    assert json.loads(command("why", "c1", "--json").stdout)["sender"] == "shop@example.net"

    report = f"Subject: Fwd\nContent-Type: message/rfc822\n\n{RAW}"
    again = command("label", "ham", "--user", "sales", "--attached", stdin=report)
    assert again.stdout.startswith("duplicate: ")
    assert command("label", "retract", stdin=report).stdout.startswith("duplicate: ")  # not RAW's
    assert (
        "no mail is attached"
        in command("label", "ham", "--attached", stdin=RAW, check=False).stderr
    )

    command("deny", "example.net")
    wait_until(lambda: server.call("/v1/score", OFFER)[1].get("reason") == "deny example.net", "it")
    assert command("deny").stdout == "example.net\n"

    command("export", "model")
    for _ in range(2):
        command("backup", "nightly")
    assert "has used" in command("backup", server.state_dir, check=False).stderr
    labelled = server.wait_for(lambda m: m["model_digest"] != trained, "the label")["model_digest"]
    command("rollback", "--before", "1h", "--yes")
    server.wait_for(lambda metrics: not metrics["trained"], "the rollback")
    command("import", "model")
    server.wait_for(lambda metrics: metrics["model_digest"] == labelled, "the import")

    assert server.stop() == 0
    assert command("status", check=False).returncode == 1
    server.wipe()
    shutil.copytree(tmp_path / "nightly", server.state_dir)
    assert server.start().counted(2, 301)["model_digest"] == labelled
    assert server.listening().call("/v1/score", OFFER)[1]["verdict"] == "spam"


def test_label_lets_a_running_server_read_its_mail_and_otherwise_writes_the_journal(server):
    environment, path = server.service.environment, server.state_dir / "labels.sock"
    piped = subprocess.run(
        [*WITHOUT_NUMBA, "label", "spam"], env=environment, input=RAW.encode(), capture_output=True
    )
    assert piped.stdout.startswith(b"learned: "), piped.stderr
    assert path.stat().st_mode & 0o077 == 0
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(b'{"id": "c1", "label": "spam"}\n{"id": "c2", "label": "perhaps"}')
        client.shutdown(socket.SHUT_WR)
        assert "neither" in json.load(client.makefile())["error"]
    server.kill()  # which leaves the socket's file behind
    assert server.service.command("label", "ham", "c3", "c4").stdout.count("Sent ham") == 2
    server.start().listening()
    assert server.service.command("label", "ham", "c5").stdout.startswith("waiting: ")
    server.wait_for(lambda metrics: metrics["labels_waiting"] == 3, "c3 to c5, and not c1")
    assert (server.stop(), path.exists()) == (0, False)


def test_a_label_that_a_stopping_server_leaves_unanswered_is_stored(server):
    assert server.stop() == 0
    with socket.socket(socket.AF_UNIX) as stopping:
        stopping.bind(str(server.state_dir / "labels.sock"))
        stopping.listen()
        with server.service.start_command("label", "spam", "c1") as command:
            with stopping.accept()[0] as connection:
                connection.sendall(b"\n")
                assert b"c1" in connection.makefile("rb").read()
            assert command.wait() == 0
    server.start().wait_for(lambda metrics: metrics["labels_waiting"] == 1, "the label")


def test_labels_that_wait_for_the_journal_hold_up_no_verdict_and_strangers_store_no_body(server):
    label = partial(server.call, "/v1/label", {"id": "c1", "label": "spam"})
    with (
        closing(sqlite3.connect(server.state_dir / "journal.sqlite")) as db,
        ThreadPoolExecutor(40) as pool,
    ):
        db.execute("BEGIN IMMEDIATE")  # as a slow disk would hold it
        labels = [pool.submit(label) for _ in range(40)]
        wait_until(lambda: sum(one.done() for one in labels) == 8, "those over the limit", 20)
        assert server.call("/v1/score", OFFER)[0] == 200
        assert sum(one.done() for one in labels) == 8
        db.rollback()
        assert Counter(one.result()[0] for one in labels) == {200: 32, 503: 8}
    assert label()[0] == 200
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as stranger:
        stranger.sendall(b"POST /v1/score HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n")
        assert b" 401 " in stranger.recv(1000)


def test_a_full_disk_refuses_labels_but_no_mail_and_then_mends_itself(server):
    limit = partial(resource.prlimit, server.process.pid, resource.RLIMIT_FSIZE)
    label = {"id": "c1", "label": "spam"}
    limit((1, resource.RLIM_INFINITY))
    assert server.call("/v1/score", OFFER)[0] == 200
    assert server.call("/v1/label", label)[0] == 503
    wait_until(lambda: "nothing can be stored" in server.get("/readyz")[1], "the health check")
    assert server.call("/v1/score", RAW.encode())[0] == 200
    limit((resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert server.ready().call("/v1/label", label) == (200, {"outcome": "joined"})
    assert total(server.counted(2, 1), "emails_total") == 2


def test_a_server_that_is_stopped_writes_its_receipts_and_a_last_snapshot(server):
    server.call("/v1/label", {"mail": OFFER, "label": "spam"})
    server.call("/v1/score", RAW.encode())
    assert server.stop() == 0
    with closing(SqliteJournal(server.state_dir / "journal.sqlite")) as journal:
        assert journal.snapshots.newest_first()[0].extent.offset == journal.bounds()[1]
        assert sum(saved_ledger(journal, None).verdicts.values()) == 1


@pytest.mark.long
def test_an_embedded_model_moves_to_kafka_whose_loss_holds_up_no_mail(server, new_broker, tmp_path):
    for example in EXAMPLES[:60]:
        server.call("/v1/label", {"mail": {"raw": example.mail.decode()}, "label": example.label})
    server.service.command("export", "model")
    assert server.stop() == 0
    with new_broker() as broker, Service(broker.address, tmp_path) as service:
        assert "holds an embedded journal" in HttpServer(service).start().refusal()
        service.command("import", "model")
        moved = HttpServer(service, name="moved").start().ready().listening()
        score = SpamFilter.load(tmp_path / "model").predict_proba_one(RAW)[True]
        assert moved.call("/v1/score", RAW.encode())[1]["score"] == score
        moved.counted(1)

        # As a mail client's hook runs it: under Dovecot's limit, with no room for numba.
        labelled = subprocess.run(
            [*WITHOUT_NUMBA, "label", "spam", "--wait", "--user", "sales"],
            env=service.environment,
            input=RAW,
            capture_output=True,
            text=True,
            preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (2**28, 2**28)),
        )
        assert labelled.stdout.startswith("joined: "), labelled.stderr
        assert "spam by sales" in service.command("why", "m@example.net").stdout

        worker = service.worker()  # in a group that the server leads
        service.send("emails", [("k", RAW)] * 4)
        assert worker.counted(5)["model_digest"] == moved.counted(5)["model_digest"]
        assert worker.stop() == moved.stop() == 0
        broker.kill()
        assert moved.start().listening().call("/v1/score", OFFER)[1]["score"] > 0
        assert moved.call("/v1/label", {"id": "c1", "label": "spam"})[0] == 503
        assert (moved.stop(), "the receipts of 1 mails unwritten" in moved.log) == (0, True)
        moved.start().listening()
        broker.start()
        assert moved.ready().metrics()["gap_offsets_total:receipts"] == 1
        assert moved.call("/v1/score", OFFER)[0] == 200
        assert moved.call("/v1/label", {"id": "c1", "label": "spam"})[1] == {"outcome": "joined"}


@pytest.mark.parametrize("threshold", [0, 0.5, 0.93, 1])
def test_points_reach_five_exactly_when_the_verdict_is_spam(threshold):
    for score in 0, 1e-300, 0.2, 0.9299, 0.93, 0.9301, 1 - 1e-16, 1:
        for verdict in "spam", "unsure", "ham":
            points = points_of(Served(score, verdict, None, 0, 0, 0), threshold)
            assert (points >= 5) == (verdict == "spam")
            assert -30 <= points <= 30
        junked = Served(score, "spam", "this user junks this list", 0, 0, 0)
        assert points_of(junked, threshold) == 5  # the least that --reject-above takes
