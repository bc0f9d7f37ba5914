from statistics import fmean

import numpy as np
import pytest

from streamlearn import StreamlearnError
from streamlearn.experts import AuditedRegret, AuditEstimate, audit_probability


@pytest.mark.parametrize(
    ("found", "interval"), [(0, (0, 122)), (1, (0, 185)), (20, (163, 813)), (200, (3099, 5063))]
)
def test_golden_intervals(found, interval):
    audit = AuditEstimate(floor=0.05)
    for _ in range(found):
        audit.add(1, 0.05)
    assert audit.interval == pytest.approx(interval, abs=1)


@pytest.mark.parametrize("total", [20, 400])
def test_the_estimate_is_unbiased_and_the_interval_holds_at_all_times(total):
    draw, estimates, misses = np.random.default_rng(total), [], 0
    chances = [audit_probability(p, 0.05) for p in draw.uniform(0.85, 1, total)]
    for _ in range(300):
        audit, missed = AuditEstimate(floor=0.05), False
        for t in np.flatnonzero(draw.random(total) < chances):
            missed |= audit.interval[1] < t  # the moments just before and after a find are worst
            audit.add(1, chances[t])
            missed |= audit.interval[0] > t + 1
        misses += missed or audit.interval[1] < total
        estimates.append(audit.estimate)
    assert fmean(estimates) == pytest.approx(total, abs=3 * np.std(estimates) / 300**0.5)
    assert misses <= 0.05 * 300


def test_mail_that_is_always_labelled_adds_no_uncertainty():
    audit = AuditEstimate(floor=0.05)
    for _ in range(1000):
        audit.add(1, 1)
    assert audit.interval == pytest.approx((1000, 1122), abs=1)


def test_the_regret_interval_holds_the_true_regret_and_excludes_zero():
    draw = np.random.default_rng(0)
    served, losses = draw.random(20_000) < 0.3, draw.random((20_000, 3)) < [0.02, 0.1, 0.5]
    truth = served.sum() - losses.sum(axis=0).min()
    for _ in range(10):
        audit = AuditedRegret(3, floor=0.05)
        for t in np.flatnonzero(draw.random(20_000) < 0.05):
            audit.add(float(served[t]), losses[t], 0.05)
        assert 0 < audit.interval[0] <= truth <= audit.interval[1] < 2 * truth
        assert audit.estimate == pytest.approx(truth, rel=0.25)


@pytest.mark.parametrize(("value", "probability"), [(1, 0.01), (2, 0.5), (1, 1.5)])
def test_values_that_would_void_the_interval_are_refused(value, probability):
    with pytest.raises(StreamlearnError):
        AuditEstimate(floor=0.05).add(value, probability)
