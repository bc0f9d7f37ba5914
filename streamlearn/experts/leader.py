"""Follow the leader among experts."""

from typing import Any

from streamlearn.experts.base import Experts, WeightedAdvised
from streamlearn.guarantee import Measure


class LeadingExpert(WeightedAdvised):
    """Follows the expert with the fewest mistakes so far, the first of them on a tie.

    With immediate labels its regret is at most the number of times the leader has changed: few
    on steady data, and every round against an adversary.

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.

    Examples
    --------
    >>> from streamlearn.hypotheses import Constants
    >>> learner = LeadingExpert(Constants())
    >>> for y in (True, True, False):
    ...     learner.learn_one({}, y)
    >>> learner.predict_one({}), learner.guarantee()
    (True, 1.0)
    """

    bounded = Measure.REGRET

    def __init__(self, experts: Experts) -> None:
        super().__init__(experts)
        self.leader = 0
        self.changes = 0.0

    def guarantee(self) -> float:
        """The most regret so far: the total weight of the rounds that changed the leader."""
        return float(self.changes)

    def _probability(self, x: Any) -> float:
        return float(self.votes(x)[self.leader])

    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None:
        self.losses += w * (self.votes(x) != y)
        self.rounds += 1
        leader = int(self.losses.argmin())
        self.changes += w * (leader != self.leader)
        self.leader = leader
        self._teach_experts(x, y, w)
