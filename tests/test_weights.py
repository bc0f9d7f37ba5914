"""River's sample weight `w`: it teaches, and each guarantee then bounds the weighted loss."""

import math
import random

import numpy as np
import pandas as pd
import pytest
from river import evaluate, linear_model, metrics, optim

from streamlearn import StreamlearnError
from streamlearn.agnostic import ERM
from streamlearn.delayed import Delayed
from streamlearn.experts import DelayedHedge, Hedge, LeadingExpert, WeightedMajority
from streamlearn.guarantee import REGRET_MEASURES
from streamlearn.hypotheses import Constants
from streamlearn.learner import prediction, takes_weight
from streamlearn.linear import FTRL, FollowTheLeader, OnlineGradientDescent, Perceptron, Winnow
from streamlearn.realizable import SOA
from tests.support.theory_learners import CUTOFFS, KINDS, made

WEIGHTED = [kind for kind in KINDS if takes_weight(kind)]
WEIGHTS = pytest.mark.parametrize("weights", [[0.01, 0.3, 1], [0.1, 1, 30], [100]])


def test_the_learners_that_take_a_weight():
    linear = {"Perceptron", "Winnow", "OnlineGradientDescent", "FTRL", "FollowTheLeader"}
    others = {"AdaptiveLogistic", "Hedge", "DelayedHedge", "WeightedMajority", "LeadingExpert"}
    assert {kind.__name__ for kind in WEIGHTED} == linear | others | {"ERM"}


@pytest.mark.parametrize("kind", WEIGHTED, ids=lambda kind: kind.__name__)
def test_river_passes_weights_and_they_decide(kind):
    def learned(spam, ham):
        model, x = made(kind), {"x": 1}
        stream = [(x, y, {"w": spam if y else ham}) for y in [False, True] * 20 + [False]]
        evaluate.progressive_val_score(stream, model, metrics.Accuracy())
        return model.predict_one(x)

    assert learned(spam=1, ham=0)
    assert learned(spam=1, ham=0.01)
    assert not learned(spam=0.01, ham=1)
    for bad in -1, math.nan, math.inf, "2", None:
        with pytest.raises(StreamlearnError, match="weight"):
            made(kind).learn_one({"x": 1}, True, w=bad)


def test_the_weighted_step_is_rivers():
    ours = FTRL("hinge", radius=1e9, eta=1)
    theirs = linear_model.LogisticRegression(optim.SGD(1), optim.losses.Hinge(), intercept_lr=0)
    draw = random.Random(0)
    for _ in range(100):
        x, y, w = {draw.randrange(9): draw.random()}, draw.random() < 0.5, draw.random() * 3
        ours.learn_one(x, y, w=w)
        theirs.learn_one(x, y, w=w)
    assert ours.weights == pytest.approx(theirs.weights)


@WEIGHTS
@pytest.mark.parametrize("kind", [Hedge, DelayedHedge, WeightedMajority, LeadingExpert])
@pytest.mark.parametrize("contrary", [True, False])
def test_the_bounds_over_experts_hold_for_the_weighted_loss(kind, weights, contrary):
    draw, model = random.Random(0), kind(Constants(), **({"eta": 0.5} if kind is Hedge else {}))
    mistakes, losses = 0, [0, 0]
    for _ in range(300):
        chance, w = prediction(model, {}), draw.choice(weights)
        y = chance < 0.5 if contrary else draw.random() < 0.8
        model.learn_one({}, y, w=w)
        mistakes += w * abs(chance - y)
        losses[not y] += w
        best = min(losses) if kind.bounded in REGRET_MEASURES else 0
        assert mistakes - best <= model.guarantee() + 1e-6
        assert kind is not Hedge or mistakes <= model.loss_bound() + 1e-6
    assert model.losses.tolist() == pytest.approx(losses)


@WEIGHTS
@pytest.mark.parametrize("kind", [OnlineGradientDescent, FTRL, FollowTheLeader])
def test_the_convex_bounds_hold_for_the_weighted_loss(kind, weights):
    quadratic = kind is FollowTheLeader
    draw, model = random.Random(0), kind("quadratic" if quadratic else "linear", radius=1)
    loss = signs = total = 0
    for _ in range(300):
        now, w = model.weights.get("a", 0), draw.choice(weights)
        sign = 1 if now < 0 else -1
        model.learn_one({"a": 1}, sign > 0, w=w)
        loss += w * ((now - sign) ** 2 / 2 if quadratic else -sign * now)
        signs, total = signs + w * sign, total + w
        best = (total - signs**2 / total) / 2 if quadratic else -abs(signs)
        assert loss - best <= model.guarantee() + 1e-6
    assert not quadratic or model.weights["a"] == pytest.approx(signs / total)


@WEIGHTS
def test_the_mistake_bounds_hold_for_weighted_mistakes(weights):
    draw, perceptron, winnow = random.Random(0), Perceptron(), Winnow(16, relevant=1)
    mistakes = np.zeros(2)
    for _ in range(500):
        x, w = dict.fromkeys(draw.sample(range(16), 5), 1), draw.choice(weights)
        for i, (model, seen) in enumerate([(perceptron, x | {"one": 1}), (winnow, x)]):
            mistakes[i] += w * (model.predict_one(seen) != (0 in x))
            model.learn_one(seen, 0 in x, w=w)
    assert 0 < mistakes[0] <= perceptron.guarantee(norm=math.sqrt(5), hinge=0) < math.inf
    assert 0 < mistakes[1] <= winnow.guarantee()
    assert winnow.guarantee() == 17 or max(weights) > 1


def test_winnow_learns_a_heavy_example_as_it_would_its_copies():
    for w, weight in (3, 8), (1e12, 64):
        model = Winnow(64)
        model.learn_one({"a": 1}, True, w=w)
        model.learn_one({}, True, w=w)
        assert model.weights == {"a": weight}


def test_erm_promises_nothing_on_weighted_examples():
    model = ERM(CUTOFFS)
    for _ in range(1000):
        model.learn_one({"x": 1}, True)
    assert model.guarantee() < 0.2
    model.learn_one({"x": 1}, False, w=5000)
    assert model.guarantee() == 1


def test_wrappers_pass_a_weight_to_the_learners_that_take_one():
    model = Delayed(Hedge([Perceptron(), SOA(CUTOFFS)]))
    model.learn_one({"x": 2}, True, w=3)
    assert model.learner.experts[0].weights == {"x": 6}
    assert model.mistakes == 3 * 0.5
    unweighted = Delayed(SOA(CUTOFFS))
    unweighted.learn_one({"x": 0}, True, w=100)
    assert unweighted.mistakes == 1


def test_a_frame_takes_one_weight_or_a_series():
    frame, model = pd.DataFrame({"a": [1, 0], "b": [0, 1]}), Perceptron()
    model.learn_many(frame, [True, False], w=pd.Series([2, 3]))
    model.learn_many(frame, [False, False], w=0.5)
    assert model.weights == {"a": 1.5, "b": -3}
    with pytest.raises(StreamlearnError, match="takes no weights"):
        SOA(CUTOFFS).learn_many(pd.DataFrame({"x": [1]}), [True], w=2)
