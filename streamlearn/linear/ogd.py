"""Zinkevich's projected online gradient descent."""

import math

from streamlearn.errors import require
from streamlearn.learner import require_count, require_positive
from streamlearn.linear.convex import ConvexLearner
from streamlearn.linear.kernels import Floats, Indices

SMALLEST_SCALE = 1e-50  # far enough from zero that the table's squares stay finite


class OnlineGradientDescent(ConvexLearner):
    """Steps against each gradient, and projects the weights back onto a ball.

    With immediate labels, a ball of diameter D and gradients no longer than G, the regret in its
    loss is at most 1.5 D G sqrt(T), or D G sqrt(T) at a known horizon. With `l2` = c it is at most
    G^2 (1 + ln T) / 2c. `guarantee()` uses the gradients that it saw, so it needs no G.

    Parameters
    ----------
    loss
        "logistic" or "hinge", which both cap the mistakes, or "linear".
    radius
        The radius of the ball, D/2.
    gradient_norm
        G, for steps of D / (G sqrt(t)). By default, D / sqrt(2 (sum of squared gradients)).
    horizon
        The number of rounds T, for steps of D / (G sqrt(T)). It needs `gradient_norm`.
    l2
        Add c |w|^2 / 2 to each loss, and take steps of 1 / (c t).

    Examples
    --------
    >>> model = OnlineGradientDescent(loss="hinge", radius=1)
    >>> model.learn_one({"prize": 3, "now": 4}, True)
    >>> {feature: round(weight, 2) for feature, weight in model.weights.items()}
    {'prize': 0.6, 'now': 0.8}

    References
    ----------
    Zinkevich (2003), Online convex programming and generalized infinitesimal gradient ascent.
    """

    def __init__(
        self,
        loss: str = "logistic",
        radius: float = 10.0,
        gradient_norm: float | None = None,
        horizon: int | None = None,
        l2: float | None = None,
    ) -> None:
        require_positive(gradient_norm=gradient_norm, l2=l2)
        require_count(1, horizon=horizon)
        require(gradient_norm or not horizon, "a horizon needs a gradient_norm")
        require(not (l2 and gradient_norm), "l2 sets the steps by itself: omit gradient_norm")
        super().__init__(loss, radius)
        self.gradient_norm = gradient_norm
        self.horizon = horizon
        self.l2 = l2
        self._rate = math.inf
        self._squares = 0.0
        self._overshoot = 0.0

    def guarantee(self) -> float:
        """The most regret so far in its loss, to any weights in the ball."""
        return self._overshoot + (0 if self.l2 else 2 * self.radius**2 / self._rate)

    def _descend(self, slope: float, margin: float, square: float) -> float:
        gradient = slope * slope * square
        if self.l2:
            self._rate = 1 / (self.l2 * self.rounds)
            gradient += self.l2 * (
                2 * slope * margin + self.l2 * self._scale**2 * self._table_square
            )
            if self.rounds > 1:  # the first weights are zero, and a zero scale would stick
                self._scale *= 1 - 1 / self.rounds
        elif self.gradient_norm:
            rounds = self.horizon or self.rounds
            self._rate = 2 * self.radius / (self.gradient_norm * math.sqrt(rounds))
        elif gradient:
            self._squares += gradient
            self._rate = 2 * self.radius / math.sqrt(2 * self._squares)
        else:
            return 0.0
        self._overshoot += self._rate * gradient / 2
        return -self._rate * slope / self._scale

    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        super()._update(indices, values, y, w)
        if self._scale < SMALLEST_SCALE:
            self._table *= self._scale
            self._table_square = float(self._weights @ self._weights)
            self._scale = 1.0
