"""What the dashboard shows: its rows, their panels, and how to read each."""

from collections.abc import Mapping
from dataclasses import dataclass

WINDOW = "$window"  # what "recent" means; the reader chooses it


@dataclass(frozen=True)
class Panel:
    title: str
    reading: str
    queries: Mapping[str, str]  # by legend
    unit: str = "short"
    stacked: bool = False


def metric(name: str, *matchers: str) -> str:
    return "streamlearn_" + name + "{" + ", ".join(['job="$job"', *matchers]) + "}"


def fold(series: str, by: str = "job") -> str:
    """Every worker exports the whole service's figure, so a sum would count it once for each."""
    return f"max by ({by}) ({series})"


def recent(series: str, by: str = "job") -> str:
    """The change of a fold gauge. A correction can lower one, which rate() takes for a reset."""
    return fold(f"delta({series}[{WINDOW}])", by)


def recent_count(series: str, by: str = "job") -> str:
    return fold(f"increase({series}[{WINDOW}])", by)


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def extreme(which: str, expression: str) -> str:
    """The "max" or "min" since the last point. On a month's view points are hours apart."""
    return f"{which}_over_time(({expression})[$__rate_interval:])"


def risen(name: str) -> str:
    """Whether a count has risen since the last point, even if the service was stopped meanwhile."""
    now, before = (f"{metric(name)}[1d]{offset}" for offset in ("", " offset $__interval"))
    return f"(max(last_over_time({now})) - max(last_over_time({before}))) > 0"


def recent_lead(name: str, by: str) -> str:
    """How many fewer mistakes than the filter a voter made, over the mail that both have seen.

    A lead can be negative, so the largest among workers would be that of one just started.
    """
    lead = f"{fold(metric('score_mistakes'))} - on () group_right {fold(metric(name), by)}"
    return f"delta(({lead})[{WINDOW}:])"


def mistakes(kind: str, label: str) -> dict[str, str]:
    wrong = metric("mistakes", f'kind="{kind}"')
    labelled = metric("labelled_emails", f'label="{label}"')
    # Corrections also take mail out of a class, which must not blank the line in a wave of them.
    among = f"{recent(labelled)} > {recent(wrong)} or {recent(wrong)}"
    return {
        "recent": f"{recent(wrong)} / (({among}) > 0)",
        "all time": f"{fold(wrong)} / ({fold(labelled)} > 0)",
    }


def audited(name: str, *matchers: str) -> dict[str, str]:
    """An estimate and the ends of its interval, for each mail that the reviews stand for."""
    figures, covered = fold(metric(name, *matchers), "bound"), fold(metric("audit_covered_emails"))
    return {"{{bound}}": f"{figures} / on () group_left () ({covered} > 0)"}


def quantiles(buckets: str) -> dict[str, str]:
    shares = {"median": 0.5, "90%": 0.9, "99%": 0.99}
    return {name: f"histogram_quantile({share}, {buckets})" for name, share in shares.items()}


def scores_up_to(bound: str) -> str:
    return recent_count(metric("score_bucket", f'le="{bound}"'))


SCORED = recent_count(metric("score_count"))
LABELLED = metric("labelled_emails")
# A regret can fall, so the workers are merged before its change is taken.
REGRETS = fold(metric("regret_against", 'sample="labelled"'), "comparator, advice")
RECENT_REGRETS = f"delta(({REGRETS})[{WINDOW}:])"

ROWS = {
    "Is it working?": [
        Panel(
            "Traffic by verdict",
            "Mails a second. Unsure mail is delivered. If all of it is unsure, the filter has not "
            "yet learned from both spam and ham.",
            {"{{verdict}}": fold(rate(metric("emails_total")), "verdict")},
            stacked=True,
        ),
        Panel(
            "Ham lost",
            "Of the mail labelled ham, the share that was called spam. This is the costly "
            "mistake, and should stay near zero. A sudden rise can also mean wrong labels.",
            mistakes("ham_lost", "ham"),
            "percentunit",
        ),
        Panel(
            "Spam missed",
            "Of the mail labelled spam, the share that was delivered, unsure mail included. It "
            "rises with a new campaign, and should fall again as labels arrive.",
            mistakes("spam_missed", "spam"),
            "percentunit",
        ),
        Panel(
            "Label coverage",
            "Mails labelled for each mail scored. Mistakes are counted on labelled mail alone, "
            "and people mostly report mistakes: the lower this is, the more the two panels to the "
            "left overstate. Late labels can lift the recent line over 100%.",
            {
                "recent": f"sum by (job) ({recent(LABELLED, 'job, label')}) / ({SCORED} > 0)",
                "all time": f"sum by (job) ({fold(LABELLED, 'job, label')})"
                f" / ({fold(metric('score_count'))} > 0)",
            },
            "percentunit",
        ),
    ],
    "Is it learning?": [
        Panel(
            "Recent regret",
            "The cost that each change would have saved on the mail labelled in the window. Zero "
            "is good. Trust it only where label coverage is high: if people report just the "
            "mistakes, every change looks like a gain.",
            {"{{advice}}": f"clamp_min(max by (advice) ({RECENT_REGRETS}), 0)"},
        ),
        Panel(
            "Regret and its leader",
            "The cost of the verdicts served, less that of the best comparator in hindsight, in "
            "total and over the last day or two. The legend names the comparator, and what to do "
            "if its line keeps climbing.",
            {
                "{{span}}: {{comparator}} ({{advice}}: {{options}})": fold(
                    metric("regret_leader"), "span, comparator, advice, options"
                )
            },
        ),
        Panel(
            "The learners against their bounds",
            "The mistakes of each --learner, --shadow and --expert, or its regret if that is what "
            "it bounds, under its own guarantee. Late labels raise a bound. Those of winnow and "
            "perceptron are worked out in hindsight, so they rise with the mistakes.",
            {
                "{{learner}}": " or ".join(
                    fold(metric(f"learner_{name}"), "learner") for name in ("regret", "mistakes")
                ),
                "{{learner}}: bound": fold(metric("learner_bound"), "learner") + " < Inf",
            },
        ),
    ],
    "What does the audit find?": [
        Panel(
            "Ham lost, by audit",
            "The share of all mail that was ham and was blocked, estimated from the reviews of "
            "mail drawn by lot, with its 95% interval. It is empty until --audit is set and "
            "someone has run `streamlearn review`.",
            audited("audit_mistakes", 'kind="ham_lost"'),
            "percentunit",
        ),
        Panel(
            "Spam missed, by audit",
            "The share of all mail that was spam and was delivered, estimated likewise. More "
            "reviews narrow the interval.",
            audited("audit_mistakes", 'kind="spam_missed"'),
            "percentunit",
        ),
        Panel(
            "Regret for each mail, by audit",
            "What the best comparator would have saved on each mail. If the lower end is above "
            "zero, the gain is no accident of the lot. `status` names the comparator.",
            audited("audit_regret"),
        ),
        Panel(
            "Drawn mail",
            "Mail drawn by lot so far. If it expires, the estimates say nothing of that stretch: "
            "review more often, or lower --audit.",
            {"{{state}}": fold(metric("audit_emails"), "state")},
            stacked=True,
        ),
    ],
    "Experts": [
        Panel(
            "Expert weights",
            "Each expert's share of the aggregator's trust, which moves to those that err least. "
            "Without --expert or --learner, the built-in filter has it all.",
            {"{{expert}}": fold(metric("expert_weight"), "expert")},
            "percentunit",
            stacked=True,
        ),
        Panel(
            "Recent mistakes",
            "Wrong votes on the mail labelled in the window. The filter should be among the "
            "lowest. If all lines rise together, the mail or the labels have changed.",
            {
                "the filter": recent(metric("score_mistakes")),
                "{{expert}}": recent(metric("expert_mistakes"), "expert"),
            },
        ),
        Panel(
            "Shadows against the filter",
            "How many fewer mistakes than the filter each shadow made in the window. One that "
            "stays above zero is worth promoting. Empty if there is no shadow.",
            {"{{shadow}}": recent_lead("shadow_mistakes", "shadow")},
        ),
    ],
    "Labels and scores": [
        Panel(
            "Label delay",
            "From a mail's verdict to its label, estimated from wide buckets. The filter repeats "
            "a mistake for about this long. Keep it well inside the label window.",
            quantiles(recent_count(metric("label_delay_seconds_bucket"), "le")),
            "s",
        ),
        Panel(
            "Label outcomes",
            "Labels a second. Nearly all should be joined. Unmatched, ambiguous and invalid ones "
            "teach nothing.",
            {"{{outcome}}": fold(rate(metric("labels_total")), "outcome")},
            stacked=True,
        ),
        Panel(
            "Score distribution",
            "The share of recent mail in each band of scores. A sure filter has nearly all in the "
            "lowest and the highest band; a growing middle is mail it does not know.",
            {
                "0 to 0.1": f"{scores_up_to('0.1')} / ({SCORED} > 0)",
                "0.1 to 0.5": f"({scores_up_to('0.5')} - {scores_up_to('0.1')}) / ({SCORED} > 0)",
                "0.5 to 0.9": f"({scores_up_to('0.9')} - {scores_up_to('0.5')}) / ({SCORED} > 0)",
                "0.9 to 1": f"1 - {scores_up_to('0.9')} / ({SCORED} > 0)",
            },
            "percentunit",
            stacked=True,
        ),
        Panel(
            "Drift",
            "How often in the window the mean score changed by more than chance. It needs no "
            "labels, so it moves before the mistakes do. Compare it with its own usual level.",
            {"changes": recent_count(metric("drifts_total"))},
        ),
    ],
    "Is it keeping up?": [
        Panel(
            "Lag",
            "Kafka offsets not yet read: of all workers for mail and labels, of the slowest for "
            "the journal. It should return to about zero after a burst.",
            {
                "{{topic}}": extreme(
                    "max", "sum by (topic) (" + metric("lag_offsets", 'topic!="journal"') + ")"
                ),
                "journal": extreme("max", "max(" + metric("lag_offsets", 'topic="journal"') + ")"),
            },
        ),
        Panel(
            "Verdict latency",
            "From a mail's Kafka timestamp until its verdict is committed. It includes waiting, "
            "so it rises with the lag.",
            quantiles(f"sum by (le) ({rate(metric('verdict_latency_seconds_bucket'))})"),
            "s",
        ),
        Panel(
            "Store size",
            "Mail kept for labels to come. It levels off after one label window. At the cap the "
            "oldest mail goes early, and its labels end as unmatched.",
            {"stored": fold(metric("store_bytes")), "cap": fold(metric("store_cap_bytes"))},
            "decbytes",
        ),
    ],
    "Workers": [
        Panel(
            "Workers",
            "The two lines should be one. A worker that answers but is not ready is catching up "
            "or cannot reach Kafka.",
            {
                "answering": extreme("min", 'sum(up{job="$job"}) or vector(0)'),
                "ready": extreme("min", f"sum({metric('ready')}) or vector(0)"),
            },
        ),
        Panel(
            "Waiting labels",
            "Labels that came before their mail. A few are normal. A steady climb means that "
            "their ids match no mail, and shows well before they count as unmatched.",
            {"waiting": fold(metric("labels_waiting"))},
        ),
        Panel(
            "Faults",
            "Counts for the window, all normally zero. The workers' logs say more, and the "
            "dead-letters topic says what was wrong with an invalid record.",
            {
                "invalid email records": recent_count(metric("emails_invalid_total")),
                "records not routed": recent_count(metric("emails_not_routed_total")),
                "mails not encoded": (
                    f"sum(max by (reason) (increase({metric('emails_unencoded_total')}[{WINDOW}])))"
                ),
                "mails not parsed": recent_count(metric("emails_unparsed_total")),
                "reconnects": f"sum(increase({metric('reconnects_total')}[{WINDOW}]))",
                "reloads": f"sum(increase({metric('reloads_total')}[{WINDOW}]))",
            },
        ),
        Panel(
            "Snapshot age",
            "A saw tooth that drops at each snapshot interval. If it keeps climbing, a worker "
            "that loses its disk takes longer to return.",
            {
                "age": extreme(
                    "max", f"time() - (max({metric('last_snapshot_timestamp_seconds')}) > 0)"
                )
            },
            "s",
        ),
    ],
}

# Drawn across every panel.
EVENTS = {
    "Rollback": risen("rollbacks_total"),
    "New epoch": risen("epoch"),
}
