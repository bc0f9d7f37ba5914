"""The majority vote of the version space."""

from typing import Any

from streamlearn.hypotheses.search import halvings
from streamlearn.realizable.base import FiniteRealizableLearner


class Halving(FiniteRealizableLearner):
    """Predicts by a majority vote of the hypotheses that agree with every label so far.

    If some hypothesis gives all the labels, and each arrives at once, every mistake halves the
    version space, so there are at most floor(lg|H|).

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
    >>> learner = Halving(Thresholds(7))
    >>> learner.learn_one({"x": 3}, False)
    >>> learner.predict_one({"x": 4}), learner.guarantee()
    (False, 3.0)
    """

    def _bound(self) -> float:
        return halvings(self.hypotheses.whole)

    def _probability(self, x: Any) -> float:
        zero, one = self.hypotheses.split(self.space, x)
        return one.bit_count() > zero.bit_count()
