"""The page's password, its JSON, its errors and the log, on real processes."""

import asyncio
import json
import logging
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from streamlearn.monitoring import activity
from streamlearn.web import access
from tests.support.broker import free_port, wait_until
from tests.support.serve_process import NoKafka
from tests.support.service import COMMAND
from tests.support.traffic import generated
from tests.support.web import FORM, PASSWORD, TOKEN, Visitor, WebServer, ask

BEARER = {"Authorization": f"Bearer {PASSWORD}"}
PAGES = "", "history", "mail", "review", "users", "rules"


def test_every_page_has_words_for_having_no_mail(server):
    visitor = Visitor(server.web_port)
    for page in set(PAGES) - {"mail"}:
        answer = visitor.get(page)
        assert (answer.status, "card empty" in answer.text) == (200, True), page
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_a_program_reviews_with_the_password_and_never_with_the_token(server):
    delivery = server.stored(sender="a@example.com", subject="Drawn", body="Text")["delivery"]
    port = server.web_port
    assert ask(port, "GET", "/v1/review", None, {"Authorization": f"Bearer {TOKEN}"}).status == 401
    assert ask(port, "GET", "/v1/review", None, Visitor(port).cookie).status == 401
    assert ask(server.http_port, "GET", "/v1/status", None, BEARER).status == 401

    [mail] = ask(port, "GET", "/v1/review", None, BEARER).json["mails"]
    assert (mail["id"], mail["subject"], mail["drawn"]) == (delivery, "Drawn", True)
    assert not mail.keys() & {"verdict", "score", "label", "reason"}
    for wrong in b"[", b"\xff", b'{"id": 1}', json.dumps({"id": delivery, "answer": "maybe"}):
        assert ask(port, "POST", "/v1/review", wrong, BEARER).status == 400
    answer = json.dumps({"id": delivery, "answer": "ham"})
    assert ask(port, "POST", "/v1/review", answer, BEARER).json == {"stored": True}
    assert ask(port, "GET", "/v1/review", None, BEARER).json == {"mails": []}
    server.wait_for(lambda metrics: metrics["audit_emails:reviewed"] == 1, "the audit")


def test_a_session_needs_its_path_and_its_own_cookie(server):
    one, other = Visitor(server.web_port), Visitor(server.web_port)
    name, secret = one.cookie["Cookie"].split("=")[0], other.cookie["Cookie"].split("=")[1]
    for cookie in {}, other.cookie, {"Cookie": f"{name}={secret}"}:
        for page in PAGES:
            assert ask(one.port, "GET", one.home + page, None, cookie).status == 401
        assert ask(one.port, "POST", one.home + "rules", "remove=x", FORM | cookie).status == 401
    assert one.post("rules", {"Origin": "http://127.0.0.1:1"}, remove="x").status == 403
    assert one.post("rules", {"Origin": f"http://127.0.0.1:{one.port}"}, remove="x").status == 303
    hosts = {"localhost:1": 200, "[::1]": 200, "MAIL.test": 200, "mail.test.evil.test": 421}
    assert {h: ask(one.port, "GET", "/", None, {"Host": h}).status for h in hosts} == hosts


def test_a_refused_allow_rule_is_refused_when_posted_too(server):
    delivery = server.stored(sender="b@example.com", body="Text")["delivery"]
    answer = Visitor(server.web_port).post("rule-for-sender", id=delivery, action="allow")
    assert (answer.status, "--authserv-id" in answer.text) == (400, True)
    assert server.command("allow") == ""


def test_bad_input_gets_a_page_that_names_it(server):
    visitor = Visitor(server.web_port)
    assert visitor.get("mail", id="local/0/" + "9" * 18).status == 404
    assert visitor.get("history", since="yesterday").status == 400
    assert visitor.get("history", before="9" * 30 + ".1").status == 400
    assert visitor.get("history", words="% _ ' \0 " * 300, verdict="x", label="y").status == 200
    assert visitor.post("label", id="x" * 20_000).status == 413
    assert ask(visitor.port, "POST", "/", b"password=\xff", FORM).status == 400
    assert "no such page" in visitor.get("nowhere").text
    assert "failed" not in server.log


def test_the_operator_signs_in_among_wrong_guesses(server):
    def guess(number):
        return ask(server.web_port, "POST", "/", urlencode({"password": number}), FORM).status

    with ThreadPoolExecutor(10) as guessers:
        guesses = guessers.map(guess, range(10))
        assert Visitor(server.web_port).get("rules").status == 200
        assert set(guesses) == {401}


def test_each_wrong_guess_pauses_all_checks(monkeypatch):
    events, sleep = [], asyncio.sleep

    async def pause(seconds):
        await sleep(0)
        events.append(seconds)

    async def guess(gate, password, has_left=False):
        request = SimpleNamespace(transport=SimpleNamespace(is_closing=lambda: has_left))
        events.append(await gate.is_password(request, password))

    async def all_at_once():
        gate = access.Access("right", [])
        await asyncio.gather(guess(gate, "a"), guess(gate, "b", True), guess(gate, "right"))

    monkeypatch.setattr(access.asyncio, "sleep", pause)
    asyncio.run(all_at_once())
    assert events == [1.0, False, False, True]


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--web-token", "short"], "16"), (["--web-token", TOKEN, "--http-token", TOKEN], "differ")],
)
def test_a_weak_password_is_refused(tmp_path, options, words):
    where = "--web", tmp_path / "web", "--http", tmp_path / "http", "--metrics-port", 0
    done = NoKafka(tmp_path).command("serve", *where, *options, check=False)
    assert (done.returncode, words in done.stderr) == (3, True)


def test_the_log_has_ids_and_no_address_or_text(server):
    mail = {"id": "<secret@example.com>", "sender": "secret@example.com", "subject": "secret"}
    verdict = server.stored(**mail, user="secret")
    server.api("label", id=mail["id"], label="spam", user="secret")
    said = f"{verdict['verdict']} score={verdict['score']:.4f} id={verdict['delivery']}\n"
    wait_until(lambda: f"label=spam by=user outcome=joined served={said}" in server.log, "the line")
    assert f"INFO verdict={said}" in server.log
    assert "secret" not in server.log


def test_a_blocked_log_drops_lines_and_says_so():
    reader, writer = os.pipe()
    log, lines = activity.BackgroundLog(writer), 3 * activity.MAX_WAITING
    for number in range(lines):  # far more than the pipe holds, and nobody reads
        log.handle(logging.makeLogRecord({"msg": f"line {number}", "levelname": "INFO"}))
    with os.fdopen(reader) as pipe:
        counted = 0
        while counted < lines:
            lost = re.search(r"blocked: (\d+) lines lost", pipe.readline())
            counted += int(lost[1]) if lost else 1
            assert lost or counted < lines
    log.close()
    os.close(writer)
    assert counted == lines


def test_a_worker_on_kafka_has_the_page_and_makes_its_password(service):
    port = free_port()
    worker = service.worker("--web", f"127.0.0.1:{port}").ready()
    service.send("emails", [("one", b"From: a@example.com\nSubject: From Kafka\n\nHello")])
    worker.counted(1)
    file = worker.state_dir / "web-token"
    assert file.stat().st_mode & 0o077 == 0
    visitor = Visitor(port, file.read_text())
    [delivery] = re.findall(r'mail\?id=([^"]+)', visitor.get("history", words="one").text)
    assert visitor.post("label", id=delivery, label="spam").status == 303
    assert visitor.post("rule-for-sender", id=delivery, action="deny").status == 303
    assert "labelled spam" in visitor.get("mail", id=delivery).text
    assert "labelled spam" in service.command("history", "kafka").stdout
    assert service.command("deny").stdout == "a@example.com\n"
    assert worker.stop() == 0


def test_a_new_site_ends_its_probation_on_the_page(tmp_path):
    examples = generated(500)
    with WebServer(tmp_path) as server:
        server.ready()
        truth = {server.api("score", raw=e.mail.decode())["delivery"]: e.label for e in examples}
        server.counted(len(truth))
        visitor, answers = Visitor(server.web_port), {True: "spam", False: "ham"}
        assert "not blocking yet" in visitor.get("").text
        while "on probation" in (page := visitor.get("review").text):
            delivery = re.search(r'name="id" value="([^"]+)"', page)[1]
            answer = answers[truth.pop(delivery)]  # and so no mail comes twice
            assert visitor.post("review", id=delivery, answer=answer).status == 303
        assert "The filter is running" in visitor.get("").text


def test_the_demo_stays_up_and_leaves_nothing_behind(tmp_path):
    arguments = [COMMAND, "demo", "--mails", "300", "--web", "127.0.0.1:0"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "text": True}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, **options) as demo:
        try:
            port, password = re.search(r":(\d+)/ .* (\S+)$", demo.stdout.readline()).groups()
            visitor = Visitor(int(port), password)
            assert "<rect" in visitor.get("").text
            assert "mail?id=" in visitor.get("history", recipient="sales").text
        finally:
            demo.terminate()
    assert not list(tmp_path.iterdir())
