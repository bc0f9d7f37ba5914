"""Probation, caution and the bound on lost ham."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import feature_extraction, linear_model

from streamlearn import SpamFilter
from streamlearn.errors import StreamlearnError
from streamlearn.filter import model_file
from streamlearn.filter.limit import ATYPICAL, HAM_LOSS, PROBATION, TOO_LITTLE_HAM, Limit
from streamlearn.models.experience import UNTRAINED
from tests.support import starts
from tests.support.feedback import corpus_stream, figures_of
from tests.support.starts import STARTS, UNRESCUED, Start

CHANCES = st.floats(0, 1)
LESSONS = st.lists(st.tuples(CHANCES, st.sampled_from([True, False, None]), st.booleans()))


def taught(lessons, limit=None):
    limit = limit or Limit()
    for chance, y, *reviewed in lessons:
        if y is None:
            limit.learn_unlabelled(chance)
        else:
            limit.learn(chance, y, *reviewed)
    return limit


@given(st.lists(st.tuples(CHANCES, st.sampled_from([True, None]))), CHANCES)
def test_reports_of_spam_and_silence_never_end_probation(lessons, score):
    limit = taught(lessons * 50)
    assert (limit.reason_to_hold(score, 0), limit.reviews_needed) == (PROBATION, 80)
    assert limit.reason_to_hold(score, 0, caution=False) is None


@given(LESSONS)
def test_the_reviews_that_it_asks_for_end_probation_for_good(lessons):
    limit = taught(lessons)
    for left in range(limit.reviews_needed, 0, -1):
        assert limit.reviews_needed == left
        limit.learn(0.99, True, reviewed=True)
    assert taught([(0.99, False)] * 50, limit).reviews_needed == 0


def test_ham_that_scores_as_spam_lengthens_probation():
    reviews = [(0.999, number % 10 != 0, True) for number in range(100)]
    assert taught([(0.999, True)] * 20 + reviews).reviews_needed == 100


def test_doubtful_ham_lengthens_probation_unless_a_review_sought_it_out():
    spam, labels = [(0.999, True)] * 20, [(0.8, number % 4 != 0) for number in range(100)]
    assert taught(spam + labels).reviews_needed > 100
    assert taught(spam + [(*label, True) for label in labels]).reviews_needed == 0


def test_training_ends_probation_even_if_it_is_mostly_spam():
    assert taught([(0.01, False), *[(0.99, True)] * 3] * 20).reviews_needed == 0
    assert taught([(0.01, False), *[(0.99, True)] * 1000]).reviews_needed == 72


@given(LESSONS, CHANCES, CHANCES)
def test_a_higher_score_is_never_held_back_where_a_lower_one_is_blocked(lessons, one, other):
    limit = taught([(0.01, False)] * 80 + lessons)
    low, high = (limit.reason_to_hold(score, 0.5) for score in sorted((one, other)))
    assert low or not high


def test_caution_eases_with_ham_and_reports_do_not_bring_it_back():
    limit = taught([(0.01, False)] * 100)
    assert limit.reason_to_hold(0.99, 0.93) == TOO_LITTLE_HAM
    taught([(0.01, None)] * 350 + [(0.3, True)] * 20_000, limit)
    assert limit.reason_to_hold(0.931, 0.93) is None


def test_atypical_spam_is_held_until_much_ham_passes_without_a_rescue():
    limit = taught([(0.001, False)] * 1000 + [(0.9999, True)] * 900)
    assert limit.reason_to_hold(0.99, 0.93) == ATYPICAL
    assert taught([(0.001, None)] * 8000, limit).reason_to_hold(0.99, 0.93) is None
    assert taught([(0.999, False)] * 2, limit).reason_to_hold(0.99, 0.93) == ATYPICAL


@given(LESSONS)
def test_a_saved_limit_goes_on_alike(lessons):
    limit, twin = taught(lessons, Limit(0.01)), Limit(0.01)
    limit.learn_sampled_ham(0.99)
    twin.load(limit.dump())
    assert taught(lessons, twin).dump() == taught(lessons, limit).dump()


@pytest.mark.parametrize("share", [0.1, 0.01])
def test_the_bound_holds_for_a_scorer_that_is_worthless(share):
    limit, chance, lost = Limit(share), random.Random(0), 0
    for _ in range(5000):
        score = 1 / (1 + math.exp(-chance.gauss(4, 3)))
        lost += score > 0.93 and not limit.reason_to_hold(score, 0.93, caution=False)
        limit.learn_sampled_ham(score)
    assert 0.8 * share * 5000 < lost <= limit.ham_loss.bound < share * 5000 + 10


def test_only_fair_labels_count_toward_the_bound_and_it_says_when_they_are_few(stream):
    model = SpamFilter(max_ham_loss=0.01)
    ham = [mail for mail, y in stream if not y]
    model.learn(model.serve(ham[0]), False)
    assert (model.ham_loss.ham, "too few" in str(model.ham_loss)) == (0, True)
    model.learn(receipt := model.serve(ham[1]), False, sampled=True)
    model.learn(receipt, True, sampled=True)
    model.learn(receipt, False, sampled=True)
    model.serve_and_learn(ham[2:101], [False] * 99)
    assert (model.ham_loss.ham, "too few" in str(model.ham_loss)) == (100, False)
    assert SpamFilter.from_bytes(model.to_bytes()).ham_loss == model.ham_loss
    model.mutate({"max_ham_loss": 0.001})
    assert model.ham_loss.ham == 0


@pytest.mark.parametrize("share", [0, -1, 2, math.nan, "0.1"])
def test_a_senseless_share_is_refused(share):
    with pytest.raises(StreamlearnError, match="max_ham_loss"):
        SpamFilter(max_ham_loss=share)


def test_a_tighter_bound_loses_less_ham_and_is_kept(enron):
    lost = []
    for share in None, 0.002, 0.0002:
        model = SpamFilter(max_ham_loss=share, caution=False)
        served = model.serve_and_learn(*zip(*enron[0], strict=True))
        pairs = zip(served, enron[0], strict=True)
        lost.append(sum(one.verdict == "spam" and not y for one, (_, y) in pairs))
        if share:
            assert lost[-1] <= model.ham_loss.above <= model.ham_loss.bound
            assert HAM_LOSS in {one.reason for one in served}
    assert lost[0] > lost[1] > lost[2]


@pytest.mark.parametrize("labels", [12, 1000])
def test_a_model_from_before_probation_is_not_put_on_it_unless_it_knew_hardly_any_ham(
    stream, labels
):
    model = SpamFilter()
    model.serve_and_learn(*zip(*stream[:labels], strict=True))
    header, arrays = model_file.decode(model.to_bytes())
    del arrays["limit"]
    converted = SpamFilter.from_bytes(model_file.encode(header, arrays))
    assert bool(converted.probation) == (labels == 12)


def test_predict_one_is_not_held_back_by_probation(stream):
    model = SpamFilter()
    model.serve_and_learn(*zip(*stream[:60], strict=True))
    held = [mail for mail, _ in stream[60:200] if model.serve(mail).served.reason == PROBATION]
    assert held and all(map(model.predict_one, held))


def test_a_pipeline_with_modest_scores_blocks_above_one_half(stream):
    pipeline = feature_extraction.TFIDF(on="body") | linear_model.LogisticRegression()
    served = SpamFilter(learner=pipeline).serve_and_learn(*zip(*stream[:1200], strict=True))
    assert {one.reason for one in served[:80] if one.score > 0.5} <= {PROBATION, *UNTRAINED}
    assert all((one.verdict == "spam") == (one.score > 0.5) for one in served[1000:])
    assert any(0.5 < one.score < 0.93 for one in served[1000:])


def test_reports_and_a_hundred_reviews_are_enough_to_start(enron):
    lost, caught, misranked = starts.on_streams(enron, STARTS["The same with no rescues"], 1)
    assert (lost < 0.25, caught > 89, misranked < 0.07) == (True, True, True)


@pytest.mark.parametrize("name", ["enron1", "enron1, 75% spam", "spamassassin, shuffled"])
@pytest.mark.parametrize("start", ["100 labelled", "100 reviews", "100 junked, 100 reviews"])
def test_it_loses_at_most_one_percent_of_ham_where_nobody_rescues(enron, corpus, name, start):
    corpus("spamassassin")
    assert starts.on_stream(name, UNRESCUED[start]).ham_lost <= 1


def test_a_mailbox_that_opens_with_only_spam_stays_on_probation(corpus):
    corpus("spamassassin")
    run = starts.play(corpus_stream("spamassassin")[:2500], Start(0, 300, rescued=0))
    assert figures_of([run]).ham_lost == 0


def test_unfamiliar_ham_is_mostly_spared(corpus):
    for name in "spamassassin", "sms", "messages":
        corpus(name)
    lost, caught = starts.unfamiliar_html()
    assert (lost < 45, caught > 95.5, starts.new_language(20) < 10) == (True, True, True)
