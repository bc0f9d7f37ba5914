"""Snapshots in Kafka: the data in chunks, and last a manifest, which makes it count."""

import logging
import sqlite3
import uuid
from contextlib import closing
from itertools import chain
from typing import IO

import msgspec
from kafka import TopicPartition
from xxhash import xxh3_128

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline import snapshot
from streamlearn.pipeline.journal import chunks
from streamlearn.service.cluster import Cluster
from streamlearn.service.log_reader import LogReader

SEND_SECONDS = 30

log = logging.getLogger(__name__)


class DamagedSnapshot(StreamlearnError):
    """A snapshot's data is not what its manifest says."""


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Manifest(_Versioned, frozen=True):
    name: str  # the key of its chunks
    extent: snapshot.Extent
    first_chunk: int
    last_chunk: int
    size: int
    checksum: str


def publish(cluster: Cluster, db: sqlite3.Connection) -> Manifest:
    """Publish the checkpoint that `db` sees."""
    name, checksum, offsets, size = uuid.uuid4().hex, xxh3_128(), [], 0
    producer = cluster.producer(delivery_timeout_ms=SEND_SECONDS * 1000 + 1000)
    try:
        for chunk in chain.from_iterable(map(chunks, snapshot.dump(db))):
            sent = producer.send(cluster.snapshot_data, chunk, name.encode(), partition=0)
            offsets.append(sent.get(SEND_SECONDS).offset)
            checksum.update(chunk)
            size += len(chunk)
        place = (snapshot.extent_of(db), offsets[0], offsets[-1])
        manifest = Manifest(snapshot.VERSION, name, *place, size, checksum.hexdigest())
        sent = producer.send(cluster.snapshots, msgspec.json.encode(manifest), partition=0)
        sent.get(SEND_SECONDS)
    finally:
        producer.close(SEND_SECONDS)
    return manifest


def _manifests(cluster: Cluster) -> dict[int, Manifest | None]:
    """By offset; None for one that is damaged."""
    found: dict[int, Manifest | None] = {}
    with closing(LogReader(cluster, cluster.snapshots)) as reader:
        for record in reader.read(*reader.bounds()):
            try:
                version = msgspec.json.decode(record.value or b"", type=_Versioned).version
                if version > snapshot.VERSION:
                    raise StreamlearnError(
                        f"a snapshot has format {version}, and this release reads up to "
                        f"{snapshot.VERSION}: upgrade streamlearn"
                    )
                found[record.offset] = msgspec.json.decode(record.value, type=Manifest)
            except msgspec.DecodeError:
                log.error("the manifest at %s/0/%d is damaged", cluster.snapshots, record.offset)
                found[record.offset] = None
    return found


def newest_first(cluster: Cluster) -> list[Manifest]:
    whole = filter(None, _manifests(cluster).values())
    return sorted(whole, key=lambda manifest: manifest.extent.offset, reverse=True)


def download(cluster: Cluster, manifest: Manifest, file: IO[bytes]) -> None:
    checksum = xxh3_128()
    with closing(LogReader(cluster, cluster.snapshot_data)) as reader:
        first, end = reader.bounds()
        for record in reader.read(
            max(first, manifest.first_chunk), min(end, manifest.last_chunk + 1)
        ):
            if record.key == manifest.name.encode():
                checksum.update(record.value)
                file.write(record.value)
    if checksum.hexdigest() != manifest.checksum:
        raise DamagedSnapshot(f"the snapshot at journal offset {manifest.extent.offset} is damaged")
    file.seek(0)


def trim(cluster: Cluster, horizon: int) -> None:
    """Keep the snapshots since `horizon`, the last one before it, and never fewer than two."""
    found = [(offset, manifest) for offset, manifest in _manifests(cluster).items() if manifest]
    found.sort(key=lambda item: item[1].extent.offset, reverse=True)
    recent = sum(manifest.extent.time > horizon for _, manifest in found)
    kept = found[: max(recent + 1, 2)]
    if len(kept) < len(found):
        # Manifests go first, so that none is ever left without its data.
        cuts = {
            cluster.snapshots: min(offset for offset, _ in kept),
            cluster.snapshot_data: min(manifest.first_chunk for _, manifest in kept),
        }
        with closing(cluster.admin()) as admin:
            for topic, offset in cuts.items():
                admin.delete_records({TopicPartition(topic, 0): offset})


def any_written(cluster: Cluster) -> bool:
    return bool(_manifests(cluster))
