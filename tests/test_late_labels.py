"""Withdrawn labels, coins, and River's own protocol for late labels, recounted from outside."""

import math
import pickle
import random

import numpy as np
import pytest
from river import checks, compose, evaluate, metrics, preprocessing

from streamlearn import unanswered
from streamlearn.delayed import Delayed, Ticket
from streamlearn.experts import DelayedHedge, Hedge
from streamlearn.guarantee import REGRET_MEASURES
from streamlearn.hypotheses import Constants, Thresholds
from streamlearn.learner import is_randomized
from streamlearn.linear import Perceptron, Winnow
from streamlearn.metrics import Regret
from streamlearn.realizable import SOA
from tests.support.theory_learners import COUNTING, CUTOFFS, ROUNDS, made, measured

RULES = [lambda x: False, lambda x: True]


def by_name(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


def under_river(model, stream, delay, hypotheses=CUTOFFS):
    """What River's own loop counted."""
    metric = Regret(hypotheses, expected=is_randomized(model))
    evaluate.progressive_val_score(metric.watch(stream), model, metric, delay=delay)
    return metric


@pytest.mark.parametrize("experts", [Constants(), RULES, [Perceptron(), Winnow()]])
def test_a_corrected_label_is_no_longer_charged_to_the_comparator(experts):
    model = Delayed(Hedge(experts))
    tickets = [model.serve({"a": 1}) for _ in range(100)]
    for label, mistakes, regret in (True, 50, 50), (False, 50, 50), (None, 0, 0):
        for ticket in tickets:
            model.learn(ticket, label)
        assert (model.mistakes, model.regret) == (mistakes, regret)
        assert model.regret <= model.guarantee()


@by_name([kind for kind in COUNTING if kind.bounded in REGRET_MEASURES])
@pytest.mark.parametrize("seed", range(3))
def test_regret_is_that_of_the_labels_that_stand(kind, seed):
    draw, model = random.Random(seed), Delayed(compose.Select("x") | made(kind))
    tickets = []
    for _ in range(ROUNDS):
        if len(tickets) < 6:
            tickets.append(model.serve({"x": draw.randrange(3), "unused": 1}))
        model.learn(draw.choice(tickets), draw.choice([True, False, None]))
        standing = [ticket for ticket in tickets if ticket.label is not None]
        mistakes = sum(abs(ticket.probability - ticket.label) for ticket in standing)
        regret = measured(kind.bounded, mistakes, [(one.x, one.label) for one in standing])
        assert model.regret == pytest.approx(regret)
        assert regret <= model.guarantee() + 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_experts_that_learn_are_judged_on_their_votes_as_cast(seed):
    draw, experts = random.Random(seed), [Perceptron(), Winnow(), RULES[0]]
    model, served = Delayed(Hedge(experts)), []
    for _ in range(150):
        x = {draw.randrange(3): 1}
        votes = [experts[0].predict_one(x), experts[1].predict_one(x), False]
        served.append((model.serve(x, weight=draw.choice([0.5, 1, 2])), np.array(votes)))
        model.learn(draw.choice(served[-8:])[0], draw.choice([True, True, False, None]))
        standing = [(t, votes) for t, votes in served if t.label is not None]
        mistakes = sum(t.weight * abs(t.probability - t.label) for t, _ in standing)
        best = np.min(sum(t.weight * (votes != t.label) for t, votes in standing))
        assert model.regret == pytest.approx(mistakes - best)
        assert model.regret <= model.guarantee()


class Contrary(Perceptron):
    """Right until it is told any label, and wrong from then on."""

    def predict_one(self, x):
        return not self.updates


def test_the_bound_covers_an_expert_that_was_better_when_it_voted_than_when_it_was_charged():
    model = Delayed(Hedge([Contrary(), RULES[0]]))
    for ticket in [model.serve({"a": 1}) for _ in range(1000)]:
        model.learn(ticket, True)
    assert model.learner.guarantee() + model.stale < model.regret == 500 <= model.guarantee()


def test_the_bound_covers_a_learner_that_was_trained_before_it_was_wrapped():
    learner = Hedge(Constants())
    for _ in range(500):
        learner.learn_one({}, False)
    model = Delayed(learner)
    for _ in range(400):
        model.learn_one({}, True)
    assert 390 < model.regret <= model.guarantee()


def test_a_ticket_made_again_without_its_votes_is_exact_for_fixed_rules():
    model = Delayed(Hedge(RULES))
    for label, previous in (True, None), (False, True):
        for _ in range(100):
            model.learn(Ticket({}, 0.5, False, label=previous), label)
    assert model.regret == 50


def test_each_ticket_has_its_own_coin():
    def drawn(seed):
        model = Delayed(compose.Select("x") | Hedge(Constants(), seed=seed))
        return [model.serve({"x": 1}).prediction for _ in range(1000)]

    assert 450 < sum(drawn(0)) < 550
    assert drawn(0) == drawn(0) != drawn(1)
    checks.check_estimator(Delayed(Hedge(Constants(), seed=0)))


def test_rivers_delay_is_charged_as_tickets_are():
    model = Delayed(SOA(Thresholds(7)))
    accuracy = evaluate.progressive_val_score(
        [({"x": 3}, True)] * 1000, model, metrics.Accuracy(), delay=100
    )
    assert (accuracy.get(), model.mistakes, model.guarantee()) == (0.9, 100, 102)


@by_name(COUNTING)
@pytest.mark.parametrize("delay", [None, 6, "wait"])
def test_the_wrapper_counts_what_river_counts(kind, delay):
    draw = random.Random(0)
    points = [draw.randrange(3) for _ in range(ROUNDS)]
    stream = [({"x": x, "sender": x, "wait": draw.choice([1, 9])}, x >= 1) for x in points]
    model = Delayed(made(kind))
    counted = under_river(model, stream, delay)
    assert model.mistakes == pytest.approx(counted.mistakes)
    assert counted.get() <= model.guarantee() + 1e-9


def test_delayed_hedge_keeps_its_promise_under_rivers_delay():
    stream = [({}, i // 100 % 2 == 0) for i in range(2000)]
    model = DelayedHedge(Constants())
    regret = under_river(model, stream, 100, Constants()).get()
    assert regret == pytest.approx(model.aggregator.regret + model.stale)
    assert model.aggregator.bound < regret <= model.guarantee()


def test_a_label_and_its_chances_are_one_prediction():
    model = Delayed(SOA(Thresholds(7)))
    for _ in range(10):
        model.predict_proba_one({"x": 3})
        model.predict_one({"x": 3})
        model.learn_one({"x": 3}, True)
    assert (model.mistakes, model.guarantee()) == (1, 3)


def test_the_bound_holds_when_a_transformer_changes_an_instance_before_its_label():
    model = Delayed(SOA(Thresholds(7, feature="x")))
    scaled = compose.Select("x") + (compose.Select("i") | preprocessing.StandardScaler())
    stream = [({"x": 3, "i": i}, True) for i in range(300)]
    assert under_river(scaled | model, stream, 100, Constants()).mistakes == 100
    assert 100 <= model.guarantee() < math.inf


def test_nothing_is_promised_once_too_many_predictions_have_waited(monkeypatch):
    monkeypatch.setattr(unanswered, "MAX_WAITING", 50)
    model, inner = Delayed(SOA(Thresholds(7))), Delayed(DelayedHedge(Constants()))
    for _ in range(1000):
        model.predict_one(3)
        inner.learn(inner.serve({}), True)
    model.learn(model.serve(3), True)
    assert model.guarantee() == 3
    model.learn_one(3, True)
    assert model.guarantee() == math.inf
    assert inner.guarantee() < 10
    assert len(pickle.dumps(model._unanswered)) < 200
