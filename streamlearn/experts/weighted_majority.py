"""The deterministic weighted vote."""

import math
from typing import Any

from streamlearn.errors import require
from streamlearn.experts.base import Experts, Floats, WeightedAdvised, softmax
from streamlearn.guarantee import Measure


class WeightedMajority(WeightedAdvised):
    """Predicts by a weighted vote of experts, and shrinks the weight of each one that is wrong.

    A tie predicts True. With immediate labels and a best expert that made L mistakes, it makes at
    most (L ln(1/beta) + ln N) / ln(2/(1 + beta)): 2.41 (L + lg N) by default. That is no regret
    bound, and no deterministic learner has one.

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.
    beta
        What a wrong expert's weight is multiplied by, between 0 and 1.

    Examples
    --------
    >>> learner = WeightedMajority([lambda x: x["links"] > 3, lambda x: x["links"] > 9])
    >>> learner.learn_one({"links": 5}, False)
    >>> learner.predict_one({"links": 7}), round(learner.guarantee(), 2)
    (False, 2.41)

    References
    ----------
    Littlestone and Warmuth (1994), The weighted majority algorithm.
    """

    bounded = Measure.MISTAKES

    def __init__(self, experts: Experts, beta: float = 0.5) -> None:
        require(0 < beta < 1, f"beta must lie between 0 and 1, not {beta}")
        super().__init__(experts)
        self.beta = beta

    @property
    def weights(self) -> Floats:
        """Each expert's weight. They sum to 1."""
        return softmax(self.losses * math.log(self.beta))

    def guarantee(self) -> float:
        """The most mistakes so far, given those of the best expert."""
        cost = float(self.losses.min()) * -math.log(self.beta) + math.log(len(self.losses))
        return cost * self._heaviest / math.log(2 / (1 + self.beta**self._heaviest))

    def _probability(self, x: Any) -> float:
        # Plain powers and an exact sum, so that a tie is seen as one.
        weights = self.beta ** (self.losses - self.losses.min())
        return math.fsum((weights * (2 * self.votes(x) - 1)).tolist()) >= 0

    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None:
        self.losses += w * (self.votes(x) != y)
        self.rounds += 1
        self._teach_experts(x, y, w)
