import math
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import datasets, linear_model, naive_bayes, preprocessing
from scipy.optimize import minimize
from scipy.special import xlogy

from streamlearn import StreamlearnError
from streamlearn.experts import AppleTasting, Hedge, LabelEfficient, LeadingExpert, WeightedMajority
from streamlearn.hypotheses import Blocklists, Constants, FiniteClass, Subsets, Thresholds
from streamlearn.learner import prediction
from tests.support.theory import loss_on, noisy_votes, voters, worst_regret

seeds = st.integers(0, 2**32)


def contrary(learner, seed, n, soft=False):
    """Play labels that mostly contradict the learner; yield its total loss after each round."""
    draw, total = np.random.default_rng(seed), 0
    spite = draw.random()
    for _ in range(60):
        votes = draw.random(n) if soft else draw.random(n) < 0.5
        p = prediction(learner, votes)
        y = p < 0.5 if draw.random() < spite else votes[0] > 0.5
        learner.learn_one(votes, y)
        total += abs(p - y)
        yield total


@given(seeds, st.integers(2, 8), st.sampled_from([0.1, 0.5, 0.9]))
def test_each_mistake_of_weighted_majority_sheds_weight(seed, n, beta):
    learner, mistakes, weight = WeightedMajority(voters(n), beta), 0, n
    for total in contrary(learner, seed, n):
        now = (beta**learner.losses).sum()
        assert now <= weight * ((1 + beta) / 2) ** (total - mistakes) * (1 + 1e-12)
        assert total <= learner.guarantee() + 1e-9
        mistakes, weight = total, now


def test_weighted_majority_constant_and_tie():
    learner = WeightedMajority(voters(4))
    assert learner.predict_one([1, 0, 1, 0])
    learner.learn_one([1, 1, 1, 1], False)
    assert learner.guarantee() == pytest.approx(2.40942 * (1 + 2), rel=1e-5)
    learner.learn_one([0, 1, 1, 0], False)
    assert learner.predict_one([0, 1, 1, 0]) is False
    assert learner.predict_one([1, 1, 0, 0]) is True


@pytest.mark.parametrize(
    ("hypotheses", "rounds", "worst", "bound"),
    [(Constants(), 12, 1.811, 2.039), (Thresholds(3), 12, 2.688, 2.884)],
)
def test_hedge_against_an_exhaustive_adversary(hypotheses, rounds, worst, bound):
    learner = Hedge(hypotheses, horizon=rounds)
    assert worst_regret(learner, hypotheses, rounds) == pytest.approx(worst, abs=1e-3)
    loss_on(learner, [(0, True)] * rounds)
    assert learner.guarantee() == pytest.approx(bound, abs=1e-3)


@given(
    seeds, st.sampled_from([None, 0.1, 2.0]), st.sampled_from([None, [9, 1, 0.01]]), st.booleans()
)
def test_hedge_stays_within_its_bounds_in_every_round(seed, eta, prior, soft):
    learner = Hedge(voters(3), eta, prior=prior, soft=soft)
    for total in contrary(learner, seed, 3, soft):
        assert total - learner.losses.min() <= learner.guarantee()
        assert total <= learner.loss_bound()
        if not (eta or prior):
            assert learner.guarantee() <= math.sqrt(learner.rounds * math.log(3))


def test_hedge_loss_bound_golden_value():
    learner = Hedge(Constants(), eta=math.log(2))
    loss_on(learner, [(0, True), (0, True), (0, False)])
    assert learner.loss_bound() == pytest.approx(4 * math.log(2))


def test_drawn_predictions_rarely_pass_the_high_probability_bound():
    learner, draw = Hedge(Constants(), horizon=200), np.random.default_rng(0)
    errors = []
    for _ in range(200):
        p = prediction(learner, 0)
        learner.learn_one(0, p < 0.5)
        errors.append(max(p, 1 - p))
    regrets = (draw.random((2000, 200)) < errors).sum(axis=1) - learner.losses.min()
    assert (regrets > learner.guarantee(delta=0.05)).mean() <= 0.05
    assert (regrets > learner.guarantee()).mean() > 0.05


def test_hedge_is_the_leader_regularized_by_entropy():
    learner = Hedge(voters(4), eta=0.4)
    list(contrary(learner, 0, 4))
    lags = learner.losses - learner.losses.min()
    best = minimize(
        lambda w: w @ lags + xlogy(w, w).sum() / 0.4,
        np.full(4, 0.25),
        bounds=[(1e-12, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert learner.weights == pytest.approx(best.x, abs=1e-4)


def test_weights_survive_huge_losses():
    learner = Hedge(FiniteClass([[0, 0], [0, 1]]), eta=500)
    loss_on(learner, [(0, True)] * 10)
    assert prediction(learner, 1) == 0.5


@given(seeds)
def test_the_leader_regrets_no_more_than_its_changes(seed):
    learner = LeadingExpert(voters(3))
    for total in contrary(learner, seed, 3):
        assert total - learner.losses.min() <= learner.guarantee()


def test_the_leader_changes_rarely_on_steady_data():
    votes, labels = noisy_votes(np.random.default_rng(0), 2000, [0.3, 0.05, 0.2])
    learner = LeadingExpert(voters(3))
    loss_on(learner, zip(votes, labels, strict=True))
    assert learner.leader == 1
    assert 1 <= learner.guarantee() < 10


def test_river_models_are_taught_in_place_and_cloned_fresh():
    pipeline = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    learner = Hedge([pipeline, naive_bayes.BernoulliNB(), lambda x: True])
    assert loss_on(learner, datasets.Phishing()) <= learner.losses.min() + learner.guarantee() < 200
    assert pipeline[-1].weights
    assert not learner.clone().experts[0][-1].weights


def partial_runs(make, rounds=3000):
    for seed in range(4):
        votes, labels = noisy_votes(np.random.default_rng(seed), rounds, [0.01, 0.3, 0.4, 0.5])
        votes[:, -1] = True  # quarantines everything, so it would starve a greedy learner
        learner = make(voters(4), rounds, seed=seed)
        loss = loss_on(learner, zip(votes.tolist(), labels.tolist(), strict=True))
        yield learner, loss - (votes != labels[:, None]).sum(axis=0).min()


def test_apple_tasting_learns_from_delivered_mail_alone():
    learners, regrets = zip(*partial_runs(AppleTasting), strict=True)
    bound = 2 * math.sqrt((math.e - 1) * 3000 * math.log(4))
    assert fmean(regrets) <= learners[0].guarantee() == pytest.approx(bound)
    assert learners[0].labels_seen < 1700


def test_apple_tasting_keeps_tasting_and_recovers():
    learner = AppleTasting(Constants(), horizon=4000, seed=0)
    loss_on(learner, [(0, True)] * 1000)
    assert 1 - prediction(learner, 0) == pytest.approx(math.sqrt(math.log(2) / (math.e - 1) / 4000))
    loss_on(learner, [(0, False)] * 3000)
    assert prediction(learner, 0) < 0.01


def test_label_efficient_prediction_asks_for_its_share():
    learners, regrets = zip(*partial_runs(LabelEfficient), strict=True)
    bound = math.sqrt(2 * 3000 * math.log(4) / 0.1)
    assert fmean(regrets) <= learners[0].guarantee() == pytest.approx(bound)
    assert 240 < learners[0].labels_seen < 360


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Hedge([]),
        lambda: Hedge([1, 2]),
        lambda: Hedge(Blocklists(1)),
        lambda: Hedge(Constants(), eta=-1),
        lambda: Hedge(Constants(), eta=1, horizon=5),
        lambda: Hedge(Constants(), prior=[1, 0]),
        lambda: Hedge(voters(1), soft=True).predict_one([2]),
        lambda: WeightedMajority(Subsets(3, 1), beta=1),
        lambda: AppleTasting(Constants(), horizon=0),
        lambda: LabelEfficient(Constants(), horizon=9, rate=0),
    ],
)
def test_bad_input_gets_a_clear_error(mistake):
    with pytest.raises(StreamlearnError):
        mistake()
