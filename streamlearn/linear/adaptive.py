"""Logistic regression with a step size for each feature."""

import math

from streamlearn.guarantee import Measure
from streamlearn.learner import require_positive
from streamlearn.linear.base import LinearClassifier
from streamlearn.linear.kernels import Floats, Indices, adapt, sigmoid


class AdaptiveLogistic(LinearClassifier):
    """Logistic regression by AdaGrad: a feature's steps shrink as its gradients add up.

    Rare features keep large steps, which suits text. Nothing confines the weights, so AdaGrad's
    regret bound, which needs that, is not claimed.

    Parameters
    ----------
    rate
        The largest step that a weight can take.
    epsilon
        Gradients well under the root of this move a weight by much less than `rate`.

    Examples
    --------
    >>> model = AdaptiveLogistic()
    >>> model.learn_one({"prize": 1}, True)
    >>> round(model.predict_proba_one({"prize": 1})[True], 2)
    0.6

    References
    ----------
    Duchi, Hazan and Singer (2011), Adaptive subgradient methods for online learning and
    stochastic optimization.
    """

    bounded = Measure.CONVEX_REGRET
    _fresh_row = (0.0, 0.0)  # weight, sum of squared gradients

    def __init__(self, rate: float = 0.4, epsilon: float = 1e-5) -> None:
        require_positive(rate=rate, epsilon=epsilon)
        super().__init__()
        self.rate = rate
        self.epsilon = epsilon

    def guarantee(self) -> float:
        """Infinity: no bound is claimed."""
        return math.inf

    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        error = w * (y - sigmoid(self._product(indices, values)))
        adapt(self._weights, self._table[:, 1], indices, values, error, self.rate, self.epsilon)
