"""The quantile tracker keeps its guarantee on any values, and finds the quantile of steady ones."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.errors import InvalidArgumentError
from streamlearn.guarantee import Guaranteed
from streamlearn.quantile import QuantileTracker

SHARES, STEPS = st.floats(0.001, 0.999), st.floats(0.01, 10)


@given(SHARES, STEPS, st.sampled_from([0, -math.inf]), st.lists(st.floats(-20, 20), max_size=300))
def test_no_sequence_breaks_the_guarantee(share, step, floor, values):
    tracker, above = QuantileTracker(share, step, floor=floor), 0
    for rounds, value in enumerate(values, 1):
        above += value > tracker.level
        tracker.update(value)
        in_advance = share * rounds + max(0, *values) / step + 1
        assert above == tracker.exceeded <= tracker.guarantee() + 1e-6 <= in_advance + 2e-6
        assert tracker.level >= floor


@given(SHARES, STEPS)
def test_an_adversary_that_sees_the_level_reaches_the_guarantee_and_no_more(share, step):
    tracker = QuantileTracker(share, step)
    for _ in range(500):
        tracker.update(min(tracker.level + 1e-3, 10))
    assert tracker.guarantee() - 1.001 <= tracker.exceeded <= tracker.guarantee() + 1e-6


def test_it_finds_a_quantile_and_follows_it_when_it_moves():
    tracker, chance = QuantileTracker(0.1, step=0.01), random.Random(0)
    for shift in 0, 3, -2:
        for _ in range(20_000):
            tracker.update(chance.gauss(shift, 1))
        assert tracker.level == pytest.approx(shift + 1.28, abs=0.2)
    assert isinstance(tracker, Guaranteed)


@pytest.mark.parametrize(
    "wrong", [{"share": 0}, {"share": 1}, {"step": 0}, {"start": math.nan}, {"floor": 1}], ids=str
)
def test_senseless_parameters_are_refused(wrong):
    with pytest.raises(InvalidArgumentError):
        QuantileTracker(**{"share": 0.1} | wrong)
