"""Where Kafka is, what the topics are called, and how clients are set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamlearn.errors import StreamlearnError
from streamlearn.kafka.connector import Connector
from streamlearn.kafka.security import Security
from streamlearn.kafka.waits import BUSY_WAIT_MS

MAX_INPUT_BYTES = 50 * 2**20  # a 25 MB attachment, in base64 twice over
REQUEST_SECONDS = 5
HEADER_PREFIX = "streamlearn-"
# Marks the records of our own commands, to which --field and --decoder do not apply.
PLAIN_HEADER = (f"{HEADER_PREFIX}format", b"plain")


@dataclass(frozen=True)
class Cluster:
    """One service on one Kafka cluster. Most fields are an option of that name."""

    bootstrap_servers: str
    instance: str = "streamlearn"
    emails_topic: str = "emails"
    feedback_topic: str = "feedback"
    verdicts_topic: str = "verdicts"
    dead_letters_topic: str = "dead-letters"
    partitions: int = 4
    security: Security = field(default_factory=Security)
    routes: Mapping[str, str] = field(default_factory=dict, hash=False)  # topics by verdict

    def __post_init__(self) -> None:
        for topic in {self.emails_topic, self.feedback_topic} & set(self.routed_topics):
            raise StreamlearnError(f"--route cannot lead to {topic}, which the workers read")
        if len(set(self.topics)) < len(self.topics):
            raise StreamlearnError("each topic needs a name of its own")

    @property
    def journal(self) -> str:
        """The topic of the journal's entries."""
        return f"{self.instance}.journal"

    @property
    def snapshots(self) -> str:
        """The topic of the snapshots' manifests."""
        return f"{self.instance}.snapshots"

    @property
    def snapshot_data(self) -> str:
        """The topic of the snapshots' data."""
        return f"{self.instance}.snapshot-data"

    @property
    def routed_topics(self) -> list[str]:
        """The topics to which records are passed on. Several verdicts may share one."""
        return sorted(set(self.routes.values()))

    @property
    def topics(self) -> list[str]:
        """All its topics: the inputs, the outputs, and the service's own."""
        public = (
            self.emails_topic,
            self.feedback_topic,
            self.verdicts_topic,
            self.dead_letters_topic,
        )
        return [*public, *self.routed_topics, self.journal, self.snapshots, self.snapshot_data]

    @cached_property
    def connector(self) -> Connector:
        """Makes the clients, and knows which broker to ask first."""
        return Connector(self.bootstrap_servers, self.security, self.instance)

    def admin(self) -> Any:
        """A new admin client."""
        return self.connector.connect(KafkaAdminClient, request_timeout_ms=REQUEST_SECONDS * 1000)

    def consumer(self, **settings: Any) -> Any:
        """A new consumer that sees only committed records, and never moves or commits by itself."""
        return self.connector.connect(
            KafkaConsumer,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            metrics_enabled=False,
            fetch_max_wait_ms=BUSY_WAIT_MS,
            **settings,
        )

    def producer(self, **settings: Any) -> Any:
        """A new idempotent producer."""
        defaults = {
            "batch_size": 512 * 1024,
            "max_block_ms": 30_000,
            "request_timeout_ms": 10_000,
            "delivery_timeout_ms": 15_000,
        }
        return self.connector.connect(
            KafkaProducer,
            enable_idempotence=True,
            metrics_enabled=False,
            max_request_size=MAX_INPUT_BYTES,
            **defaults | settings,
        )
