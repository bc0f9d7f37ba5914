"""Finishes the transactions that a broker decided and then left open.

Kafka first logs a transaction's outcome, and then writes a marker to each of its partitions. If a
partition has no leader just then, as when a lone broker comes back from a crash, Kafka 4.3 takes it
for deleted and skips the marker. Readers of committed records then stop there for good. Worse, the
producer's next transaction would end both with its own outcome. So a producer must not go on until
its last transaction is settled, and this module writes the markers that are missing.
"""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from kafka import TopicPartition
from kafka.admin import TransactionState
from kafka.errors import (
    KafkaTimeoutError,
    NoError,
    TransactionalIdNotFoundError,
    for_code,
)
from kafka.protocol.producer.transaction import WriteTxnMarkersRequest

from streamlearn.service.cluster import Cluster

SETTLE_SECONDS = 10

# A new producer aborts what its predecessor left open, and that leaves the state Empty.
_COMMITTED = {
    TransactionState.COMPLETE_COMMIT: True,
    TransactionState.COMPLETE_ABORT: False,
    TransactionState.EMPTY: False,
}
_ENDING = (TransactionState.PREPARE_COMMIT, TransactionState.PREPARE_ABORT)

log = logging.getLogger(__name__)


class Markers:
    def __init__(self, cluster: Cluster, transactional_id: str) -> None:
        self._cluster, self._own_id = cluster, transactional_id
        self._admin = cluster.admin()

    def close(self) -> None:
        self._admin.close()

    def settle(self) -> bool:
        """Wait for this worker's last transaction to end, and finish any worker's that hang.

        Says whether there were any.
        """
        cluster = self._cluster
        topics = [cluster.journal, cluster.verdicts_topic, cluster.dead_letters_topic]
        leaders = {
            TopicPartition(topic["name"], partition["partition_index"]): partition["leader_id"]
            for topic in self._admin.describe_topics([*topics, "__consumer_offsets"])
            for partition in topic["partitions"]
        }
        if not (were_open := self._open_transactions(leaders)):
            return False
        self._wait_for_own()
        listed = self._admin.list_transactions(
            producer_id_filters={p.producer_id for _, p in were_open}
        )
        outcomes = {
            listing.producer_id: _COMMITTED[listing.state]
            for listings in listed.values()
            for listing in listings
            if listing.state in _COMMITTED
            and listing.transactional_id.startswith(f"{cluster.instance}.")
        }
        # Open before it was seen to have ended, and still open after: its marker will never come.
        hanging = [
            (partition, producer)
            for partition, producer in were_open & self._open_transactions(leaders)
            if producer.producer_id in outcomes
        ]
        for partition, producer in hanging:
            log.warning("Kafka left an ended transaction open in %s/%d: finishing it", *partition)
            self._write(leaders[partition], partition, producer, outcomes[producer.producer_id])
        return bool(hanging)

    def _open_transactions(self, partitions: Iterable[Any]) -> set[tuple[Any, Any]]:
        return {
            (partition, producer)
            for partition, state in self._admin.describe_producers(partitions).items()
            for producer in state.active_producers
            if producer.current_transaction_start_offset >= 0
        }

    def _wait_for_own(self) -> None:
        deadline = time.monotonic() + SETTLE_SECONDS
        with suppress(TransactionalIdNotFoundError):
            while self._admin.describe_transactions([self._own_id])[self._own_id].state in _ENDING:
                if time.monotonic() > deadline:
                    raise KafkaTimeoutError("the last transaction is still ending")
                time.sleep(0.01)

    def _write(self, leader: int, partition: Any, producer: Any, committed: bool) -> None:
        marker = WriteTxnMarkersRequest.WritableTxnMarker
        topic = marker.WritableTxnMarkerTopic(
            name=partition.topic, partition_indexes=[partition.partition]
        )
        request = WriteTxnMarkersRequest(
            markers=[
                marker(
                    producer_id=producer.producer_id,
                    producer_epoch=producer.producer_epoch,
                    transaction_result=committed,
                    topics=[topic],
                    coordinator_epoch=max(producer.coordinator_epoch, 0),
                )
            ]
        )
        manager = self._admin._manager  # the admin client's own call can only abort

        async def send() -> Any:
            return await manager.send(request, node_id=leader)

        error = for_code(manager.run(send).markers[0].topics[0].partitions[0].error_code)
        if error is not NoError:
            raise error(f"finishing a transaction in {partition.topic}")
