"""An excerpt's features, as rows of a table of fixed size.

There are four views: header words and word pairs under their header's name, with markup and facts
as two more headers; the words of the subject and text; their pairs; and the byte 5-grams of their
start and end. A feature counts once, however often it occurs.
"""

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel
from streamlearn.mail.excerpt import _header

BITS = 20
ROWS = 1 << BITS
HEAD, TAIL = 600, 300  # bytes that give 5-grams; the middle adds time and no accuracy

Rows = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Hashed = tuple[Rows, Rows]  # distinct rows, and where among them each view ends

_MIX = np.uint64(0x9E3779B97F4A7C15)
_GRAM = np.uint64(2**40 - 1)
_NOWHERE = np.uint64(0)
_WORD, _PAIR, _GRAMS = (np.uint64(salt << 56) for salt in (1, 2, 3))
_NEWLINE, _COLON = b"\n:"


def _alphabet(letters: bytes) -> Hashes:
    """For each byte, a mask that is zero if it ends a word, and a code that is zero for a gap."""
    table = np.zeros((256, 2), np.uint64)
    for byte in letters + bytes(range(128, 256)):
        code = pow(bytes([byte]).lower()[0] + 2, 65537, 2**64 - 59)
        table[byte] = 2**64 - 1, code
    table[0xE3:0xEE, 0] = 0  # Chinese, Japanese and Korean: each character starts a word
    return table


_IN_HEADERS = _alphabet(bytes(byte for byte in range(128) if chr(byte).isalnum()))
_IN_TEXT = _alphabet(bytes(range(33, 127)))  # punctuation tells as much as letters do
_SEEN = np.zeros(ROWS // 32, np.uint32)  # all clear between calls, and a call holds the GIL


def hashed(excerpt: bytes) -> Hashed:
    lines, text, markup, facts = excerpt.split(b"\0")
    headers = b"%b<:%b\n>:%b\n" % (lines, markup, facts)
    return _hash(headers, b"%b\n%b\n" % (_header(lines, b"subject"), text), _SEEN)


@kernel
def _row(code: np.uint64) -> np.uint32:
    return np.uint32(code * _MIX >> np.uint64(64 - BITS))


@kernel
def _pair(first: np.uint64, second: np.uint64) -> np.uint64:
    return first * _MIX + second + _PAIR


@kernel
def _next_word(
    word: np.uint64, byte: int, alphabet: Hashes, words: Hashes, count: int
) -> tuple[np.uint64, int]:
    """Take one byte. No branch depends on it: a mispredicted one costs as much as five bytes."""
    mask, code = alphabet[byte, 0], alphabet[byte, 1]
    words[np.uint64(count)] = word
    return (word & mask) * np.uint64(33) + code, count + ((word & ~mask) != 0)


@kernel
def _hash(headers: bytes, text: bytes, seen: Rows) -> Hashed:
    """Both `headers` and `text` end in a newline."""
    words = np.empty(max(len(headers), len(text)) + 1, np.uint64)
    rows = np.empty(2 * (len(headers) + len(text)) + HEAD + TAIL, np.uint32)
    ends = np.empty(4, np.uint32)

    n = at = 0
    while at < len(headers):
        name, word, count = _NOWHERE, _NOWHERE, 0
        while headers[at] != _COLON and headers[at] != _NEWLINE:
            name = (name + np.uint64(headers[at])) * _MIX
            at += 1
        while True:
            byte = headers[np.uint64(at)]
            word, count = _next_word(word, byte, _IN_HEADERS, words, count)
            at += 1
            if byte == _NEWLINE:
                break
        previous = _NOWHERE
        for i in range(count):
            rows[np.uint64(n)] = _row(name + words[i])
            rows[np.uint64(n + 1)] = _row(name + _pair(previous, words[i]))
            previous = words[i]
            n += 2
    ends[0] = n

    word, count = _NOWHERE, 0
    for i in range(len(text)):
        word, count = _next_word(word, text[i], _IN_TEXT, words, count)
    previous = _NOWHERE
    for i in range(count):
        rows[np.uint64(n + i)] = _row(words[i] + _WORD)
        rows[np.uint64(n + count + i)] = _row(_pair(previous, words[i]))
        previous = words[i]
    ends[1] = n + count
    ends[2] = n = n + 2 * count

    gram = _NOWHERE
    for start, stop in (0, min(HEAD, len(text))), (max(HEAD, len(text) - TAIL), len(text)):
        for i in range(start, stop):
            gram = (gram << np.uint64(8) | np.uint64(text[np.uint64(i)])) & _GRAM
            rows[np.uint64(n)] = _row(gram + _GRAMS)
            n += 1
    ends[3] = n
    return _distinct(rows, ends, seen), ends


@kernel
def _distinct(rows: Rows, ends: Rows, seen: Rows) -> Rows:
    """Drop repeated rows in place, and move `ends` to match."""
    kept = start = 0
    for view in range(len(ends)):
        for row in rows[start : ends[view]]:
            cell, bit = np.uint32(row >> 5), row & 31
            rows[np.uint64(kept)] = row
            kept += ~seen[cell] >> bit & 1
            seen[cell] |= 1 << bit
        start, ends[view] = ends[view], kept
    for row in rows[:kept]:
        seen[np.uint32(row >> 5)] = 0
    return rows[:kept]
