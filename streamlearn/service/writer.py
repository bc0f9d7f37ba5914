"""What a worker writes to Kafka: batches in transactions, and notes to the other workers."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError, KafkaTimeoutError

from streamlearn.pipeline import journal
from streamlearn.pipeline.journal import Entry
from streamlearn.pipeline.score import Output
from streamlearn.service.background import Result, in_background
from streamlearn.service.cluster import Cluster
from streamlearn.service.inputs import Batch
from streamlearn.service.markers import Markers

GRACE_SECONDS = 3  # after the transaction's own timeout
SEND_SECONDS = 20
CHECK_SECONDS = 10
QUICKEST_RESTART_SECONDS = 1
NEVER_MS = 10**9
_PATIENCE: dict[str, Any] = {"request_timeout_ms": 10_000, "delivery_timeout_ms": 15_000}


def _within(seconds: float, work: Callable[[], Result]) -> Result:
    """kafka-python's transaction and admin calls would wait for a lost broker without end."""
    try:
        return in_background(work).result(seconds)
    except TimeoutError:
        raise KafkaTimeoutError(f"Kafka gave no answer in {seconds:g} s") from None


def _discard(producer: Any) -> None:
    # Closing waits for unsent records, which fail at their delivery timeout at the latest.
    with suppress(TimeoutError, KafkaError):
        in_background(lambda: producer.close(60)).result(2)


class Transactions:
    """After any error, discard this object and the consumer."""

    def __init__(self, cluster: Cluster, worker_name: str, timeout: float) -> None:
        self._cluster = cluster
        self._deadline = timeout + GRACE_SECONDS
        name = f"{cluster.instance}.{worker_name}"
        with ExitStack() as clients:
            self._markers = clients.enter_context(closing(Markers(cluster, name)))
            self._producer = cluster.producer(
                transactional_id=name,
                transaction_timeout_ms=int(timeout * 1000),
                linger_ms=1000,  # a batch is sent by its flush
                retry_backoff_ms=5,  # a transaction often begins before the last has quite ended
                # It must not carry on past a broker's restart, which can leave markers missing.
                reconnect_backoff_ms=NEVER_MS,
                reconnect_backoff_max_ms=NEVER_MS,
                **_PATIENCE,
            )
            clients.callback(_discard, self._producer)
            self.close = clients.pop_all().close
        self._settled_at = self._committed_at = time.monotonic()

    def start(self) -> None:
        """End whatever an earlier producer of this name left open, and fence that producer."""
        _within(SEND_SECONDS, self._markers.settle)  # now, while Kafka still knows the outcome
        self._producer.init_transactions()
        _within(SEND_SECONDS, self._markers.settle)
        self._verdict_partitions = len(self._producer.partitions_for(self._cluster.verdicts_topic))
        self._producer.partitions_for(self._cluster.journal)

    def commit(self, batch: Batch, output: Output) -> None:
        """Write all or nothing."""
        self.check()
        _within(self._deadline, lambda: self._transact(batch, output))
        self._committed_at = time.monotonic()

    def check(self) -> None:
        """Look for missing markers: after a pause that could hide a restart, and now and then."""
        now = time.monotonic()
        paused = self._settled_at < self._committed_at < now - QUICKEST_RESTART_SECONDS
        if paused or now - self._settled_at > CHECK_SECONDS:
            if _within(self._deadline, self._markers.settle):
                raise KafkaError("a transaction had to be finished")
            self._settled_at = now

    def _transact(self, batch: Batch, output: Output) -> None:
        producer, cluster, send = self._producer, self._cluster, self._producer.send
        # 1. Nothing written from here on is seen until step 5.
        producer.begin_transaction()
        # 2. Verdicts follow their mail's partition, which keeps its order and spares a hash.
        sent = [
            send(cluster.verdicts_topic, value, key, partition=source % self._verdict_partitions)
            for source, key, value in output.verdicts
        ]
        sent += [send(cluster.dead_letters_topic, letter) for letter in output.dead_letters]
        sent += [
            send(cluster.journal, record, partition=0) for record in journal.encode(output.entries)
        ]
        # 3. The group's generation makes the broker refuse a worker that has lost its partitions.
        offsets = {partition: OffsetAndMetadata(at) for partition, at in batch.offsets.items()}
        producer.send_offsets_to_transaction(offsets, batch.group)
        # 4. A flush returns even when records have failed, so each is checked.
        producer.flush()
        for future in sent:
            if not future.succeeded():
                future.get(SEND_SECONDS)
        # 5. Verdicts, journal entries and offsets now count, together.
        producer.commit_transaction()


class Notes:
    """Journal entries that belong to no input record, and so to no transaction."""

    def __init__(self, cluster: Cluster) -> None:
        self._topic = cluster.journal
        self._producer = cluster.producer(**_PATIENCE)
        self._error: BaseException | None = None

    def close(self) -> None:
        _discard(self._producer)

    def send(self, entry: Entry) -> Any:
        """Gives the send's future. Raises the error of an earlier note that failed."""
        if self._error:
            raise self._error
        (record,) = journal.encode([entry])
        return self._producer.send(self._topic, record, partition=0).add_errback(self._fail)

    def send_and_wait(self, entry: Entry) -> int:
        """Gives the entry's offset."""
        return int(self.send(entry).get(SEND_SECONDS).offset)

    def _fail(self, error: BaseException) -> None:
        self._error = error
