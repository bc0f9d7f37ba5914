"""The rule's constants, and what it keeps: a row for each hashed feature, and one record."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel, step
from streamlearn.mail.hashing import ROWS, Rows
from streamlearn.mail.scanning import Bytes


class Constants(NamedTuple):
    """The numbers that the rule is tuned by. The kernel is given them: a trial needs no compile.

    A **margin** is the rule's sum toward spam, and a **lesson** is a label or a silent mail.
    `benchmarks/mechanisms.py` shows what is lost without each mechanism.
    """

    # The score
    prior: float = 2  # imaginary sightings that hold a rare feature's value and lean down
    short_view: float = 4  # added to a view's squared length, so that a few words are not sure
    bayes: float = 4  # the weight of naive Bayes in the margin
    sharpness: float = 1.5  # log odds for each unit of margin
    rare_spam: float = 7  # spam is rare if there are more labels of ham than this for each
    rare_bonus: float = 2  # the most that the margin is then raised by
    # Youth
    least: float = 10  # lessons of a class, with fewer of which it is as good as unknown
    grown: float = 450  # lessons of ham, from which passages count and floods are recognized
    # Passages
    decisive: float = 2.5  # the margin from which a part of a mail may speak for it
    short_passage: float = 35  # comes off a passage's margin, over the root of its length
    footer: float = 8  # and this too, at the edge of a short text
    context: float = 0.15  # and this share of the whole mail's margin toward ham
    # Labels
    rate: float = 0.4  # AdaGrad's
    enough: float = 6  # a label that the rule agrees with by this margin teaches nothing
    surprise: float = 1  # a mail is counted once, and this much more for each unit of error
    report: float = 1.5  # the step of a report of spam, which stands for others that had none
    sure: float = 3  # true labels seldom contradict this margin
    doubt: float = 4  # wrong labels that are feared, for each that contradicts a sure score
    patience: float = 1.5  # the summed error at which a run of spam labels counts for half
    # Silence
    silent_weight: float = 0.7  # of a silent lesson, where a label has 1
    silent_enough: float = 5  # silent mail with a wider margin teaches nothing
    doubtful: float = 1  # silence hardly teaches mail whose margin is within this of 0
    least_ham: float = 0.15  # the least spam-like share of silent mail, which is the first ham
    atypical: float = 0.25  # the least typical share of silent spam, which teaches nothing
    halving: float = 200  # labels of ham that halve that share
    cut_step: float = 0.3  # of the two quantiles
    conflict: float = 0.18  # mail whose words lean this far to both sides may be padded spam
    flood: float = 0.12  # the share of such mail at which silence pauses
    alike: float = 12  # of a sketch's 64 numbers are equal in like mail, and about 3 in unlike


Floats = NDArray[np.float32]
State = Any  # a record of the type STATE

# The columns of the table. A feature's numbers lie together, so that one fetch brings them all.
HAM, SPAM, LOGISTIC, SQUARES, COLUMNS = range(5)
FROZEN_COLUMNS = 3  # the first, which are all that a score needs
CLOCK, SUSPECT = range(2)  # in `state.silence`
ERRORS, EARLIER = range(2)  # in `state.run`
VIEWS = ("headers", "words", "pairs", "5-grams", "features")
TEXT_VIEWS = (1, 2, 3)
SKETCHES, SKETCH = 128, 64  # for each class, and the numbers in one
SCRATCH = 1 << 15  # more than the bytes or the rows of any excerpt that reading gives

# These fields are saved with the table.
LEARNED = np.dtype(
    [
        ("counted", "f8", (2,)),  # how much ham and spam the table's counts are of
        ("noise", "f8", (2,)),  # see `labels`, as for the next
        ("reports", "f8", (2,)),
        ("run", "f8", (2,)),  # the error of the spam labels since the last ham; the spam before it
        ("silence", "f8", (2,)),  # how many mails passed in silence, and the share that is suspect
        ("silent", "f8", (2,)),  # how many of them were taken for ham, and for spam
        ("cuts", "f8", (2,)),  # see `silence`, as for the rest
        ("credit", "f8", (1,)),
        ("sketches", "u4", (2, SKETCHES, SKETCH)),
        ("sketches_kept", "i8", (2,)),
    ]
)
STATE = np.dtype(
    [
        *((name, "f8") for name in Constants._fields),
        *LEARNED.descr,
        ("labels", "i8", (2,)),  # the scorer's experience, which each step brings
        ("views", "f8", (len(VIEWS),)),  # the margin of each, in the mail that was last weighed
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
    margin: float
    conflict: float  # the weaker of its words' pulls toward ham and toward spam


def new_table() -> Floats:
    """The table of a scorer that has learned nothing."""
    return np.zeros((ROWS, COLUMNS), np.float32)


def new_state(constants: Constants) -> Bytes:
    """The bytes of that scorer's record."""
    state = np.zeros(1, STATE)
    for name, value in constants._asdict().items():
        state[name] = value
    return state.view(np.uint8)


@step
def lessons(state: State, y: int) -> float:
    """How many mails of class `y` the rule has met, labelled or silent."""
    return float(state.labels[y] + state.silent[y])


@step
def end_run(state: State) -> None:
    """Let spam labels take full steps again, since ham has been seen."""
    state.run[ERRORS], state.run[EARLIER] = 0.0, lessons(state, SPAM)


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
