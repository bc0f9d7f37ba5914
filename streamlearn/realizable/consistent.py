"""The simplest learner with a mistake bound."""

from typing import Any

from streamlearn.realizable.base import FiniteRealizableLearner


class Consistent(FiniteRealizableLearner):
    """Predicts with the first hypothesis that agrees with every label so far.

    If some hypothesis gives all the labels, and each arrives at once, it makes at most |H| - 1
    mistakes.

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
    >>> learner = Consistent(Thresholds(7))
    >>> learner.learn_one({"x": 3}, False)
    >>> learner.predict_one({"x": 4}), learner.guarantee()
    (True, 7.0)
    """

    def _bound(self) -> float:
        return self.hypotheses.size - 1

    def _probability(self, x: Any) -> float:
        return self.hypotheses.label(self.hypotheses.member(self.space), x)
