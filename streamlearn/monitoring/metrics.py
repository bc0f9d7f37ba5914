"""The Prometheus metrics. No label value ever comes from a mail."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from streamlearn.engine.histogram import Histogram
from streamlearn.engine.report import RegretReport, Report
from streamlearn.models.figures import LearnerFigures

Values = float | tuple[str, Mapping[str, float]]  # a number, or a label's name and its values


@dataclass
class WorkerFigures:
    """What differs from one worker to the next. Its dicts are replaced, never changed."""

    ready: bool = False
    last_loop: float = 0.0
    lag: Mapping[str, int] = field(default_factory=dict)
    reconnects: int = 0
    reloads: int = 0
    drifts: int = 0
    scoring_errors: int = 0
    hanging_transactions: int = 0
    journal_damaged: bool = False
    last_snapshot: float = 0.0
    snapshot_digest: str = "0"
    set_aside: Mapping[str, bool] = field(default_factory=dict)
    latency: Histogram = field(
        default_factory=lambda: Histogram.over(0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 5, 30, 300)
    )


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, text: str, values: Values
) -> Metric:
    if not isinstance(values, tuple):
        return kind(f"streamlearn_{name}", text, value=values)
    family = kind(f"streamlearn_{name}", text, labels=[values[0]])
    for label, value in values[1].items():
        family.add_metric([label], value)
    return family


def _counter(name: str, text: str, values: Values) -> Metric:
    return _family(CounterMetricFamily, name, text, values)


def _gauge(name: str, text: str, values: Values) -> Metric:
    return _family(GaugeMetricFamily, name, text, values)


def _table(
    name: str, text: str, labels: str, rows: Iterable[tuple[float, *tuple[str, ...]]]
) -> Metric:
    """A gauge with several labels. A row is a value, and then the labels' values."""
    family = GaugeMetricFamily(f"streamlearn_{name}", text, labels=labels.split())
    for value, *names in rows:
        family.add_metric(names, value)
    return family


def _histogram(name: str, text: str, histogram: Histogram) -> Metric:
    bounds = [*(str(bound) for bound in histogram.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(f"streamlearn_{name}", text, buckets, histogram.total)


def _as_number(digest: str) -> int:
    return int(digest[:12], 16)  # 48 bits, which a float holds exactly


def fold_metrics(report: Report) -> Iterator[Metric]:
    """The metrics that are the same on every worker. What a correction can lower is a gauge."""
    experts = {name: voter for name, voter in report.voters.items() if voter.weight is not None}
    shadows = {name: voter for name, voter in report.voters.items() if voter.weight is None}
    yield _counter("emails", "Mails, by their verdict.", ("verdict", report.verdicts))
    yield _counter("emails_invalid", "Email records sent to dead letters.", report.invalid_emails)
    yield _counter("emails_unparsed", "Mails scored from their raw bytes.", report.unparsed_emails)
    yield _counter("emails_not_understood", "Records with no message.", report.not_understood)
    yield _counter("emails_not_routed", "Records too large for their route.", report.not_routed)
    text = "Mails judged without the encoder."
    yield _counter("emails_unencoded", text, ("reason", report.unencoded))
    yield _histogram("score", "The scores served.", report.scores)
    yield _counter("labels", "Feedback records, by their outcome.", ("outcome", report.labels))
    yield _gauge("labels_waiting", "Labels waiting for their mail.", report.labels_waiting)
    standing_out = len(report.standing_out)
    yield _gauge("users_standing_out", "Users who keep contradicting the model.", standing_out)
    yield _histogram("label_delay_seconds", "From a mail to its label.", report.label_delays)
    yield _gauge("labelled_emails", "Served mails that have a label.", ("label", report.labelled))
    yield _gauge("mistakes", "Wrong verdicts on labelled mail.", ("kind", report.mistakes))
    yield _gauge("score_mistakes", "Mistakes of score > 1/2.", report.score_mistakes)
    yield _gauge(
        "expert_mistakes",
        "An expert's wrong votes on labelled mail.",
        ("expert", {name: voter.mistakes for name, voter in experts.items()}),
    )
    yield _gauge(
        "expert_weight",
        "An expert's share of the aggregator's weight.",
        ("expert", {name: voter.weight or 0 for name, voter in experts.items()}),
    )
    yield _gauge(
        "shadow_mistakes",
        "A shadow's wrong votes on labelled mail.",
        ("shadow", {name: voter.mistakes for name, voter in shadows.items()}),
    )
    yield _gauge(
        "say",
        "A cautious estimate of the share of an added model's disagreements that are right.",
        ("model", {name: one.say for name, one in report.voters.items() if one.say is not None}),
    )
    added = {name: one.figures for name, one in report.voters.items() if one.figures}
    yield from learner_metrics(
        added | ({report.learner.name: report.learner} if report.learner else {})
    )
    if report.regrets:
        yield from regret_metrics(report.regrets)
        yield from audit_metrics(report.regrets)
    yield _counter("silent_lessons", "Unlabelled mails that taught.", report.silent_lessons)
    yield _counter("outgoing_emails", "Mails that users sent.", report.outgoing_emails)
    yield _counter("answer_lessons", "Answered mails that taught.", report.answer_lessons)
    yield _counter("replies", "Replies to users' mail, which are not junked.", report.replies)
    yield _gauge("trained", "1 once both spam and ham are learned.", report.untrained is None)
    yield _gauge("probation_reviews", "Reviews needed before mail is blocked.", report.probation)
    if loss := report.ham_loss:
        yield _gauge("ham_loss_sampled", "Ham in the fair sample of --max-ham-loss.", loss.ham)
        yield _gauge("ham_loss_above_limit", "Those that were above the limit.", loss.above)
        yield _gauge("ham_loss_bound", "The most that can have been above it.", loss.bound)
        yield _gauge("ham_loss_limit", "The score up to which it holds mail back.", loss.limit)
    yield _gauge("stored_emails", "Mails that a label can still reach.", report.stored_emails)
    yield _gauge("store_bytes", "Size of the stored mail.", report.store_bytes)
    yield _gauge("store_cap_bytes", "Cap on the stored mail.", report.settings.store_cap)
    yield _counter("evicted_emails", "Mails let go from the store.", ("reason", report.evicted))
    yield _counter("gap_offsets", "Offsets lost to retention unread.", ("topic", report.gaps))
    interval = report.settings.snapshot_interval
    yield _gauge("snapshot_interval_seconds", "Time between snapshots.", interval)
    yield _counter("rollbacks", "Times the model was rolled back.", report.rollbacks)
    yield _gauge("epoch", "Rises with each change of settings and each model swap.", report.epoch)
    yield _gauge("journal_timestamp_seconds", "The newest journal record's stamp.", report.time)
    yield _gauge("journal_offset", "The next journal record to fold.", report.journal_offset)
    yield _gauge("model_digest", "Checksum of the model.", _as_number(report.model_digest))


def learner_metrics(learners: Mapping[str, LearnerFigures]) -> Iterator[Metric]:
    """The figures of the learner and of each added model. An own model's may differ by worker."""
    for figure, text in (
        ("mistakes", "A learner's mistakes on labelled mail."),
        ("regret", "Its mistakes less its best comparator's, if that is bounded."),
        ("bound", "The most that its regret, or else its mistakes, can be."),
        ("stale", "The part of its bound that late labels have added."),
        ("errors", "Mails and labels that it skipped after an error."),
    ):
        unknown = math.inf if figure == "bound" else None
        values = {name: getattr(one, figure) for name, one in learners.items()}
        values = {name: unknown if value is None else value for name, value in values.items()}
        if known := {name: value for name, value in values.items() if value is not None}:
            yield _gauge(f"learner_{figure}", text, ("learner", known))


def regret_metrics(report: RegretReport) -> Iterator[Metric]:
    """The cost of the verdicts, and the regret to the leader and to each comparator."""
    text = "The cost of the verdicts served, less the best comparator's."
    yield _gauge("regret", text, report.total.regret)
    leaders = {"total": report.total, "recent": report.recent}
    yield _table(
        "regret_leader",
        "The regret to the best comparator, in total and over the last day or two.",
        "span comparator advice options",
        (
            (one.regret, span, one.comparator, one.advice, one.options)
            for span, one in leaders.items()
        ),
    )
    yield _table(
        "regret_against",
        "The regret to each comparator, on all labelled mail and on reviewed draws.",
        "sample comparator advice",
        (
            (one.regret, sample, one.comparator, one.advice)
            for sample, found in report.against.items()
            for one in found
        ),
    )
    yield _gauge("cost", "The cost of the verdicts served.", ("sample", report.costs))


def audit_metrics(report: RegretReport) -> Iterator[Metric]:
    """The drawn mail, and the estimates that its reviews give."""
    audit = report.audit
    yield _gauge("audit_emails", "Mails drawn by lot, by their state.", ("state", audit.mails))
    text = "About how many served mails the reviews stand for."
    yield _gauge("audit_covered_emails", text, audit.covered)
    kinds = {"ham_lost": audit.ham_lost, "spam_missed": audit.spam_missed}
    yield _table(
        "audit_mistakes",
        "Wrong verdicts among the covered mails: an estimate and its 95% interval.",
        "kind bound",
        ((value, kind, end) for kind, one in kinds.items() for end, value in one._asdict().items()),
    )
    yield _gauge(
        "audit_regret",
        "The regret on the covered mails: an estimate and its 95% interval.",
        ("bound", audit.regret._asdict()),
    )


def worker_metrics(figures: WorkerFigures) -> Iterator[Metric]:
    """The metrics that each worker has of its own."""
    yield _gauge("ready", "1 while caught up and in the consumer group.", figures.ready)
    yield _gauge("last_loop_timestamp_seconds", "When the loop last turned.", figures.last_loop)
    yield _gauge("lag_offsets", "Offsets that this worker has yet to read.", ("topic", figures.lag))
    yield _histogram(
        "verdict_latency_seconds", "From a record's timestamp to its verdict.", figures.latency
    )
    yield _counter("reconnects", "Times the Kafka clients were replaced.", figures.reconnects)
    yield _gauge(
        "hanging_transactions",
        "Partitions that an unfinished Kafka transaction has blocked for too long.",
        figures.hanging_transactions,
    )
    yield _gauge("journal_damaged", "1 if journal.sqlite is damaged.", figures.journal_damaged)
    yield _counter("scoring_errors", "Mails that passed unmarked.", figures.scoring_errors)
    yield _counter("reloads", "Snapshots loaded because the model differed.", figures.reloads)
    yield _counter("drifts", "Changes that ADWIN saw in the mean score.", figures.drifts)
    yield _gauge(
        "last_snapshot_timestamp_seconds", "Time of the newest snapshot.", figures.last_snapshot
    )
    yield _gauge(
        "snapshot_digest",
        "Checksum of this worker's model when a snapshot was last due, or 0.",
        _as_number(figures.snapshot_digest),
    )
    yield _gauge(
        "set_aside",
        "1 if an added model or the learner is no longer called.",
        ("model", figures.set_aside),
    )


class _Collector:
    def __init__(self, report: Callable[[], Report | None], figures: WorkerFigures | None) -> None:
        self._report, self._figures = report, figures

    def collect(self) -> Iterator[Metric]:
        if (report := self._report()) is not None:
            yield from fold_metrics(report)
        if self._figures is not None:
            yield from worker_metrics(self._figures)


def registry_for(
    report: Callable[[], Report | None], figures: WorkerFigures | None = None
) -> CollectorRegistry:
    """A registry of all metrics. Scrapes call `report`, which must give a ready-made one."""
    registry = CollectorRegistry()
    registry.register(_Collector(report, figures))
    ProcessCollector(registry=registry)
    return registry
