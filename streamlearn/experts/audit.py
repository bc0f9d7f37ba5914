"""Estimates of what went wrong among mail that gets a label only when it is audited.

They need each audit to be drawn by lot, with a chance recorded beforehand, and to yield a true
label. Reports that users volunteer have no known chance, and give no unbiased estimate.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.errors import require
from streamlearn.learner import require_count, require_fraction

_TILTS = 2.0 ** np.arange(2, -8, -1)  # a union over these serves counts both small and large


def audit_probability(p: float, floor: float) -> float:
    """The chance of auditing a quarantined mail whose chance of being spam is `p`."""
    require_fraction(floor=floor)
    require(0 <= p <= 1, f"p must lie in 0 to 1, not {p}")
    return max(floor, 1 - p)


class AuditEstimate:
    """Estimates a total over all mail, such as its wrong verdicts, from a random sample.

    Each mail adds a value from 0 to 1 to the total.

    `estimate` is unbiased. `interval` holds the total at all times at once, except with chance
    `delta`, by Ville's inequality.

    Parameters
    ----------
    floor
        The least chance of an audit.
    delta
        The chance that the interval ever misses.

    Examples
    --------
    >>> lost = AuditEstimate(floor=0.05)
    >>> lost.add(1, probability=0.05)
    >>> lost.estimate, [round(end) for end in lost.interval]
    (20.0, [0, 185])
    """

    def __init__(self, floor: float, delta: float = 0.05) -> None:
        require_fraction(floor=floor, delta=delta)
        self.floor = floor
        self.delta = delta
        self._certain = 0.0
        self._sampled = 0.0

    def add(self, value: float, probability: float) -> None:
        """Count one labelled mail, which had this chance of getting its label."""
        require(0 <= value <= 1, f"the value must lie in 0 to 1, not {value}")
        self.add_total(value, probability)

    def add_total(self, total: float, probability: float) -> None:
        """Count many labelled mails that each had this chance, by the sum of their values."""
        require(total >= 0, f"the total must be at least 0, not {total}")
        require(self.floor <= probability <= 1, f"{probability} is not in {self.floor} to 1")
        if probability == 1:
            self._certain += total
        else:
            self._sampled += total / probability

    @property
    def estimate(self) -> float:
        """The unbiased estimate of the total."""
        return self._certain + self._sampled

    @property
    def interval(self) -> tuple[float, float]:
        """The least and the most that the total can be, except with chance `delta`."""
        tilted = _TILTS * self.floor * self._sampled
        slack = math.log(2 * len(_TILTS) / self.delta)
        lower = max(0.0, float(((tilted - slack) / np.expm1(_TILTS)).max()))
        upper = float(((tilted + slack) / -np.expm1(-_TILTS)).min())
        return self._certain + lower / self.floor, self._certain + upper / self.floor


class AuditedRegret:
    """Estimates regret on all mail from a random sample.

    `estimate` is the largest of unbiased estimates, one for each expert, so it errs upward.

    Parameters
    ----------
    n_experts
        How many experts it is compared with.
    floor
        The least chance of an audit.
    delta
        The chance that the interval ever misses.

    Examples
    --------
    >>> regret = AuditedRegret(n_experts=2, floor=0.5)
    >>> regret.add(served=1.0, losses=[0, 1], probability=0.5)
    >>> regret.estimate, regret.interval[0] < 2 < regret.interval[1]
    (2.0, True)
    """

    def __init__(self, n_experts: int, floor: float, delta: float = 0.05) -> None:
        require_count(1, n_experts=n_experts)
        require_fraction(delta=delta)
        each = delta / (2 * n_experts)
        self._parts = [
            (AuditEstimate(floor, each), AuditEstimate(floor, each)) for _ in range(n_experts)
        ]

    def add(self, served: float, losses: ArrayLike, probability: float) -> None:
        """Count one labelled mail: the loss of what was served, and that of each expert."""
        gaps = served - np.asarray(losses, dtype=np.float64)
        fits = gaps.shape == (len(self._parts),) and (abs(gaps) <= 1).all()
        require(fits, f"expected {len(self._parts)} losses in 0 to 1")
        self.add_totals(np.maximum(gaps, 0), np.maximum(-gaps, 0), probability)

    def add_totals(self, behind: ArrayLike, ahead: ArrayLike, probability: float) -> None:
        """Count many labelled mails that each had this chance.

        For each expert, `behind` is the sum of the gaps by which what was served lost more than
        the expert, and `ahead` the sum of those by which it lost less.
        """
        totals = np.stack([behind, ahead], axis=1).tolist()
        require(len(totals) == len(self._parts), f"expected {len(self._parts)} totals")
        for parts, sums in zip(self._parts, totals, strict=True):
            for part, total in zip(parts, sums, strict=True):
                part.add_total(total, probability)

    @property
    def estimates(self) -> list[float]:
        """The unbiased estimate of the regret to each expert."""
        return [behind.estimate - ahead.estimate for behind, ahead in self._parts]

    @property
    def estimate(self) -> float:
        """The estimated regret to the best expert."""
        return max(self.estimates)

    @property
    def interval(self) -> tuple[float, float]:
        """The least and the most that the regret can be, except with chance `delta`."""
        ends = [(behind.interval, ahead.interval) for behind, ahead in self._parts]
        return max(b[0] - a[1] for b, a in ends), max(b[1] - a[0] for b, a in ends)
