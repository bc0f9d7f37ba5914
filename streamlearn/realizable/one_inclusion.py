"""The predictor whose mistakes on random data depend on the VC dimension alone."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamlearn.guarantee import Measure
from streamlearn.hypotheses import EnumeratedClass
from streamlearn.hypotheses.budget import Budget
from streamlearn.hypotheses.search import lowest, mask_of
from streamlearn.realizable.base import FiniteRealizableLearner


def orient(patterns: Iterable[int], out_degree: int) -> dict[tuple[int, int], int]:
    """Join the patterns that differ in one bit, and give each such edge its head.

    Each pattern has `out_degree` slots for edges that leave it, and a matching fills them. One
    exists if that is the VC dimension.
    """
    from scipy.sparse import csr_array  # slow to import, and the filter never needs it
    from scipy.sparse.csgraph import maximum_bipartite_matching

    numbers = {pattern: i for i, pattern in enumerate(sorted(set(patterns)))}
    edges = [
        (high ^ 1 << bit, high)
        for high in numbers
        for bit in range(high.bit_length())
        if high >> bit & 1 and high ^ 1 << bit in numbers
    ]
    slots = [numbers[end] * out_degree + i for e in edges for end in e for i in range(out_degree)]
    starts = np.arange(len(edges) + 1) * 2 * out_degree
    shape = len(edges), len(numbers) * out_degree
    taken = maximum_bipartite_matching(
        csr_array((np.ones(len(slots)), slots, starts), shape=shape), perm_type="column"
    )
    return {
        (low, high): high if slot // out_degree == numbers[low] else low
        for (low, high), slot in zip(edges, taken, strict=True)
    }


class OneInclusionGraph(FiniteRealizableLearner):
    """The one-inclusion graph predictor, whose mistakes on random data depend on the VC dimension.

    The graph has a vertex for each way in which the class labels the instances so far, and a
    directed edge between two that differ on one instance. Where both labels still fit, the learner
    follows the edge between their two vertices.

    If instances are independent draws from one distribution and some hypothesis gives all the
    labels, round t is a mistake with chance at most VC/t, so the expected mistakes are at most
    VC (1 + ln T). Sorted or adversarial instances void this, so `guarantee` has to be told.

    Parameters
    ----------
    hypotheses
        A finite class.
    strict
        Whether a label that nothing fits raises `NotRealizableError`, or is skipped and voids the
        guarantee.

    Examples
    --------
    >>> from streamlearn.hypotheses import Thresholds
    >>> learner = OneInclusionGraph(Thresholds(100))
    >>> for x in (10, 90, 40):
    ...     learner.learn_one({"x": x}, x >= 30)
    >>> learner.predict_one({"x": 50}), round(learner.guarantee(independent=True), 2)
    (True, 2.1)
    """

    bounded = Measure.EXPECTED_MISTAKES

    def __init__(self, hypotheses: EnumeratedClass, strict: bool = True) -> None:
        super().__init__(hypotheses, strict)
        self._vc = hypotheses.vc_dimension()
        self._points: set[bytes] = set()  # a point is known by the votes on it

    def guarantee(self, independent: bool = False) -> float:
        """The most mistakes: |H| - 1, or VC (1 + ln T) on average on `independent` instances."""
        if not independent or self.conflicts:
            return super().guarantee()
        return self._vc * (1 + math.log(self.rounds)) if self.rounds else 0.0

    def _bound(self) -> float:
        return self.hypotheses.size - 1

    def _point(self, x: Any) -> bytes:
        return self.hypotheses.votes(x).tobytes()

    def _probability(self, x: Any) -> float:
        zero, one = self.hypotheses.split(self.space, x)
        if not (zero and one):
            return bool(one)
        # Sorted, since the orientation must not depend on which point came last.
        points = sorted(self._points | {self._point(x)})
        Budget("this one-inclusion graph", "use Halving").spend(len(points) * len(self.hypotheses))
        votes = np.frombuffer(b"".join(points), dtype=np.bool_).reshape(len(points), -1)
        patterns = [mask_of(row) for row in votes.T]
        low, high = patterns[lowest(zero)], patterns[lowest(one)]
        return orient(patterns, self._vc)[low, high] == high

    def _learn(self, x: Any, y: bool) -> None:
        conflicts = self.conflicts
        super()._learn(x, y)
        if self.conflicts == conflicts:
            self._points.add(self._point(x))
