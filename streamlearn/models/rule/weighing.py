"""A mail's margin toward spam, and the one step by which a lesson changes the table."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.linear.kernels import adapt
from streamlearn.mail.hashing import Rows, hash_rows
from streamlearn.mail.scanning import Bytes
from streamlearn.mail.vectors import prefetch
from streamlearn.models.rule.state import HAM, LOGISTIC, SPAM, SQUARES, Floats, State, Weighed

AHEAD = 64  # rows that are fetched early. The table outgrows the caches, so this triples the speed
WORDS = 1  # the view
EPSILON = np.float32(0.0025)  # AdaGrad's. Single precision halves a step's time

# What turns a feature's two counts into its value and lean: see `scales_of`.
Scales = tuple[np.float32, np.float32, np.float32]


@step
def scales_of(state: State) -> Scales:
    """The factors for counts in ham and in spam that make both equally common, and the prior."""
    spam = np.float32(np.sqrt((state.counted[HAM] + 0.5) / (state.counted[SPAM] + 0.5)))
    return np.float32(1) / spam, spam, np.float32(state.prior)


@step
def value_and_lean(table: Floats, row: np.uint32, scales: Scales) -> tuple[np.float32, np.float32]:
    """A feature's value, from 0 to 1, and its lean toward spam, from -1 to 1.

    The value grows with the size of the lean. A feature that was never seen has 1/4.
    """
    ham, spam, prior = table[row, HAM] * scales[0], table[row, SPAM] * scales[1], scales[2]
    share = np.float32(1) / (spam + ham + prior)
    root = (abs(spam - ham) + prior * np.float32(0.5)) * share
    return root * root, (spam - ham) * share


@stage
def weigh(table: Floats, state: State, excerpt: Bytes) -> Weighed:
    """Hash a mail's features, and compute their values and its margin."""
    rows, ends = hash_rows(excerpt, state.seen[:])
    return _weighed(table, state, excerpt, rows, ends)


@stage
def weigh_again(table: Floats, state: State, mail: Weighed) -> Weighed:
    """Weigh a mail under other weights, without hashing it again."""
    return _weighed(table, state, mail.excerpt, mail.rows, mail.ends)


@stage
def _weighed(table: Floats, state: State, excerpt: Bytes, rows: Rows, ends: Rows) -> Weighed:
    values = np.empty(len(rows), np.float32)
    margin, conflict = _margin(table, state, rows, ends, values)
    return Weighed(excerpt, rows, ends, values, margin, conflict)


@step
def _margin(
    table: Floats, state: State, rows: Rows, ends: Rows, values: Floats
) -> tuple[float, float]:
    """A mail's margin and conflict. It fills in `values`, and each view's margin in `state.views`.

    Each view's values are scaled to about unit length. Its margin is the logistic regression's,
    plus the mean lean of its features, which is naive Bayes.
    """
    scales, width, last = scales_of(state), table.shape[1], len(rows) - 1
    margin = conflict = 0.0
    start = 0
    for row in rows[:AHEAD]:
        prefetch(table, row * width)
    for view, end in enumerate(ends):
        own, own_values = rows[start:end], values[start:end]
        squares = leans = sizes = logistic = np.float32(0)
        for i in range(len(own)):
            prefetch(table, rows[np.uint64(min(start + i + AHEAD, last))] * width)
            value, lean = value_and_lean(table, own[i], scales)
            own_values[i] = value
            squares += value * value
            leans += value * lean
            sizes += value * abs(lean)
            logistic += value * table[own[i], LOGISTIC]
        scale = 1 / np.sqrt(squares + state.short_view)
        for i in range(len(own)):
            own_values[i] *= np.float32(scale)
        state.views[view] = (logistic + state.bayes * leans * scale) * scale
        margin += state.views[view]
        if view == WORDS:
            conflict = (sizes - abs(leans)) / 2 * scale * scale
        start = end
    return margin, conflict


@step
def count(table: Floats, state: State, rows: Rows, y: int, amount: float) -> None:
    """Add `amount` to the count in class `y` of each of these features."""
    for row in rows:
        table[row, y] += amount
    state.counted[y] += amount


@step
def descend(table: Floats, state: State, rows: Rows, values: Floats, error: float) -> None:
    """Take one AdaGrad step on the logistic weights. A positive error moves toward spam."""
    weights, squares, rate = table[:, LOGISTIC], table[:, SQUARES], np.float32(state.rate)
    adapt(weights, squares, rows, values, np.float32(error), rate, EPSILON)
