import math
import sys
from collections import Counter
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.linear import Perceptron
from streamlearn.linear.gather import UNSEEN, gather

names = st.one_of(st.text(max_size=2), st.integers(-2, 2), st.tuples(st.booleans()))
numbers = st.sampled_from(
    [-1, -1.0, 0, True, 0.5, 2**70, np.float32(3), np.bool_(1), Fraction(1, 4)]
)


@given(
    st.dictionaries(names, numbers),
    st.lists(names, unique=True),
    st.sampled_from([dict, Counter, MappingProxyType]),
)
def test_it_equals_the_plain_python_loop(x, known, kind):
    rows = {name: row for row, name in enumerate(known, 1)}
    indices, values = gather(kind(x), rows)
    assert indices.tolist() == [rows.get(name, UNSEEN) for name in x]
    assert values.tolist() == [float(value) for value in x.values()]


@pytest.mark.parametrize("value", ["1", None, [1], math.nan, math.inf, 10**400])
def test_what_is_not_a_finite_number_is_refused_and_nothing_is_learned(value):
    model = Perceptron()
    with pytest.raises(StreamlearnError, match="finite number"):
        model.learn_one({"a": 1, "b": value}, True)
    assert model.weights == {}


def test_no_reference_is_kept_or_lost():
    name, value = object(), float("2.5")
    x, rows = {name: value}, {name: 10**6}
    gather(x, rows)
    before = [sys.getrefcount(item) for item in (x, rows, name, value, rows[name])]
    for _ in range(100):
        gather(x, rows)
    assert [sys.getrefcount(item) for item in (x, rows, name, value, rows[name])] == before
