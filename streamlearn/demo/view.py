"""The demo as a terminal shows it. It fits 80 columns by 24 lines."""

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from streamlearn.demo.run import Demo
from streamlearn.filter.scoreboard import LEARNER
from streamlearn.mail import fields, read_mail

WIDTH = 78
STRETCHES = 60
_HEIGHTS = "▁▂▃▄▅▆▇█"
_COLOURS = {"spam": "magenta", "ham": "green", "unsure": "yellow"}


def view(demo: Demo, lines: int) -> RenderableType:
    """The present state, with as many of the latest mails as `lines` leave room for."""
    room = lines - 16 - len(demo.report.voters)
    return Group(_counts(demo), "", _timeline(demo), "", _models(demo), "", _latest(demo, room))


def status_line(demo: Demo) -> str:
    """The present state in one line, for a log."""
    mistakes = demo.report.mistakes
    return (
        f"{demo.history.mails:>6,} mails, {demo.history.labels:>6,} labels: "
        f"{mistakes['ham_lost']:,} ham lost, {mistakes['spam_missed']:,} spam missed"
        + "; on probation" * bool(demo.report.probation)
        + ("; a new campaign is running" if demo.history.mails > demo.campaign_at else "")
    )


def _counts(demo: Demo) -> Table:
    report, history = demo.report, demo.history
    verdicts = ", ".join(f"[{_COLOURS[v]}]{n:,} {v}[/]" for v, n in report.verdicts.items())
    grid = Table.grid(Column(style="bold", width=10), Column(no_wrap=True))
    grid.add_row("Scored", f"{history.mails:,} of {demo.mails:,}: {verdicts}")
    grid.add_row("Start", demo.start_in_words())
    grid.add_row("Labels", f"{history.labels:,} learned, {len(demo.waiting):,} still on their way")
    lost, missed = report.mistakes["ham_lost"], report.mistakes["spam_missed"]
    grid.add_row("Mistakes", f"{lost:,} ham lost, {missed:,} spam missed")
    if report.regrets:
        grid.add_row("Regret", Text(f"{report.regret:,.0f} to {report.regrets.total.comparator}"))
    return grid


def _timeline(demo: Demo) -> Table:
    rows = demo.history.rows()
    wrong = np.flatnonzero((rows["score"] > 0.5) != rows["is_spam"])
    reached = (len(rows) - 1) * STRETCHES // demo.mails + 1
    counts = np.bincount(wrong * STRETCHES // demo.mails, minlength=reached)
    heights = np.ceil(counts / max(counts.max(), 1) * (len(_HEIGHTS) - 1)).astype(int)
    bars = Text("".join(_HEIGHTS[height] for height in heights), "red")
    bars.append("·" * (STRETCHES - reached), "dim")
    begun = len(rows) > demo.campaign_at
    marker = " " * (STRETCHES // 2) + "^ a new campaign " + ("began" if begun else "will begin")
    grid = Table.grid(Column(style="bold", width=10), Column(no_wrap=True))
    grid.add_row("Mistakes", bars)
    grid.add_row("over time", Text(marker, "bold yellow" if begun else "dim"))
    return grid


def _models(demo: Demo) -> Table:
    report, mistakes = demo.report, Column("Mistakes", justify="right")
    table = Table("Model", mistakes, Column("Guarantee", no_wrap=True), box=None, pad_edge=False)
    for name, voter in report.voters.items():
        own, promise = report.learner if name == LEARNER else voter.figures, ""
        if own and own.bound is not None:
            promise = f"{own.measure} {own.measured:,.1f}, at most {own.bound:,.1f}"
        table.add_row(Text(name), f"{voter.mistakes:,}", Text(promise, "cyan"))
    return table


def _latest(demo: Demo, room: int) -> Table:
    subject = Column("Subject", no_wrap=True, max_width=WIDTH - 25)
    table = Table("Verdict", "Score", "Truth", subject, box=None, pad_edge=False)
    for example, served in list(demo.latest)[-max(room, 1) :]:
        wrong = (served.verdict == "spam") != example.label
        table.add_row(
            Text(served.verdict, _COLOURS[served.verdict]),
            f"{served.score:.3f}",
            Text("spam" if example.label else "ham", "bold reverse red" if wrong else ""),
            Text(fields(read_mail(example.mail).excerpt)["subject"]),
        )
    return table
