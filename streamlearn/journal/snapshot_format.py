"""The snapshot's format: the state database without its mail, which the journal holds already.

A snapshot has a manifest and up to three parts: the model, the frozen models and the other tables.
Each part is a zstd stream of frames. A frame is four bytes of length, then a table's name and some
rows in MessagePack.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec
import zstandard

from streamlearn.errors import StreamlearnError

# What each part holds: a query for each table.
MODEL = {"state": "SELECT * FROM state WHERE name IN ('model', 'model_digest')"}
FROZEN_PREFIX = "frozen/"  # before the digest of a model that regret compares with
FROZEN = {"state": f"SELECT * FROM state WHERE name GLOB '{FROZEN_PREFIX}*'"}
TABLES = {
    "state": "SELECT * FROM state WHERE name IN ('ledger', 'aggregators')",
    "labels": "SELECT * FROM labels",
    "early_labels": "SELECT * FROM early_labels",
    "audits": "SELECT * FROM audits",
    "user_state": "SELECT * FROM user_state",
    "model_parts": "SELECT * FROM model_parts",
    "copy_owners": "SELECT * FROM copy_owners",
    "sent": "SELECT * FROM sent",
    "answers": "SELECT * FROM answers",
}
_ENTRY_BITS = 20


def block_id(journal_offset: int, entry: int) -> int:
    """A block's id is its place in the journal, so that a rebuilt store gives it the same one."""
    return journal_offset << _ENTRY_BITS | entry


def offset_of(block: int) -> int:
    """The journal record that holds a block."""
    return block >> _ENTRY_BITS


class Extent(msgspec.Struct, frozen=True):
    """The stretch of the journal that a snapshot stands for."""

    offset: int  # of the next record to fold
    time: int  # the journal's, in milliseconds
    oldest_block: int  # of the mail that was waiting
    oldest_time: int | None = None  # of that block; None in formats 1 and 2

    @property
    def first_offset(self) -> int:
        """The first journal record that a restore needs, for the mail that was waiting."""
        return offset_of(self.oldest_block)


class Part(msgspec.Struct, frozen=True):
    """Where one part's chunks are, and what they must add up to."""

    name: str  # the key of its chunks
    first_chunk: int
    last_chunk: int
    size: int
    checksum: str


class Manifest(msgspec.Struct, frozen=True):
    """Describes a snapshot. It is written last, so a snapshot counts only once it is whole."""

    version: int
    extent: Extent
    tables: Part
    model: Part | None = None  # snapshots of an unchanged model share this part
    model_digest: str | None = None
    frozen: Part | None = None  # shared likewise
    frozen_digest: str | None = None

    @property
    def parts(self) -> list[Part]:
        """All that a restore has to read."""
        return [part for part in (self.tables, self.model, self.frozen) if part]


def dump_part(db: sqlite3.Connection, queries: dict[str, str]) -> Iterator[bytes]:
    """One part, piece by piece, in bounded memory."""
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    for table, query in queries.items():
        cursor = db.execute(query)
        while rows := cursor.fetchmany(5000):
            frame = msgspec.msgpack.encode((table, rows))
            yield compressor.compress(len(frame).to_bytes(4) + frame)
    yield compressor.flush()


def frames(file: IO[bytes]) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each frame of a part: a table's name and some of its rows."""
    stream = zstandard.ZstdDecompressor().stream_reader(file)
    while length := int.from_bytes(stream.read(4)):
        yield msgspec.msgpack.decode(stream.read(length))


def load_parts(db: sqlite3.Connection, files: Sequence[IO[bytes]]) -> None:
    """Insert the rows that the parts hold. Columns that came later take their defaults."""
    for file in files:
        for table, rows in frames(file):
            if table not in TABLES:
                raise StreamlearnError("the snapshot names a table that no release has")
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")][: len(rows[0])]
            names, marks = ",".join(columns), ",".join("?" * len(columns))
            db.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)
