"""State folders and snapshots: lost, damaged, newer or full."""

import json
import resource
import sqlite3
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from streamlearn import SpamFilter
from streamlearn.engine.store.database import write_state
from streamlearn.kafka.journal import KafkaJournal
from streamlearn.kafka.logs import KafkaLogs
from tests.support.broker import wait_until
from tests.support.fault_run import check
from tests.support.service import Service
from tests.support.traffic import email_records, generated, label_records, send_labelled

pytestmark = pytest.mark.long

EXAMPLES = generated(300)


@pytest.fixture
def stopped(service):
    """A worker that has learned from 200 mails, has 100 more waiting, and has stopped."""
    worker = service.worker()
    send_labelled(service, EXAMPLES[:200])
    service.send("emails", email_records(EXAMPLES[200:]))
    worker.digest = worker.counted(300, 200)["model_digest"]
    assert worker.stop() == 0
    return worker


def drop_records(service, topic, before=None):
    """What retention would do; by default to the whole topic."""
    with closing(service.cluster.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): before or -1})


def snapshots_of(service):
    with closing(KafkaJournal(KafkaLogs(service.cluster))) as journal:
        return journal.snapshots.newest_first()


def refusal(worker):
    return worker.start().refusal()


def test_an_empty_disk_gets_back_the_model_and_the_waiting_mail(service, stopped):
    stopped.wipe()
    assert stopped.start().counted(0)["model_digest"] == stopped.digest
    assert "restored the snapshot" in stopped.log
    service.send("feedback", label_records(EXAMPLES[200:]))
    check(service, [stopped], 300)


def test_the_model_outlives_the_whole_journal_but_damaged_snapshots_stop_the_worker(
    service, stopped
):
    drop_records(service, service.cluster.journal)
    stopped.wipe()
    metrics = stopped.start().counted(300, 200)
    assert (metrics["model_digest"], metrics["gap_offsets_total:journal"]) == (stopped.digest, 0)
    assert (metrics["stored_emails"], metrics["evicted_emails_total:window"]) == (0, 300)
    stopped.kill()
    stopped.wipe()
    drop_records(service, service.cluster.snapshot_data)
    assert "every snapshot is damaged" in refusal(stopped)


def test_a_truncated_snapshot_is_passed_over_and_a_newer_format_is_refused(service, stopped):
    newest = snapshots_of(service)[0]
    drop_records(service, service.cluster.snapshot_data, newest.tables.first_chunk + 1)
    service.send(service.cluster.snapshots, [(None, b"not a manifest")])
    stopped.wipe()
    assert stopped.start().counted(300, 200)["model_digest"] == stopped.digest
    assert "is damaged" in stopped.log
    stopped.kill()
    service.send(service.cluster.snapshots, [(None, json.dumps({"version": 99}))])
    assert "format 99" in refusal(stopped)


def test_a_gap_in_the_journal_is_counted_and_the_worker_goes_on(service, stopped):
    service.send(service.cluster.journal, [(None, b"\x01\x90")] * 7)  # seven with no entries
    drop_records(service, service.cluster.journal)
    metrics = stopped.start().wait_for(lambda m: m["ready"], "the worker")
    assert metrics["gap_offsets_total:journal"] >= 7
    assert "passed out of retention" in stopped.log


def test_a_foreign_newer_or_damaged_state_folder_is_refused_and_left_alone(
    broker, service, stopped, tmp_path
):
    file = stopped.state_dir / "state.sqlite"
    assert file.stat().st_mode & 0o077 == 0
    whole = file.read_bytes()
    with Service(broker.address, tmp_path) as other:
        assert "another journal" in refusal(type(stopped)(other, stopped.state_dir.name, ()))
    assert file.read_bytes() == whole

    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    newer = file.read_bytes()
    for content, cause in (
        (newer, "format 99"),
        (whole[:20_000], "damaged"),
        (b"text" * 99, "damaged"),
    ):
        file.write_bytes(content)
        assert cause in refusal(stopped)
        assert file.read_bytes() == content


def test_a_full_disk_is_a_clear_error_and_loses_nothing(service, stopped):
    examples = generated(5000, seed=1)
    send_labelled(service, examples)
    stopped.start().counted(5300, 5200)
    resource.prlimit(stopped.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert stopped.stop() != 0
    assert "cannot be written" in stopped.log.splitlines()[-1]
    check(service, [stopped.start()], 5300)


@pytest.mark.slow
def test_a_worker_whose_model_differs_takes_the_published_one(service, stopped):
    leader = service.worker("--snapshot-interval", "2s", "--rollback-horizon", "1s").ready()
    with closing(sqlite3.connect(stopped.state_dir / "state.sqlite")) as db, db:
        write_state(db, "model", SpamFilter().to_bytes())
    wait_until(lambda: leader.metrics()["snapshot_digest"], "a snapshot")
    wait_until(lambda: leader.log.count("published a snapshot") >= 3, "snapshots")
    assert len(snapshots_of(service)) <= 3  # the older ones are deleted
    metrics = stopped.start().wait_for(lambda m: m["reloads_total"] and m["ready"], "a reload")
    assert metrics["model_digest"] == stopped.digest == leader.metrics()["model_digest"]


def test_settings_given_to_one_worker_hold_for_all_and_stay_when_left_out(service, stopped):
    stopped.start().ready()
    service.worker("--label-window", "30d", "--store-cap", "1GB").ready().stop()
    stopped.wait_for(lambda m: (m["epoch"], m["store_cap_bytes"]) == (2, 1e9), "the new epoch")
    stopped.kill()
    assert stopped.start().counted(0)["epoch"] == 2
    with closing(service.cluster.admin()) as admin:
        journal = ConfigResource("topic", service.cluster.journal)
        configs = admin.describe_configs([journal])["topic"][service.cluster.journal]
    assert int(configs["retention.ms"]["value"]) == (32 * 24 + 2) * 3600 * 1000
