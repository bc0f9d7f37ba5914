"""How a service is doing, read from Kafka alone, so that it can be asked from anywhere."""

import time
from contextlib import closing, suppress

import msgspec
from kafka import TopicPartition
from kafka.errors import CoordinatorNotAvailableError, GroupIdNotFoundError

from streamlearn.pipeline.journal import Tick
from streamlearn.pipeline.report import Report
from streamlearn.service import snapshots
from streamlearn.service.cluster import Cluster
from streamlearn.service.log_reader import LogReader
from streamlearn.service.recovery import journal_records
from streamlearn.service.topics import require_service


class SnapshotSummary(msgspec.Struct):
    time: float
    journal_offset: int
    bytes: int


class Status(msgspec.Struct):
    instance: str
    time: float
    workers: int
    lag: dict[str, int]
    report: Report | None  # the keeper's last; None if no worker has got that far
    snapshots: list[SnapshotSummary]


def _last_report(cluster: Cluster) -> Report | None:
    with closing(LogReader(cluster, cluster.journal)) as reader:
        (first, end), span = reader.bounds(), 16
        while end > first:
            start = max(first, end - span)
            ticks = [
                entry
                for _, _, entries in journal_records(reader, start, end)
                for entry in entries
                if isinstance(entry, Tick)
            ]
            if ticks:
                return msgspec.json.decode(ticks[-1].report, type=Report)
            end, span = start, span * 2
    return None


def _workers_and_lag(cluster: Cluster) -> tuple[int, dict[str, int]]:
    group, workers, committed = cluster.instance, 0, {}
    # Neither the group nor its coordinator exists until a worker has joined.
    with (
        closing(cluster.admin()) as admin,
        suppress(CoordinatorNotAvailableError, GroupIdNotFoundError),
    ):
        committed = admin.list_group_offsets(group)[group]
        workers = len(admin.describe_groups([group])[group]["members"])
    lag = {}
    with closing(cluster.consumer()) as consumer:
        for kind, topic in ("emails", cluster.emails_topic), ("feedback", cluster.feedback_topic):
            partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            lag[kind] = sum(
                max(0, ends[p] - max(firsts[p], committed[p].offset if p in committed else 0))
                for p in partitions
            )
    return workers, lag


def status_of(cluster: Cluster) -> Status:
    require_service(cluster)
    kept = [
        SnapshotSummary(manifest.extent.time / 1000, manifest.extent.offset, manifest.size)
        for manifest in snapshots.newest_first(cluster)
    ]
    workers, lag = _workers_and_lag(cluster)
    return Status(cluster.instance, time.time(), workers, lag, _last_report(cluster), kept)
