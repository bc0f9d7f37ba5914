"""Publishes mail, labels and training mail to the service's topics, and makes sure they arrive."""

import base64
import json
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

from kafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from streamlearn.errors import StreamlearnError
from streamlearn.kafka.cluster import PLAIN_HEADER, Cluster
from streamlearn.kafka.connector import PATIENCE_SECONDS
from streamlearn.kafka.failures import discard, raise_if_permanent
from streamlearn.kafka.topics import create_missing_topics
from streamlearn.labels import LABEL_NAMES

# kafka-python's send queue has no bound of its own.
MAX_UNCONFIRMED_BYTES = 16 * 2**20
LARGE_BYTES = 900_000  # a topic may refuse a record of more
_BYTES_PER_FUTURE = 1000

MailValue = bytes | Mapping[str, Any]


def email_value(mail: MailValue) -> bytes:
    """A mail as the emails topic carries it."""
    return mail if isinstance(mail, bytes) else json.dumps(dict(mail)).encode()


class Publisher:
    """Sends records to the input topics. Leaving its `with` block waits until Kafka has them all.

    A mail that is too large for its topic is left out, and reported once the rest have arrived.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = self._connect()
        self._known_topics: set[str] = set()
        self._unconfirmed: list[Any] = []
        self._unconfirmed_bytes = 0
        self._too_large: list[str] = []  # the topic of each

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        try:
            self.confirm()
        finally:
            discard(self._producer.close, seconds=1)
        if self._too_large and not error:
            raise StreamlearnError(
                f"mails larger than the max.message.bytes of {self._too_large[0]}, and so left "
                f"out: {len(self._too_large):,}. All the rest was published"
            )

    def email(self, mail_id: str, mail: MailValue) -> None:
        """Send a mail that is to get a verdict."""
        self._send(self._cluster.emails_topic, mail_id, email_value(mail))

    def label(self, mail_id: str, label: bool) -> None:
        """Send a label for the mail with this id."""
        self.feedback({"id": mail_id, "label": LABEL_NAMES[label], "source": "user"})

    def lesson(self, mail: MailValue, label: bool, owner: str | None = None) -> None:
        """Send the operator's label together with its mail, which may be a user's."""
        raw = isinstance(mail, bytes) and {"raw_base64": base64.b64encode(mail).decode()}
        whose = {"owner": owner} if owner else {}
        self.feedback({"mail": raw or mail, "label": LABEL_NAMES[label], **whose})

    def feedback(self, record: Mapping[str, Any]) -> None:
        """Send a record of the feedback topic."""
        # The key keeps in order one mail's labels, and all labels that come with their mail.
        key = record.get("id") or record.get("delivery") or "lesson"
        self._send(self._cluster.feedback_topic, key, json.dumps(record).encode())

    def confirm(self) -> None:
        """Wait until Kafka has every record sent so far."""
        unconfirmed, self._unconfirmed, self._unconfirmed_bytes = self._unconfirmed, [], 0
        try:
            for future in unconfirmed:
                future.get(PATIENCE_SECONDS + 5)
        except KafkaError as error:
            raise_if_permanent(error)
            raise StreamlearnError(f"Kafka did not take a record: {error}") from error

    def _connect(self) -> Any:
        return self._cluster.producer(linger_ms=5, delivery_timeout_ms=PATIENCE_SECONDS * 1000)

    def _send(self, topic: str, key: str, value: bytes) -> None:
        if topic not in self._known_topics:
            create_missing_topics(self._cluster, [topic])
            self._known_topics.add(topic)
        if len(value) > LARGE_BYTES:
            return self._send_alone(topic, key, value)
        self._unconfirmed.append(self._producer.send(topic, value, key.encode(), [PLAIN_HEADER]))
        self._unconfirmed_bytes += len(value) + _BYTES_PER_FUTURE
        if self._unconfirmed_bytes > MAX_UNCONFIRMED_BYTES:
            self.confirm()
        return None

    def _send_alone(self, topic: str, key: str, value: bytes) -> None:
        """A refusal would break the sequence of an idempotent producer's other records."""
        self.confirm()
        try:
            sent = self._producer.send(topic, value, key.encode(), [PLAIN_HEADER])
            sent.get(PATIENCE_SECONDS + 5)
        except (MessageSizeTooLargeError, RecordListTooLargeError):
            self._too_large.append(topic)
            discard(self._producer.close)
            self._producer = self._connect()
