import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.linear import FTRL, FollowTheLeader, OnlineGradientDescent
from streamlearn.linear.convex import SURROGATES, hinge, logistic

seeds = st.integers(0, 2**32)
losses = st.sampled_from(sorted(SURROGATES))
ANGLES = np.linspace(0, 2 * math.pi, 24, endpoint=False)
DISC = np.concatenate([r * np.c_[np.cos(ANGLES), np.sin(ANGLES)] for r in (0, 0.3, 0.6, 1)])


def stream(seed, rounds=60):
    draw = np.random.default_rng(seed)
    inputs = draw.uniform(-0.7, 0.7, (rounds, 2)) * (draw.random((rounds, 2)) < 0.8)
    return zip(inputs, np.where(inputs[:, 0] + draw.normal(0, 0.3, rounds) > 0, 1, -1), strict=True)


def point(model):
    return np.array([model.weights.get(i, 0.0) for i in range(2)])


def teach(model, x, sign):
    model.learn_one({i: value for i, value in enumerate(x) if value}, sign > 0)


def project(w, radius):
    return w * radius / max(np.linalg.norm(w), radius)


@pytest.mark.parametrize("surrogate", [hinge, logistic])
def test_surrogates_cap_the_mistakes_and_have_the_right_slope(surrogate):
    assert surrogate(0)[0] == 1
    for agreement in (-900, -2, -0.1, 0, 0.4, 3, 900):
        loss, slope = surrogate(agreement)
        assert loss >= (agreement <= 0)
        difference = surrogate(agreement + 1e-5)[0] - surrogate(agreement - 1e-5)[0]
        assert slope == pytest.approx(difference / 2e-5, abs=1e-6)


STEPS = [
    ({}, lambda t, squares: 3 / math.sqrt(2 * squares or 1)),
    ({"gradient_norm": 2}, lambda t, squares: 3 / (2 * math.sqrt(t))),
    ({"gradient_norm": 2, "horizon": 60}, lambda t, squares: 3 / (2 * math.sqrt(60))),
    ({"l2": 0.1}, lambda t, squares: 1 / (0.1 * t)),
]


@settings(max_examples=60)
@given(seeds, losses, st.sampled_from(STEPS))
def test_gradient_descent_equals_the_plain_rule_and_keeps_its_bound(seed, loss, steps):
    params, rate = steps
    model, c = OnlineGradientDescent(loss, radius=1.5, **params), params.get("l2", 0)
    w, squares, longest, regrets = np.zeros(2), 0, 0, 0
    for t, (x, sign) in enumerate(stream(seed), 1):
        costs = [SURROGATES[loss](sign * u @ x)[0] + c * u @ u / 2 for u in (w, *1.5 * DISC[::4])]
        regrets += costs[0] - np.array(costs[1:])
        gradient = SURROGATES[loss](sign * w @ x)[1] * sign * x + c * w
        squares, longest = squares + gradient @ gradient, max(longest, gradient @ gradient)
        w = project(w - rate(t, squares) * gradient, 1.5)
        teach(model, x, sign)
        assert point(model) == pytest.approx(w, abs=1e-8)
        assert regrets.max() <= model.guarantee() + 1e-9
    textbook = 3 * 2 * math.sqrt(60) * (1 if "horizon" in params else 1.5)
    assert model.guarantee() <= (longest * (1 + math.log(60)) / (2 * c) if c else textbook)


@settings(max_examples=30)
@given(seeds, losses)
def test_ftrl_equals_the_plain_rule_and_keeps_its_bound(seed, loss):
    model, total, w, regrets = FTRL(loss, radius=1, eta=0.4), np.zeros(2), np.zeros(2), 0
    for x, sign in stream(seed):
        costs = [SURROGATES[loss](sign * u @ x)[0] for u in (w, *DISC)]
        regrets += costs[0] - np.array(costs[1:])
        total += SURROGATES[loss](sign * w @ x)[1] * sign * x
        w = project(-0.4 * total, 1)
        teach(model, x, sign)
        assert point(model) == pytest.approx(w, abs=1e-8)
    assert all(r <= model.guarantee(np.linalg.norm(u)) for r, u in zip(regrets, DISC, strict=True))


@given(seeds)
def test_the_leader_of_quadratic_losses_is_the_mean_and_has_logarithmic_regret(seed):
    model, targets, loss = FollowTheLeader(), [], 0
    for x, sign in stream(seed):
        targets.append(sign * x)
        loss += ((point(model) - sign * x) ** 2).sum() / 2
        teach(model, x, sign)
    mean, longest = np.mean(targets, axis=0), max(z @ z for z in targets)
    assert point(model) == pytest.approx(mean)
    assert loss - ((targets - mean) ** 2).sum() / 2 <= model.guarantee()
    assert model.guarantee() == pytest.approx(4 * longest * (1 + math.log(60)))


def regret_on_alternating_gradients(model):
    gradients, loss = [-0.5, *[1, -1] * 500][:1000], 0
    for z in gradients:
        loss += model.margin_one({"w": z})
        model.learn_one({"w": z}, False)
    return loss + abs(sum(gradients))


def test_the_leader_fails_on_linear_losses_where_regularized_rules_do_not():
    leader = FollowTheLeader("linear", radius=1)
    assert (regret_on_alternating_gradients(leader), leader.guarantee()) == (999.5, math.inf)
    descent = OnlineGradientDescent("linear", radius=1, gradient_norm=1)
    assert regret_on_alternating_gradients(descent) == pytest.approx(61.9, abs=0.05)
    assert 61.9 < descent.guarantee() < 94.9
    regularized = FTRL("linear", radius=1, eta=1000**-0.5)
    assert regret_on_alternating_gradients(regularized) <= regularized.guarantee() < 31.7


def test_a_leader_whose_losses_cancel_plays_zero():
    model = FollowTheLeader("linear")
    model.learn_one({"w": 1}, True)
    model.learn_one({"w": 1}, False)
    assert model.weights == {"w": 0}


def test_endless_projection_loses_no_precision():
    model = OnlineGradientDescent("linear", radius=1, gradient_norm=0.01, horizon=1)
    for _ in range(2000):
        model.learn_one({"a": 3, "b": 4}, True)
    assert model.weights == pytest.approx({"a": 0.6, "b": 0.8})


@pytest.mark.parametrize("kind", [OnlineGradientDescent, FTRL, FollowTheLeader])
def test_bad_input_is_refused_and_spoils_nothing(kind):
    for params in {"loss": "absolute"}, {"radius": 0}:
        with pytest.raises(StreamlearnError):
            kind(**params)
    model = kind()
    model.learn_one({"a": 1}, True)
    before = model.weights
    for value in math.nan, math.inf:
        with pytest.raises(StreamlearnError):
            model.learn_one({"a": value}, True)
    assert model.weights == before
