"""The worker's share of the emails and feedback topics, as a member of the consumer group."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import KafkaTimeoutError, NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.structs import MemberState

from streamlearn.pipeline.journal import Consumed, Entry, Gap
from streamlearn.service.cluster import Cluster
from streamlearn.service.pacing import Pacer
from streamlearn.service.topics import topic_ids

SESSION_SECONDS = 6  # the least that a broker allows by default
MAX_POLL_SECONDS = 60
JOIN_SECONDS = 40

log = logging.getLogger(__name__)


@dataclass
class Batch:
    """Records by partition, and what committing them takes."""

    group: Any = None
    records: dict[Any, list[Any]] = field(default_factory=dict)
    offsets: dict[Any, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)


class Inputs:
    """`consumed` is the journal's record of the offsets, for when Kafka has forgotten its own."""

    def __init__(self, cluster: Cluster, pacer: Pacer, consumed: Mapping[str, int]) -> None:
        self._cluster, self._consumed = cluster, consumed
        self._kinds = {cluster.emails_topic: "emails", cluster.feedback_topic: "feedback"}
        self._first_mail_partition = TopicPartition(cluster.emails_topic, 0)
        self._pacer = pacer
        self._consumer = cluster.consumer(
            group_id=cluster.instance,
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=500,
            max_poll_interval_ms=MAX_POLL_SECONDS * 1000,
            fetch_max_bytes=8 * 2**20,
        )
        self._consumer.subscribe(list(self._kinds))
        self._membership: tuple[int, str] | None = None
        self._last_stable = self._markers_checked = time.monotonic()
        self._names: dict[Any, str] = {}
        self._next: dict[Any, int] = {}

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)

    @property
    def joined(self) -> bool:
        return self._membership is not None

    @property
    def is_keeper(self) -> bool:
        """Exactly one worker owns the first mail partition, and it writes ticks and snapshots."""
        return self.joined and self._first_mail_partition in self._next

    def lag(self) -> dict[str, int]:
        lag = dict.fromkeys(self._kinds.values(), 0)
        for partition in self._next.keys() & self._consumer.assignment():
            end = self._consumer.highwater(partition) or 0
            lag[self._kinds[partition.topic]] += max(0, end - self._next[partition])
        return lag

    def poll(self, timeout_ms: int, pause_all: bool, labels_crowded: bool) -> Batch:
        """The next batch. Commit it, or discard this object, before polling again."""
        consumer = self._consumer
        assigned, holding = consumer.assignment(), self._pacer.holding()
        paused = assigned if pause_all else assigned & holding
        consumer.pause(*paused)
        consumer.resume(*assigned - paused)
        try:
            # kafka-python loses a join that ends between two polls, so wait for it inside one.
            polled = consumer.poll(timeout_ms if self.joined else 500)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError):
            polled, self._membership = {}, None
        # Taken now, since after an eviction it would carry no generation and fence nothing.
        group = consumer.group_metadata()
        if group.state != MemberState.STABLE or group.generation_id < 0:
            self._membership = None
            if time.monotonic() - self._last_stable > JOIN_SECONDS:
                raise KafkaTimeoutError("the consumer group did not settle")
            return Batch()
        self._last_stable = time.monotonic()
        if self._membership != (group.generation_id, group.member_id):
            return self._with_record(self._start_from_committed(group))

        for partition, records in polled.items():
            # One more offset may be no record, but the marker of a producer's transaction.
            has_more = (consumer.highwater(partition) or 0) > records[-1].offset + 2
            self._pacer.add(partition, records, has_more)
        due = {} if pause_all else self._pacer.release(labels_crowded)
        offsets = {partition: records[-1].offset + 1 for partition, records in due.items()}
        if time.monotonic() > self._markers_checked + 1:
            offsets |= self._past_markers()
        self._next |= offsets
        return self._with_record(Batch(group, due, offsets))

    def _with_record(self, batch: Batch) -> Batch:
        batch.entries.append(Consumed({self._names[p]: at for p, at in batch.offsets.items()}))
        return batch

    def _past_markers(self) -> dict[Any, int]:
        """Offsets past producers' transaction markers, which would else pass for lag or a gap."""
        self._markers_checked = time.monotonic()
        drained = self._next.keys() - self._pacer.holding()
        positions = {p: self._consumer.position(p, timeout_ms=0) or 0 for p in drained}
        return {p: position for p, position in positions.items() if position > self._next[p]}

    def _start_from_committed(self, group: Any) -> Batch:
        """Drop all that was polled: another worker may have handled it in the meantime."""
        consumer, batch = self._consumer, Batch(group)
        partitions = sorted(consumer.assignment())
        # This waits until a dead worker's open transaction has ended.
        committed = {p: consumer.committed(p, timeout_ms=JOIN_SECONDS * 1000) for p in partitions}
        firsts = consumer.beginning_offsets(partitions) if partitions else {}
        ends = consumer.end_offsets(partitions) if partitions else {}
        ids = topic_ids(self._cluster, *self._kinds)
        self._names = {p: f"{ids[p.topic]}/{p.partition}" for p in partitions}
        self._next = {}
        for partition, offset in committed.items():
            first = firsts[partition]
            if offset is None:
                offset = self._consumed.get(self._names[partition], first)
            name, end = f"{partition.topic}/{partition.partition}", ends[partition]
            if offset < first:
                log.error(
                    "offsets %d to %d of %s passed out of retention unread", offset, first, name
                )
                batch.entries.append(Gap(self._kinds[partition.topic], first - offset))
            if offset > end:
                log.error(
                    "Kafka has lost offsets %d to %d of %s, which were read", end, offset, name
                )
            offset = min(max(offset, first), end)
            if offset != committed[partition]:
                batch.offsets[partition] = offset  # so that what retention takes next is noticed
            consumer.seek(partition, offset)
            self._next[partition] = offset
        self._pacer.assign(
            (partition, self._kinds[partition.topic] == "emails", ends[partition] > offset + 1)
            for partition, offset in self._next.items()
        )
        self._membership = (group.generation_id, group.member_id)
        log.info("reading %s", ", ".join(f"{t}/{p}" for t, p in partitions) or "no partition")
        return batch
