"""Merges backlogs of mail and feedback by timestamp, so that neither runs far ahead.

Feedback that ran ahead would tire of waiting for its mail. Mail that ran ahead would be scored by
a model that lacks older labels, and could push their mail out of the store.
"""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

BATCH_RECORDS = 1000  # of each kind, which keeps a transaction well within its timeout
# News of other workers comes twice a second, so a worker may lead them by this many records.
LEAD_RECORDS = 20_000
# What was promised and has not come in so many batches, such as a producer's open transaction or a
# dead worker's backlog, holds nothing up any longer.
PATIENCE_BATCHES = 100


@dataclass
class _Partition:
    is_mail: bool
    has_more: bool  # on the broker, beyond what is held
    held: list[Any] = field(default_factory=list)
    reached: float = -math.inf  # the latest timestamp of the last poll
    last_active: int = 0


class Pacer:
    """Holds polled records back until they are due."""

    def __init__(self) -> None:
        self._partitions: dict[Hashable, _Partition] = {}
        self._others: dict[str, tuple[int, int | None, int | None]] = {}
        # For mail and for feedback: the latest timestamp and the size of what was released lately.
        self._released: dict[bool, deque[tuple[float, int]]] = {True: deque(), False: deque()}
        self._batches = 0

    def assign(self, partitions: Iterable[tuple[Hashable, bool, bool]]) -> None:
        """Start afresh with (partition, whether it carries mail, whether it has a backlog)."""
        self._partitions = {
            name: _Partition(is_mail, has_more, last_active=self._batches)
            for name, is_mail, has_more in partitions
        }

    def add(self, name: Hashable, records: list[Any], has_more: bool) -> None:
        """Hold a partition's polled records. `has_more` says whether the broker has more."""
        partition = self._partitions[name]
        partition.held += records
        partition.has_more = has_more
        partition.reached = max(record.timestamp for record in partition.held)

    def hear(self, worker: str, emails: int | None, feedback: int | None) -> None:
        """Note the timestamps of another worker's oldest unread mail and feedback."""
        self._others[worker] = (self._batches, emails, feedback)

    def holding(self) -> set[Hashable]:
        """The partitions that have records held back."""
        return {name for name, partition in self._partitions.items() if partition.held}

    def held_mail(self) -> list[Any]:
        """The records of mail that are held back."""
        return [record for p in self._partitions.values() if p.is_mail for record in p.held]

    def oldest_unread(self, is_mail: bool) -> float:
        """The timestamp of this worker's oldest unread mail or feedback, or infinity if none."""
        own = [p for p in self._partitions.values() if p.is_mail == is_mail]
        return min([self._frontier(is_mail), *(p.held[0].timestamp for p in own if p.held)])

    def release(
        self, labels_crowded: bool = False, mail_crowded: bool = False
    ) -> dict[Any, list[Any]]:
        """The records that are due, mail first. Call it once for each batch.

        When too many labels wait already, or too much mail is in memory, a backlog of mail goes
        first whatever its timestamps.
        """
        self._batches += 1
        self._forget_the_silent()
        feedback_at = min(self._frontier(is_mail=False), self._limit_by_others(is_mail=True))
        is_urgent = labels_crowded or mail_crowded
        due = self._take(is_mail=True, until=math.inf if is_urgent else feedback_at)
        mail_at, elsewhere = self.oldest_unread(is_mail=True), self._elsewhere(is_mail=True)
        until = min(mail_at, self._limit_by_others(is_mail=False))
        if not (labels_crowded and min(mail_at, elsewhere) < math.inf):
            due |= self._take(is_mail=False, until=until)
        return due

    def _forget_the_silent(self) -> None:
        since = self._batches - PATIENCE_BATCHES
        self._others = {name: heard for name, heard in self._others.items() if heard[0] > since}
        for partition in self._partitions.values():
            if partition.held:
                partition.last_active = self._batches
            elif partition.last_active <= since:
                partition.has_more = False

    def _frontier(self, is_mail: bool) -> float:
        """All records of this kind that are still on the broker come after this time."""
        own = (p for p in self._partitions.values() if p.is_mail == is_mail and p.has_more)
        return min((partition.reached for partition in own), default=math.inf)

    def _elsewhere(self, is_mail: bool) -> float:
        times = (emails if is_mail else feedback for _, emails, feedback in self._others.values())
        return min((t for t in times if t is not None), default=math.inf)

    def _limit_by_others(self, is_mail: bool) -> float:
        """No limit, until too much of this kind is ahead of the other kind on another worker."""
        theirs, ahead = self._elsewhere(not is_mail), self._released[is_mail]
        while ahead and (ahead[0][0] <= theirs or len(ahead) > LEAD_RECORDS):
            ahead.popleft()
        return theirs if sum(count for _, count in ahead) >= LEAD_RECORDS else math.inf

    def _take(self, is_mail: bool, until: float) -> dict[Any, list[Any]]:
        due, room = {}, BATCH_RECORDS
        waiting = [item for item in self._partitions.items() if item[1].held]
        for name, partition in sorted(waiting, key=lambda item: item[1].held[0].timestamp):
            if partition.is_mail != is_mail:
                continue
            # Live mail is never kept waiting for a backlog of labels.
            limit = math.inf if is_mail and not partition.has_more else until
            held = partition.held[:room]
            count = next(
                (i for i, record in enumerate(held) if record.timestamp > limit), len(held)
            )
            if count:
                due[name], partition.held = held[:count], partition.held[count:]
                self._released[is_mail].append((held[count - 1].timestamp, count))
                room -= count
        return due
