"""The snapshot's format: a checkpoint without its mail, which the journal holds already.

One zstd stream of frames. A frame is four bytes of length, then a table's name and some of its
rows in MessagePack.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec
import zstandard

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline.database import ROWS_PER_COMMIT, clear, read_state
from streamlearn.pipeline.journal import Block, Entry
from streamlearn.pipeline.label_store import StandingLabels
from streamlearn.pipeline.ledger import Ledger
from streamlearn.pipeline.mail_store import MailStore, block_id, journal_offset_of

VERSION = 1

_QUERIES = {
    "state": "SELECT * FROM state WHERE name IN ('ledger', 'aggregators', 'model')",
    "labels": "SELECT * FROM labels",
    "early_labels": "SELECT * FROM early_labels",
    "model_parts": "SELECT * FROM model_parts",
}


class Extent(msgspec.Struct, frozen=True):
    """Where a checkpoint stands in the journal."""

    offset: int  # of the next record to fold
    time: int
    oldest_block: int  # of the mail that was waiting

    @property
    def first_offset(self) -> int:
        """From here on the journal is needed."""
        return journal_offset_of(self.oldest_block)


def extent_of(db: sqlite3.Connection) -> Extent:
    ledger = msgspec.json.decode(read_state(db, "ledger") or b"{}", type=Ledger)
    oldest = MailStore(db).oldest()
    return Extent(ledger.offset, ledger.time, oldest[0] if oldest else block_id(ledger.offset, 0))


def dump(db: sqlite3.Connection) -> Iterator[bytes]:
    """The last checkpoint, piece by piece, in bounded memory."""
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    for table, query in _QUERIES.items():
        cursor = db.execute(query)
        while rows := cursor.fetchmany(5000):
            frame = msgspec.msgpack.encode((table, rows))
            yield compressor.compress(len(frame).to_bytes(4) + frame)
    yield compressor.flush()


def _frames(file: IO[bytes]) -> Iterator[tuple[str, list[list[object]]]]:
    stream = zstandard.ZstdDecompressor().stream_reader(file)
    while length := int.from_bytes(stream.read(4)):
        yield msgspec.msgpack.decode(stream.read(length))


def load(
    db: sqlite3.Connection,
    file: IO[bytes],
    extent: Extent,
    journal: Iterable[tuple[int, int, list[Entry]]],
) -> None:
    """Replace the database's content. If this is cut short, the database counts as empty.

    `journal` gives the offset, time and entries of the records from the extent's first offset.
    """
    clear(db)
    mails, clock, committed = MailStore(db), 0, db.total_changes
    for offset, time, entries in journal:
        clock = max(clock, time)
        for index, entry in enumerate(entries):
            if isinstance(entry, Block) and block_id(offset, index) >= extent.oldest_block:
                mails.add(block_id(offset, index), clock, entry)
        if db.total_changes - committed > ROWS_PER_COMMIT:
            db.commit()
            committed = db.total_changes
    with db:
        for table, rows in _frames(file):
            if table not in _QUERIES:
                raise StreamlearnError("the snapshot names a table that no release has")
            db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        mails.save()
        oldest = mails.oldest()
        # The journal's retention may have taken mail that these labels belong to.
        StandingLabels(db).release(oldest[0] if oldest else block_id(extent.offset, 0))
