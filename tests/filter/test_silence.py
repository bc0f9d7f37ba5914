"""What the filter learns from mail that nobody reports, and what it must not learn."""

import random
from itertools import islice

import pytest

from streamlearn import SpamFilter
from streamlearn.mail import fields
from streamlearn.models.rule.state import VIEWS
from tests.support import feedback
from tests.support.feedback import NO_REPORTS, figures_of, settled


def doubtful(stream, count):
    """Spam that is diluted with new words until the filter is no longer sure of it."""
    chance, spam = random.Random(0), [mail for mail, is_spam in stream[1000:] if is_spam]
    for number, mail in enumerate(spam[:count]):
        words = [
            *mail.excerpt.sections.text.decode().split()[:12],
            chance.randbytes(12).hex(" ", 3),
        ]
        yield {"from": f"{number}@example.com", "body": " ".join(words)}


def test_a_silent_lesson_is_no_label(trained, stream):
    before = {name: array.copy() for name, array in trained.ensemble.scorer.dump().items()}
    losses = trained.aggregator.state
    assert trained.teach_unlabelled(doubtful(stream, 100)) > 10
    after = trained.ensemble.scorer.dump()
    changed = {name for name, array in before.items() if (array != after[name]).any()}
    assert changed - {"run"} == {"table", "counted"}
    assert (trained.aggregator.state == losses).all()


def test_a_labelled_receipt_teaches_nothing_more_and_a_late_label_is_a_first_one(trained, stream):
    receipt = trained.serve(next(doubtful(stream, 1)))
    trained.learn_unlabelled(receipt)
    trained.learn(receipt, False)
    assert trained.learned == 1001
    digest = trained.digest()
    trained.learn_unlabelled(receipt)
    assert trained.digest() == digest


def test_a_batch_teaches_as_its_mails_do_one_by_one_across_a_save(trained, stream):
    other, mails = SpamFilter.from_bytes(trained.to_bytes()), list(doubtful(stream, 60))
    trained.teach_unlabelled(mails)
    for number, mail in enumerate(mails):
        other.learn_unlabelled(other.serve(mail))
        other = SpamFilter.from_bytes(other.to_bytes()) if number == 30 else other
    assert other.digest() == trained.digest()


def test_a_filter_that_knows_hardly_any_spam_learns_nothing_from_silence(stream):
    model = SpamFilter()
    for mail, y in stream[:15]:
        model.learn_one(mail, y)
    table = model.ensemble.scorer.dump()["table"].copy()
    assert model.teach_unlabelled(mail for mail, _ in stream[40:400]) == 0
    assert (model.ensemble.scorer.dump()["table"] == table).all()


def test_spam_with_the_headers_of_ham_is_not_taught_as_ham(trained, stream):
    listed = "List-Id: <club.example.org>\nSender: owner@club.example.org\nPrecedence: list\n"
    listed += "".join(f"X-Club-{number}: {number} members\n" for number in range(30))
    pitches = [fields(mail.excerpt)["body"][:150] for mail, is_spam in stream if is_spam]
    for number in range(30):
        trained.teach(f"{listed}\nitem{number} topic{number}", False)
    mails = [f"{listed}\n{pitch}" for pitch in pitches[-200:]]
    text = [sum(trained.shares(m).get(view, 0) for view in VIEWS[1:4]) for m in mails]
    scores = [one.score for one in trained.serve_many(mails)]
    torn = [m for m, t, s in zip(mails, text, scores, strict=True) if t > 1 and 0.001 < s < 0.15]
    assert len(torn) > 5
    assert trained.teach_unlabelled(torn) == 0


def test_reports_and_silence_come_close_to_every_mail_labelled(enron):
    lost, caught, misranked = settled(enron)
    assert (lost < 0.2, caught > 91.5, misranked < 0.055) == (True, True, True)


def test_silence_alone_helps(enron):
    with_it, without = (settled(enron[1:2], NO_REPORTS, silence, 1) for silence in (400, None))
    assert with_it.spam_caught > without.spam_caught + 3
    assert with_it.misranked < without.misranked


def test_silence_does_not_teach_away_the_reports_of_a_slow_campaign(enron):
    """With this seed, one of the four campaigns has been learned as ham before its first report."""
    with_it, without = (
        feedback.newcomer_mistakes(enron[0], enron[1], True, 0.1, 25, silence)
        for silence in (400, None)
    )
    assert with_it < without + 10  # if it were never caught, 30 more


@pytest.mark.parametrize("padding", list(feedback.PADDINGS)[::3])
def test_a_flood_of_padded_spam_that_nobody_reads_costs_little(enron, padding):
    own, colleague = enron[1:]
    calm = figures_of([feedback.flooded(own, [])])
    after = figures_of([feedback.flooded(own, feedback.flood(own, colleague, padding))])
    assert after.spam_caught > calm.spam_caught - 2
    assert after.ham_lost < calm.ham_lost + 0.1


@pytest.mark.slow
def test_100000_mails_without_a_report_do_not_drift(enron):
    later = islice(feedback.varied_without_end(enron[1][1000:]), 100_000)
    run = feedback.play([*enron[1][:1000], *later], NO_REPORTS)
    early, late = (figures_of([run.part(slice(at, at + 10_000))]) for at in (1000, 91_000))
    assert late.spam_caught > early.spam_caught - 1
    assert late.ham_lost < early.ham_lost + 0.1
