"""What `--field`, `--route` and `--learner` cost a worker."""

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
from tests.support.releases import RELEASES, checked_out, program_in
from tests.support.service import COMMAND, Service
from tests.support.traffic import label_record

ROUNDS = 5
RIVER = "--learner=river.linear_model:LogisticRegression"


def plain(number, text, is_spam):
    record = {"id": f"c{number}", "body": text, "sender": f"viewer{number}"}
    return json.dumps(record, ensure_ascii=False), label_record(f"c{number}", is_spam)[1]


def own(number, text, is_spam):
    return comment(number, text), decision(number, is_spam)


def raw(number, mail, is_spam):
    return mail, label_record(f"c{number}", is_spam)[1]


def costs_of(sides, messages, first, label_every):
    """Each worker's CPU seconds for a message."""
    numbered, total = list(enumerate(messages, first)), first + len(messages)
    records = [[(f"c{n}", *write(n, *one)) for n, one in numbered] for _, _, write in sides]

    def cost(side, records):
        service, worker, _ = side
        before = cpu_seconds(worker)
        service.send("emails", [(key, value) for key, value, _ in records])
        service.send("feedback", [(key, label) for key, _, label in records[::label_every]])
        wait_quietly(worker, total, total // label_every)
        return (cpu_seconds(worker) - before) / len(records)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(cost, sides, records))


def side_by_side(broker, workers, messages, count, label_every=10):
    """Two workers get the same messages at the same time. The first round only warms them up.

    `workers` has for each a function that starts it, and one that writes its records.
    """
    with ExitStack() as stack:
        sides = []
        for start, write in workers:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            service = stack.enter_context(Service(broker.address, folder, partitions=4))
            sides.append((service, start(service).ready(), write))
        costs = []
        for first in range(0, (ROUNDS + 1) * count, count):
            costs.append(costs_of(sides, list(islice(messages, count)), first, label_every))
    ratios = sorted(second / first for first, second in costs[1:])
    medians = (f"{statistics.median(side) * 1e6:,.0f} µs" for side in zip(*costs[1:], strict=True))
    return *medians, f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"


def mapping_worker(service):
    routes = [f"--route={kind}={service.cluster.instance}-{kind}" for kind in ("ham", "spam")]
    return service.worker(*MAPPED, *routes)


def pipeline():
    """A worker's CPU for a JSON record, a tenth of them labelled; the median of five rounds"""
    yield "Text", "Plain", "Four fields mapped, and all routed", "Ratio"
    workers = (Service.worker, plain), (mapping_worker, own)
    comments = cycle(real_comments(unpacked("messages")))
    mail = ((one.mail.decode(errors="replace"), one.label) for one in real_mail(10**6, "enron1"))
    with tempfile.TemporaryDirectory() as folder, Broker(f"{folder}/kafka") as broker:
        yield "Comments", *side_by_side(broker, workers, comments, 10_000)
        yield "enron1", *side_by_side(broker, workers, mail, 5000)


def learner():
    """CPU for a mail of spamassassin with River's `LogisticRegression` as a worker's `--learner`"""
    yield "Labelled", "Release 0.2.0", "Now", "Ratio"
    workers = [
        (lambda service, program=program: service.worker(RIVER, program=program), raw)
        for program in (program_in(checked_out(RELEASES["0.2.0"])), (COMMAND,))
    ]
    with tempfile.TemporaryDirectory() as folder, Broker(f"{folder}/kafka") as broker:
        for name, every in ("All", 1), ("A tenth", 10):
            mail = ((one.mail, one.label) for one in real_mail(10**6))
            yield name, *side_by_side(broker, workers, mail, 1000, every)


SECTIONS = [pipeline, learner]
