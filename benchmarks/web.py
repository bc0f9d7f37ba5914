"""The operator's page over a large store: how long it takes, and how long verdicts wait for it.

Usage: python -m benchmarks.web [MAILS [FOLDER]]. A FOLDER keeps the store for the next run.
"""

import http.client
import random
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.servers import cpu_seconds
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.evaluation.generator import generated_mail
from streamlearn.journal.settings import SettingsChange
from tests.support.broker import wait_until
from tests.support.web import TOKEN, Visitor, WebServer

USERS = 2000
LABELLED = 0.1
ROUNDS = 7
PAGES = {
    "Overview": ("", {}),
    "History": ("history", {}),
    "Search, common word": ("history", {"words": "the"}),
    "Search, no match": ("history", {"words": "nowhere"}),
    "Search, four fields": (
        "history",
        {"sender": "mail3", "recipient": "user77@", "verdict": "spam", "label": "ham"},
    ),
    "A mail": ("mail", None),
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
    newest = {"id": re.search(r'mail\?id=([^"]+)', visitor.get("history").text)[1]}
    for name, (page, query) in PAGES.items():
        query = newest if query is None else query
        took, times = verdicts_during(server, lambda p=page, q=query: load(p, q))
        row(name, f"{statistics.median(took):.0f} ms, {max(took):.0f} ms", times)
    for words in "the", "nowhere":
        began = time.perf_counter()
        server.command("history", words)
        print(f"`streamlearn history {words}`: {time.perf_counter() - began:.1f} s")


def main(mails="300000", folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(folder or scratch)
        if not (folder / "state").exists():
            fill(folder / "state", int(mails))
        with WebServer(folder) as server:
            stored = wait_until(lambda: server.ready().metrics().get("stored_emails"), "figures")
            print(f"{stored:,.0f} stored mails")
            measure(server)
            server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
