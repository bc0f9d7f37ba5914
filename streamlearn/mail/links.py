"""The hosts that a mail links to."""

import numpy as np

from streamlearn.jit import kernel

SPACE, PERCENT, HYPHEN, DOT, SLASH, COLON, AT = b" %-./:@"
MAX_HOST = 64  # its end is kept: that names the owner
_PREFIX = tuple(b"link:")


@kernel
def _host(text: bytes, start: int) -> tuple[int, int]:
    """Where the host lies, past any "user@" that is there to mislead."""
    end = start
    while end < len(text):
        byte = text[end]
        if byte == AT:
            start = end + 1
        elif not (97 <= byte | 32 <= 122 or 48 <= byte <= COLON or byte in (HYPHEN, DOT, PERCENT)):
            break
        end += 1
    return max(start, end - MAX_HOST), end


@kernel
def link_facts(text: bytes, budget: int) -> bytes:
    """The word "link:HOST " for each distinct host after "://" or from "www.", within `budget`."""
    out = np.empty(budget, np.uint8)
    seen = np.zeros(64, np.int64)
    n = at = last = np.int64(0)
    while at < len(text):
        last = (last << 8 | text[np.uint64(at)] | 32) & 0xFFFFFFFF
        at += 1
        if last & 0xFFFFFF != 0x3A2F2F and last != 0x7777772E:  # "://", "www."
            continue
        start, end = _host(text, at if last & 255 == SLASH else at - 4)
        at, last, key = max(at, end), 0, 0
        while end > start and text[end - 1] in (DOT, COLON):
            end -= 1
        for place in range(start, end):
            key = key * 257 + (text[place] | 32)
        if end > start and seen[key & 63] != key and n + len(_PREFIX) + end - start < len(out):
            seen[key & 63] = key
            for byte in _PREFIX:
                out[n] = byte
                n += 1
            for place in range(start, end):
                out[n] = text[place] | 32
                n += 1
            out[n] = SPACE
            n += 1
    return out[:n].tobytes()
