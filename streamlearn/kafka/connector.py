"""Connects kafka-python's clients through whichever broker answers."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from kafka.errors import KafkaTimeoutError
from kafka.net.compat import KafkaNetClient

from streamlearn.engine.background import Result
from streamlearn.kafka.failures import TRANSIENT, LogWatch, Unreachable, raise_if_permanent
from streamlearn.kafka.security import Security

CONNECT_SECONDS = 8
FIRST_TRY_SECONDS = 1.5  # for each of several addresses
SETUP_SECONDS = 4  # for each later connection
METADATA_PAUSE_MS = 20  # each new client waits so long to learn its topics; the default is 100
# A broker that has gone silent is replaced within about 20 s, if it was the controller too.
PATIENCE_SECONDS = 45

# What kafka-python logs when it cannot connect, and what that means.
_CAUSES = {
    "SaslAuthenticationFailed": "the broker rejected the SASL user name or password, or the token",
    "UnsupportedSaslMechanism": "the broker does not offer this SASL mechanism",
    "IllegalSaslState": "this listener does not take SASL",
    "CERTIFICATE_VERIFY_FAILED": "the broker's TLS certificate is not trusted for this host",
    "ALERT_": "the broker rejected the client's TLS certificate",
    # It drops a refusal that arrives together with the hang-up, so this is often the only sign.
    r"broker_version=\(.*socket disconnected": (
        "the broker hung up at log-in, as when a SASL user name or password, or a token, is wrong "
        "or missing"
    ),
    "Handshake failed": "the TLS handshake failed",
    "ECONNREFUSED": "the connection was refused",
    "DNS": "the host name is unknown",
}


class Connector:
    """Tries the bootstrap addresses in turn, and remembers the one that answered.

    kafka-python itself picks one at random and gives it the whole deadline.
    """

    def __init__(self, bootstrap_servers: str, security: Security, client_id: str) -> None:
        self._given, self._security, self._client_id = bootstrap_servers, security, client_id
        self._addresses = [server.strip() for server in bootstrap_servers.split(",")]

    def prefer(self, address: str) -> None:
        """Try this address first from now on."""
        self._addresses = list(dict.fromkeys([address, *self._addresses]))

    def rotate(self) -> None:
        """Try the first address last from now on. Its broker may be silent or out of date."""
        self._addresses = self._addresses[1:] + self._addresses[:1]

    def connect(self, client: Callable[..., Any], **settings: Any) -> Any:
        """Make a client of this class, or raise `Unreachable` with the cause."""
        settings = {
            "client_id": self._client_id,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": 30_000,
            **self._security.client_settings(),
            **settings,
        }
        deadline = time.monotonic() + CONNECT_SECONDS
        seconds = FIRST_TRY_SECONDS if len(self._addresses) > 1 else CONNECT_SECONDS
        with closing(LogWatch([*_CAUSES])) as logged:
            while time.monotonic() < deadline:
                for address in self._addresses:
                    if (connected := _bootstrap(client, address, seconds, settings)) is not None:
                        self.prefer(address)
                        return connected
                seconds *= 2
        known = (cause for sign, cause in _CAUSES.items() if sign in logged.seen)
        cause = next(known, "no answer; check the address and the security protocol")
        raise Unreachable(f"cannot reach Kafka at {self._given}: {cause}")

    def retrying(self, work: Callable[[], Result], seconds: float = PATIENCE_SECONDS) -> Result:
        """Do work that makes its own clients, and do it again while a broker is failing over."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return work()
            except TRANSIENT as error:
                raise_if_permanent(error)
                if isinstance(error, Unreachable) or time.monotonic() > deadline:
                    raise
            self.rotate()
            time.sleep(0.2)


def _bootstrap(
    client: Callable[..., Any], address: str, seconds: float, settings: dict[str, Any]
) -> Any:
    networks = []

    def network(**config: Any) -> Any:
        config["socket_connection_setup_timeout_ms"] = SETUP_SECONDS * 1000
        networks.append(KafkaNetClient(**config))
        # Its clients do not pass these options on, and would recreate a deleted topic.
        networks[-1].cluster.config["allow_auto_create_topics"] = False
        networks[-1].cluster.config["retry_backoff_ms"] = METADATA_PAUSE_MS
        return networks[-1]

    try:
        return client(
            bootstrap_servers=[address],
            bootstrap_timeout_ms=int(seconds * 1000),
            kafka_client=network,
            **settings,
        )
    except KafkaTimeoutError:
        for left in networks:  # a constructor that fails leaves its thread and sockets behind
            left.close()
        return None
