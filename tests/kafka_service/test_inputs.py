"""Whatever the input topics hold."""

import json
import time
from contextlib import closing

import pytest
from kafka import TopicPartition

from streamlearn.kafka import inputs
from streamlearn.kafka.pacing import BATCH_RECORDS
from tests.support.broker import wait_until
from tests.support.by_hand import group_member, polled_batch
from tests.support.service import total
from tests.support.traffic import email_records, generated, label_record, label_records

pytestmark = pytest.mark.long

MAIL = b"From: desk@example.com\nSubject: Confidential minutes\n\nConfidential text"


def test_bad_records_huge_mail_and_every_codec_are_accounted_for(service):
    worker = service.worker().ready()
    huge = MAIL + b"\nword" * 5_000_000
    odd = [MAIL, b"\xff\xfe\x00", None, b'{"Confidential": ', huge, MAIL]
    service.send("emails", [(f"m{n}", value) for n, value in enumerate(odd)], partition=0)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        service.send("emails", [(codec, MAIL * 50)], **{"compression.type": codec})
    feedback = [("m0", "ham"), ("m1", b"\xffConfidential"), ("m2", None), ("m5", "SPAM")]
    service.send("feedback", feedback, partition=0)

    metrics = worker.counted(10, 4)
    assert sorted(v["delivery"] for v in service.verdicts()) == sorted(service.deliveries())
    assert (metrics["labels_total:joined"], metrics["labels_total:invalid"]) == (2, 2)
    assert metrics["emails_invalid_total"] == 2
    letters = [message.value() for message in service.read("dead-letters")]
    places = {(d["topic"].rsplit("-")[-1], d["offset"]) for d in map(json.loads, letters)}
    assert places == {("emails", 2), ("emails", 3), ("feedback", 1), ("feedback", 2)}
    assert "Confidential" not in f"{letters} {worker.log} {worker.get('/metrics')}"
    first = next(verdict for verdict in service.verdicts() if verdict["id"] == "m0")
    assert first.keys() == {
        *("version", "id", "delivery", "verdict", "reason"),
        *("score", "spam_weight", "votes", "epoch"),
    }
    assert first["verdict"] == "unsure"


def test_transactional_producers_aborted_mail_and_a_final_marker(service):
    producer = service.producer(**{"transactional.id": f"{service.cluster.instance}-upstream"})
    producer.init_transactions(60)
    for name, end in ("kept", producer.commit_transaction), ("gone", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(service.topics["emails"], MAIL, name, 0)
        producer.produce(service.topics["feedback"], "ham", name, 0)
        producer.flush(30)
        end(30)
    worker = service.worker()
    metrics = worker.counted(1, 1)
    assert (metrics["labels_total:joined"], metrics["labels_waiting"]) == (1, 0)
    assert [verdict["id"] for verdict in service.verdicts()] == ["kept"]
    worker.wait_for(lambda m: total(m, "lag_offsets") == 0, "no lag")


def test_offsets_lost_to_retention_are_counted_and_the_rest_is_served(service):
    worker = service.worker().ready()
    assert worker.stop() == 0
    service.send("emails", email_records(generated(30)), partition=0)
    admin = service.cluster.admin()
    admin.delete_records({TopicPartition(service.topics["emails"], 0): 12})
    admin.close()
    metrics = worker.start().counted(18)
    assert (metrics["gap_offsets_total:emails"], total(metrics, "emails_total")) == (12, 18)
    assert "passed out of retention" in worker.log


def test_offsets_that_kafka_forgot_are_remembered_but_not_for_a_new_topic(service):
    worker = service.worker()
    service.send("emails", email_records(generated(10)), partition=0)
    service.send("feedback", label_records(generated(10)), partition=0)
    worker.counted(10, 10)
    assert worker.stop() == 0
    with closing(service.cluster.admin()) as admin:
        admin.delete_groups([service.cluster.instance])
        admin.delete_topics([service.topics["feedback"]])
        wait_until(lambda: service.topics["feedback"] not in admin.list_topics(), "the deletion")
    worker.start().ready()
    service.send("emails", email_records(generated(15)[10:]), partition=0)
    service.send("feedback", label_records(generated(15)), partition=0)
    metrics = worker.counted(15, 25)
    assert (metrics["labels_total:joined"], metrics["labels_total:duplicate"]) == (15, 10)
    assert len(service.verdicts()) == 15


def test_a_backlog_is_merged_by_time_so_that_a_small_store_is_enough(service):
    examples, producer = generated(20_000), service.producer()
    start = int(time.time() - 3600) * 1000
    for position, example in enumerate(examples):
        at = start + 100 * position
        producer.produce(service.topics["emails"], example.mail, example.name, timestamp=at)
        key, value = label_record(example.name, example.label)
        producer.produce(service.topics["feedback"], value, key, timestamp=at + 5000)
    assert producer.flush(60) == 0
    metrics = service.worker("--store-cap", "2MB").counted(20_000, 20_000)
    assert metrics["labels_total:joined"] == 20_000
    assert metrics["evicted_emails_total:cap"] > 10_000
    assert metrics["score_mistakes"] < 2000  # mail that ran ahead would meet an untrained filter


def test_labels_that_all_come_before_their_mail_join(service):
    examples = generated(5000)
    service.send("feedback", label_records(examples))
    worker = service.worker()
    worker.wait_for(lambda m: m["labels_waiting"] == 5000, "the labels")
    assert worker.stop() == 0
    worker.wipe()
    service.send("emails", email_records(examples))
    assert worker.start().counted(5000, 5000)["labels_total:joined"] == 5000


def test_a_backlog_is_gathered_into_full_batches(service, monkeypatch):
    monkeypatch.setattr(inputs, "GATHER_SECONDS", 60)
    monkeypatch.setattr(inputs, "NEXT_FETCH_MS", 60_000)
    service.send("emails", [("key", MAIL)] * 2 * BATCH_RECORDS, partition=0)
    with group_member(service.cluster) as member:
        for first in 0, BATCH_RECORDS:
            [records] = polled_batch(member).records.values()
            assert [record.offset - first for record in records] == list(range(BATCH_RECORDS))


def test_a_member_that_outlasts_its_poll_interval_starts_from_the_committed_offsets(
    service, monkeypatch
):
    monkeypatch.setattr(inputs, "MAX_POLL_SECONDS", 6)
    service.send("emails", email_records(generated(20)))
    with group_member(service.cluster) as slow:
        wait_until(lambda: slow.poll(False, False, False) and slow.joined, "the group")
        slow.poll(is_idle=False, pause_all=True, labels_crowded=False)
        worker = service.worker()
        worker.counted(20)  # which it can only do once the slow member is out
        assert worker.stop() == 0
        service.send("emails", [("new", MAIL)])
        batch = wait_until(lambda: slow.poll(False, False, False).records, "records")
    assert [record.key for records in batch.values() for record in records] == ["new"]
