"""What silence teaches: a mail that nobody reported is probably what the filter now takes it for.

The filter scores the mail again and leans further that way, which teaches it the mail's new words.
Anybody can send mail that nobody reports, so a sender's lessons are rationed, and all lessons pause
while much of that mail looks like spam mixed with innocent text.
"""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail.hashing import Rows
from streamlearn.models.rule.passage_scan import find_passage
from streamlearn.models.rule.passages import LEAST_EVIDENCE, text_length
from streamlearn.models.rule.reported import is_like_a_report
from streamlearn.models.rule.rewriting import with_passage
from streamlearn.models.rule.state import CLOCK, HAM, SENDER_SLOTS, SPAM, Floats, State, Weighed
from streamlearn.models.rule.streaks import interrupt_streak
from streamlearn.models.rule.table import count, descend
from streamlearn.models.rule.weighing import balance, lean_of, weigh

LEAST_LABELS = 30  # of each class: a filter with fewer would only learn its own guesses
HAM_BELOW, SPAM_ABOVE = 0.2, 0.95  # margins; a mail between them teaches nothing
# Mail of a class with few labels often scores on the other side, so that side asks for more.
GROWN = (500, 250)  # labels of ham and of spam, from which it does not
YOUTH_MARGIN = (2.0, 1.0)  # the most that is added for a lesson of ham and of spam
ENOUGH = (5.0, 5.6)  # of ham and of spam: mail with a wider margin teaches nothing
COUNT = (0.7, 0.77)  # the share of a labelled mail that it is counted as
STEP = (2.0, 0.4)  # and of a label's logistic step
MOST_ERROR = (0.075, 1.0)  # unreported spam scores near 1/2, so doubt adds nothing there

SENDER_BURST, SENDER_INTERVAL = 20, 25  # lessons at once, and then one for so many others' mails

LEAST_PADDED = 400  # bytes of text
PADDED_GAP = 4.0  # by which the margin of a passage exceeds the whole mail's
STRONG_LEAN, MIXED_SHARE = 0.5, 0.04  # of the words lean strongly to each side
KNOWN_PAIRS = 0.48  # for each known word; real text has more
FADING = 0.02
# The shares of suspect mail at which it stops teaching, and at which all mail does.
WARY, PAUSED = 0.14, 0.28

_SUSPECT = 1  # in `state.silence`: the fading share of suspect mail among the lessons


@stage
def learn_from_silence(table: Floats, state: State, mail: Weighed, sender: int) -> bool:
    """Learn from an unreported mail, and say whether it taught. `sender` is a key, or 0."""
    margin = mail.combined
    if min(state.labels[HAM], state.labels[SPAM]) < LEAST_LABELS:
        return False
    has_ration = _has_ration(state, sender)
    y = int(margin > SPAM_ABOVE)
    youth = max(0.0, 1 - np.sqrt(state.labels[1 - y] / GROWN[1 - y]))
    clearance = margin - SPAM_ABOVE if y else HAM_BELOW - margin
    if clearance <= YOUTH_MARGIN[y] * youth or not has_ration:
        return False
    interrupt_streak(state, 1 - y)
    if abs(margin) >= ENOUGH[y] or is_like_a_report(state, mail, 1 - y):
        return False
    state.senders[_slot_of(sender)] += SENDER_INTERVAL
    is_suspect = _is_padded(table, state, mail) or _is_word_salad(table, state, mail)
    state.silence[_SUSPECT] += FADING * (is_suspect - state.silence[_SUSPECT])
    if state.silence[_SUSPECT] > (WARY if is_suspect else PAUSED):
        return False
    count(table, state, mail.rows, y, COUNT[y])
    error = STEP[y] * min(sigmoid(-abs(margin)), MOST_ERROR[y])
    descend(table, mail.rows, mail.values, error if y else (youth - 1) * error)
    return True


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
    return bool(debt < SENDER_BURST * SENDER_INTERVAL)


@stage
def _is_padded(table: Floats, state: State, mail: Weighed) -> bool:
    """Whether a passage is far more like spam than the whole mail is."""
    if text_length(mail.excerpt) < LEAST_PADDED:
        return False
    start, end, evidence = find_passage(table, state, mail.excerpt)
    if evidence < LEAST_EVIDENCE:
        return False
    passage = weigh(table, state, with_passage(mail.excerpt, start, end))
    return passage.combined - mail.combined > PADDED_GAP


@stage
def _is_word_salad(table: Floats, state: State, mail: Weighed) -> bool:
    """Whether it has many words of spam and many of ham, in pairs that are seldom seen."""
    rows, ends = mail.rows, mail.ends
    words, pairs = rows[ends[0] : ends[1]], rows[ends[1] : ends[2]]
    spam_scale, ham_scale = balance(state)
    of_spam = of_ham = 0
    for row in words:
        lean = lean_of(table[row, SPAM] * spam_scale, table[row, HAM] * ham_scale)
        of_spam, of_ham = of_spam + int(lean > STRONG_LEAN), of_ham + int(lean < -STRONG_LEAN)
    if min(of_spam, of_ham) <= MIXED_SHARE * (len(words) + 20):
        return False
    return _known_share(table, pairs) < KNOWN_PAIRS * _known_share(table, words)


@step
def _known_share(table: Floats, rows: Rows) -> float:
    known = 0
    for row in rows:
        known += table[row, SPAM] + table[row, HAM] > 0
    return known / (len(rows) + 1)
