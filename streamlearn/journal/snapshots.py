"""Keeps snapshots: their data as chunks in one log, and their manifests in another."""

import logging
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Literal

import msgspec
from xxhash import xxh3_128

from streamlearn.errors import StreamlearnError
from streamlearn.journal.codec import chunks, decode_manifest
from streamlearn.journal.log import Log, read_range
from streamlearn.journal.release import FORMAT
from streamlearn.journal.snapshot_format import (
    FROZEN,
    MODEL,
    TABLES,
    Extent,
    Manifest,
    Part,
    dump_part,
)

log = logging.getLogger(__name__)


class DamagedSnapshot(StreamlearnError):
    """A snapshot's data is not what its manifest says."""


class SnapshotStore:
    """Saves, lists, reads and deletes a journal's snapshots."""

    def __init__(self, manifests: Log, data: Log) -> None:
        self.manifests, self.data = manifests, data

    def save(
        self, db: sqlite3.Connection, extent: Extent, digest: str | None, frozen_digest: str | None
    ) -> Manifest:
        """Save the state that `db` sees, whose model and frozen models have these digests."""
        model = self._saved_part(digest, "model") or self._write(dump_part(db, MODEL))
        frozen = None
        if frozen_digest:
            frozen = self._saved_part(frozen_digest, "frozen") or self._write(dump_part(db, FROZEN))
        tables = self._write(dump_part(db, TABLES))
        manifest = Manifest(FORMAT, extent, tables, model, digest, frozen, frozen_digest)
        self.manifests.append(msgspec.json.encode(manifest))
        return manifest

    def newest_first(self) -> list[Manifest]:
        """The manifests that can be read."""
        return [manifest for _, manifest in self._by_offset()]

    def any_written(self) -> bool:
        """Whether there is a manifest, even a damaged one."""
        return any(read_range(self.manifests, *self.manifests.bounds()))

    def read(self, part: Part) -> Iterator[bytes]:
        """A part's chunks. After the last, it raises `DamagedSnapshot` unless they were whole."""
        checksum, (first, end) = xxh3_128(), self.data.bounds()
        start, stop = max(first, part.first_chunk), min(end, part.last_chunk + 1)
        for record in read_range(self.data, start, stop):
            if record.key == part.name.encode() and record.value:
                checksum.update(record.value)
                yield record.value
        if checksum.hexdigest() != part.checksum:
            raise DamagedSnapshot("its checksum does not match")

    def trim(self, horizon: int) -> None:
        """Keep the snapshots since `horizon`, the last one before it, and never fewer than two."""
        found = self._by_offset()
        recent = sum(manifest.extent.time > horizon for _, manifest in found)
        kept = found[: max(recent + 1, 2)]
        if len(kept) < len(found):
            # Manifests go first, so that none is ever left without its data.
            self.manifests.delete_before(min(offset for offset, _ in kept))
            self.data.delete_before(min(part.first_chunk for _, m in kept for part in m.parts))

    def _by_offset(self) -> list[tuple[int, Manifest]]:
        found = []
        for record in read_range(self.manifests, *self.manifests.bounds()):
            if manifest := decode_manifest(record.value):
                found.append((record.offset, manifest))
            else:
                log.error("snapshot manifest %d is damaged", record.offset)
        return sorted(found, key=lambda item: (item[1].extent.offset, item[0]), reverse=True)

    def _saved_part(self, digest: str | None, name: Literal["model", "frozen"]) -> Part | None:
        """The part of the snapshot before last, if it has this digest and is still whole.

        The last two snapshots so never share a part, and one damaged chunk cannot spoil both.
        """
        for manifest in self.newest_first()[1:2]:
            part: Part | None = getattr(manifest, name)
            if digest and part and getattr(manifest, f"{name}_digest") == digest:
                with suppress(DamagedSnapshot):
                    for _ in self.read(part):
                        pass
                    return part
        return None

    def _write(self, pieces: Iterable[bytes]) -> Part:
        name, checksum, offsets, size = uuid.uuid4().hex, xxh3_128(), [], 0
        for chunk in chain.from_iterable(map(chunks, pieces)):
            offsets.append(self.data.append(chunk, name.encode()))
            checksum.update(chunk)
            size += len(chunk)
        return Part(name, offsets[0], offsets[-1], size, checksum.hexdigest())
