"""Undo right-to-left overrides, with which text that is written backward reads forward."""

import numpy as np

from streamlearn.jit import step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.scanning import Bytes

NEWLINE = 10
MAX_DEPTH = 4
OPENS, OVERRIDES, CLOSES = 1, 2, 3

_MIRRORED = np.frombuffer(bytes.maketrans(b"()<>[]{}", b")(><][}{"), np.uint8)


@step
def _control_at(text: Bytes, at: int) -> int:
    """What the direction control at `at` does, or 0 if there is none."""
    if text[at] != 0xE2 or at + 2 >= len(text):
        return 0
    code = 0x2000 | (text[at + 1] & 0x3F) << 6 | text[at + 2] & 0x3F
    if code == 0x202C or code == 0x2069:
        return CLOSES
    if code == 0x202E:
        return OVERRIDES
    return OPENS if 0x202A <= code <= 0x202D or 0x2066 <= code <= 0x2068 else 0


@step
def _reverse(out: Bytes, start: int, end: int) -> None:
    for offset in range((end - start) // 2):
        out[start + offset], out[end - 1 - offset] = out[end - 1 - offset], out[start + offset]


@step
def _turn_around(out: Bytes, start: int, end: int) -> bool:
    """Reverse the characters in `out[start:end]`, unless they do run from right to left."""
    letters = 0
    for at in range(start, end):
        letters += 2 * (0xD6 <= out[at] <= 0xDB) - (97 <= out[at] | 32 <= 122)  # Hebrew, Arabic
    if letters > 0:
        return False
    first = start
    for at in range(start, end + 1):
        if at == end or out[at] & 0xC0 != 0x80:
            _reverse(out, first, at)  # so that the next reversal restores its bytes' order
            first = at
        if at < end:
            out[at] = _MIRRORED[out[at]]
    _reverse(out, start, end)
    return True


@bytes_kernel
def in_reading_order(source: bytes) -> tuple[bytes, bool]:
    """UTF-8 text as it is displayed, without direction controls, and whether any was reversed.

    An override lasts until it is closed, or to the end of its line.
    """
    text = as_array(source)
    out = np.empty(len(text), np.uint8)
    starts, backward = np.zeros(MAX_DEPTH + 1, np.int64), np.zeros(MAX_DEPTH + 1, np.bool_)
    at = n = depth = 0
    turned = False
    while at <= len(text):
        ends_line = at == len(text) or text[at] == NEWLINE
        control = CLOSES if ends_line and depth else 0 if ends_line else _control_at(text, at)
        if control == CLOSES and depth:
            if backward[depth] != backward[depth - 1]:
                turned |= _turn_around(out, starts[depth], n)
            depth -= 1
        elif control in (OPENS, OVERRIDES) and depth < MAX_DEPTH:
            depth += 1
            starts[depth], backward[depth] = n, control == OVERRIDES
        if control:
            at += 0 if ends_line else 3
            continue
        if at < len(text):
            out[n] = text[at]
            n += 1
        at += 1
    return as_bytes(out[:n]), turned
