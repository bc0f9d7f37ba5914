"""Littlestone's Winnow."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.errors import require
from streamlearn.learner import require_count
from streamlearn.linear.base import MistakeDriven
from streamlearn.linear.certificate import Stretch
from streamlearn.linear.kernels import LN2, Floats, Indices, multiply


class Winnow(MistakeDriven):
    """After a mistake, multiplies or divides the weights of the features that were present.

    Weights start at 1, and it predicts True when the weighted sum reaches `n_features`. If the
    label is an OR of r among `n_features` Boolean features and `factor` is 2, it makes at most
    2 + 3r(1 + lg n_features) mistakes. Its probabilities rank examples but are not calibrated.

    An example of weight w teaches as w copies of it would, and its mistake counts w times. The
    bound assumes that no weight is above 1.

    Parameters
    ----------
    n_features
        How many features there are. Where that is not known, as in text, None takes the sum of
        each example's values for the threshold, and that bound is void.
    factor
        What a weight is multiplied or divided by; above 1.
    relevant
        r, if you know that the label is such an OR. Only `guarantee()` uses it.
    certify
        Keep the last few hundred updates, so that `guarantee()` is finite with no facts. It then
        applies the theorem to comparators that it finds in hindsight. Predictions are the same.

    Examples
    --------
    >>> model = Winnow(n_features=4)
    >>> for _ in range(5):
    ...     model.learn_one({"prize": 1}, True)
    >>> model.weights
    {'prize': 4.0}

    References
    ----------
    Littlestone (1988), Learning quickly when irrelevant attributes abound.
    """

    _fresh_row = (1.0,)

    def __init__(
        self,
        n_features: int | None = None,
        factor: float = 2.0,
        relevant: int | None = None,
        certify: bool = False,
    ) -> None:
        require_count(1, n_features=n_features)
        require_count(0, relevant=relevant)
        require(1 < factor < math.inf, f"factor must be above 1, not {factor}")
        super().__init__(certify)
        self.n_features = n_features
        self.factor = factor
        self.relevant = relevant
        self._boolean = True  # every value that has caused an update was 0 or 1
        self._updated: set[int] = set()  # the rows of the features that were on in those

    def guarantee(self, relevant: int | None = None) -> float:
        """The most mistakes, if the label is an OR of at most `relevant` features.

        It is infinite unless `relevant` is given, here or to the constructor. It becomes infinite
        if the mistakes pass it, or involve values other than 0 and 1 or over `n_features` features.
        With `certify`, the certified bound takes the place of infinity.
        """
        require_count(0, relevant=relevant)
        relevant, n = self.relevant if relevant is None else relevant, self.n_features
        if relevant is None or n is None or self.factor != 2:
            return self._certified()
        bound = 2 + 3 * relevant * (1 + math.log2(n))
        holds = self._boolean and len(self._updated) <= n and self.updates <= bound
        return bound if holds else self._certified()

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> bool:
        """Whether the weighted sum of `x` reaches the threshold."""
        return self.margin_one(x) >= 0

    def margin_one(self, x: Mapping[Any, Any]) -> float:
        """The weighted sum of `x`, less the threshold."""
        if self.n_features:
            return super().margin_one(x) - self.n_features
        return self._margin(*self._index.read(x))

    def _margin(self, indices: Indices, values: Floats) -> float:
        return self._product(indices, values) - (self.n_features or float(values.sum()))

    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        margin = self._margin(indices, values)
        if (margin >= 0) != y:
            rows = indices[values > 0]
            before = self._weights[rows]
            steps = self._step_until_right(indices, values, y, w, margin)
            if self._certificate:
                step = (steps if y else -steps) * LN2 * math.log2(self.factor)
                growth = math.fsum((self._weights[rows] - before).tolist())
                present = np.ones(len(rows))  # the rule does not look at a value's size
                self._certificate.add(self._theorem, rows, present, before, step, w, growth)
            self.updates += w
            on = values != 0
            self._boolean &= bool((values[on] == 1).all())
            if self.n_features and len(self._updated) <= self.n_features:
                self._updated.update(indices[on].tolist())

    def _step_until_right(
        self, indices: Indices, values: Floats, y: bool, w: float, margin: float
    ) -> float:
        """Take up to `w` steps, and say how many. `factor ** w` would overshoot, or overflow."""
        for done in range(math.ceil(w)):
            factor = self.factor ** min(w - done, 1)
            multiply(self._weights, indices, values, factor if y else 1 / factor)
            before, margin = margin, self._margin(indices, values)
            if (margin >= 0) == y or margin == before:
                break
        return min(done + 1, w)

    def _theorem(self, stretch: Stretch, reach: float) -> float:
        # An update's gain, by which it lowers the relative entropy to u, is step u.x less its cost.
        logs = reach * stretch.moved
        comparator = stretch.start * np.exp(logs)
        entropy = np.maximum(comparator * (logs - 1) + stretch.start, 0).sum()
        gains = stretch.steps * stretch.products(comparator) - stretch.costs
        wanted = (self.n_features or stretch.sizes.mean() or 1) / 4
        return float(entropy / wanted + np.maximum(stretch.weights - gains / wanted, 0).sum())
