"""How a service is doing, read from its journal, so that it can be asked with every worker down."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from streamlearn.engine.report import Report, last_report
from streamlearn.journal.base import Journal
from streamlearn.journal.log import JournalDamaged


class SnapshotSummary(msgspec.Struct):
    """When a snapshot was taken, at which journal offset, and how large it is."""

    time: float
    journal_offset: int
    bytes: int


class Status(msgspec.Struct):
    """All that `streamlearn status` shows."""

    instance: str
    time: float
    workers: int
    lag: dict[str, int]
    report: Report | None  # the leader's last; None if no worker has got that far
    snapshots: list[SnapshotSummary]
    damage: str | None = None  # what is wrong with an embedded journal, and what to do


def status_of(
    journal: Journal, instance: str, workers: int, lag: dict[str, int], note: Path | None = None
) -> Status:
    """Join what the journal tells to what only the front end knows: its workers and their lag.

    A running server checks its journal, which takes long, and writes any damage to `note`.
    """
    report, manifests, damage = None, [], None
    try:
        report, manifests = last_report(journal), journal.snapshots.newest_first()
        if workers and note:
            with suppress(FileNotFoundError):
                damage = note.read_text() or "the journal is damaged: see the server's log"
        else:
            journal.verify()
    except JournalDamaged as error:
        damage = str(error)
    date_of = report.clock.date_of if report and report.clock else int
    snapshots = [
        SnapshotSummary(
            date_of(manifest.extent.time) / 1000,
            manifest.extent.offset,
            sum(part.size for part in manifest.parts),
        )
        for manifest in manifests
    ]
    return Status(instance, time.time(), workers, lag, report, snapshots, damage)
