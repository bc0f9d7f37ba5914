"""What was served and how it turned out: every figure that the service exports."""

import math
import sqlite3

import msgspec
from msgspec import field

from streamlearn.engine.clock import LONGEST_STEP_MS, JournalClock
from streamlearn.engine.formats.entries import Backlog, Block, Origin, Rule, RuleChange
from streamlearn.engine.formats.release import FIRST, Release
from streamlearn.engine.histogram import Histogram
from streamlearn.engine.regret.counts import RegretCounts
from streamlearn.engine.regret.tally import Voters
from streamlearn.engine.settings import DAY, HOUR, Settings
from streamlearn.engine.silence_clock import SilenceState
from streamlearn.engine.store.database import read_state
from streamlearn.filter import Served
from streamlearn.filter.say import Says

VERDICTS = ("spam", "ham", "unsure")
OUTCOMES = (
    *("joined", "duplicate", "corrected", "retracted"),
    *("overruled", "ambiguous", "unmatched", "invalid"),
)
THRESHOLDS = 128  # a power of two, so that a score's step on this grid is exact


class Account(msgspec.Struct):
    """The mistakes made on labelled mail under one set of experts."""

    experts: tuple[str, ...]
    shadows: tuple[str, ...] = ()
    first_epoch: int = 0
    ham_lost: int = 0
    spam_missed: int = 0
    wrong_votes: dict[str, int] = field(default_factory=dict)
    spam_by_score: list[int] = field(default_factory=lambda: [0] * (THRESHOLDS + 1))
    ham_by_score: list[int] = field(default_factory=lambda: [0] * (THRESHOLDS + 1))

    def __post_init__(self) -> None:
        self.wrong_votes = dict.fromkeys(self.experts + self.shadows, 0) | self.wrong_votes

    def charge(self, served: Served, label: bool | None, previous: bool | None = None) -> None:
        """Count what was served against its label, taking back the count for the previous one."""
        if previous is not None:
            self._count(served, previous, -1)
        if label is not None:
            self._count(served, label, 1)

    def _count(self, served: Served, is_spam: bool, step: int) -> None:
        by_score = self.spam_by_score if is_spam else self.ham_by_score
        by_score[math.ceil(served.score * THRESHOLDS)] += step
        if is_spam and served.verdict != "spam":
            self.spam_missed += step
        if not is_spam and served.verdict == "spam":
            self.ham_lost += step
        right_votes = (1 << len(self.wrong_votes)) - 1 if is_spam else 0
        if wrong := served.votes ^ right_votes:
            for bit, name in enumerate(self.wrong_votes):
                self.wrong_votes[name] += step * (wrong >> bit & 1)

    @property
    def score_mistakes(self) -> int:
        """The mistakes of `score > 1/2`."""
        above = THRESHOLDS // 2 + 1
        return sum(self.spam_by_score[:above]) + sum(self.ham_by_score[above:])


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
    accounts: list[Account] = field(default_factory=list)
    says: Says = field(default_factory=Says)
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
    receipts: int = 0
    evicted_by_cap: int = 0
    rollbacks: int = 0
    scores: Histogram = field(
        default_factory=lambda: Histogram.over(0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
    )
    label_delays: Histogram = field(
        default_factory=lambda: Histogram.over(1, 10, 60, 600, HOUR, 6 * HOUR, DAY, 7 * DAY)
    )

    def __post_init__(self) -> None:
        if not self.clock.time:  # as in formats 1 and 2
            self.clock = JournalClock.at(self.time)

    def account_at(self, epoch: int) -> int:
        """The index of the account of the mail that an epoch served."""
        return max(i for i, account in enumerate(self.accounts) if account.first_epoch <= epoch)

    def voters_at(self, epoch: int) -> Voters:
        """The experts and shadows that voted in an epoch."""
        account = self.accounts[self.account_at(epoch)]
        return Voters(account.experts, account.shadows)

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

    def count(self, block: Block) -> None:
        """Count the mails of a block, and their verdicts."""
        self.receipts += len(block.mails)
        verdicts, observe = self.verdicts, self.scores.observe
        for mail in block.mails:
            if (served := mail.served) is not None:
                verdicts[served.verdict] += 1
                observe(served.score)
                if served.unaided:
                    experts, shadows = self.voters_at(block.epoch)
                    self.says.count(served, experts + shadows)
                if mail.refused is not None:
                    self.unparsed_emails += 1


def read_ledger(db: sqlite3.Connection) -> Ledger:
    """The ledger of the last checkpoint, or an empty one."""
    return msgspec.json.decode(read_state(db, "ledger") or b"{}", type=Ledger)
