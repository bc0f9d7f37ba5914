"""Score a passage of a mail's text apart from the rest.

Innocent text around a short pitch outweighs it when the mail is scored as a whole. So the passage
that leans most toward spam is scored too, as if it were all the text. Honest mail has such passages
as well, in its footers and advertisements, so one decides only if it is spam by a wide margin.
"""

import math

from streamlearn.jit import stage, step
from streamlearn.mail.excerpt import ATTACHED
from streamlearn.mail.hashing import TEXT_HEAD, TEXT_TAIL, text_span
from streamlearn.mail.scanning import Bytes, find
from streamlearn.mail.text.shortening import ENDS
from streamlearn.models.rule.mix import mix_handicap
from streamlearn.models.rule.passage_scan import find_passage
from streamlearn.models.rule.rewriting import (
    as_plain,
    is_disguised,
    with_passage,
    without_disguises,
)
from streamlearn.models.rule.state import HAM, Floats, State, Weighed
from streamlearn.models.rule.weighing import weigh

AMPLE_HAM = 500  # labels, with fewer of which much of any text would still look like spam
DECISIVE = 1.75  # the margin from which a passage decides; it gives a score of 0.932
LEAST_TEXT = 900  # bytes of a text that is searched; in less, a pitch shows in the whole
LEAST_REST = 300  # bytes of other text, with less of which the whole mail says as much
LEAST_EVIDENCE = 1.0  # below this, a passage is not worth weighing
# These come off a passage's margin. They were fitted on the corpora of benchmarks/evasions.py.
SHORT_HANDICAP = 58.0  # over the root of its length: a short passage is often spam-like by chance
EDGE_HANDICAP = 7.0  # at the start or end of a short text, where honest footers stand
BURIED_DEPTH, BURIED_REST = 500, 3000  # bytes on each side, or in all, that lift the second
HEADERS_SHARE = 0.5  # of the margin of the mail without any text, which offsets the handicaps
MOST_SUPPORT = 2.5  # that the headers can give in this way
DAMPING = 0.1  # of the margin above DECISIVE, since a passage is never as sure as a whole mail
TRUSTED_HEADERS = -3.0  # headers with a lower margin speak for a mail against its attachments

_ATTACHED = ord(ATTACHED)

# A mail's margin, and the mail weighed with only what gives it that margin.
Judged = tuple[float, Weighed]


@step
def decisive_margin(state: State) -> float:
    """The margin that gets a mail blocked at the default threshold."""
    return DECISIVE + mix_handicap(state)


@stage
def judge(table: Floats, state: State, mail: Weighed) -> Judged:
    """A mail's margin: its own, unless a part of it makes spam of it and the whole does not."""
    decisive = decisive_margin(state)
    if mail.combined >= decisive:
        return mail.combined, mail
    if is_disguised(mail.excerpt):  # ham has some disguises too, but none may speak for a mail
        plain = weigh(table, state, without_disguises(mail.excerpt))
        mail = plain if plain.combined > mail.combined else mail
    if state.labels[HAM] >= AMPLE_HAM and mail.combined < decisive:
        margin, part = _judge_parts(table, state, mail, decisive)
        if margin < decisive:
            margin, part = _judge_passage(table, state, mail, decisive)
        if margin >= decisive:
            return margin, part
    return mail.combined, mail


@stage
def likely_pitch(table: Floats, state: State, mail: Weighed) -> tuple[bool, Weighed]:
    """Whether a spam's features leave out its least innocent passage, and the spam with only it."""
    length = text_length(mail.excerpt)
    if length > ENDS:
        start, end, _ = find_passage(table, state, mail.excerpt)
        if TEXT_HEAD < (start + end) // 2 < length - TEXT_TAIL:
            return True, weigh(table, state, with_passage(mail.excerpt, start, end))
    return False, mail


@step
def text_length(excerpt: Bytes) -> int:
    """The bytes in an excerpt's text."""
    start, end = text_span(excerpt)
    return end - start


@stage
def _judge_passage(table: Floats, state: State, mail: Weighed, decisive: float) -> Judged:
    length = text_length(mail.excerpt)
    if length < LEAST_TEXT:
        return mail.combined, mail
    start, end, evidence = find_passage(table, state, mail.excerpt)
    rest = length - (end - start)
    if evidence < LEAST_EVIDENCE or rest < LEAST_REST:
        return mail.combined, mail
    buried = min(1.0, max(min(start, length - end) / BURIED_DEPTH, rest / BURIED_REST))
    handicap = SHORT_HANDICAP / math.sqrt(min(end - start, ENDS)) + EDGE_HANDICAP * (1 - buried)
    passage = weigh(table, state, with_passage(mail.excerpt, start, end))
    if passage.combined - max(handicap - MOST_SUPPORT, 0.0) < decisive:
        return mail.combined, mail
    support = min(HEADERS_SHARE * _headers_margin(table, state, mail), MOST_SUPPORT)
    excess = passage.combined - max(handicap - support, 0.0) - decisive
    return decisive + DAMPING * excess, passage


@stage
def _judge_parts(table: Floats, state: State, mail: Weighed, decisive: float) -> Judged:
    """The body or the attachments. Neither was picked from many, so neither has a handicap."""
    start, end = text_span(mail.excerpt)
    divide = find(mail.excerpt, start, end, _ATTACHED)
    if divide == end:
        return mail.combined, mail
    body = weigh(table, state, as_plain(mail.excerpt, 0, divide - start))
    if body.combined >= decisive:
        return body.combined, body
    attached = weigh(table, state, as_plain(mail.excerpt, divide - start + 1, end - start))
    if attached.combined < decisive:
        return mail.combined, mail
    # A colleague may forward a spam.
    trust = min(_headers_margin(table, state, mail) - TRUSTED_HEADERS, 0.0)
    return attached.combined + trust, attached


@stage
def _headers_margin(table: Floats, state: State, mail: Weighed) -> float:
    return weigh(table, state, with_passage(mail.excerpt, 0, 0)).combined
