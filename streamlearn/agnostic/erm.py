"""Empirical risk minimization."""

import math
from collections.abc import Iterator
from typing import Any

from streamlearn.experts import LeadingExpert
from streamlearn.guarantee import Measure
from streamlearn.hypotheses import EnumeratedClass
from streamlearn.hypotheses.base import require_class
from streamlearn.hypotheses.samples import sample_class


class ERM(LeadingExpert):
    """Empirical risk minimization: follows the first hypothesis with the fewest mistakes so far.

    If the n examples are independent draws from one distribution, its expected risk exceeds the
    least in the class by at most sqrt(2 v ln(en/v) / n), v the VC dimension. It promises
    nothing once an example has had a weight other than 1.

    Parameters
    ----------
    hypotheses
        A finite class.

    Examples
    --------
    >>> from streamlearn.hypotheses import Thresholds
    >>> learner = ERM(Thresholds(10))
    >>> for x in range(1000):
    ...     learner.learn_one({"x": x % 10}, x % 10 >= 4)
    >>> learner.hypotheses.describe(learner.leader), round(learner.guarantee(), 3)
    ('x ≥ 4', 0.126)
    """

    bounded = Measure.EXCESS_RISK
    _weighted = False

    def __init__(self, hypotheses: EnumeratedClass) -> None:
        require_class(hypotheses, EnumeratedClass)
        super().__init__(hypotheses)
        self.hypotheses = hypotheses

    def guarantee(self) -> float:
        """The most by which the leader's expected risk exceeds the least in the class."""
        v, n = self.hypotheses.vc_dimension(), self.rounds
        if v == 0:
            return 0.0
        if n < v or self._weighted:
            return 1.0
        return min(1.0, math.sqrt(2 * v * math.log(math.e * n / v) / n))

    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None:
        super()._learn(x, y, w)
        self._weighted |= w != 1

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"hypotheses": sample_class()}
