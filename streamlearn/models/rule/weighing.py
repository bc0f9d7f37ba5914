"""One pass over a mail's rows that gives its margin."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.hashing import Rows, hash_rows
from streamlearn.mail.scanning import Bytes
from streamlearn.mail.vectors import prefetch
from streamlearn.models.rule.state import HAM, LOGISTIC, SPAM, Floats, State, Weighed

PRIOR = np.float32(1.96)  # imaginary sightings that hold a rare feature's value down
PRIOR_EMPHASIS = np.float32(0.9)  # over PRIOR, about the value of a feature never seen
LEAN_PRIOR = np.float32(1.28)  # and those that hold its lean near zero
HAM_EMPHASIS = np.float32(0.03)  # leans toward ham grow by this share, and those toward spam shrink
CONTRAST, MIDDLE = np.float32(0.7), np.float32(0.7)  # values are spread away from the middle
SHORT_VIEW = 6.8  # added to a view's squared length, so that a few words cannot make it sure
BAYES_SCALE = 4.0
USUAL_NOVELTY, NOVELTY_SCALE = 0.2, 0.5  # of the share of a view's features that were never seen
WEIGHT, SQUARES = range(2)  # in `state.novelty`
AHEAD = 64  # rows


@step
def _fetch_row(table: Floats, row: np.uint32) -> None:
    """Prefetch a row. The table outgrows the caches, so this makes `weigh` three times as fast."""
    width = table.shape[1]
    prefetch(table, row * width)
    prefetch(table, row * width + LOGISTIC)  # a row may straddle two cache lines


@step
def balance(state: State) -> tuple[np.float32, np.float32]:
    """The factors for counts in spam and in ham that make both classes equally common."""
    spam_scale = np.float32(np.sqrt((state.counted[HAM] + 0.5) / (state.counted[SPAM] + 0.5)))
    return spam_scale, np.float32(1) / spam_scale


@step
def lean_of(spam: np.float32, ham: np.float32) -> np.float32:
    """A feature's lean, from about -1 to 1, given its balanced counts in the two classes."""
    return (spam - ham - HAM_EMPHASIS * abs(spam - ham)) / (spam + ham + LEAN_PRIOR)


@step
def value_and_lean(spam: np.float32, ham: np.float32) -> tuple[np.float32, np.float32]:
    """A feature's value, and that times its lean, from its balanced counts in the two classes."""
    value = (abs(spam - ham) + PRIOR_EMPHASIS) / (spam + ham + PRIOR)
    value *= np.float32(1) + CONTRAST * (value - MIDDLE)
    return value, value * lean_of(spam, ham)


@stage
def weigh(table: Floats, state: State, excerpt: Bytes) -> Weighed:
    """Hash a mail's features, and compute their values and margins under the present weights."""
    rows, ends = hash_rows(excerpt, state.seen[:])
    return _weighed(table, state, excerpt, rows, ends)


@stage
def weigh_again(table: Floats, state: State, mail: Weighed) -> Weighed:
    """Weigh a mail under other weights, without hashing it again."""
    return _weighed(table, state, mail.excerpt, mail.rows, mail.ends)


@stage
def _weighed(table: Floats, state: State, excerpt: Bytes, rows: Rows, ends: Rows) -> Weighed:
    values = np.empty(len(rows), np.float32)
    logistic, bayes, novelty = _margins(table, state, rows, ends, values)
    combined = logistic + novelty * state.novelty[WEIGHT] + bayes
    return Weighed(excerpt, rows, ends, values, combined, novelty)


@step
def _margins(
    table: Floats, state: State, rows: Rows, ends: Rows, values: Floats
) -> tuple[float, float, float]:
    """The logistic and Bayes margins, and the novelty. It fills in `values`.

    A feature's lean, from -1 to 1, compares its counts in spam and in ham as if both classes were
    equally common. Its value grows with the size of that lean, and each view is scaled to about
    unit length. The Bayes margin adds up each view's mean lean.
    """
    spam_scale, ham_scale = balance(state)
    logistic = bayes = novelty = 0.0
    start = 0
    last = len(rows) - 1
    for row in rows[:AHEAD]:
        _fetch_row(table, row)
    for end in ends:
        view, view_values = rows[start:end], values[start:end]
        squares = leans = by_logistic = np.float32(0)
        unseen = 0
        for i in range(len(view)):
            row = view[i]
            _fetch_row(table, rows[np.uint64(min(start + i + AHEAD, last))])
            spam, ham = table[row, SPAM] * spam_scale, table[row, HAM] * ham_scale
            value, lean = value_and_lean(spam, ham)
            unseen += spam + ham == 0
            view_values[i] = value
            squares += value * value
            leans += lean
            by_logistic += value * table[row, LOGISTIC]
        scale = 1 / np.sqrt(squares + SHORT_VIEW)
        for i in range(len(view)):
            view_values[i] *= np.float32(scale)
        logistic += by_logistic * scale
        bayes += leans * scale * scale * BAYES_SCALE
        novelty += unseen / (len(view) + 10) - USUAL_NOVELTY
        start = end
    return logistic, bayes, NOVELTY_SCALE * novelty
