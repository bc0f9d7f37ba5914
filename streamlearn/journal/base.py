"""The journal: the one ordered record of all that has happened, and snapshots of its fold."""

import abc
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamlearn.journal.codec import decode_record, encode_records
from streamlearn.journal.entries import Entry
from streamlearn.journal.log import Log, LogRecord, read_range
from streamlearn.journal.snapshots import SnapshotStore


class JournalRecord(NamedTuple):
    """Entries that were appended together, and the wall clock then, in milliseconds since 1970."""

    offset: int
    stamp: int
    entries: list[Entry]

    @classmethod
    def decode(cls, record: LogRecord) -> "JournalRecord":
        """Decode a record of the journal's log."""
        return cls(record.offset, record.timestamp, decode_record(record.offset, record.value))


class Journal(abc.ABC):
    """Appends entries, reads them from an offset, and keeps snapshots.

    A kind of journal supplies three logs, for the entries, the snapshots' manifests and their data.
    Any thread may call it.
    """

    def __init__(self, log: Log, manifests: Log, chunks: Log) -> None:
        self.log = log
        self.snapshots = SnapshotStore(manifests, chunks)

    @abc.abstractmethod
    def identity(self) -> str:
        """A text that tells this journal from every other, also from an earlier one of its name."""

    @abc.abstractmethod
    def trim(self, retention: float, horizon: int) -> None:
        """Arrange for old records to go. They are needed for `retention` seconds at most.

        A rollback must still reach `horizon`, which is a time of the journal.
        """

    @abc.abstractmethod
    def close(self) -> None:
        """Let go of files and connections."""

    def verify(self) -> None:  # noqa: B027
        """Raise `JournalDamaged` unless all is as it was written. Kafka sees to that itself."""

    def append(self, entries: Iterable[Entry]) -> int:
        """Append at least one entry, and give the last record's offset once all are durable."""
        return max(self.log.append(record) for record in encode_records(entries))

    def bounds(self) -> tuple[int, int]:
        """The first offset that is kept, and the first that cannot be read yet."""
        return self.log.bounds()

    def read(self, start: int, end: int) -> Iterator[JournalRecord]:
        """The records from `start` up to `end`. Not every offset has one."""
        return map(JournalRecord.decode, read_range(self.log, start, end))

    def _delete_unneeded(self) -> None:
        """Delete the records that no snapshot needs, once there is one to fall back on."""
        if len(kept := self.snapshots.newest_first()) > 1:
            self.log.delete_before(min(manifest.extent.first_offset for manifest in kept))
