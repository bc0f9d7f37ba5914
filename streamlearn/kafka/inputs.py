"""The worker's share of the emails and feedback topics, as a member of the consumer group."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import KafkaTimeoutError, NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.structs import MemberState

from streamlearn.journal.entries import Consumed, Entry, Gap
from streamlearn.kafka.cluster import REQUEST_SECONDS, Cluster
from streamlearn.kafka.failures import Interrupt, discard, within
from streamlearn.kafka.pacing import BATCH_RECORDS, Pacer
from streamlearn.kafka.unpacking import ValueReader, drop_large_parked_fetches, end_polls_when_full
from streamlearn.kafka.waits import BUSY_WAIT_MS, IDLE_POLL_MS, set_fetch_wait
from streamlearn.kafka.watch import ClusterWatch

SESSION_SECONDS = 6  # the least that a broker allows by default
MAX_POLL_SECONDS = 60
JOIN_SECONDS = 40
JOIN_POLL_MS = 500
GATHER_SECONDS = 0.2  # for one batch of a backlog
NEXT_FETCH_MS = 10  # long enough for a broker that has records to send them

log = logging.getLogger(__name__)


@dataclass
class Batch:
    """Records by partition, and the group's state, offsets and entries that commit them."""

    group: Any = None
    records: dict[Any, list[Any]] = field(default_factory=dict)
    offsets: dict[Any, Any] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)


class Inputs:
    """Gives batches of records that are already read, as `ValueReader` reads them.

    `consumed` is the journal's record of the offsets, for when Kafka has forgotten its own.
    `interrupt` is called during long waits.
    """

    def __init__(
        self,
        cluster: Cluster,
        watch: ClusterWatch,
        reader: ValueReader,
        pacer: Pacer,
        consumed: Mapping[str, int],
        interrupt: Interrupt = lambda: None,
        reads_mail: bool = True,
    ) -> None:
        self._interrupt = interrupt
        self._watch, self._reader, self._pacer, self._consumed = watch, reader, pacer, consumed
        self._kinds = {cluster.emails_topic: "emails"} if reads_mail else {}
        self._kinds[cluster.feedback_topic] = "feedback"
        self._leaders_partition = TopicPartition(cluster.feedback_topic, 0)
        self._consumer = cluster.consumer(
            group_id=cluster.instance,
            partition_assignment_strategy=[RangePartitionAssignor],
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=MAX_POLL_SECONDS * 1000,
            fetch_max_bytes=8 * 2**20,
            key_deserializer=reader.keys,
            value_deserializer=reader,
        )
        if reader.keeps_originals:
            end_polls_when_full(self._consumer, reader)
        try:
            self._consumer.subscribe(list(self._kinds))
            # A group's leader that knows no partitions yet would assign none, and join once more.
            within(REQUEST_SECONDS, self._consumer.topics, interrupt)
        except BaseException:
            self.close()
            raise
        self._membership: tuple[int, str] | None = None
        self._last_stable = self._markers_checked = time.monotonic()
        self._next: dict[Any, int] = {}

    def close(self) -> None:
        """Leave the group."""
        discard(lambda: self._consumer.close(autocommit=False, timeout_ms=2000), seconds=2)

    @property
    def joined(self) -> bool:
        """Whether this worker is a member of a settled group."""
        return self._membership is not None

    @property
    def is_leader(self) -> bool:
        """Whether this worker owns the first partition of feedback, which makes it lead."""
        return self.joined and self._leaders_partition in self._next

    def lag(self) -> dict[str, int]:
        """The offsets of `emails` and of `feedback` that this worker has yet to read."""
        lag = dict.fromkeys(self._kinds.values(), 0)
        for partition in self._next.keys() & self._consumer.assignment():
            end = self._consumer.highwater(partition) or 0
            lag[self._kinds[partition.topic]] += max(0, end - self._next[partition])
        return lag

    def poll(self, is_idle: bool, pause_all: bool, labels_crowded: bool) -> Batch:
        """The next batch. Commit it, or discard this object, before polling again."""
        consumer = self._consumer
        polled = self._gather(is_idle, pause_all)
        # Taken now, since after an eviction it would carry no generation and fence nothing.
        group = consumer.group_metadata()
        if group.state != MemberState.STABLE or group.generation_id < 0:
            self._membership = None
            if time.monotonic() - self._last_stable > JOIN_SECONDS:
                raise KafkaTimeoutError("the consumer group did not settle")
            return Batch()
        self._last_stable = time.monotonic()
        if self._membership != (group.generation_id, group.member_id):
            return self._start_from_committed(group)

        for partition, records in polled.items():
            # One more offset may be no record, but the marker of a producer's transaction.
            has_more = (consumer.highwater(partition) or 0) > records[-1].offset + 2
            self._pacer.add(partition, records, has_more)
        due = {} if pause_all else self._pacer.release(labels_crowded, self._reader.is_full)
        offsets = {partition: records[-1].offset + 1 for partition, records in due.items()}
        if time.monotonic() > self._markers_checked + 1:
            offsets |= self._past_markers()
        self._next |= offsets
        return self._batch(group, due, offsets)

    def _gather(self, is_idle: bool, pause_all: bool) -> dict[Any, list[Any]]:
        """Poll until the records are fresh, or until a backlog has filled the batch."""
        consumer, deadline = self._consumer, time.monotonic() + GATHER_SECONDS
        assigned = consumer.assignment()
        paused = assigned if pause_all else assigned & self._pacer.holding()
        consumer.pause(*paused)
        consumer.resume(*assigned - paused)
        gathered: dict[Any, list[Any]] = {}
        if self._reader.keeps_originals:
            self._reader.kept_bytes = sum(record.value.size for record in self._pacer.held_mail())
        # kafka-python loses a join that ends between two polls, so wait for it inside one.
        self._poll_into(gathered, 0 if self.joined else JOIN_POLL_MS)
        if pause_all or not self.joined or self._reader.is_full:
            return gathered
        # It fetches ahead, so that poll had only what came before the last batch was served.
        wait_ms = IDLE_POLL_MS if is_idle else BUSY_WAIT_MS
        more_waits = bool(gathered) or self._poll_into(gathered, wait_ms, is_idle)
        while more_waits and not self._reader.is_full and time.monotonic() < deadline:
            more_waits = self._poll_into(gathered, NEXT_FETCH_MS)
        return gathered

    def _poll_into(
        self, gathered: dict[Any, list[Any]], timeout_ms: int, is_idle: bool = False
    ) -> bool:
        """Poll once if the batch has room. Says whether so much came that more is likely to."""
        consumer, reader = self._consumer, self._reader
        room = min(BATCH_RECORDS - sum(map(len, gathered.values())), reader.max_records)
        set_fetch_wait(consumer, is_idle)
        try:
            for partition, records in consumer.poll(timeout_ms, room).items() if room else ():
                gathered.setdefault(partition, []).extend(records)
            return reader.has_read_much
        except (NoOffsetForPartitionError, OffsetOutOfRangeError):
            self._membership = None
            return False
        finally:
            reader.end_poll()
            drop_large_parked_fetches(consumer)

    def _batch(self, group: Any, records: dict[Any, list[Any]], offsets: dict[Any, int]) -> Batch:
        """Each offset carries its topic's id, so that it is never used for a recreated topic."""
        marked = {p: OffsetAndMetadata(at, self._topic_id(p)) for p, at in offsets.items()}
        consumed = Consumed({self._name(partition): at for partition, at in offsets.items()})
        return Batch(group, records, marked, [consumed])

    def _topic_id(self, partition: Any) -> str:
        return self._watch.view.topics[partition.topic].id

    def _name(self, partition: Any) -> str:
        return f"{self._topic_id(partition)}/{partition.partition}"

    def _past_markers(self) -> dict[Any, int]:
        """Offsets past producers' transaction markers, which would else pass for lag or a gap."""
        self._markers_checked = time.monotonic()
        drained = self._next.keys() - self._pacer.holding()
        positions = {p: self._consumer.position(p, timeout_ms=0) or 0 for p in drained}
        return {p: position for p, position in positions.items() if position > self._next[p]}

    def _look_up(self, partitions: list[Any]) -> dict[Any, tuple[int | None, int, int]]:
        """Each partition's committed offset, if it has one for this topic, and its bounds."""
        consumer, found = self._consumer, {}
        # This waits until a dead worker's open transaction has ended.
        marks = {p: consumer.committed(p, True, JOIN_SECONDS * 1000) for p in partitions}
        firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        for partition, mark in marks.items():
            # An offset that an operator has set carries no id.
            usable = mark and mark.metadata in (None, "", self._topic_id(partition))
            found[partition] = mark.offset if usable else None, firsts[partition], ends[partition]
        return found

    def _start_from_committed(self, group: Any) -> Batch:
        """Drop all that was polled: another worker may have handled it in the meantime."""
        partitions = sorted(self._consumer.assignment())
        found = within(JOIN_SECONDS, lambda: self._look_up(partitions), self._interrupt)
        self._watch.confirm()
        self._next, moved, gaps = {}, {}, []
        for partition, (committed, first, end) in found.items():
            offset = committed
            if offset is None:
                offset = self._consumed.get(self._name(partition), first)
            name = f"{partition.topic}/{partition.partition}"
            if offset < first:
                log.error(
                    "offsets %d to %d of %s passed out of retention unread", offset, first, name
                )
                gaps.append(Gap(self._kinds[partition.topic], first - offset))
            if offset > end:
                log.error(
                    "Kafka has lost offsets %d to %d of %s, which were read", end, offset, name
                )
            self._next[partition] = offset = min(max(offset, first), end)
            if offset != committed:
                moved[partition] = offset  # so that what retention takes next is noticed
            self._consumer.seek(partition, offset)
        self._pacer.assign(
            (partition, self._kinds[partition.topic] == "emails", found[partition][2] > offset + 1)
            for partition, offset in self._next.items()
        )
        self._membership = (group.generation_id, group.member_id)
        log.info("reading %s", ", ".join(f"{t}/{p}" for t, p in partitions) or "no partition")
        batch = self._batch(group, {}, moved)
        batch.entries += gaps
        return batch
