"""The report's plots, as inline SVG. Each has a bounded number of points, however long the run."""

from collections.abc import Callable
from functools import partial
from html import escape
from io import StringIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from streamlearn.evaluation.history import History
from streamlearn.evaluation.ranking import Counts, Flags, reliability, tradeoff
from streamlearn.filter.scoreboard import VERDICTS

POINTS = 500
STRETCHES = 60
INK, GREY, LOST, MISSED = "#1c2430", "#7a8494", "#d1495b", "#2f78b7"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, which can be searched and read aloud
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}


def plots(history: History, campaign_at: int | None) -> dict[str, str]:
    """Draw every plot, and return each one's SVG under its name. A learner's is `bound of NAME`."""
    over_time: dict[str, Callable[[Axes, History], None]]
    over_time = {"mistakes": _mistakes, "recent": _recent, "regret": _regret}
    if len(history.model.expert_names) > 1:
        over_time["weights"] = _weights
    for name in history.checkpoints()[-1].learners:
        over_time[f"bound of {name}"] = partial(_guarantee, name)
    by_score = {"roc": _roc, "reliability": _reliability, "threshold_curves": _thresholds}

    def timeline(axes: Axes) -> None:
        axes.set(xlabel="mails scored", xlim=(0, history.mails))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        if campaign_at is not None:
            axes.axvline(campaign_at, color=INK, linestyle=":", label="new campaign")

    return {
        name: _svg(name, draw, history, timeline if name in over_time else None)
        for name, draw in (over_time | by_score).items()
    }


def _svg(
    name: str,
    draw: Callable[[Axes, History], None],
    history: History,
    finish: Callable[[Axes], None] | None,
) -> str:
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": name}):
        figure = Figure(figsize=(5.8, 3.5), layout="constrained")
        axes = figure.subplots()
        draw(axes, history)
        if finish:
            finish(axes)
        if entries := len(axes.get_legend_handles_labels()[1]):
            columns = 2 if entries == 4 else 3
            figure.legend(loc="outside lower center", ncols=columns)
        text = StringIO()
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=no_metadata)
    label = escape(name.replace("_", " "))
    return f'<svg role="img" aria-label="Plot: {label}"' + text.getvalue().partition("<svg")[2]


def _steps(mails: int, most: int) -> Counts:
    return np.linspace(0, mails, min(mails, most) + 1).round().astype(np.intp)


def _running_total(happened: Flags, steps: Counts) -> Counts:
    return np.searchsorted(np.flatnonzero(happened), steps)


def _running_mistakes(history: History) -> tuple[Counts, Counts, dict[str, Counts]]:
    """Some positions, and the mistakes before each: the filter's at 1/2, and each voter's."""
    rows, steps = history.rows(), _steps(history.mails, POINTS)
    voters = {name: _running_total(wrong, steps) for name, wrong in history.wrong_votes().items()}
    return steps, _running_total((rows["score"] > 0.5) != rows["is_spam"], steps), voters


def _mistakes(axes: Axes, history: History) -> None:
    steps, own, voters = _running_mistakes(history)
    axes.plot(steps, own, color=INK, linewidth=2.6, label=f"filter: {own[-1]:,}")
    for name, totals in voters.items() if len(voters) > 1 else ():
        axes.plot(steps, totals, label=f"{name}: {totals[-1]:,}")
    worst = max(totals[-1] for totals in voters.values())
    axes.set(ylabel="mistakes so far", ylim=(0, 1 + 1.05 * min(max(worst, own[-1]), 4 * own[-1])))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _recent(axes: Axes, history: History) -> None:
    is_spam, steps = history.rows()["is_spam"], _steps(history.mails, STRETCHES)
    blocked = history.rows()["verdict"] == VERDICTS.index("spam")
    lost = np.diff(_running_total(blocked & ~is_spam, steps))
    missed = np.diff(_running_total(~blocked & is_spam, steps))
    axes.stairs(lost + missed, steps, baseline=lost, fill=True, color=MISSED, label="spam missed")
    axes.stairs(lost, steps, fill=True, color=LOST, label="ham lost")
    axes.axvspan(0, history.untrained, color="#e4e6ea", zorder=0, label="untrained")
    axes.set(ylabel=f"mistakes per {steps[1]:,} mails")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _regret(axes: Axes, history: History) -> None:
    points = history.checkpoints()
    mails = [point.mails for point in points]
    best = list(map(history.best_regrets, points))
    lines = {advice: [regrets[advice] for regrets in best] for advice in best[0]}
    regret = np.max(list(lines.values()), axis=0)
    axes.plot(mails, regret, color=INK, linewidth=4, alpha=0.3, label=f"regret: {regret[-1]:,.0f}")
    for advice, line in lines.items():
        axes.plot(mails, line, label=f"{advice}: {line[-1]:,.0f}")
    top = max(regret.max(), 10)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(ylabel="cost that it would have saved", ylim=(-0.6 * top, 1.1 * top))


def _guarantee(name: str, axes: Axes, history: History) -> None:
    points = [(one.mails, one.learners[name]) for one in history.checkpoints()]
    mails, learners = zip(*points, strict=True)
    last = learners[-1]
    label = f"{last.measure}: {last.measured:,.1f}"
    axes.plot(mails, [one.measured for one in learners], color=INK, linewidth=2.6, label=label)
    bounds = np.array([one.bound for one in learners], np.float64)  # None leaves a gap
    label = "no bound" if last.bound is None else f"bound: {last.bound:,.1f}"
    axes.plot(mails, bounds, color=LOST, linewidth=2, label=label)
    if last.stale and last.bound is not None:
        prompt = bounds - [one.stale for one in learners]
        axes.plot(mails, prompt, color=GREY, linestyle="--", label="bound without delay")
    axes.set(ylabel=f"{last.measure} so far")


def _weights(axes: Axes, history: History) -> None:
    mails, weights = zip(*((one.mails, one.weights) for one in history.checkpoints()), strict=True)
    axes.stackplot(mails, np.transpose(weights), labels=history.model.expert_names, alpha=0.85)
    axes.set(ylabel="weight", ylim=(0, 1))


def _roc(axes: Axes, history: History) -> None:
    rows = history.rows()
    scores, is_spam = rows["score"], rows["is_spam"]
    _, lost, missed = tradeoff(scores, is_spam)
    ham, spam = lost[0], missed[-1]
    if not (ham and spam):
        axes.text(0.5, 0.5, "This needs both spam and ham.", ha="center")
        axes.set_axis_off()
        return
    # Matplotlib leaves out the points that would not show.
    axes.plot(100 * lost / ham, 100 * missed / spam, color=INK, linewidth=2)
    marks = {0.5: MISSED, history.model.spam_threshold: LOST}
    _, lost, missed = tradeoff(scores, is_spam, np.array(list(marks)))
    for (threshold, color), x, y in zip(marks.items(), lost / ham, missed / spam, strict=True):
        label = f"score above {threshold:g}"
        axes.plot(100 * x, 100 * y, "o", color=color, label=label, clip_on=False)
    # Good filters differ in the corner, so the axes are logarithmic down to about one mail.
    for axis, set_scale, mails in (
        (axes.xaxis, axes.set_xscale, ham),
        (axes.yaxis, axes.set_yscale, spam),
    ):
        set_scale("symlog", linthresh=10 ** np.ceil(np.log10(100 / mails)), linscale=0.5)
        axis.set_major_formatter("{x:g}%")
    axes.set(xlabel="ham lost", ylabel="spam missed", xlim=(0, 100), ylim=(0, 100))


def _reliability(axes: Axes, history: History) -> None:
    rows = history.rows()
    bands = reliability(rows["score"], rows["is_spam"])
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", label="calibrated")
    low, high = bands.interval()
    axes.vlines(bands.mean_score, low, high, color=MISSED, alpha=0.5, label="95% interval")
    axes.plot(bands.mean_score, bands.spam_share, "o", color=INK, label="this run")
    for mails, x, y in zip(bands.mails, bands.mean_score, high, strict=True):
        axes.text(x, y + 0.03, f"{mails:,}", ha="center", size=8)
    axes.set(xlabel="mean score", ylabel="share that is spam", ylim=(-0.04, 1.1))


def _thresholds(axes: Axes, history: History) -> None:
    ticks = [0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
    thresholds = 1 / (1 + np.geomspace(99, 1 / 999, POINTS))
    _, lost, missed = tradeoff(history.blocking_scores(), history.rows()["is_spam"], thresholds)
    axes.plot(thresholds, lost, color=LOST, linewidth=2, label="ham lost")
    axes.plot(thresholds, missed, color=MISSED, linewidth=2, label="spam missed")
    axes.axvline(history.model.spam_threshold, color=INK, linestyle=":", label="as set")
    axes.set(xscale="logit", xlim=(ticks[0], ticks[-1]), xlabel="spam threshold", ylabel="mails")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
