"""Rebuilds the model as it would be without some labels, and hands it to the engines.

The work is done in a private fold, from a snapshot and the journal. The engines only swap one model
for another, so verdicts go on.
"""

import sqlite3
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from streamlearn.engine.fold import Fold
from streamlearn.engine.live_model import Models
from streamlearn.engine.restore import restore
from streamlearn.engine.store.database import scratch_database
from streamlearn.errors import StreamlearnError
from streamlearn.journal.base import Journal
from streamlearn.journal.clock import JournalClock
from streamlearn.journal.entries import Entry, Label, ModelSwap, Sent
from streamlearn.journal.log import read_range
from streamlearn.journal.release import require_upgraded
from streamlearn.journal.snapshot_format import Manifest
from streamlearn.usernames import user_key

LOOK_BACK = 100  # offsets, to find a record among Kafka's markers and aborted transactions


@dataclass(frozen=True)
class RollbackRequest:
    """Which labels to forget. Times are seconds since 1970, at which labels reached the journal."""

    before: float
    relearn: bool = False
    except_source: str | None = None
    except_periods: tuple[tuple[float, float], ...] = ()
    except_users: tuple[str, ...] = ()

    def skips(self, label: Label, time: float) -> bool:
        """Whether to skip a label that came after `before`.

        A source, periods and users together skip only what is in all of them.
        """
        source = "auto" if label.automatic else "user"
        return not self.relearn or self._excepts(source, time, label.user)

    def skips_silence(self, time: float) -> bool:
        """Whether to skip the silent lessons of a time. Periods alone skip only labels."""
        named = self.except_source == "silence" and self._excepts("silence", time)
        return time >= self.before and (named or not self.relearn)

    def skips_answers(self, time: float, user: int) -> bool:
        """Whether to skip an answer that came after `before`, from the user with this key."""
        name = next((name for name in self.except_users if user_key(name) == user), None)
        return not self.relearn or self._excepts("answer", time, name)

    def _excepts(self, source: str, time: float, user: str | None = None) -> bool:
        in_period = any(start <= time < end for start, end in self.except_periods)
        return (
            bool(self.except_source or self.except_periods or self.except_users)
            and self.except_source in (None, source)
            and (user in self.except_users or not self.except_users)
            and (in_period or not self.except_periods)
        )


class Rebuild:
    """A private fold of the journal that leaves out what the request skips.

    Attributes
    ----------
    snapshot
        The snapshot that it started from, or None for the journal's beginning.
    counts
        Labels `relearned` and `skipped`, `answers` skipped, and how often it undoes a `rollback`
        or an `import`.
    lacks_mail
        Whether some mail of that time has left the journal, so that its labels teach nothing.
    approximate
        Whether it reaches back before an upgrade, so that the present rule relearns old labels.
    """

    def __init__(
        self, journal: Journal, request: RollbackRequest, db: sqlite3.Connection, models: Models
    ) -> None:
        self._journal, self._request = journal, request
        self.counts: Counter[str] = Counter()
        first, end = journal.bounds()
        kept = [m for m in journal.snapshots.newest_first() if m.extent.offset >= first]
        start = kept[-1].extent.offset - LOOK_BACK if kept and first > 0 else 0
        self._clock, self._dated = _clock_over(journal, max(first, start), end), end
        earlier = (m for m in kept if self.date_of(m) < request.before)
        self.snapshot = restore(journal, db, earlier)
        if self.snapshot is None and first > 0:
            raise StreamlearnError(
                "no snapshot from before that time is left; `streamlearn status` lists those kept"
            )
        self.lacks_mail = bool(self.snapshot and self.snapshot.extent.first_offset < first)
        self.approximate = False
        self._fold = Fold(db, models)
        self._catch_up()

    def date_of(self, snapshot: Manifest) -> float:
        """When a snapshot was taken, in seconds since 1970."""
        offset = snapshot.extent.offset
        start = max(self._journal.bounds()[0], offset - LOOK_BACK)
        last = deque(read_range(self._journal.log, start, offset), maxlen=1)
        return (
            self._date(last[0].offset, last[0].timestamp) if last else snapshot.extent.time / 1000
        )

    def _date(self, offset: int, stamp: int) -> float:
        """When a record really came, though the clock may have been wrong then."""
        return self._clock.date_of(self._clock.time_of(offset, stamp)) / 1000

    def publish(self) -> None:
        """Returns once the rollback is in the journal, where every engine will meet it."""
        self._catch_up()
        self._journal.append(self._fold.as_swap("rollback"))

    def _catch_up(self) -> None:
        fold, (_, end) = self._fold, self._journal.bounds()
        for offset, stamp, entries in self._journal.read(fold.ledger.offset, end):
            if offset >= self._dated:
                self._clock.advance(offset, stamp)
            if (date := self._date(offset, stamp)) >= self._request.before:
                entries = [self._as_kept(one, date) for one in entries if self._keeps(one, date)]
            fold.apply(offset, stamp, entries, not self._request.skips_silence(date))
        require_upgraded(fold.ledger.release)

    def _as_kept(self, entry: Entry, time: float) -> Entry:
        if not isinstance(entry, Sent) or entry.answers is None:
            return entry
        skipped = any(self._request.skips_answers(time, key) for key in (entry.user, entry.account))
        self.counts["answers"] += skipped
        return replace(entry, answers=None) if skipped else entry

    def _keeps(self, entry: Entry, time: float) -> bool:
        match entry:
            case Label():
                skipped = self._request.skips(entry, time)
                self.counts["skipped" if skipped else "relearned"] += 1
                return not skipped
            case ModelSwap(reason="import") if self._request.relearn:
                return True
            case ModelSwap(reason="upgrade"):
                # Its model has learned the labels that are to be skipped.
                self._fold.ledger.release, self.approximate = entry.release, True
                return False
            case ModelSwap():
                self.counts[entry.reason] += 1
                return False
        return True


def _clock_over(journal: Journal, start: int, end: int) -> JournalClock:
    """A clock that knows all the steps among these records, whichever release wrote them."""
    clock = JournalClock()
    for number, record in enumerate(read_range(journal.log, start, end)):
        if number == 0:
            clock = JournalClock(record.timestamp, record.timestamp)
        clock.advance(record.offset, record.timestamp)
    return clock


@contextmanager
def rebuilt(
    journal: Journal, request: RollbackRequest, models: Models | None = None
) -> Iterator[Rebuild]:
    """Work out a rollback. Nothing changes for the engines unless it is published."""
    with scratch_database() as db:
        yield Rebuild(journal, request, db, models or Models())
