"""Publishes mail, labels and lessons to the service's topics, and makes sure they arrive."""

import base64
import json
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from kafka.errors import KafkaError

from streamlearn.errors import StreamlearnError
from streamlearn.service.cluster import Cluster
from streamlearn.service.topics import create_public_topics

WORDS = {True: "spam", False: "ham", None: "retract"}
# kafka-python's send queue has no bound of its own.
MAX_UNCONFIRMED_BYTES = 16 * 2**20
_BYTES_PER_FUTURE = 1000

MailValue = bytes | Mapping[str, str]


def email_value(mail: MailValue) -> bytes:
    """A mail as the emails topic carries it."""
    return mail if isinstance(mail, bytes) else json.dumps(dict(mail)).encode()


class Publisher:
    """Leaving its `with` block waits until Kafka has every record."""

    def __init__(self, cluster: Cluster) -> None:
        create_public_topics(cluster)
        self._cluster = cluster
        self._producer = cluster.producer(
            linger_ms=5, request_timeout_ms=15_000, delivery_timeout_ms=30_000
        )
        self._unconfirmed: list[Any] = []
        self._unconfirmed_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        try:
            self.confirm()
        finally:
            self._producer.close(35)

    def email(self, mail_id: str, mail: MailValue) -> None:
        self._send(self._cluster.emails_topic, mail_id, email_value(mail))

    def label(self, name: str, label: bool | None, source: str = "user", by: str = "id") -> None:
        """`by` says whether the name is an id or a delivery. A label of None retracts."""
        feedback = {by: name, "label": WORDS[label], "source": source}
        # The key keeps one mail's labels in order.
        self._send(self._cluster.feedback_topic, name, json.dumps(feedback).encode())

    def lesson(self, mail: MailValue, label: bool) -> None:
        """A mail to learn from. It gets no verdict, and nobody is charged for it."""
        raw = isinstance(mail, bytes) and {"raw_base64": base64.b64encode(mail).decode()}
        feedback = {"mail": raw or mail, "label": WORDS[label]}
        # One key for all, so that they are learned in the order given.
        self._send(self._cluster.feedback_topic, "lesson", json.dumps(feedback).encode())

    def confirm(self) -> None:
        unconfirmed, self._unconfirmed, self._unconfirmed_bytes = self._unconfirmed, [], 0
        try:
            for future in unconfirmed:
                future.get(35)
        except KafkaError as error:
            raise StreamlearnError(f"Kafka did not take a record: {error}") from error

    def _send(self, topic: str, key: str, value: bytes) -> None:
        self._unconfirmed.append(self._producer.send(topic, value, key.encode()))
        self._unconfirmed_bytes += len(value) + _BYTES_PER_FUTURE
        if self._unconfirmed_bytes > MAX_UNCONFIRMED_BYTES:
            self.confirm()
