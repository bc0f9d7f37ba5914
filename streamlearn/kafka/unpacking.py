"""Keeps a consumer's memory bounded, however large and compressible the records are.

kafka-python limits a poll by its number of records, and a few KB of zstd can hold a mail of 25 MB.
So each record is reduced to its excerpt as it is unpacked, before the next one is.
"""

import gc
from collections.abc import Callable
from typing import Any

from kafka.serializer import Deserializer

from streamlearn.engine.records import Email, Feedback, read_email, read_feedback
from streamlearn.journal.ids import IdSource, clean_id, hash_id

POLL_BYTES = 64 * 2**20  # unpacked; this bounds a poll's time
FETCH_BYTES = 2**20  # of one partition, as kafka-python asks for
MOST_RECORDS = 500
FIRST_RECORDS = 32
LARGE_BYTES = 4 * 2**20


class KeyReader(Deserializer):  # type: ignore[misc]
    """Reduces a record's key to the id that it spells."""

    def deserialize(self, topic: str, headers: Any, data: bytes | None) -> str | None:
        """The id, if there is one."""
        return clean_id(data)


class ValueReader(Deserializer):  # type: ignore[misc]
    """Reduces a record's value to an `Email`, a `Feedback`, or the text of what is wrong with it.

    `max_records` says how many records the next poll should ask for.
    """

    def __init__(
        self,
        emails_topic: str,
        id_source: Callable[[], IdSource],
        pulse: Callable[[], None],
        ignored_headers: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self._emails_topic, self._id_source, self._pulse = emails_topic, id_source, pulse
        self._ignored_headers = ignored_headers
        self._bytes = self._records = self._uncollected = 0
        self.max_records = FIRST_RECORDS

    def deserialize(self, topic: str, headers: Any, data: bytes | None) -> Email | Feedback | str:
        """Read one value."""
        if headers:
            headers.clear()  # nothing reads them, and the record would keep them
        self._records += 1
        self._bytes += len(data or b"")
        if self._bytes > POLL_BYTES:
            self._pulse()
        is_mail = topic == self._emails_topic
        try:
            if is_mail:
                return read_email(data, self._id_source(), self._ignored_headers())
            return read_feedback(data)
        except Exception as error:
            # Raised, it would end every worker in turn. Only our own messages quote no content.
            is_ours = type(error) is ValueError and not is_mail
            problem = str(error) if is_ours else f"reading it failed with a {type(error).__name__}"
        if is_mail:
            return read_email(b"", self._id_source())._replace(
                id=hash_id(data or b""), problem=problem
            )
        return problem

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
