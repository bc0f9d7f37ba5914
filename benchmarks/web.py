"""The operator's page over a large store: how long it takes, and how long verdicts wait for it.

Usage: python -m benchmarks.web [MAILS [FOLDER]]. A FOLDER keeps the store for the next run.
"""

import gc
import http.client
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from benchmarks.servers import cpu_seconds
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.evaluation.generator import generated_mail
from streamlearn.journal.settings import SettingsChange
from streamlearn.monitoring.activity import MAX_WAITING, BackgroundLog, verdict_line
from streamlearn.monitoring.health import Health
from streamlearn.web.access import Session
from streamlearn.web.views import Views
from tests.support.broker import wait_until
from tests.support.web import TOKEN, Visitor, WebServer

USERS = 2000
LABELLED = 0.1
ROUNDS = 7
LONG_TEXT = " ".join(f"w{number}" for number in range(2000))  # each word is weighed in turn
PAGES = {
    "Overview": ("", {}),
    "History": ("history", {}),
    "Search, common word": ("history", {"words": "the"}),
    "Search, no match": ("history", {"words": "nowhere"}),
    "Search, four fields": (
        "history",
        {"sender": "mail3", "recipient": "user77@", "verdict": "spam", "label": "ham"},
    ),
    "A long mail": ("mail", None),
    "Review": ("review", {}),
    "Users": ("users", {}),
    "Rules": ("rules", {}),
}


def fill(folder, mails):
    chance, stream = random.Random(0), generated_mail()
    with embedded_engine(folder, SettingsChange({"audit": 0.01})) as engine:
        for _ in range(mails // 1000):
            examples = list(islice(stream, 1000))
            users = [f"user{chance.randrange(USERS)}@example.org" for _ in examples]
            pairs = zip(examples, users, strict=True)
            verdicts = engine.score([read_email(e.mail)._replace(user=user) for e, user in pairs])
            engine.label(
                [
                    Feedback(example.label, delivery=verdict.delivery, user=user)
                    for example, user, verdict in zip(examples, users, verdicts, strict=True)
                    if chance.random() < LABELLED
                ]
            )
        engine.checkpoint()


def verdicts_during(server, work):
    """What the work gives, and the milliseconds of each verdict that was asked for meanwhile."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "message/rfc822"}
    client, times = http.client.HTTPConnection("127.0.0.1", server.http_port), []
    with closing(client), ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        for example in generated_mail(seed=1):
            began = time.perf_counter()
            client.request("POST", "/v1/score", example.mail, headers)
            client.getresponse().read()
            times.append(1000 * (time.perf_counter() - began))
            if working.done():
                break
            time.sleep(0.005)
    return working.result(), sorted(times)


def row(name, took, times):
    middle, late = statistics.median(times), times[int(0.99 * len(times))]
    print(f"| {name} | {took} | {middle:.1f} | {late:.1f} | {times[-1]:.1f} |", flush=True)


def measure(server):
    visitor = Visitor(server.web_port)

    def index():
        began = time.perf_counter()
        while "still being indexed" in visitor.get("history", verdict="ham").text:
            time.sleep(1)
        return time.perf_counter() - began

    def load(page, query):
        times = []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            assert visitor.get(page, **query).status == 200
            times.append(1000 * (time.perf_counter() - began))
        return times

    print("| Meanwhile | It takes: median, worst | Verdict, ms: median | 99% | worst |")
    print("|---|---|---|---|---|")
    before = cpu_seconds(server)
    seconds, times = verdicts_during(server, index)
    row("Indexing", f"{seconds:.0f} s, {cpu_seconds(server) - before:.0f} s of CPU", times)
    row("Nothing", "", verdicts_during(server, lambda: time.sleep(5))[1])
    newest = {"id": server.stored(body=LONG_TEXT)["delivery"]}
    for name, (page, query) in PAGES.items():
        query = newest if query is None else query
        took, times = verdicts_during(server, lambda p=page, q=query: load(p, q))
        row(name, f"{statistics.median(took):.0f} ms, {max(took):.0f} ms", times)
    for words in "the", "nowhere":
        began = sum(os.times()[2:4])
        server.command("history", words)
        print(f"`streamlearn history {words}`: {sum(os.times()[2:4]) - began:.1f} s of CPU")


def in_process(folder):
    """CPU times, which other work on the machine does not change."""
    with embedded_engine(folder) as engine:
        holds, reading, health = [], engine.reading, Health()

        @contextmanager
        def timed():
            with reading() as fold:
                began = time.thread_time()
                yield fold
                holds.append(time.thread_time() - began)

        engine.reading = timed
        health.show(engine, engine.report())
        [email] = emails = [read_email(f"Subject: Long\n\n{LONG_TEXT}".encode())]
        [verdict] = engine.score(emails)
        engine.sync()
        views = Views(engine, health, folder)
        while views.index.step():
            pass
        for name, (page, query) in PAGES.items():
            began, view = time.thread_time(), getattr(views, page or "overview")
            view(Session(), {"id": verdict.delivery} if query is None else query)
            print(f"{name}, the first time: {1000 * (time.thread_time() - began):.0f} ms of CPU")
        print(f"A Kafka worker waits for the fold for at most {1000 * max(holds):.1f} ms of CPU")
    with Path(os.devnull).open("w") as nowhere:
        log, began = BackgroundLog(nowhere.fileno()), time.process_time()
        for _ in range(MAX_WAITING):
            log.add(verdict_line(email, verdict))
        log.close()
    print(
        f"A verdict's log line: {1e6 * (time.process_time() - began) / MAX_WAITING:.1f} µs of CPU"
    )


def main(mails="300000", folder=None):
    gc.set_threshold(100_000)  # as the commands do
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(folder or scratch)
        if not (folder / "state").exists():
            fill(folder / "state", int(mails))
        with WebServer(folder) as server:
            stored = wait_until(lambda: server.ready().metrics().get("stored_emails"), "figures")
            print(f"{stored:,.0f} stored mails")
            measure(server)
            server.stop()
        in_process(folder / "state")


if __name__ == "__main__":
    main(*sys.argv[1:])
