"""Measures for how long a mail has gone unreported, leaving out times when no report could come."""

import msgspec
from msgspec import field

from streamlearn.journal.clock import LONGEST_STEP_MS


class SilenceClock(msgspec.Struct):
    """The journal's time without backlogs of feedback, or the outages that format 2 left in it."""

    pauses: list[tuple[int, int]] = field(default_factory=list)  # the start and end of each
    backlog_until: int = 0

    def advance(self, earlier: int, now: int) -> None:
        """Move from one journal record's time to the next one's."""
        start = earlier if earlier < self.backlog_until else earlier + LONGEST_STEP_MS
        if start < now:
            if self.pauses and self.pauses[-1][1] == start:
                start, _ = self.pauses.pop()
            self.pauses.append((start, now))

    def note_unread_feedback(self, now: int) -> None:
        """Stop the clock while a worker lags, since reports may be among what it has not read."""
        self.backlog_until = now + LONGEST_STEP_MS

    def stopped_lately(self, now: int) -> bool:
        """Whether the clock stands, or did so recently that a backlog may not be known yet."""
        resumed = max(self.backlog_until, self.pauses[-1][1] if self.pauses else 0)
        return resumed > 0 and now < resumed + LONGEST_STEP_MS

    def ago(self, span: int, now: int) -> int:
        """The journal's time at which this clock showed `span` less than it does now."""
        moment = now - span
        for start, end in reversed(self.pauses):
            if end <= moment:
                break
            moment -= end - start
        return moment

    def forget_before(self, time: int) -> None:
        """Drop the pauses that ended before any mail that still waits had come."""
        while self.pauses and self.pauses[0][1] < time:
            del self.pauses[0]


class SilenceState(msgspec.Struct):
    """The ledger's account of silent lessons. Only `lessons` depends on the labels."""

    clock: SilenceClock = field(default_factory=SilenceClock)
    next_block: int = 0  # the blocks before this one have fallen due, or are exempt
    allowance: int = 0  # thousandths of a mail that may still be taught
    recent: list[tuple[int, int]] = field(default_factory=list)  # journal offset and block taught
    lessons: int = 0  # how many mails have changed the model
