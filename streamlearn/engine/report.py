"""The fold's figures at one moment, as /metrics and `streamlearn status` show them."""

from copy import deepcopy
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from streamlearn.engine.audit import AuditFigures, audit_figures
from streamlearn.engine.histogram import Histogram
from streamlearn.filter.limit import HamLoss
from streamlearn.filter.regret import Regret, leader, regrets, switches
from streamlearn.filter.scoreboard import Tally
from streamlearn.journal.base import Journal
from streamlearn.journal.clock import JournalClock
from streamlearn.journal.entries import Tick
from streamlearn.journal.release import FIRST, Release
from streamlearn.journal.settings import Settings
from streamlearn.models.figures import LearnerFigures

if TYPE_CHECKING:
    from streamlearn.engine.fold import Fold


class Voter(msgspec.Struct):
    """An expert's or a shadow's wrong votes, and its share of the say."""

    mistakes: int
    weight: float | None  # None for a shadow
    say: float | None = None  # of an added model: the share of its disagreements that are right
    figures: LearnerFigures | None = None  # of an added model: its bound, and any trouble


class RegretReport(msgspec.Struct, frozen=True):
    """The leaders, the audit, and by sample (`labelled` or `drawn`) the cost and every regret."""

    total: Regret
    recent: Regret  # since `recent_since`, when the earlier model was frozen, or else the same
    recent_since: float | None
    audit: AuditFigures
    costs: dict[str, float]
    against: dict[str, list[Regret]] = {}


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
    not_understood: int = 0
    not_routed: int = 0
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
    held_back: dict[str, dict[str, int]] = {}  # labelled mail that it knew too little to block
    silent_lessons: int = 0
    outgoing_emails: int = 0
    answer_lessons: int = 0
    replies: int = 0  # to outgoing mail, which could not be junked
    release: Release = FIRST
    learner: LearnerFigures | None = None  # None while the built-in filter is the live model
    regrets: RegretReport | None = None  # None in the ticks of format 1
    clock: JournalClock | None = None  # None in the ticks of formats 1 and 2
    standing_out: list[str] = []  # users who contradict the model far more than honest ones do
    probation: int = 0  # the reviews that it needs before it blocks mail
    ham_loss: HamLoss | None = None
    unencoded: dict[str, int] = {}  # mails that were judged without the encoder, by reason

    def as_tick(self) -> Tick:
        """The entry that carries it, without what `status` does not show."""
        brief = self.regrets and replace(self.regrets, against={})
        return Tick(msgspec.json.encode(replace(self, regrets=brief)))


def report_of(fold: "Fold") -> Report:
    """Copy the fold's figures, so that another thread may read them while it goes on."""
    ledger, mails, live = fold.ledger, fold.join.mails, fold.model
    model, tally, trust = live.filter, ledger.standings.tally, ledger.standings.trust
    weights = dict(zip(model.expert_names, model.aggregator.weights.tolist(), strict=True))
    says, added = {name: trust.say(name) for name in trust.records}, model.added_figures
    regret, wrong = regret_report(fold), tally.wrong_votes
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
        not_understood=ledger.not_understood,
        not_routed=ledger.not_routed,
        scores=deepcopy(ledger.scores),
        labels=dict(ledger.labels),
        labels_waiting=fold.join.early.count,
        label_delays=deepcopy(ledger.label_delays),
        labelled=tally.labelled,
        mistakes=tally.mistakes,
        held_back=tally.held_back,
        score_mistakes=tally.score_mistakes,
        regret=regret.total.regret,
        voters={
            name: Voter(wrong.get(name, 0), weights.get(name), says.get(name), added.get(name))
            for name in model.ensemble.lineup.names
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
        outgoing_emails=ledger.outgoing_emails,
        answer_lessons=ledger.answer_lessons,
        replies=ledger.replies,
        release=ledger.release,
        learner=model.learner_figures,
        regrets=regret,
        probation=model.probation,
        ham_loss=model.ham_loss,
        unencoded=dict(ledger.unencoded),
        clock=ledger.clock.brief(),
        standing_out=live.standing_out,
    )


def regret_report(fold: "Fold") -> RegretReport:
    """Price the fold's counts with the settings in force."""
    ledger, ham_cost = fold.ledger, fold.ledger.settings.ham_cost
    tally, freeze = ledger.standings.tally, ledger.regret.earlier
    since = ledger.clock.date_of(freeze.time) / 1000 if freeze else None
    frozen_at = f"{datetime.fromtimestamp(since, UTC):%Y-%m-%dT%H:%M:%SZ}" if since else "TIME"
    choices = switches(fold.model.filter, frozen_at)
    drawn = sum((reviewed.tally for reviewed in ledger.regret.reviewed.values()), Tally())
    samples = {"labelled": tally, "drawn": drawn}
    against = {name: regrets([(one, 1)], choices, ham_cost) for name, one in samples.items()}
    total = leader(against["labelled"])
    recent = leader(regrets([(tally - freeze.tally, 1)], choices, ham_cost)) if freeze else total
    return RegretReport(
        total=total.on_coverage(ledger.coverage),
        recent=recent.on_coverage(ledger.coverage),
        recent_since=since,
        audit=audit_figures(ledger.regret, choices, ham_cost),
        costs={name: one.cost(ham_cost) for name, one in samples.items()},
        against=against,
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
