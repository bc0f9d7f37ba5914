"""Journal records and snapshot manifests as bytes. It writes the current format, and reads all."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from streamlearn.errors import StreamlearnError
from streamlearn.journal import format1
from streamlearn.journal.entries import Entry
from streamlearn.journal.release import FORMAT, require_readable
from streamlearn.journal.snapshot_format import Manifest

MAX_RECORD_BYTES = 900_000  # under Kafka's default limit

_decode = msgspec.msgpack.Decoder(list[Entry]).decode


def chunks(data: bytes) -> list[bytes]:
    """The data in pieces that each fit a record."""
    return [data[at : at + MAX_RECORD_BYTES] for at in range(0, len(data), MAX_RECORD_BYTES)]


def batches(entries: Iterable[Entry]) -> Iterator[list[msgspec.Raw]]:
    """The encoded entries, in order, in as few groups as fit a record each."""
    packed: list[msgspec.Raw] = []
    size = 0
    for entry in entries:
        data = msgspec.msgpack.encode(entry)
        if packed and size + len(data) > MAX_RECORD_BYTES:
            yield packed
            packed, size = [], 0
        packed.append(msgspec.Raw(data))
        size += len(data)
    if packed:
        yield packed


def encode_record(entries: Iterable[Entry | msgspec.Raw]) -> bytes:
    """One record: the format's byte, then a MessagePack array of the entries."""
    return bytes([FORMAT]) + msgspec.msgpack.encode(list(entries))


def encode_records(entries: Iterable[Entry]) -> Iterator[bytes]:
    """As many records as the entries need."""
    return map(encode_record, batches(entries))


def decode_record(offset: int, record: bytes | None) -> list[Entry]:
    """The entries of a record. A damaged one is an error, since all later state rests on it."""
    data = memoryview(record or b"\0")
    require_readable(f"journal record {offset}", data[0])
    try:
        return format1.decode_entries(data[1:]) if data[0] == 1 else _decode(data[1:])
    except msgspec.DecodeError as error:
        raise StreamlearnError(f"journal record {offset} is damaged: {error}") from error


def decode_manifest(data: bytes | None) -> Manifest | None:
    """A snapshot's manifest, or None if it is damaged."""
    try:
        fields = msgspec.json.decode(data or b"", type=dict[str, Any])
        version = msgspec.convert(fields.get("version"), int)
        require_readable("a snapshot", version)
        if version == 1:
            return format1.convert_manifest(fields)
        return msgspec.convert(fields, Manifest)
    except msgspec.DecodeError:
        return None
