"""A wrong wall clock costs next to nothing, and a real outage still counts."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.admin.inspection import cases_named
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.journal import release
from streamlearn.journal.clock import CATCH_UP, RECENT_STEPS, JournalClock
from streamlearn.journal.settings import DAY, HOUR
from streamlearn.monitoring.status import status_of
from tests.engine.test_labels import say, wait
from tests.engine.test_silence import numbered
from tests.support.scorers import CountingScorer

TODAY, YEAR = 1_800_000_000, 365 * DAY
WRONG = {
    "a year ahead for 4 s": (YEAR, 4),
    "a year behind for 4 s": (-YEAR, 4),
    "two hours ahead for 10 min": (2 * HOUR, 600),
    "1970 for an hour": (-TODAY, HOUR),
}
wrong_clocks = pytest.mark.parametrize(("by", "seconds"), WRONG.values(), ids=WRONG)


@pytest.fixture
def start(site):
    def started(**settings):
        one = site(CountingScorer, now=TODAY, **{"label_window": 5 * HOUR} | settings)
        one.emails(numbered(3))
        wait(one, 120)
        return one

    return started


def under_a_wrong_clock(one, by, seconds):
    """Mail 3 comes and is labelled in the middle of that time, whose true date it gives."""
    date = one.now + seconds / 2
    one.now += by
    one.append([])
    wait(one, seconds / 2)
    one.now = date + by
    one.emails(numbered(1, 3))
    say(one, "spam", id="3")
    wait(one, seconds / 2)
    one.now = date + seconds / 2 + by
    one.append([])
    one.now -= by
    one.append([])
    return date


def stored_times(one):
    return one.running.folder.db.execute("SELECT id, time FROM blocks").fetchall()


def lose_the_disk(one):
    one.running.crash()
    for file in one.running.path.glob("state.sqlite*"):
        file.unlink()
    one.running.start()


@wrong_clocks
def test_mail_stays_teaches_and_expires_on_time(start, by, seconds):
    one = start(silence=2 * HOUR)
    under_a_wrong_clock(one, by, seconds)
    assert (one.report().stored_emails, one.report().silent_lessons) == (4, 0)
    wait(one, TODAY + 5 * HOUR - 60 - one.now)
    assert (one.report().stored_emails, one.report().silent_lessons) == (4, 3)
    wait(one, 120 + 60)
    assert one.report().evicted["window"] >= 3


@wrong_clocks
def test_the_dates_that_are_shown_are_the_true_ones(start, by, seconds):
    one = start()
    one.engine.snapshot()
    date = under_a_wrong_clock(one, by, seconds)
    report, fold = one.engine.maintain(), one.engine._follower.fold
    [before], [during] = cases_named(fold, "0"), cases_named(fold, "3")
    snapshot = status_of(one.journal, "", 1, {}).snapshots[-1]
    shown = before.time, snapshot.time, during.time, during.labels[0].time / 1000
    expected = TODAY, TODAY + 120, date, date, date, one.now
    assert (*shown, report.last_lesson, report.time) == pytest.approx(expected, abs=0.01)


@wrong_clocks
@pytest.mark.parametrize(("margin", "skipped"), [(-1, 2), (1, 1)])
def test_a_rollback_skips_the_labels_that_truly_came_later(start, by, seconds, margin, skipped):
    one = start()
    say(one, "ham", id="0")
    one.engine.snapshot()
    date = under_a_wrong_clock(one, by, seconds)
    say(one, "ham", id="1")
    one.engine.snapshot()
    with rebuilt(one.journal, RollbackRequest(date + margin), one.running.models) as rebuild:
        assert rebuild.date_of(rebuild.snapshot) == pytest.approx(TODAY + 120, abs=0.01)
        rebuild.publish()
    one.engine.sync()
    assert (rebuild.counts["skipped"], one.engine.filter.learned) == (skipped, 3 - skipped)


@wrong_clocks
def test_a_restore_gives_the_mail_the_times_that_the_fold_gave(start, by, seconds):
    one = start()
    under_a_wrong_clock(one, by, seconds)
    for step in 5, -30, 10, 600:
        one.now += step
        one.emails(numbered(1, 100 + step))
    one.engine.snapshot()
    before = stored_times(one), one.report()
    lose_the_disk(one)
    assert (stored_times(one), one.report()) == before


def test_a_snapshot_under_a_clock_that_is_ahead_trims_no_other(start):
    one = start()
    for step in 60, 60, 60, YEAR, 4:
        one.now += step
        one.append([])
        one.engine.snapshot()
    assert len(one.journal.snapshots.newest_first()) == 5


def test_after_a_month_of_downtime_old_mail_soon_goes_and_new_mail_stays(start):
    one = start()
    one.now += 30 * DAY
    one.emails(numbered(1, 3))
    wait(one, 5 * HOUR / CATCH_UP + 60)
    assert one.report().evicted["window"] == 3
    wait(one, 4 * HOUR)
    assert cases_named(one.engine._follower.fold, "3")[0].time == TODAY + 120 + 30 * DAY


def test_a_program_that_runs_once_a_day_still_lets_old_mail_go(start):
    one = start(label_window=7 * DAY)
    for day in range(30):
        one.now += DAY
        one.emails(numbered(1, 3 + day))
    assert 7 <= one.report().stored_emails <= 14


@pytest.mark.parametrize("then", [lambda one: one.running.start(), lose_the_disk])
def test_a_journal_whose_clock_stuck_under_format_2_recovers(start, then):
    with mock.patch.object(release, "CURRENT", release.Release(2, release.CURRENT.versions)):
        one = start()
        date = under_a_wrong_clock(one, YEAR, 4)
        wait(one, 6 * HOUR)
        one.emails(numbered(1, 4))
        say(one, "ham", id="4")
        assert (one.report().stored_emails, one.report().time) == (2, date + 2 + YEAR)
        one.engine.snapshot()
        one.running.crash()
    then(one)
    wait(one, 60)
    assert (one.report().stored_emails, one.report().time) == (2, one.now)
    with rebuilt(one.journal, RollbackRequest(date + 1), one.running.models) as rebuild:
        assert rebuild.counts["skipped"] == 1
    wait(one, 5 * HOUR + 60)
    assert one.report().stored_emails == 0


SIZES = st.sampled_from([0, 2 * HOUR, -2 * HOUR, 3 * DAY, YEAR, -YEAR, -TODAY])


@given(st.lists(st.tuples(st.sampled_from([0, 600, 2 * HOUR, 5 * DAY]), SIZES), max_size=40))
def test_short_faults_among_real_outages_leave_every_date_right(events):
    clock, now, seen = JournalClock.at(TODAY * 1000), TODAY * 1000, []

    def records(count, error=0):
        nonlocal now
        for number in range(count):
            now += 10_000 * (number > 0)
            clock.advance(len(seen), stamp := now + int(error * 1000))
            seen.append((stamp, now, clock.time))

    for outage, error in events:
        now += int(outage * 1000)
        records(4)
        records(2, error)
        records(4)
    for offset, (stamp, date, time) in enumerate(seen):
        assert clock.time_of(offset, stamp) == time
        assert abs(clock.date_of(time) - date) <= 2 * len(events)
    times = [time for *_, time in seen]
    assert times == sorted(times)


def test_steps_are_forgotten_once_they_are_old():
    clock = JournalClock.at(0)
    for offset in range(1000):
        clock.advance(offset, offset * 600_000)
        clock.forget_before(3_600_000)
    assert len(clock.steps) < RECENT_STEPS
