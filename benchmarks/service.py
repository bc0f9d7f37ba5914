"""The service on a real broker."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import psutil
from kafka import KafkaConsumer, KafkaProducer

from benchmarks.offline import elapsed_and_cpu
from benchmarks.peers import River, VowpalWabbit
from benchmarks.servers import cpu_seconds
from benchmarks.workloads import mail_of
from streamlearn.engine.state_folder import ask_for_checkpoint
from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.sources import Example
from streamlearn.kafka.publish import Publisher
from tests.support.broker import Broker
from tests.support.engines import InputRecord, Site, output_for
from tests.support.releases import RELEASES, checked_out, program_in
from tests.support.service import COMMAND, Service, total
from tests.support.traffic import email_records, label_record, label_records

MILLION = 1_000_000
IDLE_SECONDS = 30


@contextmanager
def fresh_service():
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(f"{folder}/kafka") as broker,
        Service(broker.address, folder, partitions=4) as service,
    ):
        yield service


def real_mail(count, corpus="spamassassin"):
    """The corpus over and over. Each mail gets an id and a fingerprint of its own."""
    stream = islice(cycle(mail_of(corpus)), count)
    for number, (mail, label) in enumerate(stream):
        yield Example(b"%b%d\r\n" % (mail, number), label, f"mail-{number}")


def publish(service, examples, label_every, rate=None):
    """Mail, and for some of it a label 1,000 mails later. Gives the number of labels."""
    producer, waiting, labels, start = service.producer(**{"linger.ms": 2}), {}, 0, time.time()
    for position, example in enumerate(examples):
        if rate:
            time.sleep(max(0, start + position / rate - time.time()))
        producer.produce(service.topics["emails"], example.mail, example.name)
        if label_every and position % label_every == 0:
            waiting[position + 1000] = label_record(example.name, example.label)
            labels += 1
        if position in waiting:
            producer.produce(service.topics["feedback"], *reversed(waiting.pop(position)))
        if position % 10_000 == 9999:
            producer.flush()
    producer.flush()
    service.send("feedback", waiting.values())
    return labels


def wait_quietly(worker, emails, labels=0):
    """Scrape seldom, since each scrape is the worker's work too. Gives the peak resident MB."""
    peak = 0
    while True:
        metrics = worker.metrics()
        peak = max(peak, metrics.get("process_resident_memory_bytes", 0) / 1e6)
        if total(metrics, "emails_total") >= emails and total(metrics, "labels_total") >= labels:
            return peak
        time.sleep(0.5)


def plain_loop_rate(service, peer, mails):
    """What one would write by hand: tuned clients, a dict in memory, and no durability."""
    common = {"bootstrap_servers": service.address, "metrics_enabled": False}
    topics = service.topics
    consumer = KafkaConsumer(
        topics["emails"], topics["feedback"], auto_offset_reset="earliest", **common
    )
    producer = KafkaProducer(linger_ms=50, batch_size=262144, **common)
    kept, early, served, start = {}, {}, 0, None
    while served < mails:
        for partition, records in consumer.poll(100).items():
            start = start or time.process_time()
            for record in records:
                if partition.topic == topics["emails"]:
                    score, kept[record.key] = peer.serve(record.value)
                    verdict = json.dumps({"id": record.key.decode(), "score": score}).encode()
                    producer.send(topics["verdicts"], verdict, record.key, None, record.partition)
                    served += 1
                else:
                    early[record.key] = json.loads(record.value)["label"] == "spam"
                if record.key in early and record.key in kept:
                    peer.learn(kept.pop(record.key), early.pop(record.key))
    producer.close()
    consumer.close()
    return served / (time.process_time() - start)


def worker_rate(service, program, examples, count):
    """Mails per CPU second of a worker, its start-up apart."""
    worker = service.worker(program=program).ready()
    before = cpu_seconds(worker)
    wait_quietly(worker, count, publish(service, examples, 10))
    rate = count / (cpu_seconds(worker) - before)
    worker.kill()
    return rate


def run():
    """Mails per worker CPU second, a tenth of them labelled"""
    yield (
        "Mail",
        "streamlearn",
        "Release 0.2.0",
        "Vowpal Wabbit loop",
        "Ratio",
        "River loop",
        "Ratio",
    )
    released = program_in(checked_out(RELEASES["0.2.0"]))
    for corpus, mails in ("spamassassin", 40_000), ("enron1", 40_000), ("modern-spam", 15_000):
        with fresh_service() as service:
            with Service(service.address, service.folder / "old", partitions=4) as other:
                other.folder.mkdir(exist_ok=True)
                old = worker_rate(other, released, real_mail(mails, corpus), mails)
            ours = worker_rate(service, (COMMAND,), real_mail(mails, corpus), mails)
            wabbit = plain_loop_rate(service, VowpalWabbit(), mails)
            river = plain_loop_rate(service, River(), mails // 10)
        peers = f"{wabbit:,.0f}", f"{ours / wabbit:.2f}", f"{river:,.0f}", f"{ours / river:.1f}"
        yield corpus, f"{ours:,.0f}", f"{old:,.0f}", *peers


def worker_costs():
    """A worker's other costs, and the commands that reach it through Kafka"""
    yield "Measure", "Result"
    with fresh_service() as service:
        worker, mail, taught = service.worker().ready(), real_mail(MILLION), 0
        for count in 6000, 60_000:
            before = cpu_seconds(worker)
            with Publisher(service.cluster) as publisher:
                for example in islice(mail, count):
                    publisher.lesson(example.mail, example.label)
            wait_quietly(worker, 0, taught := taught + count)
            ask_for_checkpoint(worker.state_dir)  # which would else fall into the idle time
            time.sleep(2)
            each = (cpu_seconds(worker) - before) / count
            yield f"`train`, {count:,} mails: the worker's CPU for each", f"{each * 1e6:.0f} µs"
        time.sleep(5)
        before = cpu_seconds(worker)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(worker) - before) / IDLE_SECONDS
        yield "Share of a core when idle", f"{share:.1%}"
        where = ["--bootstrap-servers", service.address, "--instance", service.cluster.instance]
        where += [f"--{kind}-topic={topic}" for kind, topic in service.topics.items()]
        for arguments in ["status"], ["label", "spam"]:
            elapsed, cpu = elapsed_and_cpu([COMMAND, *arguments, *where], example.mail, runs=5)
            yield f"`{' '.join(arguments)}`", f"{elapsed} s, of which CPU {cpu} s"


def arrival_times(consumer, count):
    """When each verdict came, by its mail's id."""
    arrived = {}
    while len(arrived) < count:
        message = consumer.poll(60)
        if message.error() is None:
            arrived[message.key()] = time.time()
    return arrived


@contextmanager
def live_traffic(service, mails, rate):
    """Gives a list that holds, afterwards, each mail's time of sending and of its verdict."""
    times = []
    with closing(service.reader("verdicts")) as consumer, ThreadPoolExecutor(2) as pool:
        arriving = pool.submit(arrival_times, consumer, mails)
        publishing = pool.submit(publish, service, real_mail(mails), 10, rate)
        yield times
        publishing.result()
        arrived = arriving.result()
    times += [(m.timestamp()[1] / 1000, arrived[m.key()]) for m in service.read("emails")]


def latency():
    """From sending a mail to reading its verdict as committed, over 130 s after 5 s of warm-up"""
    yield "Mails a second", "Median", "99th percentile", "Worst"
    with fresh_service() as service:
        service.worker().ready()
        with live_traffic(service, 135_000, rate=1000) as times:
            pass
    waits = [1000 * (arrived - sent) for sent, arrived in sorted(times)[5000:]]
    cuts = statistics.quantiles(waits, n=100)
    yield "1,000", *(f"{wait:.0f} ms" for wait in (cuts[49], cuts[98], max(waits)))


def recovery():
    """The longest wait for any verdict after `kill -9` of one of two workers, at 500 mails/s"""
    waits = []
    for trial in range(6):
        with fresh_service() as service:
            workers = [service.worker(), service.worker()]
            for worker in workers * 2:
                worker.ready()
            with live_traffic(service, 10_000, rate=500) as times:
                time.sleep(3)
                workers[trial % 2].kill()
        waits.append(max(arrived - sent for sent, arrived in times))
    yield "Trials", "Best", "Median", "Worst"
    yield len(waits), *(f"{pick(waits):.1f} s" for pick in (min, statistics.median, max))


def fold_costs(silence):
    """The fold's CPU seconds for a mail in each of 600 seconds, with a store that holds 300."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        site = Site(stack, Path(folder), label_window=300, silence=silence)
        mail, spent = real_mail(MILLION), []
        for second in range(600):
            first, site.now, examples = second * 500, second, list(islice(mail, 500))
            records = [
                InputRecord("emails", 0, offset, example.name.encode(), example.mail)
                for offset, example in enumerate(examples, first)
            ]
            site.journal.append(output_for(site.engine, records).entries)
            start = time.process_time()
            site.engine.sync()
            if second % 200 == 199:
                site.engine.checkpoint()
            spent.append((time.process_time() - start) / 500)
            if second < 12:  # silence teaches only a trained model
                site.feedback([(k.encode(), v.encode()) for k, v in label_records(examples[::3])])
        assert bool(site.engine.ledger.silence.lessons) == bool(silence)
    return spent


def fold():
    """The fold's CPU time for an unlabelled mail in µs, decoding and checkpoints included"""
    yield "Silence", "Filling to 150,000 mails", "Full, evicting"
    for name, silence in ("off", 0), ("after a minute", 60):
        spent = fold_costs(silence)
        yield name, *(f"{statistics.mean(part) * 1e6:.1f}" for part in (spent[:300], spent[300:]))


def memory():
    """A worker whose mail is never labelled"""
    yield "Mails waiting", "Peak resident", "Disk a mail"
    with fresh_service() as service:
        worker, mail, sent = service.worker().ready(), real_mail(MILLION), 0
        for waiting in (100_000, 500_000, MILLION):
            publish(service, islice(mail, waiting - sent), label_every=0)
            peak = wait_quietly(worker, sent := waiting)
            worker.stop()
            disk = sum(file.stat().st_size for file in worker.state_dir.iterdir())
            yield f"{waiting:,}", f"{peak:.0f} MB", f"{disk / waiting:,.0f} bytes"
            worker.start().ready()


def backlog():
    """A million generated mails and their labels, in the topics before the worker starts"""
    yield "Published", "Joined", "Time", "Peak resident"
    orders = {
        "mail, then labels": ("emails", "feedback"),
        "labels, then mail": ("feedback", "emails"),
    }
    for order, kinds in orders.items():
        with fresh_service() as service:
            for kind in kinds:
                records = email_records if kind == "emails" else label_records
                service.send(kind, records(islice(generated_mail(), MILLION)))
            worker, start = service.worker(), time.time()
            peak = wait_quietly(worker, MILLION, MILLION)
            joined = worker.metrics()["labels_total:joined"]
            yield order, f"{joined:,.0f}", f"{time.time() - start:.0f} s", f"{peak:.0f} MB"


def timed(service, *arguments):
    """A command's wall time and peak resident memory."""
    start, peak = time.time(), 0
    with service.start_command(*arguments) as process:
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return f"{time.time() - start:.1f} s, {peak / 1e6:.0f} MB"


def service_growth():
    """Wall time and peak memory at two sizes, start-up included; generated mail, all labelled"""
    yield "Mails", "`replay`", "Start from an empty disk", "`rollback`", "A scrape"
    for mails in (20_000, 200_000):
        with fresh_service() as service:
            replay = timed(service, "replay", "--generate", mails, "--rate", 0)
            worker = service.worker()
            wait_quietly(worker, mails, mails)
            worker.stop()
            worker.wipe()
            start = time.time()
            resident = worker.start().counted(mails, mails)["process_resident_memory_bytes"]
            restore = f"{time.time() - start:.1f} s, {resident / 1e6:.0f} MB"
            rollback = timed(service, "rollback", "--before", "1d", "--relearn", "--yes")
            start = time.time()
            for _ in range(100):
                worker.get("/metrics")
            yield f"{mails:,}", replay, restore, rollback, f"{(time.time() - start) * 10:.1f} ms"


SECTIONS = [run, worker_costs, latency, recovery, fold, memory, backlog, service_growth]
