"""What silence teaches: a mail that nobody reported is probably what the rule now takes it for.

The rule scores the mail again and leans further that way, which teaches it the mail's new words.
A wrong lesson of ham is put right by reports. A wrong lesson of spam never is where nobody looks
in Junk, so those are the more guarded. Anybody can send mail that nobody reports, so a sender's
lessons are rationed, and all lessons pause during a flood of spam mixed with innocent text.
"""

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import stage, step
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail.hashing import ROWS
from streamlearn.models.rule.state import (
    CLOCK,
    HAM,
    SENDER_SLOTS,
    SKETCH,
    SKETCHES,
    SPAM,
    SUSPECT,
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
def learn_from_silence(table: Floats, state: State, mail: Weighed, sender: int) -> bool:
    """Learn from an unreported mail, and say whether it taught. `sender` is a key, or 0."""
    has_ration = _has_ration(state, sender)
    if lessons(state, SPAM) < state.least or not has_ration:
        return False
    is_flood, y = _is_flood(state, mail), _presumed_class(state, mail.margin)
    if y == NEITHER or (y == HAM and mail.margin > -state.doubtful and not _spend_credit(state)):
        return False
    state.silent[y] += 1
    if y == HAM:
        end_run(state)
    agreement = mail.margin if y else -mail.margin
    if agreement >= state.silent_enough or is_flood or _is_like_a_report(state, mail, 1 - y):
        return False
    state.senders[_slot_of(sender)] += state.ration
    count(table, state, mail.rows, y, state.silent_weight)
    error = state.silent_weight * sigmoid(-agreement)
    descend(table, state, mail.rows, mail.values, error if y else -error)
    return True


@step
def _presumed_class(state: State, margin: float) -> int:
    """HAM, SPAM or NEITHER. The two cuts track quantiles of the margins.

    A rule that knows only spam sees spam in everything, so it starts its ham from the mail that is
    least like it. One with few labels of ham takes whole kinds of it for spam, though for less
    typical spam than the real thing, so the least typical teaches nothing.
    """
    cuts, ham_cut = state.cuts, 0.0
    if not state.labels[HAM] and lessons(state, HAM) < state.grown and state.least_ham:
        if not state.silent[HAM]:
            cuts[HAM] = margin
        cuts[HAM] += state.cut_step * (state.least_ham - (margin <= cuts[HAM]))
        ham_cut = max(ham_cut, cuts[HAM] if state.silent[HAM] else margin)
    if margin <= ham_cut:
        return HAM
    if margin <= state.silent_spam:
        return NEITHER
    atypical = state.atypical * state.halving / (state.halving + state.labels[HAM])
    is_atypical = margin < state.enough + cuts[SPAM]  # so that it starts high
    cuts[SPAM] += state.cut_step * (atypical - is_atypical)
    return NEITHER if is_atypical or lessons(state, HAM) < state.least else SPAM


@step
def earn_credit(state: State) -> None:
    """Count a report of spam."""
    state.credit[0] = min(state.credit[0] + 1, state.least)


@step
def _spend_credit(state: State) -> bool:
    """Doubtful mail is taken for ham only while reports come, or spam would slip to that side."""
    has_credit = state.credit[0] >= 1
    state.credit[0] -= has_credit
    return bool(has_credit)


@step
def _is_flood(state: State, mail: Weighed) -> bool:
    """Count a mail, and say whether many of late were doubtful and of two minds."""
    is_suspect = mail.conflict > state.conflict and abs(mail.margin) < state.silent_enough
    if lessons(state, HAM) >= state.grown:  # to a young rule, most mail is so
        state.silence[SUSPECT] += (is_suspect - state.silence[SUSPECT]) / FLOOD_MEMORY
    # With few labels of ham, such mail is often a new kind of it, which has to be learned.
    return bool(state.silence[SUSPECT] > state.flood * (1 + (state.labels[HAM] < state.grown)))


@step
def _slot_of(sender: int) -> int:
    """Mail without a sender has the first slot to itself, since it clears its slot's debt."""
    return 1 + sender % (SENDER_SLOTS - 1) if sender else 0


@step
def _has_ration(state: State, sender: int) -> bool:
    """Count a mail, and say whether its sender may teach.

    A sender's slot holds the time by which its lessons are paid off. Its own mail pays nothing.
    """
    slot, clock = _slot_of(sender), state.silence[CLOCK]
    debt = max(state.senders[slot] - clock, 0.0) if sender else 0.0
    state.silence[CLOCK], state.senders[slot] = clock + 1, clock + 1 + debt
    return bool(debt < state.ration * state.ration)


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
