"""Crashes, zombies and a lost broker."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from kafka.errors import KafkaError

from streamlearn.journal.log import JournalUnavailable
from streamlearn.kafka.logs import KafkaLogs
from streamlearn.kafka.output import Output
from streamlearn.kafka.topics import create_missing_topics
from streamlearn.kafka.transactions import abort_leftover
from tests.support.broker import OLDEST_KAFKA, wait_until
from tests.support.by_hand import group_member, polled_batch, producer
from tests.support.fault_run import check
from tests.support.service import Service
from tests.support.traffic import email_records, generated, label_records, send_labelled

pytestmark = pytest.mark.long


def test_a_zombie_cannot_commit_a_batch_that_another_worker_has_taken(service):
    examples = generated(50)
    service.send("emails", email_records(examples))
    with producer(service.cluster, "zombie") as transactions:
        with group_member(service.cluster) as inputs:
            batch = polled_batch(inputs)
        service.worker().counted(50)
        with pytest.raises(KafkaError):
            transactions.commit(batch, Output(verdicts=[(0, b"stale", b'{"id": "stale"}')]))
    abort_leftover(service.cluster, f"{service.cluster.instance}.zombie", lambda: None)
    service.send("feedback", label_records(examples))
    wait_until(lambda: len(service.verdicts()) == 50, "the verdicts")
    assert Counter(v["id"] for v in service.verdicts()) == Counter(e.name for e in examples)


def test_a_record_that_kafka_refuses_fails_its_batch_though_the_flush_returns(service):
    service.send("emails", email_records(generated(10)))
    too_large = Output(verdicts=[(0, b"fits", b"{}"), (1, b"does not", bytes(2_000_000))])
    with (
        producer(service.cluster, "first", timeout=600) as transactions,
        group_member(service.cluster) as inputs,
        pytest.raises(KafkaError),
    ):
        transactions.commit(polled_batch(inputs), too_large)
    # Without this the worker would wait for the whole timeout.
    abort_leftover(service.cluster, f"{service.cluster.instance}.first", lambda: None)
    service.worker().counted(10)
    assert sorted(v["delivery"] for v in service.verdicts()) == sorted(service.deliveries())


@pytest.mark.slow
def test_the_oldest_kafka_hangs_in_mid_batch_and_dies_and_every_command_works(new_broker, tmp_path):
    with new_broker(version=OLDEST_KAFKA) as broker, Service(broker.address, tmp_path) as service:
        send_labelled(service, generated(20_000))
        worker = service.worker()
        worker.counted(1)
        threads = psutil.Process(worker.process.pid).num_threads()
        broker.process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        assert worker.metrics()["labels_total:joined"] < 20_000
        wait_until(lambda: worker.get("/readyz")[0] == 503, "the worker to notice")
        assert worker.get("/healthz")[0] == 200  # a restart would not help
        broker.kill()
        broker.start()
        assert check(service, [worker], 20_000)["labels"] == 20_000
        left = psutil.Process(worker.process.pid).num_threads
        wait_until(lambda: left() <= threads + 2, "the old clients' threads to end")
        for command in "status", "export model", "import model", "rollback --before 1s --yes":
            service.command(*command.split())
        assert worker.stop() == 0
        assert "No transaction hangs" in service.command("repair").stdout


def test_after_the_cluster_is_lost_no_backup_is_destroyed_and_the_folder_gives_up_its_model(
    service,
):
    worker = service.worker()
    send_labelled(service, generated(200))
    digest = worker.counted(200, 200)["model_digest"]
    service.command("export", "backup")
    backup = (service.folder / "backup").read_bytes()
    assert worker.stop() == 0
    worker.start().ready()

    service.delete_topics(*service.cluster.topics[4:])
    empty = service.worker().ready()
    assert "another journal" in worker.refusal()
    refused = service.command("export", "backup", check=False)
    assert (refused.returncode, "has learned 200 labels" in refused.stderr) == (3, True)
    assert (service.folder / "backup").read_bytes() == backup

    service.command("export", "rescued", "--state-dir", worker.state_dir)
    service.command("import", "rescued")
    empty.wait_for(lambda metrics: metrics["model_digest"] == digest, "the import")


def test_clients_that_another_thread_closes_fail_as_unavailable_and_in_no_other_way(service):
    with closing(KafkaLogs(service.cluster, patience=0)) as logs, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(logs.entries.bounds)  # for a missing topic, which it must not create
        time.sleep(2)
        logs.close()
        assert isinstance(waiting.exception(30), JournalUnavailable)
        create_missing_topics(service.cluster)
        assert logs.entries.fetch(logs.entries.append(b"record"), wait=20).records
