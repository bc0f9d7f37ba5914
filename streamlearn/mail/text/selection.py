"""Choose what to keep from the middle of a text that is too long for the excerpt.

An excerpt must not depend on a model. So the choice goes by what any pitch needs: it takes up the
subject, speaks to the reader, and gives a price or a link.
"""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.scanning import Bytes, Table, copy, extend_key, flag_table, is_letter, lookup

NEWLINE, SPACE = b"\n "
BLOCK = 384  # bytes, and then up to the end of a word
LEAST_SUBJECT_WORD = 4  # bytes
SLOTS = 256
SUBJECT_POINTS, MOST_POINTS = 4, 4  # for each word of the subject in a block; of any other kind
ADDRESS, LINK = 1, 2

_CUES = flag_table(
    {
        ADDRESS: "you your yours sie ihr ihre ihnen vous votre usted su",
        LINK: "http https www click",
    }
)
_IS_SIGN = np.array([byte in b"!$%" for byte in range(256)])


@step
def _next_word(text: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The key of the letters at `at` in lower case, their length, and the place after one more."""
    key, start = 0, at
    while at < end and (is_letter(text[np.uint64(at)]) or text[np.uint64(at)] > 127):
        key = extend_key(key, text[np.uint64(at)] | 32)
        at += 1
    return key, at - start, at + 1


@step
def _points(text: Bytes, start: int, end: int, subject: Table) -> int:
    """How much a block looks like a pitch. `subject` has each word's key and its last block."""
    points = addresses = links = signs = 0
    at = start
    while at < end:
        key, length, at = _next_word(text, at, end)
        signs += at <= end and _IS_SIGN[text[at - 1]]
        if length:
            slot, cue = key % SLOTS, lookup(_CUES, key)
            addresses, links = addresses + (cue == ADDRESS), links + (cue == LINK)
            if subject[slot, 0] == key and subject[slot, 1] != end:
                subject[slot, 1] = end
                points += SUBJECT_POINTS
    for count in (addresses, 2 * links, signs):
        points += min(count, MOST_POINTS)
    return points


@stage
def select_blocks(text: Bytes, title: Bytes, budget: int) -> Bytes:
    """At most `budget` bytes of `text`: the blocks most like a pitch on `title`, in their order.

    A line end follows each run of blocks.
    """
    subject_words = np.zeros((SLOTS, 2), np.int64)
    at = 0
    while at < len(title):
        key, length, at = _next_word(title, at, len(title))
        if length >= LEAST_SUBJECT_WORD:
            subject_words[key % SLOTS, 0] = key
    edges = np.zeros(len(text) // BLOCK + 2, np.int64)
    points = np.zeros(len(edges) + 2, np.int64)  # block n's are at n + 1
    count = 0
    while edges[count] < len(text):
        start = edges[count]
        end = min(start + BLOCK, len(text))
        while end < min(start + BLOCK + 40, len(text)) and text[end - 1] > SPACE:
            end += 1
        while end < len(text) and text[end] & 0xC0 == 0x80:  # keep characters whole
            end += 1
        count += 1
        edges[count], points[count] = end, _points(text, start, end, subject_words)
    chosen = np.zeros(len(edges), np.int64)
    room = budget
    for _ in range(count):
        best, most = -1, -1
        for block in range(count):  # a pitch may run over into the blocks beside it
            around = points[block] + 2 * points[block + 1] + points[block + 2]
            if around > most and not chosen[block]:
                best, most = block, around
        room -= edges[best + 1] - edges[best] + 1
        if room < 0:
            break
        chosen[best] = 1
    out = np.empty(budget, np.uint8)
    n = 0
    for block in range(count):
        if chosen[block]:
            n = copy(text, edges[block], edges[block + 1], out, n)
            if not chosen[block + 1]:
                n -= out[n - 1] <= SPACE
                out[n] = NEWLINE
                n += 1
    return out[:n]
