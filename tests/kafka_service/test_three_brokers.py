"""Three brokers under ACLs, on topics that others have made."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException, admin

from tests.support.broker import wait_until
from tests.support.cluster import RestrictedService
from tests.support.fault_run import check, fault_run
from tests.support.traffic import email_records, generated, label_record, send_labelled

pytestmark = pytest.mark.long

EXAMPLES = generated(3000)


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_a_short_fault_run(three_brokers, tmp_path):
    result = fault_run(three_brokers, tmp_path, mails=6000, faults=4)
    assert len(result["faults"]) == 4


@pytest.mark.timeout(480)
def test_with_a_broker_frozen_every_command_works_and_verdicts_resume(three_brokers, tmp_path):
    three_brokers.wait_until_whole()
    with RestrictedService(three_brokers, tmp_path) as service:
        for kind in "emails", "feedback":
            service.allow("topic", service.topics[kind], ["Write"])
        # With this right the worker sees topics that it may not read.
        service.allow("topic", "*", ["Describe"])
        worker = service.worker()
        send_labelled(service, EXAMPLES[:100])
        worker.counted(100, 100)
        journal = three_brokers.view(1).topics[service.cluster.journal]
        victim = journal.partitions[0].leader
        others = [address for n, address in three_brokers.sasl_addresses.items() if n != victim]
        servers = ",".join([three_brokers.sasl_addresses[victim], *others])
        service.environment["STREAMLEARN_BOOTSTRAP_SERVERS"] = servers
        service.address = three_brokers.brokers[victim % 3 + 1].address

        commands = ["status", "export model", "label ham nobody", "rollback --before 1s"]
        with three_brokers.frozen(victim), ThreadPoolExecutor(4) as pool:
            running = [
                pool.submit(service.command, *line.split(), check=False) for line in commands
            ]
            three_brokers.wait_until_fenced(victim)
            writable = time.monotonic()
            service.send("emails", email_records(EXAMPLES[100:200]))
            worker.counted(200)
            print(f"verdicts resumed {time.monotonic() - writable:.1f} s after the failover")
            assert [done.result().stderr for done in running] == [""] * len(commands)
            for line in "import model", "replay --generate 20", "status":
                service.command(*line.split())
            service.worker().ready()
        assert len(service.verdicts()) == 220


def test_a_leaderless_partition_that_nobody_writes_to_stops_nothing(three_brokers, tmp_path):
    three_brokers.wait_until_whole()
    with RestrictedService(three_brokers, tmp_path) as service:
        client, letters = service.admin(), service.topics["dead-letters"]
        service.delete_topics(letters)
        client.create_topics([admin.NewTopic(letters, 1, replica_assignment=[[3]])])[
            letters
        ].result()
        service.address = three_brokers.brokers[1].address
        with three_brokers.frozen(3):
            three_brokers.wait_until_fenced(3)
            worker = service.worker()
            send_labelled(service, EXAMPLES[:100])
            check(service, [worker], 100)
        with suppress(KafkaException):
            service.delete_topics(letters)


def test_a_compacted_and_a_small_output_topic_block_nothing(three_brokers, tmp_path):
    three_brokers.wait_until_whole()
    settings = {
        "dead-letters": {"cleanup.policy": "compact"},
        "verdicts": {"max.message.bytes": "9000"},
    }
    with RestrictedService(three_brokers, tmp_path, settings=settings) as service:
        service.send("emails", email_records(EXAMPLES))
        service.send("feedback", [label_record("m", "perhaps")])
        metrics = service.worker().counted(3000, 1)
        assert (metrics["labels_total:invalid"], metrics["reconnects_total"]) == (1, 0)
        assert sorted(v["delivery"] for v in service.verdicts()) == sorted(service.deliveries())


@pytest.mark.parametrize(
    ("topic", "setting", "value"),
    [
        ("snapshots", "retention.ms", "604800000"),
        ("journal", "cleanup.policy", "compact"),
        ("journal", "retention.ms", "86400000"),
        ("verdicts", "max.message.bytes", "1000"),
    ],
)
def test_a_setting_that_would_lose_or_block_records_is_refused_by_name(
    three_brokers, tmp_path, topic, setting, value
):
    with RestrictedService(three_brokers, tmp_path, settings={topic: {setting: value}}) as service:
        assert f"{topic} has {setting}={value}, and needs" in service.worker().refusal()


def test_a_missing_topic_or_right_is_named(three_brokers, tmp_path):
    with RestrictedService(three_brokers, tmp_path) as service:
        assert "denies" in service.command("label", "spam", "m", check=False).stderr
        service.delete_topics(service.cluster.snapshots)
        refusal = service.worker().refusal()
        assert f"cannot create {service.cluster.snapshots}" in refusal
        assert "`streamlearn topics`" in refusal


def test_training_goes_on_past_a_mail_that_is_over_the_cap(three_brokers, tmp_path):
    with RestrictedService(three_brokers, tmp_path) as service:
        service.allow("topic", service.topics["feedback"], ["Write"])
        for number, size in enumerate([10, 9_000_000, 2_000_000, 10]):
            mail = b"Subject: Mail %d\n\n%b" % (number, b"word\n" * (size // 5))
            (tmp_path / f"{number}.eml").write_bytes(mail)
        (tmp_path / "index").write_text("".join(f"ham {n}.eml\n" for n in range(4)))
        assert "left out: 1." in service.command("train", "index", check=False).stderr
        wait_until(lambda: sum(1 for _ in service.read("feedback")) == 3, "the other three")
