"""The journal's format. A record is a version byte and a MessagePack list of entries."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import zstandard

from streamlearn.errors import StreamlearnError
from streamlearn.filter import Served
from streamlearn.pipeline.settings import Settings

VERSION = 1
MAX_RECORD_BYTES = 900_000  # under Kafka's default limit
BY_ID = -1

_compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress


class Receipt(msgspec.Struct, array_like=True, gc=False):
    key: int
    fingerprint: int
    offset: int
    served: Served | None  # None for a lesson
    refused: str | None


class _Entry(msgspec.Struct, array_like=True, tag=True, frozen=True):
    pass


class Block(_Entry, frozen=True):
    """A few mails of one partition. Their text stays compressed until a label needs it."""

    partition: int
    epoch: int
    receipts: list[Receipt]
    packed_excerpts: bytes

    def excerpt(self, index: int) -> bytes:
        unpacked = zstandard.decompress(self.packed_excerpts)
        return msgspec.msgpack.decode(unpacked, type=list[bytes])[index]


def pack_excerpts(excerpts: Sequence[bytes]) -> bytes:
    return _compress(msgspec.msgpack.encode(excerpts))


class Label(_Entry, frozen=True):
    key: int  # of the id, or of the delivery's partition
    offset: int  # of the delivery, or BY_ID
    value: bool | None  # None retracts
    automatic: bool


class Invalid(_Entry, frozen=True):
    """A record that went to the dead letters."""

    kind: str  # "emails" or "feedback"


class Gap(_Entry, frozen=True):
    """Offsets that passed out of retention unread."""

    kind: str
    offsets: int


class Consumed(_Entry, frozen=True):
    """A batch's next offsets by "TOPIC-ID/PARTITION", since Kafka forgets an idle group's."""

    offsets: dict[str, int]


class Epoch(_Entry, frozen=True):
    settings: Settings


class ModelPart(_Entry, frozen=True):
    rollback: str
    number: int
    data: bytes


class Rollback(_Entry, frozen=True):
    """Replace the experts by the model in the parts, which knows the journal up to `through`."""

    name: str
    parts: int
    through: int


class Tick(_Entry, frozen=True):
    """Moves the fold's clock when no mail does. The fold ignores the report, which is JSON."""

    report: bytes


class SnapshotDue(_Entry, frozen=True):
    """Every worker notes its digest here, and one of them publishes its state."""


class SnapshotPublished(_Entry, frozen=True):
    offset: int
    digest: str


class Backlog(_Entry, frozen=True):
    """The timestamps of a worker's oldest unread mail and feedback, for the others to keep pace."""

    worker: str
    emails: int | None
    feedback: int | None


Entry = (
    Block
    | Label
    | Invalid
    | Gap
    | Consumed
    | Epoch
    | ModelPart
    | Rollback
    | Tick
    | SnapshotDue
    | SnapshotPublished
    | Backlog
)
_decode = msgspec.msgpack.Decoder(list[Entry]).decode


def chunks(data: bytes) -> list[bytes]:
    """The data in pieces that each fit a record."""
    return [data[at : at + MAX_RECORD_BYTES] for at in range(0, len(data), MAX_RECORD_BYTES)]


def encode(entries: Iterable[Entry]) -> Iterator[bytes]:
    """The entries in order, in as few records as Kafka's size limit allows."""
    packed: list[msgspec.Raw] = []
    size = 0
    for entry in entries:
        data = msgspec.msgpack.encode(entry)
        if packed and size + len(data) > MAX_RECORD_BYTES:
            yield bytes([VERSION]) + msgspec.msgpack.encode(packed)
            packed, size = [], 0
        packed.append(msgspec.Raw(data))
        size += len(data)
    if packed:
        yield bytes([VERSION]) + msgspec.msgpack.encode(packed)


def decode(offset: int, record: bytes | None) -> list[Entry]:
    """The entries of a record. No record is ever skipped, since all later state rests on it."""
    if record and record[0] > VERSION:
        raise StreamlearnError(
            f"journal record {offset} has format {record[0]}, and this release reads up to "
            f"{VERSION}: upgrade streamlearn, or see what else writes to the journal"
        )
    try:
        entries: list[Entry] = _decode(memoryview(record or b"")[1:])
    except msgspec.DecodeError as error:
        raise StreamlearnError(f"journal record {offset} is damaged: {error}") from error
    return entries
