"""Transactions that Kafka 4.3 leaves hanging: workers only report them, and `repair` ends them."""

import time
from collections import Counter

import pytest

from streamlearn.kafka.output import Output
from tests.support.broker import KAFKA_THAT_SKIPS_MARKERS, wait_until
from tests.support.by_hand import group_member, polled_batch, producer
from tests.support.service import Service

pytestmark = pytest.mark.long

MARKER_BYTES = 78


def ends_in_marker(segment):
    attributes = segment.read_bytes()[-MARKER_BYTES:][22:23]
    return attributes in (b"\x30", b"\x38")  # a transaction's control batch, by either clock


def test_a_commit_whose_markers_the_broker_skipped_is_reported_and_repaired(new_broker, tmp_path):
    """A crash does this only now and then, so the markers are cut from the broker's files."""
    with (
        new_broker(version=KAFKA_THAT_SKIPS_MARKERS) as broker,
        Service(broker.address, tmp_path) as service,
    ):
        cluster = service.cluster
        assert service.worker().ready().stop() == 0
        service.send("emails", [("m", b"Subject: Once\n\nand only once")], partition=0)
        with producer(cluster, "gone", 10) as transactions, group_member(cluster) as inputs:
            batch = polled_batch(inputs)
            verdicts = [(partition, b"m", b'{"id": "m"}') for partition in (0, 1)]
            transactions.commit(batch, Output(verdicts, entries=batch.entries))
            patterns = f"{cluster.journal}-0", f"{cluster.verdicts_topic}-1", "__consumer_offsets-*"
            segments = [
                file for name in patterns for file in broker.folder.glob(f"data/{name}/*.log")
            ]
            wait_until(lambda: sum(map(ends_in_marker, segments)) == 3, "the markers")
            time.sleep(1)  # for the broker to log the transaction as complete
            broker.kill()
        for segment in filter(ends_in_marker, segments):
            segment.write_bytes(segment.read_bytes()[:-MARKER_BYTES])
        broker.start()

        worker = service.workers[0].start()
        wait_until(lambda: worker.metrics().get("hanging_transactions") == 3, "the report")
        assert "see `streamlearn repair`" in worker.log
        assert "stop all workers" in service.command("repair", check=False).stderr
        assert len(service.verdicts()) == 1
        assert worker.stop() == 0

        wait_until(lambda: service.command("status", check=False).returncode == 1, "an empty group")
        assert service.command("repair").stdout.count("Repaired: committed") == 3
        assert "No transaction hangs" in service.command("repair").stdout
        service.send("emails", [("next", b"Subject: Next\n\nmail")], partition=0)
        assert worker.start().counted(1)["hanging_transactions"] == 0
        assert Counter(verdict["id"] for verdict in service.verdicts()) == {"m": 2, "next": 1}
