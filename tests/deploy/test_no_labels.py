"""`StreamlearnNoLabels` over weeks of a site's life, sampled every quarter of an hour."""

import json
import random
from itertools import accumulate

import pytest

from tests.deploy.files import ALERTS, RULES
from tests.deploy.scenarios import AWAY, expect, input_series

pytestmark = pytest.mark.long

ALERT = ALERTS["StreamlearnNoLabels"]
DAY, WEEK = 24, 7 * 24  # times are in hours, from the start of a Monday
EASTER = range(11, 15)  # the days from a Friday to a Monday
FIRING = 'group by (job) (ALERTS{alertstate="firing"})'
FIRED = 'group by (job) (max_over_time(ALERTS{alertstate="firing"}[99d]))'
YES = ['{job="streamlearn"}']


def at_work(hour, holidays=()):
    return hour // DAY % 7 < 5 and 8 <= hour % DAY < 18 and hour // DAY not in holidays


def office(labels=20, holidays=(), stop=None, resume=None):
    """An hour's ham and labels. Spam never rests."""

    def rates(hour):
        working = at_work(hour, holidays)
        broken = stop is not None and stop <= hour < (resume or hour + 1)
        return 400 if working else 40, labels * (working and not broken)

    return rates


def watch(folder, rates, results, away=()):
    """Run the alert and its own recording rules; the others would take minutes over weeks."""
    draw, quarters = random.Random(0), round(4 * max(hour for _, hour in results))
    ham, labels = zip(*(rates(quarter / 4) for quarter in range(quarters)), strict=True)
    drawn = [int(rate / 4 + draw.random()) for rate in labels]
    counts = {
        'emails_total{verdict="ham"}': [0, *accumulate(rate / 4 for rate in ham)],
        'emails_total{verdict="spam"}': [50 * quarter for quarter in range(quarters + 1)],
        'labels_total{outcome="joined"}': [0, *accumulate(drawn)],
    }
    worker = {
        name: lambda quarter, totals=totals: AWAY if quarter // 4 in away else totals[quarter]
        for name, totals in counts.items()
    }
    records = [rule for rule in RULES if "record" in rule and rule["record"] in ALERT["expr"]]
    file = folder / "rules.yml"
    file.write_text(json.dumps({"groups": [{"name": "labels", "rules": [*records, ALERT]}]}))
    in_minutes = {(query, round(60 * hour)): found for (query, hour), found in results.items()}
    series = input_series([worker], quarters)
    expect(folder, series, in_minutes, rule_files=[file], interval="15m")


QUIET = {
    "nights and weekends": office(),
    "a small office with a label every few hours": office(labels=0.3),
    "a family with a label every few weeks": lambda hour: (1, 4 * (hour in (30, 400))),
    "Easter": office(holidays=EASTER),
    "a holiday in the middle of the week": office(holidays=[9]),
    "someone tidied a folder last Saturday": lambda hour: (
        office()(hour)[0],
        office()(hour)[1] + 2000 * (hour == 5 * DAY + 11),
    ),
    "the clocks go back": lambda hour: office()(hour - (hour > WEEK - 20)),
}


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case, tmp_path):
    watch(tmp_path, QUIET[case], {(FIRED, 2 * WEEK + 3 * DAY): []})


def test_a_restart_in_the_night_does_not_set_it_off(tmp_path):
    watch(tmp_path, office(), {(FIRED, 2 * WEEK): []}, away=range(WEEK + 2, WEEK + 5))


# What happens, and the hour at which the alert first fires.
STOPS = {
    "on a Tuesday morning": (office(stop=WEEK + DAY + 10), WEEK + DAY + 16.25),
    "over a weekend": (office(stop=WEEK + 5 * DAY), 2 * WEEK + 13.5),
    "where labels came day and night": (lambda hour: (400, 20 * (hour < 40)), 46.25),
    "in an office's first week": (office(stop=DAY), 18 + 5 * DAY + 0.25),
    "where none ever came": (office(labels=0), 5 * DAY + 0.25),
}


@pytest.mark.parametrize("case", STOPS)
def test_it_fires_when_labels_stop(case, tmp_path):
    rates, hour = STOPS[case]
    watch(tmp_path, rates, {(FIRED, hour - 0.25): [], (FIRED, hour): YES})


def test_it_fires_in_a_small_office_too(tmp_path):
    watch(tmp_path, office(labels=0.5, stop=WEEK), {(FIRED, WEEK): [], (FIRED, 2 * WEEK): YES})


def test_it_lasts_through_the_night_and_ends_with_the_next_label(tmp_path):
    wednesday = WEEK + 2 * DAY
    rates = office(stop=WEEK + DAY, resume=wednesday + 9)
    results = {(FIRING, wednesday + hour): YES for hour in (0, 4, 8)}
    watch(tmp_path, rates, results | {(FIRING, wednesday + 9.25): []})
