"""What `--field` and `--route` cost a worker."""

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice

from benchmarks.servers import cpu_seconds
from benchmarks.service import real_mail, wait_quietly
from tests.support.broker import Broker
from tests.support.comments import MAPPED, comment, decision, real_comments
from tests.support.corpora import unpacked
from tests.support.service import Service
from tests.support.traffic import label_record

ROUNDS = 7


def plain(number, text, is_spam):
    record = {"id": f"c{number}", "body": text, "sender": f"viewer{number}"}
    return json.dumps(record, ensure_ascii=False), label_record(f"c{number}", is_spam)[1]


def own(number, text, is_spam):
    return comment(number, text), decision(number, is_spam)


def costs_of(sides, messages, first):
    """Each worker's CPU seconds for a message. A tenth of them get a label."""
    numbered, total = list(enumerate(messages, first)), first + len(messages)
    records = [[(f"c{n}", *write(n, *one)) for n, one in numbered] for _, _, write in sides]

    def cost(side, records):
        service, worker, _ = side
        before = cpu_seconds(worker)
        service.send("emails", [(key, value) for key, value, _ in records])
        service.send("feedback", [(key, label) for key, _, label in records[::10]])
        wait_quietly(worker, total, total // 10)
        return (cpu_seconds(worker) - before) / len(records)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(cost, sides, records))


def side_by_side(broker, messages, count):
    """Two workers get the same messages at the same time. The first round only warms them up."""
    with ExitStack() as stack:
        sides = []
        for write in plain, own:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            service = stack.enter_context(Service(broker.address, folder, partitions=4))
            routes = [
                f"--route={kind}={service.cluster.instance}-{kind}" for kind in ("ham", "spam")
            ]
            worker = service.worker(*(MAPPED + routes if write is own else ()))
            sides.append((service, worker.ready(), write))
        costs = []
        for first in range(0, (ROUNDS + 1) * count, count):
            costs.append(costs_of(sides, list(islice(messages, count)), first))
    more = sorted(routed / alone - 1 for alone, routed in costs[1:])
    medians = (f"{statistics.median(side) * 1e6:.0f} µs" for side in zip(*costs[1:], strict=True))
    return *medians, f"{statistics.median(more):.0%} ({more[0]:.0%} to {more[-1]:.0%})"


def pipeline():
    """A worker's CPU for a JSON record, a tenth of them labelled; the median of seven rounds"""
    yield "Text", "Plain", "Four fields mapped, and all routed", "More"
    comments = cycle(real_comments(unpacked("messages")))
    mail = ((one.mail.decode(errors="replace"), one.label) for one in real_mail(10**6, "enron1"))
    with tempfile.TemporaryDirectory() as folder, Broker(f"{folder}/kafka") as broker:
        yield "Comments", *side_by_side(broker, comments, 20_000)
        yield "enron1", *side_by_side(broker, mail, 10_000)


SECTIONS = [pipeline]
