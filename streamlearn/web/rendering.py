"""Turns what the views have found into HTML, in which all text stays text."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jinja2
from aiohttp import web

from streamlearn.admin.history import Period
from streamlearn.admin.inspection import author_of
from streamlearn.filter.explain import MAX_SHOWN, Clue
from streamlearn.labels import LABEL_NAMES
from streamlearn.printable import printable
from streamlearn.web.access import Session

MAX_BARS = 48
LEAST_BARS = 12
LEAST_WEIGHT = 0.005  # of a word that is marked
PERIODS = {
    **{60: "minute", 300: "5 minutes", 900: "15 minutes", 3600: "hour", 4 * 3600: "4 hours"},
    **{86400: "day", 7 * 86400: "week", 30 * 86400: "30 days"},
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("streamlearn.web"),
    autoescape=True,
    # Escaping leaves the characters that hide text or turn it around, so spell those out.
    finalize=lambda value: printable(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "number": lambda number: f"{round(number):,}",
    "date": lambda seconds: time.strftime("%d %b %H:%M", time.gmtime(seconds)).lstrip("0"),
    "moment": lambda seconds: time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds)),
    "author": author_of,
    "label": LABEL_NAMES.get,
}


def render(template: str, session: Session | None, code: int = 200, **values: Any) -> web.Response:
    """A page, with the notice that its session has waiting."""
    notice, path = "", None
    if session:
        notice, session.notice, path = session.notice, "", session.path
    html = _templates.get_template(template).render(home=path, notice=notice, **values)
    return web.Response(status=code, text=html, content_type="text/html")


def marked(text: str, clues: Sequence[Clue]) -> Iterator[list[tuple[str, float]]]:
    """Each line of a mail's text in pieces, with the weight of those that are clues and else 0."""
    words = (clue for clue in clues if clue.view == "word" and abs(clue.weight) >= LEAST_WEIGHT)
    weights = {clue.text: clue.weight for clue in words}
    for line in filter(None, map(str.strip, text.splitlines())):
        pieces = re.split(r"( )", re.sub(r"\s+", " ", line, flags=re.ASCII))
        yield [(piece, weights.get(piece[:MAX_SHOWN], 0)) for piece in pieces]


class Bar(NamedTuple):
    """One period of a chart: for each series its name, its value, and the sum of those below."""

    start: int
    parts: list[tuple[str, float, float]]


class Chart(NamedTuple):
    """Stacked bars over time, and a round number that none passes."""

    bars: list[Bar]
    top: int


def period_for(span: float) -> int:
    """The shortest round period with which so many seconds fit into a chart."""
    return next((seconds for seconds in PERIODS if span / seconds < MAX_BARS - 1), max(PERIODS))


def charts(periods: Sequence[Period], seconds: int) -> tuple[Chart, Chart]:
    """The verdicts, and the reports and rescues for each thousand mails."""
    known, last = {period.start: period for period in periods}, periods[-1].start
    count = min(max((last - periods[0].start) // seconds + 1, LEAST_BARS), MAX_BARS)
    shown = [known.get(at, Period(at)) for at in range(last, last - count * seconds, -seconds)]
    verdicts, mistakes = {}, {}
    for one in reversed(shown):
        verdicts[one.start] = {"ham": 1.0 * one.ham, "unsure": one.unsure, "spam": one.spam}
        each = 1000 / max(one.ham + one.unsure + one.spam, 1)
        mistakes[one.start] = {"rescues": each * one.rescues, "reports": each * one.reports}
    return _stacked(verdicts), _stacked(mistakes)


def _stacked(series: dict[int, dict[str, float]]) -> Chart:
    bars, highest = [], 2.0
    for start, values in series.items():
        parts, below = [], 0.0
        for name, value in values.items():
            parts.append((name, value, below))
            below += value
        bars.append(Bar(start, parts))
        highest = max(highest, below)
    unit = 10 ** math.floor(math.log10(highest))
    return Chart(bars, next(n * unit for n in (1, 2, 4, 6, 8, 10) if n * unit >= highest))
