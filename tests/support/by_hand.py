"""A worker's parts, for tests that take one step at a time."""

from contextlib import closing, contextmanager

from streamlearn.kafka.inputs import Inputs
from streamlearn.kafka.pacing import Pacer
from streamlearn.kafka.topics import create_missing_topics
from streamlearn.kafka.transactions import Transactions
from streamlearn.kafka.unpacking import ValueReader
from streamlearn.kafka.watch import ClusterWatch
from tests.support.broker import wait_until


@contextmanager
def group_member(cluster):
    create_missing_topics(cluster)
    reader = ValueReader(cluster.emails_topic, lambda: "auto", lambda: None)
    with (
        closing(ClusterWatch(cluster)) as watch,
        closing(Inputs(cluster, watch, reader, Pacer(), {})) as inputs,
    ):
        yield inputs


@contextmanager
def producer(cluster, name, timeout=4):
    create_missing_topics(cluster)
    with closing(Transactions(cluster, f"{cluster.instance}.{name}", timeout, 2**19)) as made:
        made.start()
        yield made


def polled_batch(inputs):
    def with_records():
        batch = inputs.poll(is_idle=False, pause_all=False, labels_crowded=False)
        return batch if batch.records else None

    return wait_until(with_records, "a batch")
