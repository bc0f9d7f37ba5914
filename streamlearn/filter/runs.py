"""Restraint during a long run of labels of one class."""

import numpy as np
from numpy.typing import NDArray

PATIENCE = 3.0  # summed error at which steps are halved
ESTABLISHED = 20  # lessons of a class, followed by one of the other


class Runs:
    """Measures how far each class has pushed the model since the other was last heard.

    Only a label of the other class can show that a push went too far. Without this, a folder of
    spam taught in one go, or spam padded with ordinary text, makes everything look like spam.
    """

    def __init__(self) -> None:
        self._pushed = [0.0, 0.0]
        self._answered = [0.0, 0.0]  # lessons of each class before the other's latest

    @property
    def state(self) -> NDArray[np.float64]:
        return np.array([self._pushed, self._answered])

    @state.setter
    def state(self, state: NDArray[np.float64]) -> None:
        self._pushed, self._answered = state.tolist()

    def hear(self, y: bool, lessons_of_other: int) -> None:
        self._pushed[not y] = 0.0
        self._answered[not y] = float(lessons_of_other)

    def push(self, y: bool, error: float, trust: float) -> None:
        # Even a small error adds a whole mail to the counts.
        self._pushed[y] += trust * (max(error, 0.5) if self.established(y) else error)

    def established(self, y: bool) -> bool:
        return self._answered[y] >= ESTABLISHED

    def leeway(self, y: bool) -> float:
        """From 1 down toward 0: the share of a full step that this class may take."""
        square = self._pushed[y] * self._pushed[y] / (PATIENCE * PATIENCE)
        return 1 / (1 + square * square)
