"""Brings a fold's database to a point from which the journal can be followed."""

import logging
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline import journal, snapshot
from streamlearn.pipeline.journal import Entry
from streamlearn.service import snapshots
from streamlearn.service.cluster import Cluster
from streamlearn.service.log_reader import LogReader
from streamlearn.service.snapshots import DamagedSnapshot, Manifest

log = logging.getLogger(__name__)

Pulse = Callable[[], None]  # called often in long work; it may raise to end the work


def decoded(record: Any) -> tuple[int, int, list[Entry]]:
    """A journal record's offset, time and entries."""
    return record.offset, record.timestamp, journal.decode(record.offset, record.value)


def journal_records(
    reader: LogReader, start: int, end: int, pulse: Pulse = lambda: None
) -> Iterator[tuple[int, int, list[Entry]]]:
    for record in reader.read(start, end):
        pulse()
        yield decoded(record)


def restore(
    cluster: Cluster,
    db: sqlite3.Connection,
    candidates: Iterable[Manifest],
    pulse: Pulse = lambda: None,
) -> Manifest | None:
    """Load the first of the snapshots that is whole, with its waiting mail from the journal."""
    for manifest in candidates:
        extent = manifest.extent
        with (
            tempfile.TemporaryFile() as file,
            closing(LogReader(cluster, cluster.journal)) as reader,
        ):
            try:
                snapshots.download(cluster, manifest, file)
            except DamagedSnapshot as error:
                log.error("%s", error)
                continue
            first, end = reader.bounds()
            if extent.offset > end:
                log.error("a snapshot lies past the journal's end, at offset %d", extent.offset)
                continue
            if first > extent.first_offset < extent.offset:
                log.warning("some mail that was waiting has passed out of the journal's retention")
            start = max(first, extent.first_offset)
            snapshot.load(db, file, extent, journal_records(reader, start, extent.offset, pulse))
        log.info("restored the snapshot at journal offset %d", extent.offset)
        return manifest
    return None


def refuse_to_start_empty(cluster: Cluster) -> None:
    """For when the journal's beginning is gone and no snapshot could be restored."""
    if snapshots.any_written(cluster):
        raise StreamlearnError(
            "every snapshot is damaged and the journal no longer reaches back to its start: run "
            f"from a state folder that has the model, or delete {cluster.snapshots} to start anew"
        )
