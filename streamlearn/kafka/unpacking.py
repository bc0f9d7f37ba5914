"""Keeps a consumer's memory bounded, however large and compressible the records are.

kafka-python limits a poll by its number of records, and a few KB of zstd can hold a mail of 25 MB.
So each record is reduced to its excerpt as it is unpacked, before the next one is. Records that are
to be routed must be kept whole, so a poll ends early once they reach a limit.
"""

import gc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kafka.serializer import Deserializer

from streamlearn.engine.records import Email, Feedback, read_email, read_feedback
from streamlearn.errors import TryAgain
from streamlearn.journal.ids import IdSource, clean_id, hash_id
from streamlearn.kafka.cluster import PLAIN_HEADER
from streamlearn.kafka.routing import Original, original
from streamlearn.mail.mapping import PLAIN, NotUnderstood, RecordFormat

POLL_BYTES = 64 * 2**20  # unpacked; this bounds a poll's time
FETCH_BYTES = 2**20  # of one partition, as kafka-python asks for
MOST_RECORDS = 500
FIRST_RECORDS = 32
LARGE_BYTES = 4 * 2**20
KEPT_BYTES = 8 * 2**20  # of originals; with one more record, this bounds a transaction


class Unreadable(NamedTuple):
    """What is wrong with a feedback record."""

    problem: str
    keys: tuple[str, ...] = ()


class KeyReader(Deserializer):  # type: ignore[misc]
    """Reduces a record's key to the id that it spells. `last` is that key as it came."""

    last: bytes | None = None

    def deserialize(self, topic: str, headers: Any, data: bytes | None) -> str | None:
        """The id, if there is one."""
        self.last = data
        return clean_id(data)


class ValueReader(Deserializer):  # type: ignore[misc]
    """Reduces a record's value to an `Email`, a `Feedback` or `Unreadable`.

    With `keeps_originals` a mail comes as an `Original`.
    `await_decoder` is called between a decoder's tries. What it raises, `end_poll` raises.

    Attributes
    ----------
    keys
        The reader of keys that must go with this one.
    max_records
        How many records the next poll should ask for.
    kept_bytes
        The size of the originals in memory. Whoever lets go of them sets it back.
    """

    def __init__(
        self,
        emails_topic: str,
        id_source: Callable[[], IdSource],
        pulse: Callable[[], None],
        ignored_headers: Callable[[], frozenset[str]] = frozenset,
        records: RecordFormat = PLAIN,
        keeps_originals: bool = False,
        await_decoder: Callable[[TryAgain], None] = lambda fault: None,
    ) -> None:
        self._emails_topic, self._id_source, self._pulse = emails_topic, id_source, pulse
        self._ignored_headers, self._format = ignored_headers, records
        self.keeps_originals, self._await_decoder = keeps_originals, await_decoder
        self._bytes = self._records = self._uncollected = self.kept_bytes = 0
        self._interruption: Exception | None = None
        self.keys, self.max_records = KeyReader(), FIRST_RECORDS

    def deserialize(
        self, topic: str, headers: Any, data: bytes | None
    ) -> Email | Original | Feedback | Unreadable | None:
        """Read one value. It never raises, since kafka-python might then skip records."""
        records, given = self._format, []
        if headers:
            records, given = PLAIN if PLAIN_HEADER in headers else records, headers.copy()
            headers.clear()  # the record would keep them
        self._records += 1
        self._bytes += len(data or b"")
        if self._bytes > POLL_BYTES or records.decoder:
            self._pulse()
        is_mail = topic == self._emails_topic
        while not self._interruption:
            try:
                read = self._email(data, records) if is_mail else _feedback(data, records)
            except TryAgain as fault:
                try:
                    self._await_decoder(fault)
                except Exception as error:
                    self._interruption = error
                continue
            if self.keeps_originals and isinstance(read, Email):
                return original(read, self.keys.last, data, given)
            return read
        return None

    def _email(self, data: bytes | None, records: RecordFormat) -> Email:
        try:
            return read_email(data, self._id_source(), self._ignored_headers(), records)
        except TryAgain:
            raise
        except Exception as error:
            empty = read_email(b"", self._id_source())
            return empty._replace(id=hash_id(data or b""), problem=_failure(error))

    @property
    def is_full(self) -> bool:
        """Whether there are enough originals for a batch."""
        return self.kept_bytes > KEPT_BYTES

    @property
    def has_read_much(self) -> bool:
        """Whether this poll has reached its limit of records, or about a fetch's of bytes."""
        return self._records >= self.max_records or self._bytes > FETCH_BYTES * 3 // 4

    def end_poll(self) -> None:
        """Fit the next poll to the size of this one's records, and free large ones."""
        if self._bytes > LARGE_BYTES:
            self._uncollected += self._bytes
        if self._uncollected > 2 * POLL_BYTES:
            gc.collect()  # kafka-python leaves its responses in reference cycles
            self._uncollected = 0
        if self._records:
            fitting = POLL_BYTES * self._records // (self._bytes + 1)
            self.max_records = max(1, min(fitting, 4 * self.max_records, MOST_RECORDS))
        self._bytes = self._records = 0
        if self._interruption:
            raise self._interruption


def _feedback(data: bytes | None, records: RecordFormat) -> Feedback | Unreadable:
    try:
        return read_feedback(data, records)
    except TryAgain:
        raise
    except NotUnderstood as error:
        return Unreadable(error.problem, error.keys)
    except Exception as error:
        # Only our own messages quote no content.
        return Unreadable(str(error) if type(error) is ValueError else _failure(error))


def _failure(error: Exception) -> str:
    return f"reading it failed with a {type(error).__name__}"


def end_polls_when_full(consumer: Any, reader: ValueReader) -> None:
    """Count the originals that a poll gives, and leave the rest for the next once there are enough.

    The reader cannot count them: it is also shown the records that a fetch repeats and then skips.
    """
    fetcher = consumer._fetcher
    append = fetcher._append

    def until_full(records: Iterator[Any]) -> Iterator[Any]:
        while not reader.is_full and (record := next(records, None)):
            if type(record.value) is Original:
                reader.kept_bytes += record.value.size
            yield record

    def append_until_full(drained: Any, fetched: Any, room: int, update_offsets: bool) -> int:
        records, count = fetched.record_iterator, 0
        if not reader.is_full:
            fetched.record_iterator = until_full(records)
            try:
                count = append(drained, fetched, room, update_offsets)
            finally:
                if fetched:  # and not yet drained
                    fetched.record_iterator = records
        return room if reader.is_full else count

    fetcher._append = append_until_full


def drop_large_parked_fetches(consumer: Any) -> None:
    """Let go of large data that was fetched for paused partitions. It is fetched again later.

    kafka-python would keep up to a whole large record for each of them, and has no public way out.
    """
    fetcher = consumer._fetcher
    for partition, fetch in list(fetcher._paused_completed_fetches.items()):
        if len(fetch.partition_data.records or b"") > LARGE_BYTES:
            del fetcher._paused_completed_fetches[partition]
            fetch.partition_data.records = None  # the response may live on in a cycle
    for partition, unpacked in list(fetcher._paused_partition_records.items()):
        if unpacked.bytes_read > LARGE_BYTES:
            fetcher._paused_partition_records.pop(partition).drain()
