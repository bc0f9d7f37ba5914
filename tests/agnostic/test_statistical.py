"""Guarantees on random data. The distributions are finite, so every risk here is exact."""

import math
import random
from statistics import fmean

import pytest

from streamlearn import StreamlearnError
from streamlearn.agnostic import ERM, BoundedNoiseLearner, OnlineToBatch, PACLearner
from streamlearn.experts import Hedge
from streamlearn.hypotheses import Blocklists, Constants, Thresholds
from streamlearn.learner import prediction
from streamlearn.realizable import Halving
from tests.support.theory import run

POINTS, CUT = range(31), 11


def sample(seed, size, noise=0.0):
    draw = random.Random(seed)
    return [(x, (x >= CUT) != (draw.random() < noise)) for x in draw.choices(POINTS, k=size)]


def risk(learner, noise=0.0):
    clean = fmean(abs(prediction(learner, x) - (x >= CUT)) for x in POINTS)
    return noise + (1 - 2 * noise) * clean


@pytest.mark.parametrize(("noise", "bound"), [(0.1, 8.66), (0.3, 41.5)])
def test_disagreement_with_the_clean_labels_stops_growing(noise, bound):
    totals = []
    for seed in range(8):
        learner, stream = BoundedNoiseLearner(Thresholds(31), noise), sample(seed, 1000, noise)
        said = run(learner, stream)
        totals.append(sum(abs(p - (x >= CUT)) for p, (x, _) in zip(said, stream, strict=True)))
    assert fmean(totals) <= learner.guarantee() == pytest.approx(bound, rel=1e-3)


def test_bounded_noise_on_an_infinite_class():
    draw, totals = random.Random(0), []
    for _ in range(5):
        learner = BoundedNoiseLearner(Blocklists(1), 0.1, horizon=300)
        senders = draw.choices(range(4), k=300)
        said = run(learner, [(s, (s == 2) != (draw.random() < 0.1)) for s in senders])
        totals.append(sum(abs(p - (s == 2)) for p, s in zip(said, senders, strict=True)))
    assert fmean(totals) <= learner.guarantee() == pytest.approx(math.log(301) / 0.4)
    with pytest.raises(StreamlearnError, match="horizon"):
        BoundedNoiseLearner(Blocklists(1), 0.1)


def test_the_empirical_minimizer_nears_the_best_risk():
    excesses = []
    for seed in range(10):
        learner = ERM(Thresholds(31))
        run(learner, sample(seed, 500, noise=0.2))
        excesses.append(risk(learner, 0.2) - 0.2)
    bound = math.sqrt(2 * math.log(math.e * 500) / 500)
    assert fmean(excesses) < 0.02 < learner.guarantee() == pytest.approx(bound)
    assert ERM(Thresholds(31)).leader == 0


def test_online_to_batch_bounds_the_mean_risk_of_the_past_predictors():
    failures = 0
    for seed in range(10):
        batch, risks = OnlineToBatch(Hedge(Thresholds(31)), delta=0.1, seed=seed), []
        for x, y in sample(seed, 100, noise=0.1):
            risks.append(risk(batch.learner, 0.1))
            batch.learn_one(x, y)
        failures += fmean(risks) > min(batch.guarantee(), 0.1 + batch.excess_risk())
        assert batch.guarantee() == pytest.approx(batch.loss / 100 + math.sqrt(math.log(10) / 200))
        assert risk(batch, 0.1) in risks
    assert failures <= 1


def test_online_to_batch_draws_each_past_predictor_alike():
    counts = [0] * 4
    for seed in range(400):
        batch = OnlineToBatch(Hedge(Constants()), seed=seed)
        run(batch, [(0, True)] * 4)
        counts[batch.predictor.rounds] += 1
    assert all(70 < count < 130 for count in counts)


def test_the_pac_learner_stops_in_time_and_is_rarely_worse_than_epsilon():
    failures = 0
    for seed in range(60):
        pac = PACLearner(Halving(Thresholds(31)), epsilon=0.06, delta=0.1)
        assert (pac.run_needed, pac.guarantee()) == (69, 1)
        run(pac, sample(seed, 6 * 69))
        assert pac.guarantee() == 0.06
        failures += risk(pac) > 0.06
    assert failures <= 6


def test_the_pac_learner_needs_a_mistake_bound():
    with pytest.raises(StreamlearnError, match="mistake_bound"):
        PACLearner(Hedge(Constants()))
