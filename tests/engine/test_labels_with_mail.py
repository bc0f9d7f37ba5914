"""A label that comes with its mail always lands, and on the right copy."""

import base64
import json
import random

import pytest

from streamlearn import SpamFilter
from streamlearn.admin.inspection import cases_named, current_fold
from streamlearn.engine import records
from streamlearn.engine.records import Feedback, mail_feedback, raw_email
from streamlearn.journal.settings import DAY
from tests.engine.test_labels import stop_for
from tests.support.scorers import CountingScorer

BODY = b"From: shop@example.net\nSubject: Offer\n\nWatches at half the price.\n"
OTHER = b"From: desk@example.com\nSubject: Tuesday\n\nThe boiler is serviced on Tuesday.\n"
ID = b"Message-ID: <m@example.net>\n"


@pytest.fixture
def one(site):
    return site(CountingScorer)


def serve(one, raw, **known):
    return one.engine.score([raw_email(raw, **known)])[0].delivery


def say(one, value, raw, user=None):
    return one.engine.label([mail_feedback(value, raw, user)])[0]


def stamped(delivery, raw):
    return f"X-Streamlearn: id={delivery}; verdict=ham\r\n".encode() + raw.replace(b"\n", b"\r\n")


def why(one, name):
    one.engine.sync()
    with current_fold(one.journal, one.running.models) as fold:
        return cases_named(fold, name)


def digest_after(*lessons):
    model = SpamFilter(scorer=CountingScorer)
    for raw, label in lessons:
        model.learn_one(raw, label)
    return model.digest()


@pytest.mark.parametrize(
    "served",
    [[(None, BODY)], [(b"key", ID + BODY)], [(None, ID + OTHER), (None, ID + BODY)]],
    ids=["no Message-ID", "produced with a key", "a shared Message-ID"],
)
def test_a_label_finds_its_mail_by_fingerprint(one, served):
    one.emails(served)
    delivered = b"Received: by imap.example.com\n" + served[-1][1]
    record = {"mail": {"raw_base64": base64.b64encode(delivered).decode()}, "label": "spam"}
    one.feedback([(None, json.dumps(record).encode())] * 2)
    report = one.report()
    assert (report.mistakes["spam_missed"], report.labels["duplicate"]) == (1, 1)
    assert report.model_digest == digest_after((served[-1][1], True))


def test_mail_that_predates_the_service_is_learned_once_however_often_it_is_sent(one):
    outcomes = []
    for _ in range(4):
        outcomes.append(say(one, True, BODY))
        stop_for(one, 5 * DAY)
    assert outcomes == ["learned", "duplicate", "duplicate", "duplicate"]
    assert one.report().model_digest == digest_after((BODY, True))
    assert (say(one, False, BODY), say(one, None, BODY)) == ("corrected", "retracted")


def test_the_stamp_chooses_among_copies_and_a_forged_one_reaches_no_other_mail(one):
    copies = [serve(one, b"Message-ID: <%d@example.net>\n" % n + BODY) for n in range(3)]
    innocent = serve(one, OTHER)
    assert say(one, True, stamped(copies[1], BODY)) == "joined"
    assert [why(one, delivery)[0].label for delivery in copies] == [None, "spam", None]

    forged = b"From: shop@example.net\nSubject: Pills\n\nCheap pills.\n"
    assert say(one, True, stamped(innocent, forged)) == "learned"
    assert say(one, True, stamped("no such delivery", forged)) == "duplicate"
    assert why(one, innocent)[0].label is None


def test_a_receipt_adopts_an_earlier_label_which_is_counted_once_and_not_taught_again(one):
    assert say(one, True, BODY, "sales") == "learned"
    first, second = serve(one, ID + BODY), serve(one, BODY)
    assert say(one, True, BODY, "sales") == "duplicate"
    report = one.report()
    one.engine.filter.forget("sales")
    assert (report.labelled["spam"], one.engine.filter.digest()) == (1, digest_after((BODY, True)))
    assert (why(one, first)[0].labels[0].user, why(one, second)[0].label) == ("sales", None)
    assert say(one, False, stamped(first, BODY), "sales") == "corrected"
    assert one.report().labelled == {"spam": 0, "ham": 1}


def test_why_knows_every_name_and_every_author(one):
    assert one.engine.label([Feedback(False, "m@example.net", user="early")]) == ["waiting"]
    delivery = serve(one, ID + BODY, user="Sales@Example.com", queue_id="4F1A2B3C")
    say(one, True, ID + BODY, "Support")
    one.engine.label([Feedback(True, delivery=delivery, automatic=True)])
    one.emails([(b"key", b"Message-ID: <keyed@example.com>\n" + OTHER)])

    [case] = why(one, delivery)
    assert why(one, "<m@example.net>") == why(one, "4F1A2B3C") == [case]
    assert (case.verdict, case.user, case.label) == ("unsure", "sales@example.com", "ham")
    assert [(note.user, note.outcome) for note in case.labels] == [
        ("early", "joined"),
        ("support", "joined"),
        (None, "overruled"),
    ]
    assert "Watches" in [clue.text for clue in case.clues]
    assert [found.subject for found in why(one, "keyed@example.com")] == ["Tuesday"]
    assert why(one, "unknown") == []


@pytest.mark.parametrize("seed", range(5))
def test_in_any_order_each_mail_is_learned_once_and_a_restore_agrees(one, seed):
    chance = random.Random(seed)
    mails = [BODY + b"Number %d" % number for number in range(12)]
    steps = [(step, raw) for raw in mails for step in ("serve", "label", "label")]
    chance.shuffle(steps)
    for step, raw in steps:
        serve(one, raw) if step == "serve" else say(one, True, raw)
        if chance.random() < 0.1:
            one.engine.snapshot()
    one.engine.sync()
    assert one.engine.filter.learned == one.report().labelled["spam"] == 12
    with current_fold(one.journal, one.running.models) as fold:
        assert fold.ledger == one.engine.ledger


def test_a_label_outlives_the_served_copy_for_as_long_as_its_own_is_stored(one):
    serve(one, ID + BODY)
    one.engine.sync()
    stop_for(one, 6.6 * DAY)
    assert say(one, True, ID + BODY) == "joined"
    stop_for(one, 0.2 * DAY)
    assert one.report().evicted["window"] == 1
    assert (say(one, True, ID + BODY), say(one, None, ID + BODY)) == ("duplicate", "retracted")
    assert (one.engine.filter.learned, one.report().labelled["spam"]) == (0, 0)


def test_a_fault_in_reading_one_record_costs_a_dead_letter_and_no_verdict(one, monkeypatch):
    def read_mail(raw, *ignored, real=records.reading.read_mail):
        return real(raw, *ignored) if not raw else 1 / 0

    monkeypatch.setattr(records.reading, "read_mail", read_mail)
    assert len(one.emails([(b"m", BODY)])) == 1
    one.feedback([(None, b'{"label": "spam", "mail": {"body": "text"}}')])
    assert (one.report().invalid_emails, one.report().labels["invalid"]) == (1, 1)
