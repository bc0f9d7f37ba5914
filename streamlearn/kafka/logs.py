"""The journal's three logs, as topics that are read outside any consumer group."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Lock
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError

from streamlearn.engine.background import Result
from streamlearn.journal.log import JournalUnavailable, LogRecord, Page
from streamlearn.kafka.admin import Admin
from streamlearn.kafka.cluster import REQUEST_SECONDS, Cluster
from streamlearn.kafka.connector import PATIENCE_SECONDS
from streamlearn.kafka.failures import Interrupt, discard, within
from streamlearn.kafka.waits import set_fetch_wait

SEND_SECONDS = 20


class _Lazy:
    """A client that is made on first use, and made anew after `drop`."""

    def __init__(self, make: Callable[[], Any], close: Callable[[Any], object]) -> None:
        self._make, self._close, self._lock = make, close, Lock()
        self._client: Any = None

    def get(self) -> Any:
        with self._lock:
            self._client = self._client or self._make()
            return self._client

    def drop(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            discard(partial(self._close, client))


class _Topic:
    """A `Log` in a topic's first partition."""

    def __init__(self, logs: "KafkaLogs", topic: str) -> None:
        self._logs, self._partition = logs, TopicPartition(topic, 0)
        self._reading = Lock()
        self.consumer = _Lazy(self._new_consumer, lambda old: old.close(False, timeout_ms=1000))
        self._position: int | None = None

    def append(self, value: bytes, key: bytes | None = None) -> int:
        def send() -> int:
            producer, topic = self._logs.producer.get(), self._partition.topic
            return int(producer.send(topic, value, key, partition=0).get(SEND_SECONDS).offset)

        return self._logs.call(lambda: within(SEND_SECONDS, send, self._logs.interrupt))

    def bounds(self) -> tuple[int, int]:
        def ask() -> tuple[int, int]:
            consumer, partition, ms = self.consumer.get(), self._partition, REQUEST_SECONDS * 1000
            first = consumer.beginning_offsets([partition], ms)[partition]
            return first, consumer.end_offsets([partition], ms)[partition]

        with self._reading:
            return self._logs.call(ask)

    def fetch(self, offset: int, wait: float) -> Page:
        def poll() -> Page:
            self._logs.interrupt()
            consumer, partition = self.consumer.get(), self._partition
            if offset != self._position:
                consumer.seek(partition, offset)
            set_fetch_wait(consumer, self._logs.is_idle)
            polled = consumer.poll(int(wait * 1000)).get(partition, ())
            # The position is past any transaction markers too.
            self._position = position = consumer.position(partition, REQUEST_SECONDS * 1000)
            if position is None:
                raise KafkaTimeoutError(f"no position in {partition.topic}")
            records = [LogRecord(r.offset, r.timestamp, r.key, r.value) for r in polled]
            return Page(records, position, max(0, (consumer.highwater(partition) or 0) - position))

        with self._reading:
            return self._logs.call(poll)

    def delete_before(self, offset: int) -> None:
        def delete() -> None:
            with closing(Admin(self._logs.cluster)) as admin:
                admin.client.delete_records({self._partition: offset})

        self._logs.call(delete)

    def _new_consumer(self) -> Any:
        consumer = self._logs.cluster.consumer(
            max_partition_fetch_bytes=4 * 2**20, request_timeout_ms=2 * REQUEST_SECONDS * 1000
        )
        consumer.assign([self._partition])
        self._position = None
        return consumer


class KafkaLogs:
    """The logs `entries`, `manifests` and `chunks`, and the clients that they share.

    A call that fails is tried again with new clients for `patience` seconds, so an append may then
    be there twice. `interrupt` is called during waits, and may raise to end them.
    """

    def __init__(
        self,
        cluster: Cluster,
        patience: float = PATIENCE_SECONDS,
        interrupt: Interrupt = lambda: None,
    ) -> None:
        self.cluster, self._patience, self.interrupt = cluster, patience, interrupt
        self.is_idle = False  # an idle worker's fetches wait longer
        self._generation = 0  # of the clients
        self.producer = _Lazy(cluster.producer, lambda old: old.close(SEND_SECONDS))
        names = cluster.journal, cluster.snapshots, cluster.snapshot_data
        self._topics = [_Topic(self, name) for name in names]
        self.entries, self.manifests, self.chunks = self._topics

    def close(self) -> None:
        """Drop all clients. The next call makes new ones."""
        self._generation += 1
        for client in self.producer, *(topic.consumer for topic in self._topics):
            client.drop()

    def call(self, work: Callable[[], Result]) -> Result:
        """Do work with these clients, which are replaced if it fails."""

        def attempt() -> Result:
            generation = self._generation
            try:
                return work()
            except Exception as error:
                # A client that another thread has closed meanwhile can fail in any way.
                if generation == self._generation:
                    if not isinstance(error, KafkaError):
                        raise
                    self.close()
                raise JournalUnavailable(f"Kafka failed: {error}") from error

        return self.cluster.connector.retrying(attempt, self._patience)
