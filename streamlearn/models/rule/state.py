"""What the rule keeps: a table with a row for each hashed feature, and one record of totals."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel
from streamlearn.mail.hashing import ROWS, Rows
from streamlearn.mail.scanning import Bytes

Floats = NDArray[np.float32]
State = Any  # a record of the type STATE

# The columns of the table. A feature's numbers lie together, so that one fetch brings them all.
HAM, SPAM, LOGISTIC, SQUARES, COLUMNS = range(5)
FROZEN_COLUMNS = 3  # the first, which are all that a score needs
CLOCK = 0  # in `state.silence`: how many mails have passed in silence
SENDER_SLOTS = 4096
SKETCHES, SKETCH = 128, 64  # for each class, and the numbers in one
SCRATCH = 1 << 15  # more than the bytes or the rows of any excerpt that reading gives

# These fields are saved with the table. A pair has one number for ham and then one for spam.
LEARNED = np.dtype(
    [
        ("counted", "f8", (2,)),  # how much mail the table's counts are of
        ("noise", "f8", (2,)),  # see `noise`
        ("streaks", "f8", (2, 2)),  # see `streaks`
        ("novelty", "f8", (2,)),  # the logistic weight of a mail's novelty, and AdaGrad's sum
        ("mix", "f8", (2,)),  # see `mix`
        ("silence", "f8", (2,)),  # see `silence`
        ("reports", "f8", (2,)),  # see `noise`
        ("sketches", "u4", (2, SKETCHES, SKETCH)),  # see `reported`
        ("sketches_kept", "i8", (2,)),
        ("senders", "f8", (SENDER_SLOTS,)),  # see `silence`
    ]
)
STATE = np.dtype(
    [
        *LEARNED.descr,
        ("labels", "i8", (2,)),  # the scorer's experience, which each step brings
        # The mail that was last scored, since its label often follows at once.
        ("last_margins", "f8", (3,)),
        ("last_views", "i8"),  # or 0 if there is none
        ("last_ends", "u4", (6,)),
        ("last_rows", "u4", (SCRATCH,)),
        ("last_values", "f4", (SCRATCH,)),
        ("focus", "u1", (SCRATCH,)),  # the result of a FOCUS step
        ("seen", "u1", (ROWS // 8,)),  # for the hashing
    ],
    align=True,
)


class Weighed(NamedTuple):
    """An excerpt, its rows and feature values, and its margin toward spam."""

    excerpt: Bytes
    rows: Rows
    ends: Rows  # of the views
    values: Floats
    combined: float  # the logistic plus the Bayes margin, on which the logistic weights train
    novelty: float  # how much more of it than usual has never been seen


def new_table() -> Floats:
    """The table of a scorer that has learned nothing."""
    return np.zeros((ROWS, COLUMNS), np.float32)


def frozen_table(table: Floats) -> Floats:
    """A copy of the columns that a score needs. Being smaller, more of it stays in the cache."""
    frozen = np.empty((ROWS, FROZEN_COLUMNS), np.float32)  # NumPy asks for huge pages; numba not
    _copy_columns(table, frozen)
    return frozen


@kernel
def _copy_columns(table: Floats, frozen: Floats) -> None:
    for row in range(ROWS):
        for column in range(FROZEN_COLUMNS):
            frozen[row, column] = table[row, column]
