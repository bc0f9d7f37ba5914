"""The consumer group as an outsider sees it: how many workers it has, and how far behind it is."""

from contextlib import closing, suppress
from typing import Any

from kafka import TopicPartition
from kafka.errors import GroupIdNotFoundError

from streamlearn.kafka.admin import Admin
from streamlearn.kafka.cluster import REQUEST_SECONDS, Cluster
from streamlearn.kafka.failures import discard


def count_workers(admin: Admin, cluster: Cluster) -> int:
    """The number of the group's members."""
    with suppress(GroupIdNotFoundError):
        return len(admin.client.describe_groups([cluster.instance])[cluster.instance]["members"])
    return 0


def workers_and_lag(cluster: Cluster) -> tuple[int, dict[str, int]]:
    """The number of workers, and the unread offsets of `emails` and of `feedback`."""
    return cluster.connector.retrying(lambda: _workers_and_lag(cluster))


def _workers_and_lag(cluster: Cluster) -> tuple[int, dict[str, int]]:
    inputs = {"emails": cluster.emails_topic, "feedback": cluster.feedback_topic}
    with closing(Admin(cluster)) as admin:
        view = admin.metadata(inputs.values())
        view.require(*inputs.values())
        committed: dict[Any, Any] = {}
        with suppress(GroupIdNotFoundError):
            committed = admin.client.list_group_offsets(cluster.instance)[cluster.instance]
        workers = count_workers(admin, cluster)
    kinds = {
        TopicPartition(topic, number): kind
        for kind, topic in inputs.items()
        for number in view.topics[topic].leaders
    }
    consumer, lag = cluster.consumer(), dict.fromkeys(inputs, 0)
    try:
        firsts = consumer.beginning_offsets(list(kinds), REQUEST_SECONDS * 1000)
        ends = consumer.end_offsets(list(kinds), REQUEST_SECONDS * 1000)
    finally:
        discard(consumer.close)
    for partition, kind in kinds.items():
        read = committed[partition].offset if partition in committed else 0
        lag[kind] += max(0, ends[partition] - max(firsts[partition], read))
    return workers, lag
