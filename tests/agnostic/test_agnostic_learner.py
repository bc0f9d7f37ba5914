import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.agnostic import AgnosticLearner, Expert, MarginAgnosticLearner, MinimaxLearner
from streamlearn.agnostic import cells as cells_module
from streamlearn.experts import Hedge, WeightedMajority
from streamlearn.hypotheses import (
    Blocklists,
    BudgetExceededError,
    Constants,
    FiniteClass,
    Intervals,
    MarginClass,
    RealClass,
    Subsets,
    Thresholds,
)
from streamlearn.hypotheses.sets import subsets
from streamlearn.learner import prediction
from tests.support.theory import examples, loss_on, run, tables, taught, worst_regret

HALVING_RATE = math.log(2)
GOLDEN = [(1, True), (0, False), (2, True), (1, False)]
games = tables(points=5, rows=12).flatmap(lambda rows: st.tuples(st.just(rows), examples(rows, 7)))


def expert_rows(hypotheses, stream):
    flip_sets = subsets(range(1, len(stream) + 1), hypotheses.littlestone_dimension())
    return [run(Expert(hypotheses, flips), stream) for flips in flip_sets]


def hedge_over(rows, stream, factor, priors=None):
    """Hedge's predictions over listed experts: exact if `factor` is a fraction."""
    weights = list(priors or [1] * len(rows))
    for t, (_, y) in enumerate(stream):
        yield sum(w for w, row in zip(weights, rows, strict=True) if row[t]) / Fraction(
            sum(weights)
        )
        weights = [w * factor ** (row[t] != y) for w, row in zip(weights, rows, strict=True)]


def test_golden_cases():
    with_horizon = AgnosticLearner(Thresholds(3), horizon=4, eta=HALVING_RATE)
    assert run(with_horizon, GOLDEN) == pytest.approx([4 / 11, 1 / 3, 3 / 5, 19 / 40])
    horizon_free = AgnosticLearner(Thresholds(3), eta=HALVING_RATE)
    assert run(horizon_free, GOLDEN) == pytest.approx([1 / 2, 2 / 9, 3 / 4, 5 / 7])


@settings(max_examples=60)
@given(games)
def test_experts_ignore_labels_and_cover_the_class(game):
    rows, stream = game
    said = expert_rows(FiniteClass(rows), stream)
    assert said == expert_rows(FiniteClass(rows), [(x, not y) for x, y in stream])
    assert all([row[x] for x, _ in stream] in said for row in rows)


def test_an_expert_carries_on_after_its_version_space_empties():
    assert run(Expert(FiniteClass([[1]]), [2, 4]), [(0, True)] * 5) == [1, 0, 0, 1, 0]


@settings(max_examples=150)
@given(games)
def test_the_dynamic_programme_equals_hedge_over_every_expert(game):
    table, stream = FiniteClass(game[0]), game[1]
    said = expert_rows(table, stream)
    default = math.exp(-math.sqrt(8 * math.log(len(said)) / len(stream)))
    for eta, factor in (HALVING_RATE, Fraction(1, 2)), (None, Fraction(default)):
        learner = AgnosticLearner(table, len(stream), eta)
        assert run(learner, stream) == pytest.approx(list(hedge_over(said, stream, factor)))
    assert learner.guarantee() == pytest.approx(math.sqrt(len(stream) * math.log(len(said)) / 2))


@settings(max_examples=100)
@given(games)
def test_the_horizon_free_form_equals_hedge_over_every_labelling(game):
    table, stream = FiniteClass(game[0]), game[1]
    labellings = sorted({tuple(row[x] for x, _ in stream) for row in game[0]})
    priors = []
    for labels in labellings:
        space, splits, prior = table.whole, 0, Fraction(1)
        for (x, _), label in zip(stream, labels, strict=True):
            if all(table.split(space, x)):
                splits += 1
                prior *= Fraction(
                    splits if label == table.richer_label(space, x) else 1, splits + 1
                )
            space = table.split(space, x)[label]
        priors.append(prior)
    assert min(priors) >= Fraction(1, (len(stream) + 1) ** (table.littlestone_dimension() + 1))
    expected = list(hedge_over(labellings, stream, Fraction(1, 2), priors))
    assert run(AgnosticLearner(table, eta=HALVING_RATE), stream) == pytest.approx(expected)


def test_the_horizon_free_rate_falls_with_the_round():
    learner = AgnosticLearner(Constants())
    run(learner, [(0, True)] * 3)
    assert prediction(learner, 0) == pytest.approx(
        1 / (1 + math.exp(-6 * math.sqrt(math.log(5) / 2)))
    )
    assert learner.guarantee() == pytest.approx(math.sqrt(2 * 3 * math.log(4)))


@given(
    st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=12), st.sampled_from([None, 12])
)
def test_an_infinite_class_is_learned_like_its_finite_twin(stream, horizon):
    infinite, finite = (AgnosticLearner(h, horizon) for h in (Blocklists(2), Subsets(9, 2)))
    assert run(infinite, stream) == pytest.approx(run(finite, stream))


@pytest.mark.parametrize("horizon", [None, 7])
def test_no_sequence_passes_the_bound_in_any_round(horizon):
    def explore(learner, loss, losses):
        assert loss - losses.min() <= learner.guarantee()
        for x, y in itertools.product(range(2), (0, 1)) if learner.rounds < 6 else ():
            wrong = Thresholds(2).votes(x) != y
            explore(taught(learner, x, y), loss + abs(prediction(learner, x) - y), losses + wrong)

    explore(AgnosticLearner(Thresholds(2), horizon), 0, np.zeros(3))


@pytest.mark.parametrize(("horizon", "most", "bound"), [(1000, 90, 132), (None, 30, 220)])
@pytest.mark.parametrize("hypotheses", [Thresholds(63), Intervals(16)], ids=repr)
def test_regret_under_label_noise(hypotheses, horizon, most, bound):
    draw, learner = random.Random(0), AgnosticLearner(hypotheses, horizon)
    instances = draw.choices(list(hypotheses.instances()), k=1000)
    stream = [(x, hypotheses.label(40, x) != (draw.random() < 0.1)) for x in instances]
    assert loss_on(learner, stream) - list(hypotheses.best_losses(stream))[-1] < most
    assert round(learner.guarantee()) == bound


@pytest.mark.parametrize("horizon", [None, 3])
def test_a_single_hypothesis_is_simply_followed(horizon):
    learner = AgnosticLearner(FiniteClass([[1, 0]]), horizon)
    assert run(learner, [(0, False), (1, True), (0, False)]) == [1, 0, 1]
    assert learner.guarantee() == 0


def test_past_the_horizon_it_predicts_but_refuses_to_learn():
    learner = AgnosticLearner(Constants(), horizon=30)
    run(learner, [(0, True)] * 30)
    with pytest.raises(StreamlearnError, match="30 rounds"):
        learner.learn_one(0, False)
    assert prediction(learner, 0) > 0.5


def test_too_many_cells_are_refused_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(cells_module, "MAX_CELLS", 16)
    learner = AgnosticLearner(Blocklists(2))
    run(learner, [(sender, True) for sender in range(5)])
    before = prediction(learner, 0)
    with pytest.raises(BudgetExceededError, match="BlocklistLearner"):
        learner.learn_one(5, True)
    assert prediction(learner, 0) == before


@settings(max_examples=80)
@given(tables(points=4, rows=9, values=(-1, -0.2, 0.2, 1)), st.data())
def test_the_margin_learner_equals_hedge_over_experts_that_narrow_only_on_flips(rows, data):
    labels, stream = MarginClass(RealClass(rows), 0.5), data.draw(examples(rows, 7))

    def expert(flips):
        space = labels.whole
        for t, (x, _) in enumerate(stream):
            said = labels.richer_label(space, x) != (t in flips)
            space = labels.split(space, x)[said] if t in flips else space
            yield said

    said = [list(expert(f)) for f in subsets(range(len(stream)), labels.littlestone_dimension())]
    for row in rows:  # some expert matches each hypothesis wherever that has its margin
        clear = [(t, row[x] > 0) for t, (x, _) in enumerate(stream) if abs(row[x]) >= 0.5]
        assert any(all(one[t] == y for t, y in clear) for one in said)

    factor = Fraction(math.exp(-math.sqrt(8 * math.log(len(said)) / len(stream))))
    learner = MarginAgnosticLearner(RealClass(rows), 0.5, len(stream))
    assert run(learner.clone(), stream) == pytest.approx(list(hedge_over(said, stream, factor)))
    assert loss_on(learner, stream) <= list(labels.best_losses(stream))[-1] + learner.guarantee()


@pytest.mark.parametrize(
    ("hypotheses", "value"),
    [(Constants(), 1.353515625), (Thresholds(3), 2.1455078125), (Subsets(4, 1), 2.17041015625)],
)
def test_minimax_golden_values(hypotheses, value):
    assert MinimaxLearner(hypotheses, 12).guarantee() == value


@settings(max_examples=20)
@given(tables(points=3, rows=4), st.integers(1, 5))
def test_an_exhaustive_adversary_gets_the_value_from_minimax_and_no_less_from_others(rows, rounds):
    table = FiniteClass(rows)
    value = MinimaxLearner(table, rounds).guarantee()
    assert worst_regret(MinimaxLearner(table, rounds), table, rounds) == value
    for other in Hedge(table, horizon=rounds), WeightedMajority(table):
        assert worst_regret(other, table, rounds) >= value - 1e-12


@pytest.mark.parametrize(("hypotheses", "rounds"), [(Thresholds(63), 50), (Constants(), 10**9)])
def test_a_large_game_is_refused(hypotheses, rounds):
    with pytest.raises(BudgetExceededError, match="Hedge"):
        MinimaxLearner(hypotheses, rounds)
