"""How kafka-python fails: what its errors mean, and which of them are worth another try."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager

from kafka.errors import KafkaError, KafkaTimeoutError

from streamlearn.engine.background import Result, in_background
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import JournalUnavailable

Interrupt = Callable[[], None]  # called often during a wait, and raises to end it

TRANSIENT = (KafkaError, JournalUnavailable)

# kafka-python wraps most of these in a plain KafkaError, so only the text tells them apart.
_PERMANENT = {
    "AuthorizationFailed": "Kafka denies this user access; `streamlearn topics` prints the rights",
    "InvalidTransactionTimeout": (
        "--transaction-timeout is longer than the broker's transaction.max.timeout.ms"
    ),
    "InvalidSessionTimeout": "the broker's group.min.session.timeout.ms must be 6000 at most",
    "InconsistentGroupProtocol": "another program uses this consumer group: change --instance",
    "GroupMaxSizeReached": "the consumer group is as large as the broker's group.max.size allows",
    "UnsupportedVersion|IncompatibleBrokerVersion": "streamlearn needs Kafka 3.6 or later",
    "InvalidRecord|InvalidTimestamp|InvalidRequiredAcks|PolicyViolation": (
        "the broker refuses these records: check the topic's settings and this machine's clock"
    ),
}


class Unreachable(JournalUnavailable):
    """No broker could be connected to."""


def raise_if_permanent(error: Exception) -> None:
    """Raise an error that names the cause, if trying again could not help."""
    for sign, cause in _PERMANENT.items():
        if re.search(sign, f"{type(error).__name__} {error}"):
            raise StreamlearnError(f"{cause} ({error})") from error


@contextmanager
def errors_in_words() -> Iterator[None]:
    """Turn kafka-python's errors into ones that a command prints as one line."""
    try:
        yield
    except KafkaError as error:
        raise_if_permanent(error)
        raise StreamlearnError(f"Kafka failed: {error}") from error


def within(
    seconds: float, work: Callable[[], Result], interrupt: Interrupt | None = None
) -> Result:
    """Do the work with a deadline, since many of kafka-python's calls have none."""
    future, deadline = in_background(work), time.monotonic() + seconds
    while not wait([future], 0.1).done:
        if interrupt:
            interrupt()
        if time.monotonic() > deadline:
            raise KafkaTimeoutError(f"Kafka gave no answer in {seconds:g} s")
    return future.result()


def discard(close: Callable[[], object], seconds: float = 0.2) -> None:
    """Close a client without waiting long, since it may be stuck on a silent broker."""
    wait([in_background(close)], seconds)


# At lower levels kafka-python logs mail and passwords, so its log never reaches ours.
_kafka_log = logging.getLogger("kafka")
_kafka_log.setLevel(logging.WARNING)
_kafka_log.propagate = False
_kafka_log.addHandler(logging.NullHandler())


class LogWatch(logging.Handler):
    """Looks for patterns in kafka-python's log, the only place where it gives many causes.

    All clients share that log. Threads that were there before, other than the caller's, belong to
    other clients and are ignored, so make the watch before the client that it is for.
    """

    def __init__(self, patterns: list[str]) -> None:
        super().__init__()
        self._patterns = patterns
        self._other_threads = set(threading.enumerate()) - {threading.current_thread()}
        self.seen: set[str] = set()
        _kafka_log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        """Note which of the patterns the message holds."""
        if threading.current_thread() in self._other_threads:
            return
        message = record.getMessage()
        self.seen.update(sign for sign in self._patterns if re.search(sign, message))

    def close(self) -> None:
        """Stop looking."""
        _kafka_log.removeHandler(self)
        super().close()
