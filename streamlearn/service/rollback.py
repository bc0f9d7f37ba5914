"""Rebuilds the model as it would be without some labels, and hands it to the workers.

The work is done here, from a snapshot and the journal, so the workers only swap one model for
another and verdicts go on.
"""

import sqlite3
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from streamlearn.errors import StreamlearnError
from streamlearn.filter import SpamFilter
from streamlearn.pipeline.database import open_database
from streamlearn.pipeline.fold import Fold
from streamlearn.pipeline.journal import Entry, Label, ModelPart, Rollback
from streamlearn.service import snapshots
from streamlearn.service.cluster import Cluster
from streamlearn.service.follower import Follower
from streamlearn.service.log_reader import LogReader
from streamlearn.service.recovery import journal_records, restore
from streamlearn.service.topics import require_service
from streamlearn.service.writer import Notes


@dataclass(frozen=True)
class Request:
    """Times are seconds since 1970, and a label's time is when it reached the journal."""

    before: float
    relearn: bool = False
    except_source: str | None = None
    except_periods: tuple[tuple[float, float], ...] = ()

    def skips(self, label: Label, time: float) -> bool:
        """Of the labels since `before`. A source and periods together skip what is in both."""
        if not self.relearn:
            return True
        source = "auto" if label.automatic else "user"
        in_period = any(start <= time < end for start, end in self.except_periods)
        return (
            bool(self.except_source or self.except_periods)
            and self.except_source in (None, source)
            and (in_period or not self.except_periods)
        )


class Rebuild:
    """A private fold of the journal that leaves out what the request skips."""

    def __init__(
        self, cluster: Cluster, request: Request, db: sqlite3.Connection, reader: LogReader
    ) -> None:
        self._cluster, self._request, self._reader = cluster, request, reader
        self.counts: Counter[str] = Counter()
        first, _ = reader.bounds()
        kept = [m for m in snapshots.newest_first(cluster) if m.extent.offset >= first]
        self.snapshot = restore(
            cluster, db, (m for m in kept if m.extent.time < request.before * 1000)
        )
        if self.snapshot is None and first > 0:
            raise StreamlearnError(
                "no snapshot from before that time is left; `streamlearn status` lists those kept"
            )
        self.lacks_mail = bool(self.snapshot and self.snapshot.extent.first_offset < first)
        self._fold = Fold(db)
        self._catch_up()

    def publish(self) -> None:
        """Returns once the rollback is in the journal, where every worker will meet it."""
        self._catch_up()
        with closing(Notes(self._cluster)) as notes:
            for entry in self._fold.as_rollback(uuid.uuid4().hex):
                notes.send_and_wait(entry)

    def _catch_up(self) -> None:
        fold, (_, end) = self._fold, self._reader.bounds()
        for offset, time, entries in journal_records(self._reader, fold.ledger.offset, end):
            if time >= self._request.before * 1000:
                entries = [entry for entry in entries if self._keeps(entry, time / 1000)]
            fold.apply(offset, time, entries)

    def _keeps(self, entry: Entry, time: float) -> bool:
        if isinstance(entry, Label):
            skipped = self._request.skips(entry, time)
            self.counts["skipped" if skipped else "relearned"] += 1
            return not skipped
        self.counts["rollbacks"] += isinstance(entry, Rollback)
        return not isinstance(entry, Rollback | ModelPart)


@contextmanager
def _scratch(cluster: Cluster) -> Iterator[tuple[sqlite3.Connection, LogReader]]:
    require_service(cluster)
    with (
        tempfile.TemporaryDirectory(prefix="streamlearn-") as folder,
        closing(open_database(Path(folder) / "state.sqlite")) as db,
        closing(LogReader(cluster, cluster.journal)) as reader,
    ):
        yield db, reader


@contextmanager
def rebuilt(cluster: Cluster, request: Request) -> Iterator[Rebuild]:
    """Nothing changes in the service unless the rebuild is published."""
    with _scratch(cluster) as (db, reader):
        yield Rebuild(cluster, request, db, reader)


def current_model(cluster: Cluster) -> SpamFilter:
    """The model that the workers have now, without the operator's added experts."""
    with _scratch(cluster) as (db, reader):
        follower = Follower(cluster, db)
        follower.catch_up(reader)
        return SpamFilter.from_bytes(follower.fold.learner.model.to_bytes())
