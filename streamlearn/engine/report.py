"""The fold's figures at one moment, as /metrics and `streamlearn status` show them."""

from collections import Counter
from copy import deepcopy
from typing import TYPE_CHECKING

import msgspec

from streamlearn.engine.clock import JournalClock
from streamlearn.engine.formats.entries import Tick
from streamlearn.engine.formats.release import FIRST, Release
from streamlearn.engine.histogram import Histogram
from streamlearn.engine.journal import Journal
from streamlearn.engine.regret.report import RegretReport, regret_report
from streamlearn.engine.settings import Settings
from streamlearn.filter.learner_figures import LearnerFigures

if TYPE_CHECKING:
    from streamlearn.engine.fold import Fold


class Voter(msgspec.Struct):
    """An expert's or a shadow's wrong votes, and its share of the say."""

    mistakes: int
    weight: float | None  # None for a shadow
    say: float | None = None  # of an added model: the share of its disagreements that are right


class Report(msgspec.Struct, kw_only=True):
    """The exported figures. Mistakes are summed over all sets of experts so far."""

    journal_offset: int
    time: float
    epoch: int
    settings: Settings
    model_digest: str
    untrained: str | None  # why the filter still says `unsure` to everything
    last_lesson: float
    verdicts: dict[str, int]
    invalid_emails: int
    unparsed_emails: int
    scores: Histogram
    labels: dict[str, int]
    labels_waiting: int
    label_delays: Histogram
    labelled: dict[str, int]
    mistakes: dict[str, int]
    score_mistakes: int
    regret: float
    voters: dict[str, Voter]
    stored_emails: int
    store_bytes: int
    evicted: dict[str, int]
    gaps: dict[str, int]
    rollbacks: int
    rules: int = 0
    silent_lessons: int = 0
    release: Release = FIRST
    learner: LearnerFigures | None = None  # None while the built-in filter is the live model
    regrets: RegretReport | None = None  # None in the ticks of format 1
    clock: JournalClock | None = None  # None in the ticks of formats 1 and 2

    def as_tick(self) -> Tick:
        """The entry that carries it, without what `status` does not show."""
        brief = msgspec.structs.replace(self, regrets=self.regrets and self.regrets.brief())
        return Tick(msgspec.json.encode(brief))


def report_of(fold: "Fold") -> Report:
    """Copy the fold's figures, so that another thread may read them while it goes on."""
    ledger, mails, live = fold.ledger, fold.join.mails, fold.model
    accounts, model = ledger.accounts, live.filter
    wrong_votes: Counter[str] = Counter()
    for account in accounts:
        wrong_votes.update(account.wrong_votes)
    weights = dict(zip(model.expert_names, model.aggregator.weights.tolist(), strict=True))
    regrets = regret_report(ledger)
    says = {name: ledger.says.say(name) for name in ledger.says.records}
    return Report(
        journal_offset=ledger.offset,
        time=ledger.clock.stamp / 1000,
        epoch=ledger.epoch,
        settings=ledger.settings,
        model_digest=live.digest,
        untrained=model.untrained,
        last_lesson=ledger.last_lesson and ledger.clock.date_of(ledger.last_lesson) / 1000,
        verdicts=dict(ledger.verdicts),
        invalid_emails=ledger.invalid_emails,
        unparsed_emails=ledger.unparsed_emails,
        scores=deepcopy(ledger.scores),
        labels=dict(ledger.labels),
        labels_waiting=fold.join.early.count,
        label_delays=deepcopy(ledger.label_delays),
        labelled={
            "spam": sum(sum(account.spam_by_score) for account in accounts),
            "ham": sum(sum(account.ham_by_score) for account in accounts),
        },
        mistakes={
            "ham_lost": sum(account.ham_lost for account in accounts),
            "spam_missed": sum(account.spam_missed for account in accounts),
        },
        score_mistakes=sum(account.score_mistakes for account in accounts),
        regret=regrets.total.regret,
        voters={
            name: Voter(wrong_votes[name], weights.get(name), says.get(name))
            for name in accounts[-1].wrong_votes
        },
        stored_emails=mails.count,
        store_bytes=mails.size,
        evicted={
            "window": ledger.receipts - mails.count - ledger.evicted_by_cap,
            "cap": ledger.evicted_by_cap,
        },
        gaps=dict(ledger.gaps),
        rollbacks=ledger.rollbacks,
        rules=len(ledger.rules),
        silent_lessons=ledger.silence.lessons,
        release=ledger.release,
        learner=model.learner_figures,
        regrets=regrets,
        clock=ledger.clock.brief(),
    )


def last_report(journal: Journal) -> Report | None:
    """The report in the journal's latest tick, so that no fold is needed. None if it has none."""
    (first, end), span = journal.bounds(), 16
    while end > first:
        start, last = max(first, end - span), None
        for record in journal.read(start, end):
            last = next((entry for entry in record.entries if isinstance(entry, Tick)), last)
        if last:
            return msgspec.json.decode(last.report, type=Report)
        end, span = start, span * 2
    return None
