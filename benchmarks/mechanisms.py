"""Each mechanism of the rule and its limit, turned off in turn: on its case and on usual mail."""

from dataclasses import replace
from functools import cache
from statistics import mean
from unittest.mock import patch

import click

from benchmarks import evasions
from benchmarks.accuracy import stream
from benchmarks.feedback import NEXT, enron
from streamlearn.evaluation.feedback import SILENCE, Regime
from streamlearn.filter import BuiltinScorer, limit
from tests.support import feedback, starts
from tests.support.evasions import caught
from tests.support.feedback import ENRON, corpus_stream, figures_of, of_class
from tests.support.starts import STARTS, UNRESCUED, on_stream, on_streams

NEVER = 1e9


def cell(figures):
    return "{:.2f}%, {:.1f}%, {:.3f}".format(*figures)


def ordinary():
    return cell(on_streams(enron(), STARTS["1,000 labelled, then reports"], draws=1))


def from_start(title):
    return title, lambda: cell(on_streams(enron(), STARTS[title]))


def unrescued(name, title):
    return f"{name}: {title}, no rescues", lambda: cell(on_stream(name, UNRESCUED[title]))


def wrong_labels():
    return cell(feedback.settled(enron(), Regime(wrong=0.05), draws=1))


def unreported():
    return cell(feedback.settled(enron(), replace(feedback.NO_REPORTS, first=100), draws=1))


def purged_junk():
    runs = []
    for own in enron():
        kept = feedback.with_junk_purged(own[:3400])
        mixed = feedback.interleaved(of_class(kept, False), of_class(kept, True))
        runs.append(feedback.frozen_run(mixed, own[3400:4400]))
    return cell(figures_of(runs))


@cache
def padded(name):
    return feedback.flood(corpus_stream(name), corpus_stream(name), "400 characters on each side")


def flood():
    return cell(figures_of(feedback.flooded(corpus_stream(name), padded(name)) for name in ENRON))


def labelled_flood():
    cases = ((corpus_stream(name), padded(name)[:1000]) for name in ENRON)
    return cell(figures_of(feedback.frozen_run(s[:2000] + f, s[2000:3000]) for s, f in cases))


def slow_campaign():
    """Silence seldom learns a campaign before its first report, so it takes many draws to show."""
    pairs = [(corpus_stream(name), corpus_stream(NEXT[name])) for name in ENRON]
    runs = ((*pair, True, 0.1, 25, SILENCE, seed) for pair in pairs for seed in range(8))
    return f"{mean(feedback.newcomer_mistakes(*run) for run in runs):.1f} mistakes"


def filler():
    evasions.trained.cache_clear()
    forms = (
        (evasions.trained(n), stream(n), "visible filler", stream("spamassassin")) for n in ENRON
    )
    return f"{mean(caught(*form) for form in forms):.1f}% caught"


def html_ham():
    return f"{mean(starts.unfamiliar_html(seed)[0] for seed in range(3)):.0f}% blocked"


def young():
    names = (*ENRON, "spamassassin")
    runs = (feedback.young(corpus_stream(n), 50, 50, seed) for n in names for seed in range(5))
    return cell(figures_of(runs))


FILLER = "Visible filler", filler
# The constants that turn each off: the rule's in lower case, and the limit's in capitals.
MECHANISMS = {
    "Naive Bayes": ({"bayes": 0}, from_start("100 labelled, then reports")),
    "Logistic regression": ({"rate": 0}, from_start("Every mail labelled, 100 mails late")),
    "Skipping easy labels": ({"enough": 30}, from_start("Every mail labelled, 100 mails late")),
    "Counting errors more": ({"surprise": 0}, unrescued("spamassassin, shuffled", "100 labelled")),
    "Larger steps for reports": ({"report": 1}, from_start("Reports and 100 reviews")),
    "Doubt": ({"doubt": 0}, ("5% of labels wrong", wrong_labels)),
    "Patience": ({"patience": NEVER}, ("A labelled flood", labelled_flood)),
    "The bonus for rare spam": ({"rare_bonus": 0}, ("A purged Junk folder", purged_junk)),
    "Passages": ({"decisive": NEVER}, FILLER),
    "The handicap of footers": ({"footer": 0}, from_start("Every mail labelled, 100 mails late")),
    "Silence": ({"silent_weight": 0}, from_start("100 labelled, then reports")),
    "Starting ham from silence": ({"least_ham": 0}, from_start("Only reports")),
    "Skipping atypical spam": ({"atypical": 0}, unrescued("enron1", "100 labelled")),
    "Skipping doubtful mail": ({"doubtful": 0}, ("100 labelled, no reports", unreported)),
    "The pause in a flood": ({"flood": 1}, ("A flood", flood)),
    "Remembering reports": ({"alike": NEVER}, ("A slow campaign", slow_campaign)),
    "Probation": (
        {"VOUCHERS": 0, "MOST_WRONG": NEVER},
        unrescued("spamassassin, shuffled", "30 labelled"),
    ),
    "Its extension": ({"MOST_WRONG": NEVER}, unrescued("enron1", "100 junked, 100 reviews")),
    "Caution with little ham": ({"GROWN_HAM": 0}, ("50 ham and 50 spam", young)),
    "Caution with mostly spam": (
        {"MOST_IMBALANCE": 1},
        unrescued("spamassassin, 75% spam", "300 labelled"),
    ),
    "Holding atypical spam": ({"ATYPICAL_SHARE": 1e-9}, ("Unfamiliar HTML ham", html_ham)),
    "Holding more while young": (
        {"YOUNG_GAP": NEVER},
        unrescued("spamassassin, shuffled", "100 labelled"),
    ),
}


def without(changes, *cases):
    of_limit = {name: value for name, value in changes.items() if name.isupper()}
    of_rule = {name: value for name, value in changes.items() if name.islower()}
    constants = BuiltinScorer.constants._replace(**of_rule)
    with patch.object(BuiltinScorer, "constants", constants), patch.dict(vars(limit), of_limit):
        return [case() for case in cases]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MECHANISMS)))
def main(names):
    print(
        "| Mechanism | Its case | With it | Without | Ordinary mail, without |\n" + "|---" * 5 + "|"
    )
    print(f"| All are on | | | | {ordinary()} |")
    for name in names or MECHANISMS:
        changes, (title, case) = MECHANISMS[name]
        cells = name, title, case(), *without(changes, case, ordinary)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
