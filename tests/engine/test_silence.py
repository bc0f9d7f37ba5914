"""Which unlabelled mail the engine teaches, and when."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import SpamFilter
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine import silence
from streamlearn.engine.silence_clock import SilenceClock
from streamlearn.journal.clock import LONGEST_STEP_MS
from streamlearn.journal.entries import Backlog, Configure
from streamlearn.journal.settings import DAY, HOUR, SettingsChange
from tests.engine.test_labels import MAIL, OTHER, say, teach, wait
from tests.support.scorers import CountingScorer
from tests.support.traffic import generated


def lessons(one):
    return one.report().silent_lessons


def digest(one):
    return one.report().model_digest


def numbered(count, first=0):
    return [(b"%d" % n, b"Subject: %d\n\nText" % n) for n in range(first, first + count)]


@pytest.fixture
def one(site):
    fresh = site(CountingScorer, silence=600)
    fresh.emails([(b"m", MAIL)])
    return fresh


def test_by_default_the_built_in_filter_learns_after_a_day_and_counts_no_mistake(site):
    one = site()
    teach(one, 400)
    one.emails([(e.name.encode(), e.mail) for e in generated(300, seed=5)])
    before = one.report()
    wait(one, DAY - 60)
    assert digest(one) == before.model_digest
    wait(one, 60)
    after = one.report()
    assert after.silent_lessons > 0
    assert after.model_digest != before.model_digest
    for name in "labels", "labelled", "mistakes", "regret", "last_lesson":
        assert getattr(after, name) == getattr(before, name)


def test_a_later_label_is_a_first_label(one):
    wait(one, 600)
    say(one, "spam")
    model = SpamFilter(scorer=CountingScorer)
    model.learn_unlabelled(receipt := model.serve(MAIL))
    model.learn(receipt, True)
    assert (one.report().labels["joined"], digest(one)) == (1, model.digest())


def test_labelled_mail_and_its_copies_teach_nothing_but_a_retracted_one_does(one):
    one.emails([(b"copy", MAIL), (b"other", OTHER)])
    say(one, "spam")
    say(one, "spam", id="other")
    say(one, "retract", id="other")
    say(one, "ham", mail={"subject": "Never served"})
    say(one, "retract", mail={"subject": "Never served"})
    wait(one, HOUR)
    assert lessons(one) == 1


def test_mail_served_while_it_is_off_never_teaches(site):
    one = site(CountingScorer, silence=0)
    one.emails([(b"m", MAIL)])
    one.append([Configure.of(SettingsChange({"silence": 60}))])
    one.emails([(b"other", OTHER)])
    wait(one, HOUR)
    assert lessons(one) == 1


def test_the_clock_stops_during_an_outage(one):
    one.now += DAY
    wait(one, 600)
    assert lessons(one) == 0
    wait(one, 60)
    assert lessons(one) == 1


@pytest.mark.parametrize(("lag", "expected"), [(3600, 0), (5, 1)])
def test_the_clock_stops_while_old_feedback_is_unread(one, lag, expected):
    for _ in range(40):
        one.now += 30
        one.append([Backlog("w", None, int(one.now - lag) * 1000)])
    wait(one, 480)
    assert lessons(one) == expected
    wait(one, 240)
    assert lessons(one) == 1


@given(st.lists(st.tuples(st.integers(0, 150), st.booleans()), max_size=30), st.integers(1, 900))
def test_the_clock_agrees_with_one_that_counts_each_second(steps, span):
    clock, now, until, running = SilenceClock(), 0, 0, []
    for step, lagging in steps:
        clock.advance(now * 1000, (now + step) * 1000)
        running += range(now, now + min(step, LONGEST_STEP_MS // 1000)) if now >= until else []
        now += step
        if lagging:
            clock.note_unread_feedback(now * 1000)
            until = now + 60
    came_by = clock.ago(span * 1000, now * 1000)
    for time in range(now):
        assert (time * 1000 <= came_by) == (sum(second >= time for second in running) >= span)


@pytest.mark.parametrize("settings", [{"store_cap": 20_000}, {"label_window": 100}])
def test_mail_teaches_just_before_it_is_let_go(site, settings):
    one = site(CountingScorer, **settings)
    for batch in range(30):
        one.now += 10
        one.emails(numbered(10, 10 * batch))
    assert lessons(one) == sum(one.report().evicted.values()) > 100


def test_mail_that_expires_in_an_outage_does_not_teach_since_its_report_may_be_unread(site):
    one = site(CountingScorer)
    one.emails([(b"m", MAIL)])
    one.now += 8 * DAY
    wait(one, 8 * HOUR)
    assert (one.report().stored_emails, lessons(one)) == (0, 0)


def test_a_flood_is_sampled_within_the_cap_and_a_restored_engine_draws_the_same(site):
    one = site(CountingScorer, silence=5)
    for second in range(20):
        one.now += 1
        one.emails(numbered(400, 400 * second))
        if second == 10:
            one.engine.snapshot()
    assert 0 <= lessons(one) - 20 * silence.MAILS_PER_SECOND < 16
    before = one.report()
    one.running.crash()
    for file in one.running.path.glob("state.sqlite*"):
        file.unlink()
    assert one.running.start().report() == before


def test_an_engine_whose_silent_lessons_change_nothing_writes_no_model(site):
    one = site(silence=60)
    one.emails([(b"m", b"Subject: Untrained\n\nText")])
    one.engine.checkpoint()
    wait(one, 600)
    assert not one.engine._follower.fold.model.unsaved


def incident(one, bad_labels):
    """Mail all along; from the second minute on, perhaps a wrong label on some of it."""
    for minute in range(8):
        one.emails(numbered(3, 3 * minute))
        bad = json.dumps({"id": 3 * minute, "label": "spam", "source": "auto"}).encode()
        one.feedback([(None, bad)] if bad_labels and minute >= 2 else [])
        wait(one, 60)


def test_relearning_redoes_silent_lessons_and_takes_a_skipped_label_for_none(site):
    live, clean = site(CountingScorer, silence=180), site(CountingScorer, silence=180)
    incident(live, bad_labels=True)
    incident(clean, bad_labels=False)
    with rebuilt(live.journal, RollbackRequest(100, True, "auto"), live.running.models) as rebuild:
        rebuild.publish()
    for one in live, clean:
        wait(one, 300)
    assert digest(live) == digest(clean)


@pytest.mark.parametrize("asked", [RollbackRequest(0), RollbackRequest(0, True, "silence")])
def test_a_plain_rollback_and_one_that_excepts_silence_skip_silent_lessons(site, asked):
    live, clean = site(CountingScorer, silence=180), site(CountingScorer, silence=0)
    incident(live, bad_labels=True)
    incident(clean, bad_labels=asked.relearn)
    with rebuilt(live.journal, asked, live.running.models) as rebuild:
        rebuild.publish()
    live.engine.sync()
    assert digest(live) == digest(clean)


def test_what_falls_due_while_a_model_is_on_its_way_is_taught_to_it_once(one):
    swap = list(one.engine._follower.fold.as_swap("rollback"))
    wait(one, 600)
    before = digest(one)
    one.append(swap)
    wait(one, 600)
    assert (one.report().rollbacks, digest(one), lessons(one)) == (1, before, 1)
