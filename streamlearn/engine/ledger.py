"""What was served and how it turned out: every figure that the service exports."""

import sqlite3

import msgspec
from msgspec import field

from streamlearn.engine.histogram import Histogram
from streamlearn.engine.silence_clock import SilenceState
from streamlearn.engine.store import format2
from streamlearn.engine.store.database import read_state
from streamlearn.filter.scoreboard import VERDICTS, Standings, Tally
from streamlearn.journal.clock import LONGEST_STEP_MS, JournalClock
from streamlearn.journal.entries import Backlog, Block, Origin, Rule, RuleChange
from streamlearn.journal.release import FIRST, Release
from streamlearn.journal.settings import DAY, HOUR, Settings

OUTCOMES = (
    *("joined", "duplicate", "corrected", "retracted"),
    *("overruled", "ambiguous", "unmatched", "invalid"),
)


class Freeze(msgspec.Struct, frozen=True):
    """A point of the journal at which the model was frozen, and the tally that stood there."""

    offset: int
    time: int
    digest: str | None  # of the model; None if it was still untrained, and so was not kept
    tally: Tally


class Reviewed(msgspec.Struct):
    """The reviewed part of the mail that was drawn with one chance."""

    tally: Tally = field(default_factory=Tally)
    unclear: int = 0  # the reviewer called it neither spam nor ham

    @property
    def count(self) -> int:
        """How many mails were reviewed."""
        return sum(self.tally.mails) + self.unclear


class RegretCounts(msgspec.Struct):
    """What the earlier model and the audit keep in the ledger."""

    next_freeze: int | None = None
    freezes: list[Freeze] = field(default_factory=list)  # the oldest first
    drawn: int = 0
    expired: int = 0  # drawn, and let go with no review
    reviewed: dict[float, Reviewed] = field(default_factory=dict)  # by the chance of the draw

    @property
    def earlier(self) -> Freeze | None:
        """The oldest freeze that kept a model. That model is the comparator."""
        return next((freeze for freeze in self.freezes if freeze.digest), None)


def _zeros(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, 0)


class Ledger(msgspec.Struct):
    """The fold's counts, and where it stands. Times are the journal's, in milliseconds."""

    offset: int = 0  # of the journal record in hand, or else the next one
    time: int = 0  # as `clock` has it
    clock: JournalClock = field(default_factory=JournalClock)
    running_time: int = 0  # the clock of labels that wait for their mail
    mail_backlog_until: int = 0
    last_lesson: int = 0
    epoch: int = 0
    name: str = ""  # random, to tell this journal's models from another's
    release: Release = FIRST  # of the engines that write the journal
    writers: dict[str, tuple[int, int]] = field(default_factory=dict)  # last sequence and time
    repeats: list[tuple[int, int]] = field(default_factory=list)  # offset and time of each skipped
    settings: Settings = field(default_factory=Settings)
    rules: dict[str, Rule] = field(default_factory=dict)  # by address or domain
    forgotten: dict[int, int] = field(default_factory=dict)  # block id at the time, by user's key
    standing_out: list[str] = field(default_factory=list)  # the model knows users only by key
    standings: Standings = field(default_factory=Standings)  # of the scoreboard
    learner_epoch: int = 0  # in which the present learner was chosen
    learner_offset: int = 0
    regret: RegretCounts = field(default_factory=RegretCounts)
    silence: SilenceState = field(default_factory=SilenceState)
    verdicts: dict[str, int] = field(default_factory=lambda: _zeros(*VERDICTS))
    labels: dict[str, int] = field(default_factory=lambda: _zeros(*OUTCOMES))
    gaps: dict[str, int] = field(default_factory=lambda: _zeros("emails", "feedback", "journal"))
    consumed: dict[str, int] = field(default_factory=dict)
    invalid_emails: int = 0
    unparsed_emails: int = 0
    not_understood: int = 0
    not_routed: int = 0
    receipts: int = 0
    evicted_by_cap: int = 0
    rollbacks: int = 0
    outgoing_emails: int = 0
    answer_lessons: int = 0
    replies: int = 0
    unencoded: dict[str, int] = field(default_factory=lambda: _zeros("missing", "failed", "late"))
    scores: Histogram = field(
        default_factory=lambda: Histogram.over(0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
    )
    label_delays: Histogram = field(
        default_factory=lambda: Histogram.over(1, 10, 60, 600, HOUR, 6 * HOUR, DAY, 7 * DAY)
    )

    def __post_init__(self) -> None:
        if not self.clock.time:  # as in formats 1 and 2
            self.clock = JournalClock.at(self.time)

    @property
    def coverage(self) -> float:
        """The share of the served mail that has a label."""
        return sum(self.standings.tally.mails) / max(sum(self.verdicts.values()), 1)

    def advance(self, offset: int, stamp: int) -> None:
        """Move to a journal record, which the wall clock has stamped."""
        if self.release.format < 3:  # its engines believed every stamp, and all folds must agree
            self.clock = JournalClock.at(max(stamp, self.time))
        else:
            self.clock.advance(offset, stamp)
            self.clock.forget_before(int(self.settings.journal_retention * 1000))
        if self.clock.time > self.mail_backlog_until:
            self.running_time += min(self.clock.time - self.time, LONGEST_STEP_MS)
        self.offset, self.time = offset, self.clock.time

    def note_backlog(self, backlog: Backlog) -> None:
        """Stop the labels' wait while a worker lags on mail, and silence while on feedback."""
        lately = self.clock.stamp - LONGEST_STEP_MS
        if backlog.emails is not None and backlog.emails < lately:
            self.mail_backlog_until = self.time + LONGEST_STEP_MS
        if backlog.feedback is not None and backlog.feedback < lately:
            self.silence.clock.note_unread_feedback(self.time)

    def accept(self, origin: Origin) -> bool:
        """Note a writer's record, and say whether it is new and not a repeat."""
        gone = self.clock.ago(int(self.settings.journal_retention * 1000))
        if origin.writer not in self.writers:
            self.writers = {name: last for name, last in self.writers.items() if last[1] >= gone}
        elif origin.sequence <= self.writers[origin.writer][0]:
            self.repeats = [repeat for repeat in self.repeats if repeat[1] >= gone]
            self.repeats.append((self.offset, self.time))
            return False
        self.writers[origin.writer] = origin.sequence, self.time
        return True

    def change_rule(self, change: RuleChange) -> None:
        """Set or remove a sender's rule."""
        if change.rule:
            self.rules[change.pattern] = change.rule
        else:
            self.rules.pop(change.pattern, None)

    def count_invalid(self, kind: str) -> None:
        """Count an `Invalid` entry."""
        if kind == "feedback":
            self.labels["invalid"] += 1
        elif kind == "not routed":
            self.not_routed += 1
        else:
            self.invalid_emails += 1
            if kind == "not understood":
                self.not_understood += 1
                self.verdicts["unsure"] += 1

    def count(self, block: Block) -> None:
        """Count the mails of a block, and their verdicts."""
        self.receipts += len(block.mails)
        verdicts, observe = self.verdicts, self.scores.observe
        for mail in block.mails:
            if (served := mail.served) is not None:
                verdicts[served.verdict] += 1
                observe(served.score)
                if served.unaided:
                    self.standings.count_served(served, block.epoch)
                if mail.refused is not None:
                    self.unparsed_emails += 1


def read_ledger(db: sqlite3.Connection) -> Ledger:
    """The ledger of the last checkpoint, or an empty one."""
    return decode_ledger(read_state(db, "ledger") or b"{}")


def decode_ledger(data: bytes) -> Ledger:
    """A stored ledger of any format."""
    ledger = msgspec.json.decode(data, type=Ledger)
    if not ledger.standings.lineups:
        ledger.standings = format2.standings_of(data)
    return ledger
