"""Rosenblatt's Perceptron."""

import math

import numpy as np

from streamlearn.linear.base import MistakeDriven, squared_length
from streamlearn.linear.certificate import Stretch
from streamlearn.linear.kernels import Floats, Indices, add

ROUNDING = 1 + 1e-9  # the bound can be met exactly, and a rounded norm must not disprove it


class Perceptron(MistakeDriven):
    """The Perceptron, which moves its weights by each example that it gets wrong.

    An example that lies exactly on its boundary moves them too. If no example is longer than R, and
    some weights u have a total hinge loss J, it makes at most J + R|u| sqrt(J) + (R|u|)^2 updates,
    and no more mistakes than updates. Its probabilities rank examples but are not calibrated.

    An example of weight w moves them w times as far. Its mistake and its hinge loss then count w
    times, and its length sqrt(w) times.

    Parameters
    ----------
    certify
        Keep the last few hundred updates, so that `guarantee()` is finite with no facts. It then
        applies the theorem to comparators that it finds in hindsight. Predictions are the same.

    Examples
    --------
    >>> model = Perceptron()
    >>> model.learn_one({"prize": 1, "now": 1}, True)
    >>> model.learn_one({"meeting": 1, "now": 1}, False)
    >>> model.weights
    {'prize': 1.0, 'now': 0.0, 'meeting': -1.0}
    """

    def __init__(self, certify: bool = False) -> None:
        super().__init__(certify)
        self._longest_square = 0.0

    def guarantee(
        self, norm: float = math.inf, radius: float = 0.0, hinge: float = math.inf
    ) -> float:
        """The most mistakes, if some weights of length `norm` have a total hinge loss of `hinge`.

        Give both: `hinge=0` says that they separate the examples with a margin of 1. It is infinite
        without them, or once the updates have disproved them. R is `radius` or the length of the
        longest example that caused an update, whichever is larger. With `certify`, the
        certified bound takes the place of infinity.
        """
        if math.isinf(norm) or math.isinf(hinge):
            return self._certified()
        square = max(radius**2, self._longest_square) * norm**2
        bound = hinge + math.sqrt(square * hinge) + square
        return bound if self.updates <= bound * ROUNDING else self._certified()

    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        sign = 1.0 if y else -1.0
        if sign * self._product(indices, values) <= 0:
            square = w * squared_length(values)
            if self._certificate:
                before = self._weights[indices]
                self._certificate.add(self._theorem, indices, values, before, w * sign, w, square)
            add(self._weights, indices, values, w * sign)
            self._longest_square = max(self._longest_square, square)
            self.updates += w

    def _theorem(self, stretch: Stretch, reach: float) -> float:
        # Each update brings the weights nearer to u by at least 2 y u.x - R^2, in squared distance.
        square, shift = stretch.costs.max() or 1.0, reach * stretch.moved
        margins = np.sign(stretch.steps) * stretch.products(stretch.start + shift)
        hinge = stretch.weights @ np.maximum(1 - margins / square, 0)
        return float(shift @ shift / square + 2 * hinge)
