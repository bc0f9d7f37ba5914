"""Topics that change under a running worker, and settings that the broker refuses."""

import signal
import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition, admin

from streamlearn.kafka.topics import create_missing_topics
from tests.support.broker import wait_until
from tests.support.traffic import email_records, generated

pytestmark = pytest.mark.long

EXAMPLES = generated(3400)


def test_a_topic_that_is_recreated_while_the_worker_is_paused_is_read_from_its_start(service):
    worker = service.worker()
    service.send("emails", email_records(EXAMPLES[:100]), partition=0)
    worker.counted(100)
    worker.process.send_signal(signal.SIGSTOP)
    service.delete_topics(service.topics["emails"])
    create_missing_topics(service.cluster)
    service.send("emails", email_records(EXAMPLES[100:400]), partition=0)
    worker.process.send_signal(signal.SIGCONT)
    worker.counted(400, seconds=40)
    assert sorted(v["id"] for v in service.verdicts()) == sorted(e.name for e in EXAMPLES[:400])


def test_an_offset_that_was_committed_for_an_earlier_topic_is_not_used(service):
    service.send("emails", email_records(EXAMPLES[:30]), partition=0)
    service.send("emails", email_records(EXAMPLES[30:60]), partition=1)
    offsets = [
        TopicPartition(service.topics["emails"], 0, 20, "the id of an earlier topic"),
        TopicPartition(service.topics["emails"], 1, 20),  # as an operator sets one
    ]
    client, group = service.admin(), service.cluster.instance
    client.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, offsets)])[
        group
    ].result()
    service.worker().counted(40)
    assert {v["id"] for v in service.verdicts()} == {
        e.name for e in EXAMPLES[:30] + EXAMPLES[50:60]
    }


def test_added_partitions_are_read_at_once(service):
    worker, client, topic = service.worker().ready(), service.admin(), service.topics["emails"]
    client.create_partitions([admin.NewPartitions(topic, 3)])[topic].result()
    wait_until(
        lambda: len(client.list_topics(topic, 10).topics[topic].partitions) == 3, "a partition"
    )
    service.send("emails", email_records(EXAMPLES[:10]), partition=2)
    worker.counted(10, seconds=25)


def test_a_limit_that_is_lowered_under_a_worker_shrinks_its_batches_or_ends_it(service):
    worker = service.worker().ready()
    service.configure("verdicts", "max.message.bytes", 6000)
    service.send("emails", email_records(EXAMPLES[:3000]))
    worker.counted(3000)
    assert sorted(v["delivery"] for v in service.verdicts()) == sorted(service.deliveries())
    service.configure("verdicts", "max.message.bytes", 100)
    service.send("emails", email_records(EXAMPLES[3000:]))
    assert "raise max.message.bytes" in worker.refusal()


def test_a_transaction_timeout_that_the_broker_refuses_ends_the_worker_with_its_cause(service):
    assert "transaction.max.timeout.ms" in service.worker("--transaction-timeout", "1h").refusal()


def test_old_timestamps_stay_out_of_the_latency(service):
    worker, producer = service.worker().ready(), service.producer()
    for age in 0, 3 * 3600, 365 * 86400:
        timestamp = int(time.time() - age) * 1000
        producer.produce(service.topics["emails"], b"Subject: Hello", timestamp=timestamp)
    assert producer.flush(30) == 0
    worker.counted(3)
    metrics = worker.wait_for(lambda m: m["verdict_latency_seconds_count"], "the latency")
    assert (
        metrics["verdict_latency_seconds_count"],
        metrics["verdict_latency_seconds_sum"] < 600,
    ) == (1, True)


def test_the_id_source_and_added_models_of_one_worker_hold_for_one_that_names_none(service):
    (service.folder / "added.py").write_text("from river.linear_model import PAClassifier")
    first = service.worker("--id-source", "message-id", "--expert", "extra=added:PAClassifier")
    assert first.ready().stop() == 0
    second = service.worker().ready()
    service.send("emails", [("key", b"Message-ID: <m@example.com>\n\nText")])
    metrics = second.wait_for(lambda m: m.get("set_aside:extra"), "the missing model to show")
    assert ([v["id"] for v in service.verdicts()], metrics["epoch"]) == (["<m@example.com>"], 1)
    assert "going on without extra" in second.log
    service.worker("--drop-model", "extra").ready()
    second.wait_for(lambda m: "expert_weight:extra" not in m, "the model to go")
