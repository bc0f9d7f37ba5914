"""Made-up histories of a service, a sample a minute, as input to `promtool test rules`."""

import json

from tests.deploy.files import RULE_FILE, promtool

AWAY = object()  # a series that is not exported at that minute


def steady(rate, start=0):
    return lambda minute: start + rate * minute


def turning(at, before, after, start=0):
    """Rises by `before` a minute, and from `at` on by `after`."""
    return lambda minute: start + before * min(minute, at) + after * max(minute - at, 0)


def becoming(at, before, after, until=None):
    return lambda minute: after if at <= minute < (until or minute + 1) else before


def latency(slow_share):
    name = "verdict_latency_seconds_bucket"
    quick = steady(500 * (1 - slow_share))
    bounds = {"1.0": quick, "30.0": quick, "300.0": steady(500), "+Inf": steady(500)}
    return {f'{name}{{le="{bound}"}}': count for bound, count in bounds.items()}


# A healthy service that has run for long: a reset or a first sample taken for a rise would show.
OLD = 10**6


def regret(comparator="threshold 0.8", advice="move the threshold", sample="labelled"):
    return f'regret_against{{sample="{sample}", comparator="{comparator}", advice="{advice}"}}'


FOLD = {
    'emails_total{verdict="ham"}': steady(600, OLD),
    'emails_total{verdict="spam"}': steady(400, OLD),
    'labels_total{outcome="joined"}': steady(100, OLD),
    'labels_total{outcome="unmatched"}': steady(2, OLD),
    'labelled_emails{label="ham"}': steady(60, OLD),
    'labelled_emails{label="spam"}': steady(40, OLD),
    'mistakes{kind="ham_lost"}': steady(0.2, OLD / 100),
    'mistakes{kind="spam_missed"}': steady(2, OLD / 50),
    "score_mistakes": steady(2, OLD / 50),
    'expert_mistakes{expert="winnow"}': steady(3, OLD / 10),
    'expert_mistakes{expert="logistic"}': steady(2.5, OLD / 100),
    'cost{sample="labelled"}': steady(4, OLD),
    'cost{sample="drawn"}': OLD,
    regret(): steady(0.5, OLD / 10),
    regret(sample="drawn"): OLD / 10,
    "trained": 1,
    "store_bytes": 4e9,
    "store_cap_bytes": 1e10,
    "snapshot_interval_seconds": 600,
    'gap_offsets_total{topic="emails"}': 0,
    "emails_not_understood_total": 0,
    "emails_not_routed_total": 0,
    'emails_unencoded_total{reason="late"}': OLD,
    'emails_unencoded_total{reason="missing"}': OLD,
    "journal_offset": steady(600, OLD),
}
OWN = {
    "up": 1,
    "ready": 1,
    "last_loop_timestamp_seconds": steady(60),
    "last_snapshot_timestamp_seconds": lambda minute: minute // 10 * 600,
    "snapshot_digest": lambda minute: 1000 + minute // 10,
    'lag_offsets{topic="emails"}': 20,
    "reloads_total": 0,
    "journal_damaged": 0,
    "journal_timestamp_seconds": steady(60),
    "hanging_transactions": 0,
    "drifts_total": 0,
    'set_aside{model="bayes"}': 0,
    **latency(0),
}


def _at(history, minute):
    return history(minute) if callable(history) else history


def worker(changes=None):
    return FOLD | OWN | (changes or {})


def two_workers(changes=None):
    return [worker(changes), worker(changes)]


def only(histories, present):
    """The same, but exported only in the minutes for which `present` holds."""
    return {
        name: lambda minute, history=history: _at(history, minute) if present(minute) else AWAY
        for name, history in histories.items()
    }


def restarted(histories, stop, start, caught_up):
    """Silent from `stop` to `start`, then without the fold's metrics until `caught_up`."""
    own = only({name: histories[name] for name in OWN}, lambda m: not stop <= m < start)
    fold = only(histories, lambda minute: not stop <= minute < caught_up)

    def from_zero(history):
        return lambda m: history(m) - history(start) if m >= start else history(m)

    counters = {name: from_zero(own[name]) for name in OWN if "_total" in name or "_bucket" in name}
    return (fold | own | counters) | {
        "up": becoming(stop, 1, 0, start),
        "ready": lambda m: AWAY if stop <= m < start else int(not start <= m < caught_up),
        "snapshot_digest": lambda m: 0 if start <= m < start + 15 else own["snapshot_digest"](m),
    }


def input_series(workers, minutes, job="streamlearn"):
    for number, histories in enumerate(workers):
        for key, history in histories.items():
            name, _, labels = key.removesuffix("}").partition("{")
            values = (_at(history, minute) for minute in range(minutes + 1))
            yield {
                "series": f"{'' if name == 'up' else 'streamlearn_'}{name}"
                f'{{job="{job}", instance="worker-{number}", {labels}}}',
                "values": " ".join("stale" if value is AWAY else f"{value:f}" for value in values),
            }


def expect(folder, series, results, **options):
    """`results` gives, for (query, minute), the labels of the samples; each has the value 1."""
    checks = [
        {
            "expr": query,
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": labels, "value": 1} for labels in samples],
        }
        for (query, minute), samples in results.items()
    ]
    run_checks(folder, series, promql_expr_test=checks, **options)


def run_checks(folder, series, rule_files=(RULE_FILE,), interval="1m", **checks):
    """`interval` is the time between samples, and between evaluations."""
    test = {"interval": interval, "input_series": list(series), **checks}
    settings = {"rule_files": list(map(str, rule_files)), "evaluation_interval": interval}
    file = folder / "cases.yml"
    file.write_text(json.dumps(settings | {"tests": [test]}))
    promtool("test", "rules", file)
