"""The ways in which a lesson changes the table."""

import numpy as np

from streamlearn.jit import step
from streamlearn.linear.kernels import adapt
from streamlearn.mail.hashing import Rows
from streamlearn.models.rule import weighing
from streamlearn.models.rule.state import LOGISTIC, SQUARES, Floats, State, Weighed

RATE, EPSILON = np.float32(0.445), np.float32(2.5e-3)  # single precision halves a step's time
DECAY = 0.032  # of the weights in a step, for each unit of its error


@step
def count(table: Floats, state: State, rows: Rows, y: int, amount: float) -> None:
    """Add `amount` to the count in class `y` of each of these features."""
    for row in rows:
        table[row, y] += amount
    state.counted[y] += amount


@step
def descend(table: Floats, rows: Rows, values: Floats, error: float) -> None:
    """Take one AdaGrad step on the logistic weights. A positive error moves toward spam."""
    kept = np.float32(1 - DECAY * abs(error))
    for row in rows:
        table[row, LOGISTIC] *= kept
    adapt(table[:, LOGISTIC], table[:, SQUARES], rows, values, np.float32(error), RATE, EPSILON)


@step
def descend_novelty(state: State, mail: Weighed, error: float) -> None:
    """Take one AdaGrad step on the weight of novelty."""
    descent = error * mail.novelty
    state.novelty[weighing.SQUARES] += descent * descent
    state.novelty[weighing.WEIGHT] += descent / np.sqrt(state.novelty[weighing.SQUARES] + 1)
