"""Calls that a newcomer might make, which must not be misread."""

import re

import numpy as np
import pytest

from streamlearn import StreamlearnError
from streamlearn.agnostic import BlocklistLearner
from streamlearn.experts import Hedge, WeightedMajority
from streamlearn.hypotheses import Disjunctions, FiniteClass, Rules
from streamlearn.linear import Perceptron
from streamlearn.realizable import Halving

LEARNERS = [
    Hedge,
    WeightedMajority,
    lambda rules: Halving(Rules(rules)),
    lambda rules: Halving(FiniteClass.from_predicates(rules, [{}])),
]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("said", ["ham", -1, 0.1, np.float32(0.1), float("nan")])
def test_an_answer_that_is_no_vote_is_refused(learner, said):
    with pytest.raises(StreamlearnError, match="must answer True or False"):
        learner([lambda x: said]).predict_one({})


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("said", [None, 0, 1.0, np.True_, re.match("a", "a")])
def test_other_truth_values_are_votes(learner, said):
    assert learner([lambda x: said]).predict_one({}) is bool(said)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Disjunctions("prize"), "not one string"),
        (lambda: Hedge([Perceptron]), "must be an instance"),
        (lambda: BlocklistLearner().predict_one("a@example.org"), "is a dict"),
    ],
)
def test_a_slip_is_named(call, cause):
    with pytest.raises(StreamlearnError, match=cause):
        call()
