"""A short event must show in a view of any length, although the points are then hours apart.

A real Prometheus holds a month of samples, and is asked as Grafana asks it.
"""

import time

import pytest

from tests.deploy.files import DASHBOARD, filled_in, panel_queries
from tests.support.prometheus import Prometheus

HOUR, DAY, SCRAPE = 3600, 86400, 15
END = int(time.time()) // DAY * DAY - DAY  # a multiple of every step
EVENT = END - 50 * 60 + SCRAPE  # between two points, at every step
STOP = 600  # of the whole service, just before the event
MARKS = {mark["name"]: mark["expr"] for mark in DASHBOARD["annotations"]["list"]}
(WINDOW,) = (one for one in DASHBOARD["templating"]["list"] if one["name"] == "window")
# Grafana's step is the view over the width in pixels, rounded: here of a screen, and of a panel.
STEPS = {HOUR: [30], DAY: [60, 300], 7 * DAY: [300, 1800], 30 * DAY: [1200, 7200]}
views = pytest.mark.parametrize(
    ("view", "step"), [(view, step) for view, steps in STEPS.items() for step in steps]
)

# Each series' value, or None while it is not exported, by the seconds since the event.
HISTORY = {
    ("rollbacks_total", 'instance="a"'): lambda t: 3 + (t >= 0),
    ("epoch", 'instance="a"'): lambda t: None if -STOP <= t < 0 else 3 + (t >= 0),
    ("epoch", 'instance="gone"'): lambda t: 3 if -2 * HOUR < t < -HOUR else None,
    ("epoch", 'instance="new"'): lambda t: 4 if t > 1200 else None,
    ("lag_offsets", 'topic="emails"'): lambda t: 9000 * (0 <= t < 120),
    ("ready", 'instance="a"'): lambda t: int(not 0 <= t < 120),
    ("reloads_total", 'instance="a"'): lambda t: int(t >= 0),
}


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    server = Prometheus(tmp_path_factory.mktemp("month"), [], evaluation_interval=f"{SCRAPE}s")
    # To save time, only the last day has every sample.
    moments = [*range(END - 31 * DAY, END - DAY, 240), *range(END - DAY, END + 1, SCRAPE)]
    server.backfill(
        f'streamlearn_{name}{{job="streamlearn",{labels}}} {value} {moment}\n'
        for (name, labels), history in HISTORY.items()
        for moment in moments
        if (value := history(moment - EVENT)) is not None
    )
    with server:
        yield server


@views
@pytest.mark.parametrize("mark", MARKS)
def test_an_event_is_marked_once_at_the_next_point(month, mark, view, step):
    drawn = month.query_range(filled_in(MARKS[mark], step=step), END - view, END, step)
    assert list(drawn) == [EVENT + -EVENT % step]


@views
def test_a_short_fault_shows_in_the_panels(month, view, step):
    assert WINDOW["auto"] and WINDOW["current"]["text"] == "auto"
    least = int(WINDOW["auto_min"].removesuffix("m")) * 60
    window = max(least, view // WINDOW["auto_count"] * 2 // 3)  # Grafana may round it down
    queries = panel_queries(step=step, window=f"{window}s")

    def drawn(*key):
        return set(month.query_range(queries[key], END - view, END, step).values())

    assert drawn("Lag", "{{topic}}") == {0, 9000}
    assert drawn("Workers", "ready") == {0, 1}
    assert max(drawn("Faults", "reloads")) == pytest.approx(1, abs=0.1)
