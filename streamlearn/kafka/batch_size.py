"""Fits the producer's batches to the `max.message.bytes` of the output topics."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from kafka.errors import KafkaError

from streamlearn.errors import StreamlearnError
from streamlearn.kafka.cluster import Cluster
from streamlearn.kafka.failures import LogWatch

MOST_BYTES = 512 * 1024
LEAST_BYTES = 2048
_REFUSED = "MessageSizeTooLarge|RecordListTooLarge"


class BatchSize:
    """Starts from the topics' limit if that may be read, and shrinks whenever a batch is refused.

    kafka-python would split a refused batch itself, but a transaction does not survive that.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.bytes = MOST_BYTES
        self._refusals: set[str] = set()

    def fit_to(self, limits: Iterable[int]) -> None:
        """Stay well under the topics' limits."""
        self.bytes = min([self.bytes, *(limit // 2 for limit in limits)])

    @contextmanager
    def watching(self, transactional_id: str) -> Iterator[None]:
        """Note the refusals of this producer alone: an earlier one still sends while it closes."""
        sign = f"transactional_id={re.escape(transactional_id)}>.*({_REFUSED})"
        with closing(LogWatch([sign])) as logged:
            self._refusals = logged.seen
            yield

    def check(self) -> None:
        """Raise if the broker has refused a batch for its size."""
        if self._refusals:
            raise KafkaError(f"the broker refused a batch of up to {self.bytes:,} bytes")

    def shrink_if_refused(self, error: Exception) -> None:
        """After a failure: go on with smaller batches if that may help, and else give up."""
        refusals, self._refusals = self._refusals, set()
        # A batch of one record cannot be split, so its refusal comes as the error itself.
        if not refusals and not re.search(_REFUSED, f"{type(error).__name__} {error}"):
            return
        if self.bytes <= LEAST_BYTES:
            cluster = self._cluster
            outputs = [cluster.verdicts_topic, cluster.dead_letters_topic, *cluster.routed_topics]
            raise StreamlearnError(
                f"the broker refuses even single records: raise max.message.bytes of "
                f"{', '.join(outputs)} or {cluster.journal}"
            )
        self.bytes = max(self.bytes // 4, LEAST_BYTES)
