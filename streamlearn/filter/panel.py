"""The built-in experts, which share one table of hashed features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.agnostic import BlocklistLearner
from streamlearn.learner import require
from streamlearn.linear.base import sigmoid
from streamlearn.linear.kernels import adapt, add, dot, multiply
from streamlearn.mail import sender
from streamlearn.mail.hashing import ROWS, hashed

FEATURE_VERSION = 1  # raise it whenever the same lessons would give another model
NAMES = ("logistic", "perceptron", "winnow", "blocklist")


class Panel:
    """A deterministic function of the lessons it was taught, in their order."""

    def __init__(self) -> None:
        self._table = np.zeros((ROWS, 4), np.float32)
        self._table[:, 2] = 1
        self._lessons = np.zeros(2, np.int64)
        self._blocklist = BlocklistLearner()

    @property
    def lessons(self) -> list[int]:
        """How many ham and how many spam it has learned from."""
        return list(self._lessons.tolist())

    def judge(self, excerpt: bytes) -> tuple[float, int]:
        """The chance of spam, and the experts' votes as a bit mask."""
        margins = self._margins(*hashed(excerpt))
        margins.append(self._blocklist.log_odds(self._blocklist.key(sender(excerpt))))
        return sigmoid(margins[0]), sum(1 << i for i, m in enumerate(margins) if m > 0)

    def teach(self, excerpt: bytes, y: bool | None, previous: bool | None) -> None:
        indices, values = hashed(excerpt)
        if address := sender(excerpt):
            self._blocklist.teach(self._blocklist.key(address), y, previous)
        if previous is not None:
            self._lessons[int(previous)] = max(0, self._lessons[int(previous)] - 1)
        if y is not None:
            self._lessons[int(y)] += 1
        logistic, perceptron, winnow = self._margins(indices, values)
        weights = self._table.T
        error = (0.5 if y is None else y) - sigmoid(logistic)
        adapt(weights[0], weights[3], indices, values, error, 0.4, 1e-5)
        if y is not None and (perceptron > 0) != y:
            add(weights[1], indices, values, 1.0 if y else -1.0)
        if y is not None and (winnow > 0) != y:
            multiply(weights[2], indices, values, 1.2 if y else 1 / 1.2)

    def _margins(self, indices: Any, values: Any) -> list[float]:
        margins = [dot(self._table[:, column], indices, values) for column in range(3)]
        margins[2] -= float(values.sum(dtype=np.float64))
        return margins

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"table": self._table, "lessons": self._lessons, "blocklist": self._blocklist.state}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        require(arrays["table"].shape == self._table.shape, "its table has the wrong size")
        self._table[:], self._lessons[:] = arrays["table"], arrays["lessons"]
        self._blocklist.state = arrays["blocklist"]
