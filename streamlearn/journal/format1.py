"""Converts journal records and snapshot manifests of format 1 as they are read."""

from typing import Any

import msgspec

from streamlearn.journal.entries import BaseEntry, CommonEntry, Configure, Entry, ModelSwap
from streamlearn.journal.release import FIRST
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.snapshot_format import Extent, Manifest, Part


class _Epoch(BaseEntry, frozen=True, tag="Epoch"):
    settings: dict[str, Any]


class _Rollback(BaseEntry, frozen=True, tag="Rollback"):
    name: str
    parts: int
    through: int


_decode = msgspec.msgpack.Decoder(list[CommonEntry | _Epoch | _Rollback]).decode


def decode_entries(data: memoryview) -> list[Entry]:
    """The entries of a journal record, given without its version byte."""
    return [_converted(entry) for entry in _decode(data)]


def _converted(entry: CommonEntry | _Epoch | _Rollback) -> Entry:
    if isinstance(entry, _Epoch):
        return Configure(SettingsChange(entry.settings), FIRST, name="")
    if isinstance(entry, _Rollback):
        return ModelSwap(entry.name, entry.parts, entry.through, "rollback", FIRST)
    return entry


def convert_manifest(fields: dict[str, Any]) -> Manifest:
    """A manifest whose one part holds the tables and the model together."""
    return Manifest(1, msgspec.convert(fields.get("extent"), Extent), msgspec.convert(fields, Part))
