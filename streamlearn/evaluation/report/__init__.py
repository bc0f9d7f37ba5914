"""A run as one HTML page that needs no other file, no script and no network."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from streamlearn.evaluation.figures import Figures
from streamlearn.evaluation.history import History
from streamlearn.evaluation.ranking import tradeoff
from streamlearn.evaluation.report.plots import plots
from streamlearn.evaluation.summary import expert_table, headlines, percent, setting
from streamlearn.filter.scoreboard import LEARNER

_PAGE = files(__name__).joinpath("page.html").read_text(encoding="utf-8")
_PLOT = Template(files(__name__).joinpath("plot.html").read_text(encoding="utf-8"))
_WEIGHTS = "Each expert's share of the weighted vote. It moves as labels arrive."
_BOUNDS = """<h2>The learners and their guarantees</h2>
<p>Each plot shows what a learner's guarantee is about, on the labels that it was given, and the
most that this can be. A late label adds to the bound if the served prediction had gone stale by
then. The bound ends if the labels break the learner's assumptions. The bounds of winnow and
perceptron are worked out in hindsight, so they rise with the mistakes.</p>
<section>
{}</section>"""
_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)


def report_html(
    history: History, figures: Figures, title: str, campaign_at: int | None = None
) -> bytes:
    """Render a run as an HTML page in UTF-8.

    `title` says what mail was run, and `campaign_at` marks the start of a campaign in the plots.
    """
    drawn = plots(history, campaign_at)
    weights = drawn.pop("weights", "")
    bounds = "".join(
        _plot(f"{one.name if name == LEARNER else name} against its bound", one.in_words(), plot)
        for name, one in history.checkpoints()[-1].learners.items()
        if (plot := drawn.pop(f"bound of {name}"))
    )
    page = Template(_PAGE).substitute(
        title=escape(title),
        setting=escape(" ".join(setting(figures))),
        headlines="".join(
            f"<div><dt>{escape(name)}</dt><dd><b>{escape(value)}</b>{escape(note)}</dd></div>"
            for name, value, note in headlines(figures)
        ),
        experts=_table(expert_table(figures)),
        thresholds=_table(_threshold_table(history, figures)),
        bounds=bounds and _BOUNDS.format(bounds),
        weights=weights and _plot("Expert weights", _WEIGHTS, weights),
        **drawn,
    )
    return page.encode()


def _plot(title: str, text: str, plot: str) -> str:
    return _PLOT.substitute(title=escape(title), text=escape(text), plot=plot)


def _threshold_table(history: History, figures: Figures) -> list[Sequence[str]]:
    rows = history.rows()
    thresholds = np.union1d(_THRESHOLDS, figures.spam_threshold)
    _, *plain = tradeoff(history.blocking_scores(), rows["is_spam"], thresholds)
    outcomes = [
        ("This run", figures.mistakes["ham_lost"], figures.mistakes["spam_missed"]),
        *zip((f"Above {one:g}" for one in thresholds), *(n.tolist() for n in plain), strict=True),
    ]
    return [("Blocked", "Ham lost", "of ham", "Spam missed", "of spam")] + [
        (
            name,
            f"{lost:,}",
            percent(lost, figures.ham),
            f"{missed:,}",
            percent(missed, figures.spam),
        )
        for name, lost, missed in outcomes
    ]


def _table(rows: list[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{row(rows[0], 'th')}{''.join(row(cells, 'td') for cells in rows[1:])}</table>"
