"""Finds the transactions that a broker has left open, which block all committed readers.

Kafka first logs a transaction's outcome, and then writes a marker to each of its partitions. If a
partition has no leader just then, Kafka 4.3 takes it for deleted and skips the marker.
"""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from threading import Event
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import KafkaError

from streamlearn.kafka.admin import Admin, Metadata
from streamlearn.kafka.cluster import Cluster

OFFSETS_TOPIC = "__consumer_offsets"
CHECK_SECONDS = 10
GRACE_SECONDS = 20  # after a transaction's timeout, of which the broker's own check takes 10

log = logging.getLogger(__name__)


class OpenTransaction(NamedTuple):
    """A transaction that one partition has no marker for."""

    partition: Any
    leader: int
    producer: Any  # kafka-python's ProducerState


def written_topics(cluster: Cluster) -> list[str]:
    """The topics that a worker's transactions write to."""
    outputs = [cluster.verdicts_topic, cluster.dead_letters_topic, *cluster.routed_topics]
    return [cluster.journal, *outputs, OFFSETS_TOPIC]


def open_transactions(admin: Admin, view: Metadata) -> tuple[set[OpenTransaction], dict[str, str]]:
    """The open transactions in the view's topics, and why any topic could not be fully seen."""
    found, unseen = set(), {name: error.message for name, error in view.problems.items()}
    for name, topic in view.topics.items():
        for leader in set(topic.leaders.values()):
            partitions = [
                TopicPartition(name, n) for n, at in topic.leaders.items() if at == leader
            ]
            if leader < 0:
                unseen[name] = "a partition has no leader"
                continue
            try:
                states = admin.client.describe_producers(partitions, leader)
            except KafkaError as error:
                unseen[name] = type(error).__name__
                continue
            found |= {
                OpenTransaction(partition, leader, producer)
                for partition, state in states.items()
                for producer in state.active_producers
                if producer.current_transaction_start_offset >= 0
            }
    return found, unseen


def owners(admin: Admin, cluster: Cluster, among: Iterable[OpenTransaction]) -> dict[int, str]:
    """By producer id, the transactional ids of those that are this service's."""
    producers = {transaction.producer.producer_id for transaction in among}
    listed = admin.client.list_transactions(producer_id_filters=producers) if producers else {}
    return {
        listing.producer_id: listing.transactional_id
        for listings in listed.values()
        for listing in listings
        if listing.transactional_id.startswith(f"{cluster.instance}.")
    }


def watch_for_hanging(
    cluster: Cluster, timeout: float, show: Callable[[int], None], stop: Event
) -> None:
    """Until stopped, show how many partitions are blocked. It only reads, and never raises."""
    before: set[OpenTransaction] = set()
    while not stop.is_set():
        with suppress(Exception), closing(Admin(cluster)) as admin:
            while True:
                found, _ = open_transactions(admin, admin.metadata(written_topics(cluster)))
                due = (time.time() - timeout - GRACE_SECONDS) * 1000
                old = {one for one in found & before if one.producer.last_timestamp < due}
                ours = owners(admin, cluster, old)
                blocked = {
                    "{}/{}".format(*one.partition)
                    for one in old
                    if one.partition.topic != OFFSETS_TOPIC or one.producer.producer_id in ours
                }
                if blocked:
                    names = ", ".join(sorted(blocked))
                    log.error("a transaction hangs in %s: see `streamlearn repair`", names)
                show(len(blocked))
                before = found
                if stop.wait(CHECK_SECONDS):
                    return
        stop.wait(CHECK_SECONDS)
