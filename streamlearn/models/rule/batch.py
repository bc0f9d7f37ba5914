"""The kernel that takes a batch of steps in order: it hashes, weighs, votes and teaches."""

import numpy as np

from streamlearn.jit import kernel, stage, step
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail.scanning import Bytes, copy
from streamlearn.models.rule.labels import correct, learn_first_label, retract
from streamlearn.models.rule.passages import judge
from streamlearn.models.rule.silence import learn_from_silence
from streamlearn.models.rule.state import HAM, SCRATCH, SPAM, STATE, Floats, State, Weighed
from streamlearn.models.rule.weighing import weigh, weigh_again

# What a step does, and its result.
SCORE = 0  # the chance of spam, and its vote; then it learns any label
LOG_ODDS = 1  # the log odds of spam. The views of what decides it are left in `state.views`
FOCUS = 2  # the length of the excerpt that decides the score, which is left in `state.focus`
SILENCE = 3  # the chance of spam, and in place of the vote whether the mail then taught
COMPARE = 4  # as SCORE, and it gives a frozen model's chance too
NO_LABEL = -1

# `again` says that the step before had the same mail. `ham` and `spam` count the labels so far,
# without the step's own. The kernel fills in `result`, `votes` and `frozen`.
GIVEN = ("action", "length", "again", "ham", "spam", "label", "previous")
STEP = np.dtype([("result", "f8"), ("votes", "i8"), ("frozen", "f8"), *((n, "i8") for n in GIVEN)])
STEP_BYTES = STEP.itemsize


@kernel
def run(
    table: Floats,
    state_bytes: Bytes,
    frozen_table: Floats,
    frozen_state_bytes: Bytes,
    excerpts: bytes,
    steps: bytearray,
) -> None:
    """Take packed steps in order. Their excerpts lie end to end.

    States come as bytes, since numba is slow to recognize an array of records.
    """
    state, frozen_state = state_bytes.view(STATE)[0], frozen_state_bytes.view(STATE)[0]
    data, end = np.frombuffer(excerpts, np.uint8).copy(), 0
    for one in np.frombuffer(steps, STEP):
        excerpt, end = data[end : end + one.length], end + one.length
        state.labels[HAM], state.labels[SPAM] = one.ham, one.spam
        if one.again and one.action == SCORE and state.last_views:
            margin, mail = _recall(state, excerpt)
        else:
            mail = deciding = weigh(table, state, excerpt)
            margin = mail.margin
            if one.action != SILENCE:
                margin, deciding = judge(table, state, mail)
            if one.action == FOCUS:
                one.result = _keep_focus(state, deciding.excerpt)
            elif one.action == LOG_ODDS:
                weigh_again(table, state, deciding)
                one.result = _log_odds(state, margin)
        state.last_views = 0
        if one.action not in (FOCUS, LOG_ODDS):
            one.result = sigmoid(_log_odds(state, margin))
            one.votes = one.result > 0.5
        if one.action == COMPARE:
            one.frozen = _chance(frozen_table, frozen_state, mail)
        if one.action == SILENCE:
            one.votes = learn_from_silence(table, state, mail)
        elif one.label != one.previous:
            if one.label != NO_LABEL:
                state.labels[one.label] += 1
            _learn(table, state, mail, margin, one.label, one.previous)
        elif one.action == SCORE and len(steps) == STEP_BYTES:
            _remember(state, margin, mail)


@step
def _log_odds(state: State, margin: float) -> float:
    """A rule that was taught little spam, as from a purged Junk folder, expects too little."""
    ham, spam = state.labels[HAM], state.labels[SPAM]
    if ham >= state.grown:
        margin += state.rare_bonus * max(0.0, 1 - state.rare_spam * spam / ham)
    return float(state.sharpness * margin)


@stage
def _chance(table: Floats, state: State, mail: Weighed) -> float:
    """The chance that another model gives to a mail which has been hashed."""
    return sigmoid(_log_odds(state, judge(table, state, weigh_again(table, state, mail))[0]))


@stage
def _learn(
    table: Floats, state: State, mail: Weighed, margin: float, y: int, previous: int
) -> None:
    if previous == NO_LABEL:
        learn_first_label(table, state, mail, margin, y)
        return
    retract(table, state, mail, previous)
    if y != NO_LABEL:
        correct(table, state, mail, y)


@step
def _remember(state: State, margin: float, mail: Weighed) -> None:
    if len(mail.rows) <= SCRATCH:
        rows, values = state.last_rows, state.last_values
        for i in range(len(mail.rows)):
            rows[i], values[i] = mail.rows[i], mail.values[i]
        for i, value in enumerate((margin, mail.margin, mail.conflict)):
            state.last_margins[i] = value
        for i, end in enumerate(mail.ends):
            state.last_ends[i] = end
        state.last_views = len(mail.ends)


@stage
def _recall(state: State, excerpt: Bytes) -> tuple[float, Weighed]:
    ends = state.last_ends[: state.last_views]
    rows, values = state.last_rows[: ends[-1]], state.last_values[: ends[-1]]
    margin, own, conflict = state.last_margins
    return margin, Weighed(excerpt, rows, ends, values, own, conflict)


@step
def _keep_focus(state: State, excerpt: Bytes) -> int:
    """Copy the excerpt to `state.focus` and give its length, or 0 if it does not fit."""
    length = len(excerpt) if len(excerpt) <= SCRATCH else 0
    return copy(excerpt, 0, length, state.focus[:], 0)
