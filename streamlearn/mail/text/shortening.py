"""Cut a text to its budget, so that padding cannot push the message out of it."""

import numpy as np

from streamlearn.jit import stage
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.hashing import TEXT_HEAD, TEXT_TAIL
from streamlearn.mail.scanning import Bytes, append, append_characters
from streamlearn.mail.text.selection import select_blocks

ENDS = TEXT_HEAD + 1 + TEXT_TAIL  # bytes that a long text keeps of its start and its end together
SAMPLE = 640  # bytes that are tested for repeats
LONGEST_WORD = 64  # bytes that are compared as one piece
SEEN_SLOTS = 1024

NEWLINE, SPACE = b"\n "


@bytes_kernel
def shortened(text: bytes, budget: int, subject: bytes) -> bytes:
    """At most `budget` bytes of a text that `unmask` gave.

    A longer text keeps its start and its end, and in the room that is left the parts most like a
    pitch on `subject`.
    """
    words, ends = as_array(text), min(budget, ENDS)
    if len(words) <= ends:
        return text
    tail = ends * TEXT_TAIL // ENDS
    head = ends - tail - 1
    if _repeats(words[:head]) or _repeats(words[-2 * tail :]):
        words = _without_repeats(words)
    if len(words) <= budget:
        return as_bytes(words)
    out = np.empty(budget, np.uint8)
    n = append(words[:head], out, 0)
    out[n] = NEWLINE
    n += 1
    if budget > ends:
        n = append(select_blocks(words[head:-tail], as_array(subject), budget - ends), out, n)
    n = append(words[-tail:], out, n)
    return as_bytes(out[: append_characters(out[:n], out, 0)])


@stage
def _repeats(text: Bytes) -> bool:
    """Whether a sample from the middle of `text` is mostly repeats."""
    sample = text[len(text) // 2 :][:SAMPLE]
    return 2 * len(_without_repeats(sample)) < len(sample)


@stage
def _without_repeats(text: Bytes) -> Bytes:
    """Drop each word that repeats an earlier pair of words, which removes repeated padding."""
    seen = np.zeros(SEEN_SLOTS, np.int64)
    out = np.empty(len(text), np.uint8)
    n = start = word = previous = 0
    ended = False
    for byte in text:
        if ended and byte & 0xC0 != 0x80:
            pair = (word + previous * 31) * 0x5851F42D4C957F2D | 1
            slot = pair >> 40 & SEEN_SLOTS - 1
            n = start if seen[slot] == pair else n
            seen[slot] = pair
            start, previous, word = n, word, 0
        out[np.uint64(n)] = byte
        n += 1
        word = word * 257 + byte
        ended = byte <= SPACE or n - start >= LONGEST_WORD
    return out[:n]
