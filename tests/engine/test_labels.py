"""The whole life of a label."""

import json
from itertools import islice

import pytest

from streamlearn import SpamFilter
from streamlearn.engine import join
from streamlearn.engine.fold import swap_entries
from streamlearn.evaluation.generator import generated_mail
from streamlearn.journal.clock import CATCH_UP
from streamlearn.journal.entries import Backlog, Configure, ModelSwap
from streamlearn.journal.settings import DAY, HOUR, SettingsChange

MAIL = b"From: desk@example.com\nSubject: Tuesday\n\nThe boiler is serviced on Tuesday."
OTHER = b"From: shop@example.net\nSubject: Offer\n\nWatches at half the price."


def say(pipeline, label, source="user", **name):
    feedback = {**(name or {"id": "m"}), "label": label, "source": source}
    pipeline.feedback([(None, json.dumps(feedback).encode())])


def outcomes(pipeline):
    return {name: count for name, count in pipeline.report().labels.items() if count}


def wait(pipeline, seconds):
    for _ in range(int(seconds // 60)):
        pipeline.now += 60
        pipeline.feedback([])


def stop_for(pipeline, seconds):
    """An outage, and then as long a run as it takes to make up for it."""
    pipeline.now += seconds
    wait(pipeline, seconds / CATCH_UP + 120)


def score(pipeline, mail):
    return pipeline.engine.filter.predict_proba_one(mail)[True]


def teach(pipeline, count):
    for example in islice(generated_mail(), count):
        pipeline.emails([(example.name.encode(), example.mail)])
        say(pipeline, example.label, id=example.name)


@pytest.fixture
def pipeline(site):
    fresh = site()
    fresh.emails([(b"m", MAIL)])
    return fresh


def test_spam_spam_ham_ham_is_one_ham_and_the_model_leans_to_ham(pipeline):
    for label in ("spam", "spam", "ham", "ham"):
        say(pipeline, label)
    assert outcomes(pipeline) == {"joined": 1, "duplicate": 2, "corrected": 1}
    assert pipeline.report().labelled == {"spam": 0, "ham": 1}
    assert pipeline.report().mistakes == {"ham_lost": 0, "spam_missed": 0}
    assert score(pipeline, MAIL) < 0.5


def test_a_correction_turns_a_trained_model_too(pipeline):
    teach(pipeline, 300)
    say(pipeline, "spam")
    assert score(pipeline, MAIL) > 0.5
    say(pipeline, "ham")
    assert score(pipeline, MAIL) < 0.5


@pytest.mark.parametrize("automatic", ["spam", "retract"])
def test_a_person_outranks_an_automatic_label(pipeline, automatic):
    say(pipeline, "ham")
    digest = pipeline.report().model_digest
    say(pipeline, automatic, "auto")
    assert outcomes(pipeline) == {"joined": 1, "overruled": 1}
    assert pipeline.report().labelled == {"spam": 0, "ham": 1}
    assert pipeline.report().model_digest == digest


def test_a_person_who_confirms_an_automatic_label_makes_it_theirs(pipeline):
    for label, source in ("ham", "auto"), ("ham", "user"), ("spam", "auto"):
        say(pipeline, label, source)
    assert outcomes(pipeline) == {"joined": 1, "duplicate": 1, "overruled": 1}


def test_a_retraction_takes_the_mail_off_the_ledger(pipeline):
    say(pipeline, "spam")
    taught = score(pipeline, MAIL)
    say(pipeline, "retract")
    report = pipeline.report()
    assert (report.labelled["spam"], report.mistakes["spam_missed"]) == (0, 0)
    assert [voter.mistakes for voter in report.voters.values()] == [0] * len(report.voters)
    assert score(pipeline, MAIL) < taught


@pytest.mark.parametrize("name", [{"id": "late"}, {"delivery": "emails/0/1"}])
def test_a_label_that_overtakes_its_mail_waits_for_it(pipeline, name):
    say(pipeline, "spam", **name)
    wait(pipeline, HOUR - 60)
    assert (pipeline.report().labels_waiting, outcomes(pipeline)) == (1, {})
    pipeline.emails([(b"late", OTHER)])
    assert (pipeline.report().labels_waiting, outcomes(pipeline)) == (0, {"joined": 1})


def test_a_label_gives_up_after_its_wait_but_an_outage_does_not_count(pipeline):
    say(pipeline, "spam", id="never")
    pipeline.now += 2 * DAY
    pipeline.feedback([])
    assert pipeline.report().labels_waiting == 1
    wait(pipeline, HOUR)
    assert (pipeline.report().labels_waiting, outcomes(pipeline)) == (0, {"unmatched": 1})


def test_a_label_waits_for_as_long_as_old_mail_is_unread(pipeline):
    say(pipeline, "spam", id="behind")
    for minute in range(2, 180):
        pipeline.now = minute * 60
        pipeline.append([Backlog("w", 0, None)])
    assert pipeline.report().labels_waiting == 1


def test_after_a_rollback_later_labels_teach_what_the_model_lacks_and_unteach_nothing(site):
    live, clean = site(), site()
    for pipeline in live, clean:
        teach(pipeline, 50)
        pipeline.emails([(b"m", MAIL), (b"other", OTHER), (b"late", b"Subject: Late\n\nMinutes")])
    say(live, "spam")
    say(live, "spam", id="other")
    for _ in range(2):
        clean.append([])  # to the same offset
    rollback = list(clean.engine._follower.fold.as_swap("rollback"))
    for pipeline in live, clean:
        say(pipeline, "ham", id="late")  # while the model is on its way
    live.append(rollback)
    assert live.report().model_digest == clean.report().model_digest

    for pipeline in live, clean:
        say(pipeline, "ham")
        say(pipeline, "spam", id="other")
        say(pipeline, "ham", id="late")
        say(pipeline, "retract", id="0.0@generated.example")
    assert live.report().model_digest == clean.report().model_digest
    assert live.report().labelled == clean.report().labelled


def test_a_swap_that_lacks_a_part_does_nothing_and_one_with_a_part_twice_works(pipeline):
    say(pipeline, "spam")
    before, fresh = pipeline.report(), SpamFilter()
    *parts, swap = swap_entries("rollback", fresh.to_bytes())
    pipeline.append([*parts, ModelSwap(swap.name, len(parts) + 1, None, "rollback", swap.release)])
    after = pipeline.report()
    assert (after.model_digest, after.epoch, after.rollbacks) == (before.model_digest, 1, 0)
    pipeline.append([*parts, *parts, swap, swap])
    assert (pipeline.report().model_digest, pipeline.report().rollbacks) == (fresh.digest(), 1)


def test_a_delivery_that_a_recreated_topic_used_again_teaches_nothing(pipeline):
    pipeline.offsets["emails"] = 0
    pipeline.emails([(b"new", OTHER), (b"next", OTHER + b" again")])
    say(pipeline, "spam", delivery="emails/0/0")
    assert outcomes(pipeline) == {"ambiguous": 1}
    say(pipeline, "spam", delivery="emails/0/1")
    assert outcomes(pipeline) == {"ambiguous": 1, "joined": 1}


def test_a_long_stop_expires_mail_a_share_at_a_time(pipeline):
    pipeline.emails([(b"%d" % number, b"") for number in range(3 * join.EXPIRED_AT_ONCE)])
    pipeline.now += 8 * DAY
    while not pipeline.report().evicted["window"]:
        wait(pipeline, 60)
    assert pipeline.report().stored_emails > 1.9 * join.EXPIRED_AT_ONCE
    wait(pipeline, 180)
    assert pipeline.report().stored_emails == 0


def test_waiting_labels_are_capped(pipeline, monkeypatch):
    monkeypatch.setattr(join, "MAX_EARLY_LABELS", 10)
    pipeline.feedback([(b"%d" % number, b"spam") for number in range(25)])
    assert (pipeline.report().labels_waiting, outcomes(pipeline)) == (10, {"unmatched": 15})


def test_copies_are_one_mail_for_as_long_as_any_is_kept(pipeline):
    say(pipeline, "spam")
    stop_for(pipeline, 5 * DAY)
    pipeline.emails([(b"m", b"Received: by another host\n" + MAIL)])
    say(pipeline, "spam", delivery="emails/0/1")
    stop_for(pipeline, 5 * DAY)
    assert pipeline.report().stored_emails == 1
    say(pipeline, "spam")
    say(pipeline, "ham")
    assert outcomes(pipeline) == {"joined": 1, "duplicate": 2, "corrected": 1}
    assert pipeline.report().labelled == {"spam": 0, "ham": 1}


def test_an_id_that_different_mails_share_teaches_nothing_but_a_delivery_does(pipeline):
    assert len(pipeline.emails([(b"m", OTHER)])) == 1
    untaught = pipeline.report().model_digest
    say(pipeline, "ham")
    assert (outcomes(pipeline), pipeline.report().model_digest) == ({"ambiguous": 1}, untaught)
    say(pipeline, "spam", delivery="emails/0/1")
    say(pipeline, "ham", delivery="emails/0/0")
    assert score(pipeline, MAIL) < 0.5 < score(pipeline, OTHER)


def test_a_label_after_the_window_is_unmatched(pipeline):
    stop_for(pipeline, 7 * DAY)
    say(pipeline, "spam")
    wait(pipeline, HOUR + 60)
    assert outcomes(pipeline) == {"unmatched": 1}
    assert pipeline.report().evicted == {"window": 1, "cap": 0}


def test_a_lesson_is_learned_once_and_charged_to_nobody(site):
    pipeline, model = site(), SpamFilter()
    for mail, label in (MAIL, False), (OTHER, True), (OTHER, True):
        say(pipeline, label, mail={"raw": mail.decode()})
    model.learn_one(MAIL, False)
    model.learn_one(OTHER, True)
    report = pipeline.report()
    assert report.model_digest == model.digest()
    assert outcomes(pipeline) == {"joined": 2, "duplicate": 1}
    assert sum(report.verdicts.values()) == sum(report.labelled.values()) == 0
    assert sum(report.label_delays.counts) == 0


def test_a_late_label_is_charged_to_the_epoch_that_served_its_mail(pipeline):
    pipeline.append([Configure.of(SettingsChange(roles={"added": "expert"}))])
    say(pipeline, "spam")
    assert pipeline.report().mistakes["spam_missed"] == 1
    assert pipeline.report().voters["added"].mistakes == 0
    assert pipeline.report().epoch == 2


@pytest.mark.parametrize("settings", [{"store_cap": 10**6}, {"label_window": 10}])
def test_mail_that_is_never_labelled_levels_off(settings, site):
    pipeline, mail, pages = site(**settings), generated_mail(), []
    for _ in range(80):
        pipeline.now += 1
        pipeline.emails([(e.name.encode(), e.mail) for e in islice(mail, 200)])
        pages.append(pipeline.running.folder.db.execute("PRAGMA page_count").fetchone()[0])
    report = pipeline.report()
    assert pages[-1] <= 1.1 * pages[len(pages) // 3]
    assert report.store_bytes <= report.settings.store_cap
    assert report.stored_emails + sum(report.evicted.values()) == 16_000
    assert report.evicted["cap" if "store_cap" in settings else "window"] > 12_000
