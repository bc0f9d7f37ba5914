"""Crashes, zombies and a lost broker."""

import signal
import time
from collections import Counter
from contextlib import closing

import pytest
from kafka.errors import KafkaError

from streamlearn.pipeline.score import Output
from streamlearn.service.inputs import Inputs
from streamlearn.service.pacing import Pacer
from streamlearn.service.topics import create_all_topics
from streamlearn.service.writer import Transactions
from tests.support.broker import wait_until
from tests.support.fault_run import check, fault_run
from tests.support.service import Service
from tests.support.traffic import email_records, generated, label_records, send_labelled

MARKER_BYTES = 78


def polled_batch(inputs):
    def with_records():
        batch = inputs.poll(100, pause_all=False, labels_crowded=False)
        return batch if batch.records else None

    return wait_until(with_records, "a batch")


@pytest.mark.timeout(480)
def test_a_short_fault_run(new_broker, tmp_path):
    with new_broker() as broker:
        result = fault_run(broker, tmp_path, mails=6000, faults=6)
    assert len(result["faults"]) == 6


def test_a_zombie_cannot_commit_a_batch_that_another_worker_has_taken(service):
    examples = generated(50)
    service.send("emails", email_records(examples))
    with closing(Transactions(service.cluster, "zombie", 4)) as transactions:
        with closing(Inputs(service.cluster, Pacer(), {})) as inputs:
            batch = polled_batch(inputs)
        worker = service.worker()
        worker.counted(50)
        transactions.start()
        with pytest.raises(KafkaError):
            transactions.commit(batch, Output(verdicts=[(0, b"stale", b'{"id": "stale"}')]))
    service.send("feedback", label_records(examples))
    wait_until(lambda: len(service.verdicts()) == 50, "the verdicts")
    assert Counter(v["id"] for v in service.verdicts()) == Counter(e.name for e in examples)


def test_a_record_that_kafka_refuses_fails_its_batch_though_the_flush_returns(service):
    service.worker().ready().stop()
    service.send("emails", email_records(generated(10)))
    too_large = Output(verdicts=[(0, b"fits", b"{}"), (1, b"does not", bytes(2_000_000))])
    with closing(Transactions(service.cluster, "first", 4)) as transactions:
        transactions.start()
        with closing(Inputs(service.cluster, Pacer(), {})) as inputs, pytest.raises(KafkaError):
            transactions.commit(polled_batch(inputs), too_large)
    with closing(Transactions(service.cluster, "first", 4)) as successor:
        successor.start()
    service.workers[0].start().counted(10)
    assert sorted(v["delivery"] for v in service.verdicts()) == sorted(service.deliveries())


def test_the_broker_hangs_in_mid_batch_and_then_dies(new_broker, tmp_path):
    with new_broker() as broker, Service(broker.address, tmp_path) as service:
        send_labelled(service, generated(20_000))
        worker = service.worker()
        worker.counted(1)
        broker.process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        assert worker.metrics()["labels_total:joined"] < 20_000
        wait_until(lambda: worker.get("/readyz")[0] == 503, "the worker to notice")
        assert worker.get("/healthz")[0] == 200  # a restart would not help
        broker.kill()
        broker.start()
        assert check(service, [worker], 20_000)["labels"] == 20_000


def test_a_commit_whose_markers_the_broker_skipped_is_finished(new_broker, tmp_path):
    """A crash does this only now and then, so the markers are cut from the broker's files."""
    with new_broker() as broker, Service(broker.address, tmp_path) as service:
        cluster = service.cluster
        create_all_topics(cluster)
        service.send("emails", [("m", b"Subject: Once\n\nand only once")], partition=0)
        with (
            closing(Transactions(cluster, "gone", 10)) as transactions,
            closing(Inputs(cluster, Pacer(), {})) as inputs,
        ):
            transactions.start()
            batch = polled_batch(inputs)
            verdicts = [(partition, b"m", b'{"id": "m"}') for partition in (0, 1)]
            transactions.commit(batch, Output(verdicts, entries=batch.entries))
            time.sleep(1.5)
            transactions.check()  # returns once the broker has written every marker
            broker.kill()
        for partition in (
            f"{cluster.journal}-0",
            f"{cluster.verdicts_topic}-1",
            "__consumer_offsets-*",
        ):
            for segment in broker.folder.glob(f"data/{partition}/*.log"):
                segment.write_bytes(segment.read_bytes()[:-MARKER_BYTES])
        broker.start()

        worker = service.worker().ready()
        service.send("emails", [("next", b"Subject: Next\n\nmail")], partition=0)
        worker.counted(1)
        assert worker.log.count("finishing it") == 3
        assert Counter(verdict["id"] for verdict in service.verdicts()) == {"m": 2, "next": 1}
