"""Where Kafka is, what the topics are called, and how clients connect."""

import logging
import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaTimeoutError

from streamlearn.errors import StreamlearnError

MAX_INPUT_BYTES = 50 * 2**20  # a 25 MB attachment, in base64 twice over
CONNECT_SECONDS = 8

# What kafka-python logs when it cannot connect, and what that means.
_CAUSES = {
    "SaslAuthenticationFailed": "the broker rejected the SASL user name or password",
    "UnsupportedSaslMechanism": "the broker does not offer this SASL mechanism",
    "IllegalSaslState": "this listener does not take SASL",
    "CERTIFICATE_VERIFY_FAILED": "the broker's TLS certificate is not trusted for this host",
    "ALERT_": "the broker rejected the client's TLS certificate",
    # It drops a refusal that arrives together with the hang-up, so this is often the only sign.
    r"broker_version=\(.*socket disconnected": (
        "the broker hung up at log-in, as when a SASL user name or password is wrong or missing"
    ),
    "Handshake failed": "the TLS handshake failed",
    "ECONNREFUSED": "the connection was refused",
    "DNS": "the host name is unknown",
}


class Unreachable(StreamlearnError):
    """No connection could be made."""


class _Causes(logging.Handler):
    """kafka-python reports every failure to connect as a timeout; only its log has the cause."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        self.seen.update(sign for sign in _CAUSES if re.search(sign, message))

    def __str__(self) -> str:
        known = (cause for sign, cause in _CAUSES.items() if sign in self.seen)
        return next(known, "no answer; check the address and the security protocol")


# At lower levels kafka-python logs mail and passwords, so its log never reaches ours.
_kafka_log = logging.getLogger("kafka")
_kafka_log.setLevel(logging.WARNING)
_kafka_log.propagate = False
_kafka_log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Cluster:
    bootstrap_servers: str
    instance: str = "streamlearn"
    emails_topic: str = "emails"
    feedback_topic: str = "feedback"
    verdicts_topic: str = "verdicts"
    dead_letters_topic: str = "dead-letters"
    partitions: int = 4
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    tls_ca_file: Path | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None

    def __post_init__(self) -> None:
        public = (self.emails_topic, self.feedback_topic, self.verdicts_topic)
        own = (self.dead_letters_topic, self.journal, self.snapshots, self.snapshot_data)
        if len({*public, *own}) < len(public + own):
            raise StreamlearnError("each topic needs a name of its own")
        sasl, tls = "SASL" in self.security_protocol, "SSL" in self.security_protocol
        if sasl and not (self.sasl_username and self.sasl_password):
            raise StreamlearnError(f"{self.security_protocol} needs a SASL user name and password")
        # Credentials that went unused would leave the mail in the clear without a word.
        if (self.sasl_username or self.sasl_password) and not sasl:
            raise StreamlearnError("SASL credentials need --security-protocol SASL_SSL")
        if (self.tls_ca_file or self.tls_cert_file or self.tls_key_file) and not tls:
            raise StreamlearnError("TLS files need --security-protocol SSL or SASL_SSL")

    @property
    def journal(self) -> str:
        return f"{self.instance}.journal"

    @property
    def snapshots(self) -> str:
        return f"{self.instance}.snapshots"

    @property
    def snapshot_data(self) -> str:
        return f"{self.instance}.snapshot-data"

    def admin(self) -> Any:
        return self._connect(KafkaAdminClient)

    def consumer(self, **settings: Any) -> Any:
        """One that sees only committed records, and never moves or commits by itself."""
        return self._connect(
            KafkaConsumer,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            # A partition that is resumed or drained waits for the fetch in flight to end.
            fetch_max_wait_ms=50,
            **settings,
        )

    def producer(self, **settings: Any) -> Any:
        return self._connect(
            KafkaProducer,
            enable_idempotence=True,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_request_size=MAX_INPUT_BYTES,
            batch_size=512 * 1024,
            max_block_ms=30_000,
            **settings,
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext | None:
        if "SSL" not in self.security_protocol:
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca_file)
            if self.tls_cert_file:
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file, password="")
        except OSError as error:
            raise StreamlearnError(f"a TLS certificate or key cannot be read: {error}") from error
        return context

    def _connect(self, client: Any, **settings: Any) -> Any:
        causes = _Causes()
        _kafka_log.addHandler(causes)
        try:
            return client(
                bootstrap_servers=[server.strip() for server in self.bootstrap_servers.split(",")],
                client_id=self.instance,
                bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
                security_protocol=self.security_protocol,
                ssl_context=self._tls,
                sasl_mechanism=self.sasl_mechanism if self.sasl_username else None,
                sasl_plain_username=self.sasl_username,
                sasl_plain_password=self.sasl_password,
                **{"reconnect_backoff_max_ms": 1000} | settings,
            )
        except KafkaTimeoutError:
            raise Unreachable(f"cannot reach Kafka at {self.bootstrap_servers}: {causes}") from None
        finally:
            _kafka_log.removeHandler(causes)
