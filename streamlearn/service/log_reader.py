"""Reads one of the service's own single-partition topics, outside any consumer group."""

import time
from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaTimeoutError

from streamlearn.service.cluster import Cluster

STALL_SECONDS = 30


class LogReader:
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._consumer = cluster.consumer(max_partition_fetch_bytes=4 * 2**20)
        self._partition = TopicPartition(topic, 0)
        self._consumer.assign([self._partition])

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)

    def bounds(self) -> tuple[int, int]:
        """The first offset that is retained, and the first that cannot be read yet."""
        partition = self._partition
        first = self._consumer.beginning_offsets([partition])[partition]
        return first, self._consumer.end_offsets([partition])[partition]

    def seek(self, offset: int) -> None:
        self._consumer.seek(self._partition, offset)

    @property
    def position(self) -> int:
        """Past the last record read, and past any transaction markers after it."""
        position: int | None = self._consumer.position(self._partition, STALL_SECONDS * 1000)
        if position is None:
            raise KafkaTimeoutError(f"no position in {self._partition.topic}")
        return position

    @property
    def highwater(self) -> int:
        """The end of the topic at the last fetch, open transactions included."""
        return self._consumer.highwater(self._partition) or 0

    def poll(self, timeout_ms: int) -> list[Any]:
        return list(self._consumer.poll(timeout_ms).get(self._partition, ()))

    def read(self, start: int, end: int) -> Iterator[Any]:
        """The records from `start` up to `end`. Seek before polling again."""
        self.seek(start)
        position, deadline = start, time.monotonic() + STALL_SECONDS
        while position < end:
            yield from (record for record in self.poll(20) if record.offset < end)
            if self.position > position:
                position, deadline = self.position, time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise KafkaTimeoutError(f"reading {self._partition.topic} stalled at {position}")
