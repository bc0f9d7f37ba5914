"""The journal's own clock, which a wrong wall clock cannot lead astray.

Each record has a stamp from the broker's or the machine's wall clock. While a service runs, its
ticks keep the stamps seconds apart, and the journal's time moves with them. A longer step, in
either direction, means an outage or a wrong clock, and nothing at that moment tells which. So the
journal's time stands still across it, and the step is noted:

- Mail from before a step forward ages faster, until it has made up for the step.
- A step the other way, soon after, takes the first one back.

All of this follows from the stamps alone, so every fold agrees. Times are in milliseconds.
"""

from collections.abc import Iterator
from itertools import pairwise

import msgspec
from msgspec import field

LONGEST_STEP_MS = 60_000  # between the records of a service that runs
CATCH_UP = 24  # a clock that is ahead for an hour costs the oldest day of stored mail
SOON_MS = 24 * 3_600_000
RECENT_STEPS = 32  # that a new step may take back


class Step(msgspec.Struct, array_like=True):
    """A place in the journal where the wall clock's stamps leap."""

    offset: int  # of the first record after it
    time: int  # the journal's, at that record
    size: int  # negative if the clock went back
    net: int = 0  # the size, less what later steps have taken back
    takes_back: bool = False  # whether it is counted in an earlier step's `net`

    @property
    def outage(self) -> int:
        """How much time seems really to have passed."""
        return max(self.net, 0)


class JournalClock(msgspec.Struct):
    """Turns the records' stamps into the journal's time, and that back into dates.

    >>> clock, year = JournalClock.at(0), 365 * 86_400_000
    >>> for offset, stamp in enumerate([10_000, year + 10_000, year + 14_000, 14_000]):
    ...     clock.advance(offset, stamp)
    >>> clock.time, clock.date_of(12_001)
    (14002, 11999)
    """

    time: int = 0  # it never runs backwards
    stamp: int = 0  # the wall clock at that time
    began: int = 0  # earlier formats had no steps, so the times before this one are stamps
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def at(cls, stamp: int) -> "JournalClock":
        """A clock that begins at this stamp."""
        return cls(stamp, stamp, stamp)

    def advance(self, offset: int, stamp: int) -> None:
        """Move to a journal record. The clock waits out a small step back."""
        passed = stamp - self.stamp
        if abs(passed) > LONGEST_STEP_MS:
            self.time, self.stamp = self.time + 1, stamp  # so that each side has its own times
            self.steps.append(Step(offset, self.time, passed - 1))
            _net_off(self.steps[self._whole_from(len(self.steps) - RECENT_STEPS) :])
        elif passed > 0:
            self.time, self.stamp = self.time + passed, stamp

    def ago(self, span: int) -> int:
        """The time from which on a record is at most `span` old, with outages as far as made up."""
        age, time = 0, self.time
        for step, running, made_up in self._backwards():
            if age + running > span:
                break
            age, time = age + running + made_up, step.time
            if age > span:
                return time
        return time - (span - age)

    def is_catching_up(self, span: int) -> bool:
        """Whether the first `span` of some outage has yet to be made up."""
        return any(made_up < min(step.outage, span) for step, _, made_up in self._backwards())

    def age_of(self, time: int) -> int:
        """How long ago a time was, with all outages."""
        age = self.time - time
        for step in reversed(self.steps):
            if step.time <= time:
                break
            age += step.outage
        return age

    def date_of(self, time: int) -> int:
        """What the wall clock, as it is set now, showed at a time of the journal."""
        return time if time < min(self.began, self.stamp) else self.stamp - self.age_of(time)

    def time_of(self, offset: int, stamp: int) -> int:
        """The time of an earlier record, unless the clock was waiting out a small step back."""
        time = stamp + self.time - self.stamp
        for step in reversed(self.steps):
            if step.offset <= offset:
                break
            time += step.size
        return time

    def forget_before(self, span: int) -> None:
        """Drop the steps that are older than `span`."""
        horizon = self.ago(span)
        if self.steps and self.steps[0].time < horizon:
            old = sum(step.time < horizon for step in self.steps)
            del self.steps[: self._whole_from(old)]

    def brief(self) -> "JournalClock":
        """A copy with only the latest steps."""
        steps = [msgspec.structs.replace(step) for step in self.steps[-RECENT_STEPS:]]
        return msgspec.structs.replace(self, steps=steps)

    def _backwards(self) -> Iterator[tuple[Step, int, int]]:
        """Each step, how long the journal ran after it, and how much of its outage is made up."""
        age, time = 0, self.time
        for step in reversed(self.steps):
            running, time = time - step.time, step.time
            made_up = min(step.outage, CATCH_UP * (age + running))
            age += running + made_up
            yield step, running, made_up

    def _whole_from(self, index: int) -> int:
        """This index or an earlier one, so that no step is parted from one that takes it back."""
        while 0 < index < len(self.steps) and self.steps[index].takes_back:
            index -= 1
        return max(index, 0)


def _net_off(steps: list[Step]) -> None:
    """Set opposite steps against each other, the closest first.

    What is left counts at the earlier one, since a clock mostly goes wrong as its machine starts,
    and is put right while it runs.
    """
    for step in steps:
        step.net, step.takes_back = step.size, False
    while pairs := [pair for pair in pairwise(steps) if _are_opposite(*pair)]:
        first, second = min(pairs, key=lambda pair: pair[1].time - pair[0].time)
        first.net, second.net, second.takes_back = first.net + second.net, 0, True
        steps = [step for step in steps if abs(step.net) >= LONGEST_STEP_MS]


def _are_opposite(first: Step, second: Step) -> bool:
    """A clock that is wrong by more than a day may stay so for longer than a day."""
    soon = max(SOON_MS, min(abs(first.net), abs(second.net)))
    return first.net * second.net < 0 and second.time - first.time < soon
