"""The append-only log that SQLite and Kafka each provide, and that a journal is made of."""

import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from streamlearn.errors import StreamlearnError

STALL_SECONDS = 30
JOURNAL_FILE = "journal.sqlite"  # in a state folder, if its journal is the embedded one
LABEL_SOCKET = "labels.sock"  # beside it, while a server runs
DAMAGE_FILE = "damage.txt"  # what the server's last check of it found wrong, if anything


class JournalUnavailable(StreamlearnError):
    """The journal cannot be read or written just now. An append may have succeeded all the same."""


class JournalDamaged(JournalUnavailable):
    """Some of the journal is not as it was written."""


class LogRecord(NamedTuple):
    """A stored record. Its timestamp is the log's own, in milliseconds since 1970."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Page(NamedTuple):
    """What one fetch brought."""

    records: list[LogRecord]
    next_offset: int  # where the next fetch starts
    lag: int  # about how many offsets lie beyond that


class Log(Protocol):
    """Records in one order, by offset. Any call may raise `JournalUnavailable`."""

    def append(self, value: bytes, key: bytes | None = None) -> int:
        """Append a record, and give its offset once it is durable."""

    def bounds(self) -> tuple[int, int]:
        """The first offset that is kept, and the first that cannot be read yet."""

    def fetch(self, offset: int, wait: float) -> Page:
        """Some records from this offset on. If there are none, wait up to `wait` seconds."""

    def delete_before(self, offset: int) -> None:
        """Delete the records before this offset."""


def read_range(log: Log, start: int, end: int) -> Iterator[LogRecord]:
    """The records from `start` up to `end`."""
    deadline = time.monotonic() + STALL_SECONDS
    while start < end:
        page = log.fetch(start, wait=0.02)
        yield from (record for record in page.records if record.offset < end)
        if page.next_offset > start:
            start, deadline = page.next_offset, time.monotonic() + STALL_SECONDS
        elif time.monotonic() > deadline:
            raise JournalUnavailable(f"reading the journal stalled at offset {start}")
