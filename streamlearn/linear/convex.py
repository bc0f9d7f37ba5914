"""What the online convex learners share: surrogate losses, and weights kept inside a ball."""

import abc
import math
from collections.abc import Callable

from streamlearn.errors import require
from streamlearn.guarantee import Measure
from streamlearn.learner import require_positive
from streamlearn.linear.base import LinearClassifier, squared_length
from streamlearn.linear.kernels import Floats, Indices, add, dot, sigmoid


def hinge(agreement: float) -> tuple[float, float]:
    """The hinge loss and its slope, where `agreement` is y w.x with y = ±1."""
    return (1 - agreement, -1.0) if agreement < 1 else (0.0, 0.0)


def logistic(agreement: float) -> tuple[float, float]:
    """The logistic loss and its slope. It is in bits, so that it is never below the 0/1 loss."""
    nats = max(-agreement, 0) + math.log1p(math.exp(-abs(agreement)))
    return nats / math.log(2), -sigmoid(-agreement) / math.log(2)


def linear(agreement: float) -> tuple[float, float]:
    """The linear loss and its slope.

    With it, `learn_one(gradient, False)` steps along the gradient of any convex loss.
    """
    return -agreement, -1.0


Surrogate = Callable[[float], tuple[float, float]]
SURROGATES: dict[str, Surrogate] = {"hinge": hinge, "logistic": logistic, "linear": linear}


class ConvexLearner(LinearClassifier):
    """A linear classifier that minimizes a convex loss, with its weights kept inside a ball.

    The weights are `_scale` times the table, so projecting them costs one multiplication. An
    example's weight multiplies its loss, in the guarantee too.
    """

    bounded = Measure.CONVEX_REGRET
    _surrogates = SURROGATES

    def __init__(self, loss: str, radius: float) -> None:
        require(loss in self._surrogates, f"loss must be one of {', '.join(self._surrogates)}")
        require_positive(radius=radius)
        super().__init__()
        self.loss = loss
        self.radius = radius
        self.rounds = 0
        self._scale = 1.0
        self._table_square = 0.0

    @abc.abstractmethod
    def guarantee(self) -> float:
        """The most regret, in the learner's own loss, to any weights in the ball."""

    @abc.abstractmethod
    def _descend(self, slope: float, margin: float, square: float) -> float:
        """Set `_scale`, and return how many times x to add to the table.

        The gradient is `slope` times x, `margin` is w.x and `square` is |x|^2.
        """

    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        square = squared_length(values)
        require(w * w * square < math.inf, "the features are too large to square")
        weights, sign = self._weights, 1.0 if y else -1.0
        product = dot(weights, indices, values)
        margin = self._scale * product
        self.rounds += 1
        slope = w * sign * self._surrogates[self.loss](sign * margin)[1]
        step = self._descend(slope, margin, square)
        if step:
            add(weights, indices, values, step)
            self._table_square = max(self._table_square + step * (2 * product + step * square), 0)
        if self._table_square:
            self._scale = min(self._scale, self.radius / math.sqrt(self._table_square))
        elif self._scale == math.inf:  # the leader of linear losses that cancel
            self._scale = 0.0
