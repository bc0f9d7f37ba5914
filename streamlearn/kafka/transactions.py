"""Writes each batch's verdicts, journal entries and input offsets as one Kafka transaction."""

import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from kafka import TopicPartition
from kafka.admin import TransactionState
from kafka.errors import TransactionalIdNotFoundError

from streamlearn.errors import StreamlearnError
from streamlearn.journal.codec import encode_records
from streamlearn.kafka.admin import Admin
from streamlearn.kafka.cluster import Cluster
from streamlearn.kafka.failures import TRANSIENT, Interrupt, discard, within
from streamlearn.kafka.inputs import Batch
from streamlearn.kafka.output import Output
from streamlearn.kafka.routing import Routed

GRACE_SECONDS = 3  # after the transaction's own timeout
START_SECONDS = 15
ABORT_SECONDS = 6
NEVER_MS = 10**9


def new_transactional_id(cluster: Cluster, worker_name: str) -> str:
    """An id that no producer has had.

    If a broker has left a transaction without its markers, the next one under the same id would
    end both with its own outcome, and erase the outcome that `repair` needs.
    """
    return f"{cluster.instance}.{worker_name}.{uuid.uuid4().hex[:8]}"


def abort_leftover(cluster: Cluster, transactional_id: str, interrupt: Interrupt) -> None:
    """Abort what an earlier producer left open, if that can be done quickly.

    Otherwise the broker does it after the timeout, and until then the workers wait.
    """

    def abort() -> None:
        with closing(Admin(cluster)) as admin, suppress(TransactionalIdNotFoundError):
            described = admin.client.describe_transactions([transactional_id])[transactional_id]
            if described.state == TransactionState.ONGOING:
                timeout_ms = described.transaction_timeout_ms
                producer = cluster.producer(
                    transactional_id=transactional_id,
                    transaction_timeout_ms=timeout_ms,
                    max_block_ms=ABORT_SECONDS * 1000,
                )
                try:
                    producer.init_transactions()
                finally:
                    discard(lambda: producer.close(1))

    with suppress(*TRANSIENT, StreamlearnError):
        within(ABORT_SECONDS, lambda: cluster.connector.retrying(abort, ABORT_SECONDS), interrupt)


class Transactions:
    """One transactional producer. After any error, discard it and the consumer.

    `batch_bytes` bounds what is sent to a partition at once. `interrupt` is called during waits.
    """

    def __init__(
        self,
        cluster: Cluster,
        transactional_id: str,
        timeout: float,
        batch_bytes: int,
        interrupt: Interrupt = lambda: None,
    ) -> None:
        self._cluster, self._interrupt = cluster, interrupt
        self._deadline = timeout + GRACE_SECONDS
        self._producer: Any = cluster.producer(
            transactional_id=transactional_id,
            transaction_timeout_ms=min(int(timeout * 1000), 2**31 - 1),
            batch_size=batch_bytes,
            linger_ms=1000,  # a batch is sent by its flush
            retry_backoff_ms=5,  # a transaction often begins before the last has quite ended
            # It must not carry on past a broker's restart, which can leave markers missing.
            reconnect_backoff_ms=NEVER_MS,
            reconnect_backoff_max_ms=NEVER_MS,
        )

    def close(self) -> None:
        """Close the producer. Records that it has not sent fail at their delivery timeout."""
        discard(lambda: self._producer.close(20))

    def start(self) -> None:
        """Register with the transaction coordinator."""
        producer, cluster = self._producer, self._cluster

        def register() -> dict[str, int]:
            producer.init_transactions()
            producer.partitions_for(cluster.journal)
            outputs = [cluster.verdicts_topic, *cluster.routed_topics]
            return {topic: len(producer.partitions_for(topic)) for topic in outputs}

        self._partitions = within(START_SECONDS, register, self._interrupt)

    def commit(self, batch: Batch, output: Output) -> None:
        """Write all or nothing."""
        within(self._deadline, lambda: self._transact(batch, output), self._interrupt)

    def _transact(self, batch: Batch, output: Output) -> None:
        producer, cluster, send = self._producer, self._cluster, self._producer.send
        # 1. Nothing written from here on is seen until step 5.
        producer.begin_transaction()
        # 2. Records follow their mail's partition, which keeps its order and spares a hash.
        partitions, verdicts = self._partitions, cluster.verdicts_topic
        sent = self._send_routed(output.routed)
        sent += [
            send(verdicts, value, key, partition=source % partitions[verdicts])
            for source, key, value in output.verdicts
        ]
        sent += [send(cluster.dead_letters_topic, value, key) for key, value in output.dead_letters]
        sent += [
            send(cluster.journal, data, partition=0) for data in encode_records(output.entries)
        ]
        # 3. The group's generation makes the broker refuse a worker that has lost its partitions.
        producer.send_offsets_to_transaction(batch.offsets, batch.group)
        # 4. A flush returns even when records have failed, so each is checked.
        producer.flush()
        for future in sent:
            if not future.succeeded():
                future.get(self._deadline)
        self._interrupt()
        # 5. Verdicts, routed records, journal entries and offsets now count, together.
        producer.commit_transaction()

    def _send_routed(self, routed: Mapping[tuple[str, int], list[Routed]]) -> list[Any]:
        """Send each partition's first record, so that one request can add them to the transaction.

        The others go straight to the queue that `send` ends in, since its checks double the cost.
        """
        producer, now, sent, rest = self._producer, int(time.time() * 1000), [], []
        for (topic, source), ((key, value, headers), *others) in routed.items():
            number = source % self._partitions[topic]
            sent.append(producer.send(topic, value, key, headers, number, now))
            rest.append((TopicPartition(topic, number), others))
        append = producer._accumulator.append
        for partition, others in rest:
            sent += [append(partition, now, *record)[0] for record in others]
        return sent
