"""What silence teaches: a mail that nobody reported is probably what the rule now takes it for.

The rule scores the mail again and leans further that way, which teaches it the mail's new words.
A wrong lesson of ham is put right by reports. A wrong lesson of spam never is where nobody looks
in Junk, so those are the more guarded. Anybody can send mail that nobody reports, so all lessons
pause during a flood of spam mixed with innocent text.
"""

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import stage, step
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail.hashing import ROWS
from streamlearn.models.rule.state import (
    CLOCK,
    HAM,
    SKETCH,
    SKETCHES,
    SPAM,
    SUSPECT,
    TEXT_VIEWS,
    Floats,
    State,
    Weighed,
    end_run,
    lessons,
)
from streamlearn.models.rule.weighing import count, descend

FLOOD_MEMORY = 50  # silent mails
NEITHER = -1


@stage
def learn_from_silence(table: Floats, state: State, mail: Weighed) -> bool:
    """Learn from the unreported mail that was last weighed, and say whether it taught."""
    state.silence[CLOCK] += 1
    if lessons(state, SPAM) < state.least:
        return False
    is_flood, y = _is_flood(state, mail), _presumed_class(state, mail.margin)
    if y == NEITHER:
        return False
    state.silent[y] += 1
    if y == HAM:
        end_run(state)
    agreement = mail.margin if y else -mail.margin
    if agreement >= state.silent_enough or is_flood or _is_like_a_report(state, mail, 1 - y):
        return False
    count(table, state, mail.rows, y, state.silent_weight)
    if y == HAM:  # a step toward spam would entrench the ham that is taken for it
        descend(table, state, mail.rows, mail.values, -state.silent_weight * sigmoid(mail.margin))
    return True


@step
def _presumed_class(state: State, margin: float) -> int:
    """HAM, SPAM or NEITHER."""
    ham = lessons(state, HAM)
    is_starting = ham < (state.least if state.labels[HAM] else state.grown)
    if is_starting and _is_least_like_spam(state, margin) and margin > 0:
        return HAM
    if margin <= 0:
        return HAM if _passes_for_ham(state, margin, is_starting) else NEITHER
    may_be_spam = margin > state.doubtful and ham >= state.least
    return SPAM if may_be_spam and _is_typical_spam(state, margin) else NEITHER


@step
def _is_least_like_spam(state: State, margin: float) -> bool:
    """A rule that knows only spam sees it in everything, so its first ham is a low quantile."""
    cuts, is_first = state.cuts, not state.silent[HAM]
    if is_first:
        cuts[HAM] = margin
    cuts[HAM] += state.cut_step * (state.least_ham - (margin <= cuts[HAM]))
    return bool(state.least_ham and (is_first or margin <= cuts[HAM]))


@step
def _passes_for_ham(state: State, margin: float, is_starting: bool) -> bool:
    """Spam that comes through a list has the headers of ham, so the text must lean to ham too.

    Doubtful mail passes only once the rule knows some ham, and while reports come to correct it.
    Otherwise spam would slip to that side.
    """
    text = 0.0
    for view in TEXT_VIEWS:
        text += state.views[view]
    if max(margin, text) <= -state.doubtful:
        return True
    is_paid_for = text <= 0 and not is_starting and state.credit[0] >= 1
    state.credit[0] -= is_paid_for
    return bool(is_paid_for)


@step
def _is_typical_spam(state: State, margin: float) -> bool:
    """With few labels of ham, whole kinds of it are taken for spam, but not for typical spam."""
    atypical = state.atypical * state.halving / (state.halving + state.labels[HAM])
    is_atypical = margin < state.enough + state.cuts[SPAM]  # so that it starts high
    state.cuts[SPAM] += state.cut_step * (atypical - is_atypical)
    return not is_atypical


@step
def earn_credit(state: State) -> None:
    """Count a report of spam, which pays for one doubtful lesson of ham."""
    state.credit[0] = min(state.credit[0] + 1, state.least)


@step
def _is_flood(state: State, mail: Weighed) -> bool:
    """Count a mail, and say whether many of late were doubtful and of two minds."""
    is_suspect = mail.conflict > state.conflict and abs(mail.margin) < state.silent_enough
    if lessons(state, HAM) >= state.grown:  # to a young rule, most mail is so
        state.silence[SUSPECT] += (is_suspect - state.silence[SUSPECT]) / FLOOD_MEMORY
    # With few labels of ham, such mail is often a new kind of it, which has to be learned.
    return bool(state.silence[SUSPECT] > state.flood * (1 + (state.labels[HAM] < state.grown)))


@stage
def remember_report(state: State, mail: Weighed, y: int) -> None:
    """Keep a sketch of a mail that was reported as class `y`, in place of the oldest such.

    Most of a campaign is never reported, and the silence on the rest would undo each report.
    """
    if not state.silence[CLOCK]:  # this filter does not learn from silence
        return
    slot = state.sketches_kept[y] % SKETCHES
    for bucket, least in enumerate(_sketch(mail)):
        state.sketches[y, slot, bucket] = least
    state.sketches_kept[y] += 1


@stage
def _is_like_a_report(state: State, mail: Weighed, y: int) -> bool:
    own = _sketch(mail)
    for slot in range(min(state.sketches_kept[y], SKETCHES)):
        other, equal = state.sketches[y, slot], 0
        for bucket in range(SKETCH):
            equal += (own[bucket] == other[bucket]) & (own[bucket] != 0)
        if equal >= state.alike:
            return True
    return False


@stage
def _sketch(mail: Weighed) -> NDArray[np.uint32]:
    """The text's MinHash: for each bucket of rows, how far below `ROWS` the least is, or 0."""
    sketch = np.zeros(SKETCH, np.uint32)
    for row in mail.rows[mail.ends[0] : mail.ends[3]]:
        sketch[row % SKETCH] = max(sketch[row % SKETCH], ROWS - row)
    return sketch
