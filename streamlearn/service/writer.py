"""What a worker writes to Kafka: batches in transactions, and notes to the other workers."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

from kafka import OffsetAndMetadata
from kafka.errors import KafkaError, KafkaTimeoutError

from streamlearn.pipeline import journal
from streamlearn.pipeline.journal import Entry
from streamlearn.pipeline.score import Output
from streamlearn.service.cluster import Cluster
from streamlearn.service.inputs import Batch

Result = TypeVar("Result")

GIVE_UP_SECONDS = 15  # after the transaction's own timeout
_PATIENCE: dict[str, Any] = {"request_timeout_ms": 10_000, "delivery_timeout_ms": 15_000}


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """On a thread that, unlike an executor's, cannot keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _discard(producer: Any) -> None:
    # Closing waits for unsent records, which fail at their delivery timeout at the latest.
    with suppress(TimeoutError, KafkaError):
        in_background(lambda: producer.close(60)).result(2)


class Transactions:
    def __init__(self, cluster: Cluster, worker_name: str, timeout: float) -> None:
        self._cluster = cluster
        self._deadline = timeout + GIVE_UP_SECONDS
        self._producer = cluster.producer(
            transactional_id=f"{cluster.instance}.{worker_name}",
            transaction_timeout_ms=int(timeout * 1000),
            linger_ms=1000,  # a batch is sent by its flush
            retry_backoff_ms=5,  # a transaction often begins before the last has quite ended
            **_PATIENCE,
        )

    def start(self) -> None:
        """End whatever an earlier producer of this name left open, and fence that producer."""
        self._producer.init_transactions()
        self._verdict_partitions = len(self._producer.partitions_for(self._cluster.verdicts_topic))
        self._producer.partitions_for(self._cluster.journal)

    def close(self) -> None:
        _discard(self._producer)

    def commit(self, batch: Batch, output: Output) -> None:
        """Write all or nothing. After an error, discard this object and the consumer."""
        try:
            # kafka-python's transaction calls would wait for a lost broker without end.
            in_background(lambda: self._transact(batch, output)).result(self._deadline)
        except TimeoutError:
            raise KafkaTimeoutError("a transaction did not end") from None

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
                future.get(GIVE_UP_SECONDS)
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
        return int(self.send(entry).get(GIVE_UP_SECONDS + 5).offset)

    def _fail(self, error: BaseException) -> None:
        self._error = error
