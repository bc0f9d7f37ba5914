"""What every linear learner shares: a table of weights behind River's dicts."""

import abc
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import require
from streamlearn.guarantee import Measure
from streamlearn.learner import MiniBatchClassifier, binary, sample_weight
from streamlearn.linear.certificate import Certificate, Stretch
from streamlearn.linear.dicts import dot_dict
from streamlearn.linear.kernels import Floats, Indices, dot, sigmoid
from streamlearn.linear.sparse import FeatureIndex, SparseVector


class LinearClassifier(MiniBatchClassifier):
    """A binary classifier with one row of numbers for each feature it has learned from.

    A subclass gives `_fresh_row`, whose first number is the weight, and `_update`. There is no
    intercept: add a constant feature for one.
    """

    _fresh_row: ClassVar[tuple[float, ...]] = (0.0,)
    _scale = 1.0  # the weights are this times the table's

    def __init__(self) -> None:
        self._index = FeatureIndex()
        self._table = np.empty((0, len(self._fresh_row)))
        self._grow()

    @abc.abstractmethod
    def _update(self, indices: Indices, values: Floats, y: bool, w: float) -> None:
        """Learn from one example of weight `w`, whose features all have rows in `_table`."""

    def _product(self, indices: Indices, values: Floats) -> float:
        return self._scale * dot(self._weights, indices, values)

    @property
    def weights(self) -> dict[Any, float]:
        """A copy of each feature's weight."""
        weights = (self._scale * self._weights).tolist()
        return {name: weights[row] for name, row in self._index.to_dict().items()}

    def dump(self, size: int) -> dict[str, NDArray[Any]]:
        """All that was learned from sparse vectors of this size, as arrays that are not copies."""
        self._index.read(SparseVector(np.empty(0, np.uint32), np.empty(0), size))
        assert self._index.array is not None, "it has learned from other features"
        return {
            "index": self._index.array,
            "table": self._table[: self._index.count + 1],
            "numbers": np.array(list(self._numbers().values()), np.float64),
        }

    def load(self, arrays: Mapping[str, NDArray[Any]], size: int) -> None:
        """Copy in what `dump` gave. The kernels check no bounds, so all is checked here."""
        index, table, numbers = arrays["index"], arrays["table"], arrays["numbers"]
        own = self._numbers()
        require(index.dtype == np.uint32 and index.shape == (size,), "its index has the wrong form")
        shape = int(index.max()) + 1, len(self._fresh_row)  # a uint32 would wrap around to 0
        fits = table.dtype == np.float64 and table.shape == shape
        require(fits and np.isfinite(table).all(), "its weights do not fit its index")
        require(numbers.shape == (len(own),) and (numbers >= 0).all(), "its counts are wrong")
        self._index, self._table = FeatureIndex(index.copy()), table.copy()
        for (name, value), number in zip(own.items(), numbers.tolist(), strict=True):
            require(isinstance(value, float) or number < 2**63, "its counts are wrong")
            setattr(self, name, type(value)(number))

    def margin_one(self, x: Mapping[Any, Any]) -> float:
        """The signed margin of `x`: positive on the side of True, and larger when surer."""
        if type(x) is dict and self._index.array is None:
            by_name = self._index.to_dict()
            product = dot_dict(self._table, id(x), id(by_name))
            if not math.isnan(product):  # else `read` says what is wrong
                return self._scale * product
        return self._product(*self._index.read(x))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The logistic function of the margin, as the probabilities of False and True."""
        probability = sigmoid(self.margin_one(x))
        return {False: 1 - probability, True: probability}

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> bool:
        """Whether the margin of `x` is above zero."""
        return self.margin_one(x) > 0

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn that the label of `x` is `y`, with the weight `w`.

        Every feature's value must be a finite number.
        """
        label, weight = binary(y), sample_weight(w)
        if not weight:
            return
        indices, values = self._index.add(x)
        if self._index.count >= len(self._table):
            self._grow()
        self._update(indices, values, label, weight)

    def _numbers(self) -> dict[str, float]:
        """The counts and sums that learning changes, by attribute."""
        learned = vars(self).keys() - self._get_params().keys()
        return {n: v for n in sorted(learned) if isinstance(v := getattr(self, n), int | float)}

    def _grow(self) -> None:
        fresh = np.tile(self._fresh_row, (self._index.count + 16, 1))
        self._table = np.concatenate([self._table, fresh])

    @property
    def _weights(self) -> Floats:
        return self._table[:, 0]


class MistakeDriven(LinearClassifier):
    """A linear classifier that learns only from its mistakes, and can certify a bound on them."""

    bounded = Measure.MISTAKES
    certify = False
    _certificate: Certificate | None = None

    def __init__(self, certify: bool) -> None:
        super().__init__()
        self.certify = certify
        self.updates = 0.0
        self._certificate = Certificate() if certify else None

    @abc.abstractmethod
    def _theorem(self, stretch: Stretch, reach: float) -> float:
        """The most mistakes in a stretch, by the comparator that goes `reach` times as far."""

    def dump(self, size: int) -> dict[str, NDArray[Any]]:
        """All that was learned from sparse vectors of this size. Not all the arrays are copies."""
        return super().dump(size) | (self._certificate.dump() if self._certificate else {})

    def load(self, arrays: Mapping[str, NDArray[Any]], size: int) -> None:
        """Copy in what `dump` gave. Updates that were not certified count as they stand."""
        super().load(arrays, size)
        require(self.updates < math.inf, "its counts are wrong")
        if self._certificate:
            self._certificate = Certificate(self.updates)
            if "bound" in arrays:
                self._certificate.load(arrays)

    def _certified(self) -> float:
        return self._certificate.bound(self._theorem) if self._certificate else math.inf


def squared_length(values: Floats) -> float:
    """The sum of the squares, in a fixed order: numpy's `dot` differs between processors."""
    return dot(values, np.arange(len(values), dtype=np.uint32), values)
