"""The feature dicts that a linear learner takes and refuses."""

import contextlib
import math
import sys
from collections import Counter
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pytest

from streamlearn import StreamlearnError
from streamlearn.linear import Perceptron


@pytest.mark.parametrize("kind", [dict, Counter, MappingProxyType])
def test_any_mapping_of_any_real_numbers_is_learned(kind):
    x = {"a": -1, 2: True, (3,): np.float32(3), None: np.bool_(1), "b": Fraction(1, 4)}
    model = Perceptron()
    model.learn_one(kind(x), True)
    assert model.weights == x
    assert model.margin_one(kind({"b": 2, "unseen": 5})) == 0.5
    assert model.margin_one(kind({})) == 0


@pytest.mark.parametrize("value", ["1", None, [1], math.nan, math.inf, 10**400])
def test_what_is_not_a_finite_number_is_refused_and_nothing_is_learned(value):
    model = Perceptron()
    with pytest.raises(StreamlearnError, match="finite number"):
        model.learn_one({"a": 1, "b": value}, True)
    assert model.weights == {}


@pytest.mark.parametrize("value", ["1", None, math.nan, -math.inf, 10**400])
@pytest.mark.parametrize("name", ["a", "unseen"])
def test_predicting_refuses_the_same_and_leaves_no_error_behind(name, value):
    model = Perceptron()
    model.learn_one({"a": 1, "b": 2}, True)
    with pytest.raises(StreamlearnError, match="finite number"):
        model.predict_one({"b": -1.0, name: value})
    assert model.margin_one({"b": -1.0}) == -2


def test_reading_a_dict_keeps_no_reference_and_survives_a_value_that_empties_it():
    class Emptying:
        def __float__(self):
            x.clear()
            return 1.0

    model, key, value = Perceptron(), ("a", object()), float("2.5")
    counts = sys.getrefcount(key), sys.getrefcount(value)
    for other in 1, "text":
        with contextlib.suppress(StreamlearnError):
            model.margin_one({key: value, "b": other})
    assert (sys.getrefcount(key), sys.getrefcount(value)) == counts
    x = {"first": Emptying()} | {f"word{i}": i + 0.5 for i in range(1000)}
    model.learn_one({f"word{i}": 1 for i in range(1000)}, True)
    assert model.margin_one(x) == 500_000
