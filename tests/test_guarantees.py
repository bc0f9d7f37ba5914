"""What every learner promises by default, at once and under delay, on streams that suit none."""

import math
import random
from collections import deque

import pytest
from river import checks, compose, linear_model, preprocessing

from streamlearn import StreamlearnError
from streamlearn.adversaries import CoverAdversary, play
from streamlearn.agnostic import OnlineToBatch, PACLearner
from streamlearn.delayed import Delayed
from streamlearn.experts import DelayedHedge, Hedge, LabelEfficient
from streamlearn.guarantee import Measure
from streamlearn.hypotheses import Constants, Thresholds
from streamlearn.learner import is_randomized, prediction
from streamlearn.linear import OnlineGradientDescent, Perceptron, Winnow
from streamlearn.realizable import SOA, NotRealizableError, OneInclusionGraph
from tests.support.theory import loss_on
from tests.support.theory_learners import COUNTING, CUTOFFS, KINDS, ROUNDS, made, measured

every = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def instance(draw):
    point = draw.randrange(3)
    return {"x": point, "sender": point, draw.randrange(50): draw.choice([1, 9])}


@pytest.mark.parametrize("kind", COUNTING, ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("delay", [0, 6])
@pytest.mark.parametrize("labels", ["contrary", "coins", "realizable"])
def test_no_default_guarantee_is_passed(kind, delay, labels):
    draw, model = random.Random(delay), Delayed(made(kind))
    waiting, examples, mistakes = deque(), [], 0
    for _ in range(ROUNDS):
        ticket = model.serve(x := instance(draw))
        truths = ticket.probability < 0.5, draw.random() < 0.5, x["x"] >= 1
        waiting.append((ticket, truths[["contrary", "coins", "realizable"].index(labels)]))
        if len(waiting) > delay:
            waiting.rotate(draw.randrange(len(waiting)))
            ticket, y = waiting.pop()
            try:
                model.learn(ticket, y)
            except NotRealizableError:  # refused, and so not among the rounds learned
                continue
            examples.append((ticket.x, y))
            mistakes += abs(ticket.probability - y)
            assert model.mistakes == pytest.approx(mistakes)
            assert measured(kind.bounded, mistakes, examples) <= model.guarantee() + 1e-9
    assert delay or model.guarantee() == model.learner.guarantee()


def test_winnow_promises_only_on_facts_that_it_was_given_and_that_still_stand():
    assert Winnow(64).guarantee() == math.inf
    assert Winnow(64).guarantee(relevant=1) == Winnow(64, relevant=1).guarantee() == 23
    for stream in (
        [({"a": 0.5}, True)],
        [(dict.fromkeys(range(65), 1), False)],
        [({"a": 1}, i % 2 == 0) for i in range(60)],
    ):
        model = Winnow(64, relevant=1)
        loss_on(model, stream)
        assert model.guarantee() == math.inf


def test_the_perceptron_measures_its_radius_and_assumes_no_separator():
    model = Perceptron()
    loss_on(model, [({"a": 3, "b": 4}, True)])
    assert model.guarantee() == model.guarantee(norm=1) == math.inf
    assert model.guarantee(norm=1, hinge=0) == model.guarantee(norm=1, radius=1, hinge=0) == 25
    loss_on(model, [({"a": 3, "b": 4}, i % 2) for i in range(50)])
    assert model.guarantee(norm=1, hinge=0) == math.inf


def test_the_wrappers_for_random_examples_assume_no_facts_either():
    batch = OnlineToBatch(Winnow(64), seed=0)
    loss_on(batch, [({"a": 1}, True)] * 500)
    assert batch.excess_risk() == 1
    assert batch.excess_risk(relevant=1) < 0.2
    with pytest.raises(StreamlearnError, match="mistake_bound"):
        PACLearner(Winnow(64))


def test_the_one_inclusion_graph_is_not_held_to_random_instances_unless_told():
    learner = OneInclusionGraph(Thresholds(30))
    streams = [[(x, False) for x in range(30)], [(x, True) for x in reversed(range(30))]]
    worst = max(loss_on(learner := learner.clone(), stream) for stream in streams)
    assert learner.guarantee(independent=True) < worst <= learner.guarantee()


def test_late_labels_raise_the_bound_by_the_stale_mistakes_alone():
    model = Delayed(SOA(Thresholds(7)))
    for ticket in [model.serve(3) for _ in range(100)]:
        model.learn(ticket, "spam")
    assert (model.mistakes, model.stale, model.guarantee()) == (100, 99, 102)


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_survives_corrections_and_retractions(seed):
    draw, model = random.Random(seed), Delayed(Hedge(Constants()))
    tickets = []
    for i in range(200):
        tickets.append(model.serve({}))
        model.learn(tickets[-1], i % 2 == 0)
    for ticket in tickets[::2]:  # what is left is all ham, on which a constant never errs
        model.learn(ticket, draw.choice([None, None, None, False]))
    assert model.mistakes == pytest.approx(sum(t.probability for t in tickets if t.label is False))
    assert model.learner.guarantee() + model.stale < model.mistakes <= model.guarantee()
    assert model.regret == pytest.approx(model.mistakes)


def test_a_pipeline_has_its_last_steps_bound_unless_a_transformer_learns():
    assert Delayed(compose.Select("a") | Winnow(4)).guarantee(relevant=1) == 11
    assert Delayed(compose.Select("x") | Hedge(CUTOFFS)).bounded is Measure.EXPECTED_REGRET
    scaled = preprocessing.StandardScaler() | Winnow(4, relevant=1)
    for learner in scaled, linear_model.LogisticRegression(), OnlineGradientDescent():
        model = Delayed(learner)
        model.learn(model.serve({"a": 1}), True)
        assert (model.mistakes, model.guarantee()) == (1, math.inf)
    with pytest.raises(StreamlearnError, match="River classifier"):
        Delayed(linear_model.LinearRegression())


def test_the_wrapper_passes_rivers_checks_and_can_play():
    checks.check_estimator(Delayed(Perceptron()))
    game = play(Delayed(Hedge(Constants())), CoverAdversary(50))
    assert game.regret[-1] <= game.most_regret[-1] < 10


@every
def test_spam_and_ham_are_labels(kind):
    draw, by_name, by_bool = random.Random(0), made(kind), made(kind)
    for model in by_name, by_bool:
        getattr(model, "_random", draw).seed(0)
    for x in [instance(draw) for _ in range(ROUNDS - 1)]:
        by_name.learn_one(x, "spam" if x["x"] else "ham")
        by_bool.learn_one(x, x["x"] > 0)
        assert prediction(by_name, x) == prediction(by_bool, x)


SEEDED = [
    kind for kind in KINDS if is_randomized(kind) and kind not in (OneInclusionGraph, PACLearner)
]


@pytest.mark.parametrize("kind", SEEDED, ids=lambda kind: kind.__name__)
def test_a_seed_draws_each_prediction_with_its_probability(kind):
    x, drawn = {"x": 1, "sender": 1}, []
    for seed in range(200):
        model = made(kind, seed=seed)
        drawn.append(model.predict_one(x))
        assert model.predict_one(x) == drawn[-1]
    assert sum(drawn) / 200 == pytest.approx(prediction(model, x), abs=0.1)
    assert set(drawn) == {False, True}


@pytest.mark.parametrize("kind", [Hedge, DelayedHedge])
def test_drawing_saves_hedge_from_alternating_labels(kind):
    def regret(model):
        mistakes = 0
        for y in [True, False] * 500:
            mistakes += model.predict_one({}) != y
            model.learn_one({}, y)
        return mistakes - 500

    assert regret(kind(Constants())) > 400
    assert regret(kind(Constants(), seed=1)) == regret(kind(Constants(), seed=1)) < 80


def test_a_ticket_carries_the_drawn_prediction():
    for model in DelayedHedge(Constants(), seed=0), Delayed(Hedge(Constants(), seed=0)):
        predictions = []
        for y in [True, False] * 20:
            predictions.append(model.predict_one({}))
            model.learn(ticket := model.serve({}), y)
            assert ticket.prediction == predictions[-1]
        assert set(predictions[::2]) == {False, True}


@pytest.mark.parametrize(
    "kind", [k for k in KINDS if hasattr(k, "best_hypothesis")], ids=lambda kind: kind.__name__
)
def test_the_best_hypothesis_so_far_is_found(kind):
    more = {"seed": 0} if kind in SEEDED else {}
    model = made(kind, **more, **({"rate": 1} if kind is LabelEfficient else {}))
    for i in range(ROUNDS):
        flipped = i in (0, 7) and not hasattr(model, "strict")
        model.learn_one({"x": i % 3}, (i % 3 >= 2) != flipped)
    assert CUTOFFS.describe(model.best_hypothesis) == "x ≥ 2"
