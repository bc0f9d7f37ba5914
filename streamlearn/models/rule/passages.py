"""Score a part of a mail's text apart from the rest.

Innocent text around a short pitch outweighs it when the mail is scored as a whole. So the parts
that a pitch may be are scored too, as if each were all the text: the body, the attachments, what
the sender wrote above a quotation, and the passage that leans most toward spam. Honest mail has
such passages as well, in its footers and advertisements, so they have a handicap.
"""

import math

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.excerpt import ATTACHED
from streamlearn.mail.hashing import TEXT_HEAD, TEXT_TAIL, hash_chunks, text_span
from streamlearn.mail.scanning import Bytes, find
from streamlearn.mail.text.shortening import ENDS
from streamlearn.models.rule.rewriting import (
    as_plain,
    is_disguised,
    own_words,
    with_passage,
    with_text,
    without_disguises,
)
from streamlearn.models.rule.state import HAM, LOGISTIC, Floats, State, Weighed, lessons
from streamlearn.models.rule.weighing import scales_of, value_and_lean, weigh

# The shape of a passage, in bytes.
LEAST_PASSAGE = 200
LEAST_TEXT = 900  # in less, a pitch shows in the whole
BURIED_DEPTH, BURIED_REST = 500, 3000  # on each side, or in all, with which it is no footer
DAMPING = 0.1  # of a passage's margin beyond the decisive one: it is never as sure as a whole mail
# The search for it.
LOGISTIC_SHARE = np.float32(2)  # of a feature's logistic weight, beside its lean
TOLL = np.float32(0.025)  # for each feature, so that a passage stops where neutral text starts
RECENT, SLOTS, ROW_BITS = 100, 512, 32  # a feature counts once within so many words

_ATTACHED = ord(ATTACHED)

# A mail's margin, and the mail weighed with only what gives it that margin.
Judged = tuple[float, Weighed]


@stage
def judge(table: Floats, state: State, mail: Weighed) -> Judged:
    """A mail's margin: its own, unless a part of it is decisively spam and more so."""
    if mail.margin >= state.silent_enough:
        return mail.margin, mail
    if is_disguised(mail.excerpt):  # ham has some disguises too, but none may speak for a mail
        plain = weigh(table, state, without_disguises(mail.excerpt))
        mail = plain if plain.margin > mail.margin else mail
    best = mail.margin, mail
    if lessons(state, HAM) < state.grown:  # much of any text would still look like spam
        return best
    start, end = text_span(mail.excerpt)
    divide = find(mail.excerpt, start, end, _ATTACHED)
    if divide < end:
        body = weigh(table, state, as_plain(mail.excerpt, 0, divide - start))
        best = _higher(state, best, (body.margin, body))
        best = _higher(state, best, _judge_attached(table, state, mail, divide + 1 - start))
    best = _higher(state, best, _judge_own_words(table, state, mail, divide))
    if end - start >= LEAST_TEXT:
        best = _higher(state, best, _judge_passage(table, state, mail))
    return best


@stage
def likely_pitch(table: Floats, state: State, mail: Weighed) -> tuple[bool, Weighed]:
    """Whether a spam's features leave out its least innocent passage, and the spam with only it."""
    length = _text_length(mail.excerpt)
    if length > ENDS:
        start, end, _ = _find_passage(table, state, mail.excerpt)
        if TEXT_HEAD < (start + end) // 2 < length - TEXT_TAIL:
            return True, weigh(table, state, with_passage(mail.excerpt, start, end))
    return False, mail


@stage
def _higher(state: State, best: Judged, other: Judged) -> Judged:
    return other if other[0] > max(best[0], state.decisive) else best


@step
def _text_length(excerpt: Bytes) -> int:
    start, end = text_span(excerpt)
    return end - start


@stage
def _judge_attached(table: Floats, state: State, mail: Weighed, start: int) -> Judged:
    """The attachments' text. A colleague may forward a spam, so trusted headers offset it."""
    attached = weigh(table, state, as_plain(mail.excerpt, start, _text_length(mail.excerpt)))
    if attached.margin <= state.decisive:
        return attached.margin, attached
    headers = weigh(table, state, with_passage(mail.excerpt, 0, 0))
    return attached.margin + min(headers.margin + state.sure, 0.0), attached


@stage
def _judge_own_words(table: Floats, state: State, mail: Weighed, end: int) -> Judged:
    """What the sender wrote, if most of the body is quoted and those words alone lean to spam."""
    alone = own_words(mail.excerpt, end)
    is_reply = 2 * len(alone) < end - text_span(mail.excerpt)[0]
    if not is_reply or weigh(table, state, alone).margin <= 0:
        return mail.margin, mail
    own = weigh(table, state, with_text(mail.excerpt, alone))
    return own.margin, own


@stage
def _judge_passage(table: Floats, state: State, mail: Weighed) -> Judged:
    """The most spam-like passage, which may be so by chance."""
    length = _text_length(mail.excerpt)
    start, end, evidence = _find_passage(table, state, mail.excerpt)
    rest = length - (end - start)
    if evidence < 1 or rest < LEAST_PASSAGE:
        return mail.margin, mail
    buried = min(1.0, max(min(start, length - end) / BURIED_DEPTH, rest / BURIED_REST))
    handicap = state.short_passage / math.sqrt(min(end - start, ENDS)) + state.footer * (1 - buried)
    handicap -= state.context * min(mail.margin, 0.0)
    passage = weigh(table, state, with_passage(mail.excerpt, start, end))
    return state.decisive + DAMPING * (passage.margin - handicap - state.decisive), passage


@stage
def _find_passage(table: Floats, state: State, excerpt: Bytes) -> tuple[int, int, float]:
    """The start and end in the excerpt's text of the run of chunks with the most evidence of spam.

    Last comes that evidence: the sum of its words' and pairs' leans and weights, less their tolls.
    """
    rows, edges = hash_chunks(excerpt)
    words, scales = len(rows) // 2, scales_of(state)
    evidence = np.empty(len(rows), np.float32)
    for i in range(len(rows)):  # in a loop of its own, many rows are fetched at once
        value, lean = value_and_lean(table, rows[i], scales)
        evidence[i] = value * (lean + LOGISTIC_SHARE * table[rows[i], LOGISTIC]) - TOLL

    seen = np.zeros(SLOTS, np.int64)  # a row, and above it the word from which it counts again
    sums = np.zeros(len(edges))  # of the evidence before each edge
    total, best = 0.0, -np.inf
    start = end = lowest = passed = 0
    for edge in range(1, len(edges)):
        for word in range(edges[edge - 1, 1], edges[edge, 1]):
            for i in (word, word + words):
                row = np.int64(rows[np.uint64(i)])
                slot = np.uint64(row & SLOTS - 1)
                last = seen[slot]
                is_new = (last & (1 << ROW_BITS) - 1 != row) | (last >> ROW_BITS <= word)
                total += evidence[np.uint64(i)] * is_new
                seen[slot] = (word + RECENT) << ROW_BITS | row if is_new else last
        sums[edge] = total
        while edges[edge, 0] - edges[passed, 0] >= LEAST_PASSAGE:
            lowest = passed if sums[passed] < sums[lowest] else lowest
            passed += 1
        if passed and total - sums[lowest] > best:
            start, end, best = edges[lowest, 0], edges[edge, 0], total - sums[lowest]
    return start, end, best
