"""Follow the leader."""

import math

from streamlearn.linear.convex import SURROGATES, ConvexLearner, linear


class FollowTheLeader(ConvexLearner):
    """Uses the weights, within a ball, that would have had the least loss so far.

    They start at zero. The quadratic loss |w - yx|^2 / 2 makes them the mean of yx. With immediate
    labels and no x longer than Z, the regret in that loss is at most 4 Z^2 (1 + ln T). The other
    losses are linearized, and then nothing is promised: the leader can be wrong every round. `FTRL`
    mends it. Where examples have weights, each round adds w^2 / W - 1 / t to that ln T, where W is
    the total weight so far.

    Parameters
    ----------
    loss
        "quadratic", "logistic", "hinge" or "linear".
    radius
        The radius of the ball.

    Examples
    --------
    >>> model = FollowTheLeader()
    >>> model.learn_one({"prize": 1}, True)
    >>> model.learn_one({"meeting": 1}, False)
    >>> model.weights, round(model.guarantee(), 2)
    ({'prize': 0.5, 'meeting': -0.5}, 6.77)
    """

    _surrogates = SURROGATES | {"quadratic": linear}  # both sum yx; only the scale differs
    _extra_weight = _extra_steps = 0.0  # what weights have added to T, and to the sum of 1 / t

    def __init__(self, loss: str = "quadratic", radius: float = 10.0) -> None:
        super().__init__(loss, radius)
        self._longest_square = self._extra_weight = self._extra_steps = 0.0

    def guarantee(self) -> float:
        """The most regret so far in the quadratic loss. In any other it is infinite."""
        if self.loss != "quadratic":
            return math.inf
        return 4 * self._longest_square * (1 + math.log(max(self.rounds, 1)) + self._extra_steps)

    def _descend(self, slope: float, margin: float, square: float) -> float:
        self._longest_square = max(self._longest_square, square)
        if self.loss == "quadratic":
            weight = abs(slope)
            self._extra_weight += weight - 1
            total = max(self.rounds + self._extra_weight, weight)  # a tiny one can round away
            self._extra_steps += weight * weight / total - 1 / self.rounds
            self._scale = 1 / total
        else:  # a linear loss is least on the ball's surface, where projection then leaves it
            self._scale = math.inf
        return -slope
