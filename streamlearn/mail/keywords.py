"""A search for a few words at once, cheap enough to decide whether a mail needs a closer look."""

import numpy as np

from streamlearn.jit import kernel, step
from streamlearn.mail.calls import as_array
from streamlearn.mail.scanning import Bytes
from streamlearn.mail.vectors import BLOCK, first_bit, mask_with_bits

CASE_BIT = 0x20


def keywords(*words: str) -> Bytes:
    """Prepare words of at least four bytes for `holds_keyword`: one row each, ended by zeros."""
    encoded = [word.encode() for word in words]
    table = np.zeros((len(words), max(map(len, encoded)) + 1), np.uint8)
    for row, word in zip(table, encoded, strict=True):
        row[: len(word)] = [byte | CASE_BIT for byte in word]
    return table


@kernel
def holds_keyword(text: bytes, start: int, end: int, words: Bytes) -> bool:
    """Tell whether `text[start:end]` holds one of the words, in upper or lower case."""
    return holds_any(as_array(text)[start:end], words)


@step
def holds_any(raw: Bytes, words: Bytes) -> bool:
    """`holds_keyword` for kernels."""
    for row in range(len(words)):  # noqa: SIM110 (numba has no generators here)
        if _holds(raw, words[row]):
            return True
    return False


@step
def _holds(raw: Bytes, word: Bytes) -> bool:
    length = 4
    while word[length]:
        length += 1
    first, second, last = word[0], word[1], word[length - 1]
    for block in range(0, len(raw) - length + 1, BLOCK):
        starts = mask_with_bits(raw, block, first, first, CASE_BIT)
        starts &= mask_with_bits(raw, block + 1, second, second, CASE_BIT)
        starts &= mask_with_bits(raw, block + length - 1, last, last, CASE_BIT)
        while starts:
            at, same = block + first_bit(starts), 2
            while same < length and raw[at + same] | CASE_BIT == word[same]:
                same += 1
            if same == length:
                return True
            starts &= starts - 1
    return False
