"""An excerpt's features, as rows of a table of fixed size.

There are four views: header words and word pairs under their header's name, with markup and facts
as two more headers; the words of the subject and text; their pairs; and the byte 5-grams of their
start and end. A feature counts once, however often it occurs. The middle of a long text gives no
features to the mail as a whole: it counts through `hash_chunks`, by which passages are found.
A message that was given `features` has a fifth view of those.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel, stage, step
from streamlearn.mail.scanning import Bytes, Table, copy, find

BITS = 20
ROWS = 1 << BITS
HEAD, TAIL = 500, 300  # bytes that give 5-grams; the middle adds time and no accuracy
TEXT_HEAD, TEXT_TAIL = 1663, 896  # bytes of a long text that give the whole mail its features
CHUNK = 48  # bytes, and then up to the end of a word

Rows = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Hashed = tuple[Rows, Rows]  # distinct rows, and where among them each view ends

_MIX = np.uint64(0x9E3779B97F4A7C15)
_TEXT, _MARKUP, _FACTS, _PAIR, _GIVEN = (np.uint64(salt << 40) for salt in (1, 2, 3, 4, 5))
_SUBJECT = np.uint64(sum(byte * 257**i for i, byte in enumerate(reversed(b"subject"))))
_NEWLINE, _SPACE, _COLON, _TAB, _NUMBER = b"\n :\tn"
# A number gives a row for each of these nested ranges that it lies in, so that any threshold is a
# few rows' edge. They are the leading bits of its double: from its sign, to within one part in 256.
_RANGE_BITS = (1, 10, 11, 12, 13, 14, 15, 16, 18, 20)
_VALUE_ROWS = 8  # for a whole text or boolean, so that it weighs about as much as a number


def _alphabet(letters: bytes) -> Hashes:
    """For each byte, a mask that is zero if it ends a word; and a code that is zero for a gap."""
    masks, codes = table = np.zeros((2, 256), np.uint64)
    for byte in letters + bytes(range(128, 256)):
        masks[byte], codes[byte] = 2**64 - 1, pow(bytes([byte]).lower()[0] + 2, 65537, 2**64 - 59)
    masks[0xE3:0xEE] = 0  # Chinese, Japanese and Korean: each character starts a word
    return table


_IN_HEADERS = _alphabet(bytes(byte for byte in range(128) if chr(byte).isalnum()))
_IN_TEXT = _alphabet(bytes(range(33, 127)))  # punctuation tells as much as letters do
_SEEN = np.zeros(ROWS // 8, np.uint8)  # all clear between calls, and a call holds the GIL


def hash_features(excerpt: bytes) -> Hashed:
    """Hash an excerpt's features to rows below `ROWS`.

    Returns the distinct rows, view after view, and the index at which each view ends.
    """
    return _hash(bytes(excerpt), _SEEN)  # numba is slow to recognize a subclass of bytes


@step
def _row(code: np.uint64) -> np.uint32:
    return np.uint32(code * _MIX >> np.uint64(64 - BITS))


@step
def _split(data: Bytes, start: int, end: int, alphabet: Hashes, words: Hashes) -> int:
    """Hash the words in `data[start:end]`, and give their number."""
    word = count = np.uint64(0)
    for at in range(np.uint64(start), np.uint64(end)):
        # No branch on the kind of byte: a wrong guess at each word's end would double the cost.
        kept = word & alphabet[0, data[at]]
        words[count] = word
        count += np.uint64(kept < word)
        word = kept * np.uint64(33) + alphabet[1, data[at]]
    words[count] = word
    return int(np.int64(count) + (word != 0))


@step
def _add_words(name: np.uint64, words: Hashes, count: int, rows: Rows, n: int) -> int:
    """Append a row for each word, and then one for each word with the one before it."""
    previous = np.uint64(0)
    for i in range(count):
        rows[np.uint64(n + i)] = _row(name + words[i])
        rows[np.uint64(n + count + i)] = _row(name + previous * _MIX + words[i] + _PAIR)
        previous = words[i]
    return n + 2 * count


@step
def _add_grams(text: Bytes, rows: Rows, n: int) -> int:
    """Append a row for each five bytes, in 32-bit arithmetic that runs on vectors."""
    count = max(0, len(text) - 4)
    for i in range(count):
        four = text[i] | text[i + 1] << 8 | text[i + 2] << 16 | text[i + 3] << 24
        mixed = np.uint32(four * 0x9E3779B1 + text[i + 4] * 0x85EBCA6B)
        rows[np.uint64(n + i)] = mixed >> (32 - BITS)
    return n + count


@step
def _code(data: Bytes, start: int, end: int) -> np.uint64:
    code = _GIVEN
    for at in range(start, end):
        code = np.uint64((code + data[at]) * _MIX)
    return code ^ code >> np.uint64(32)


@step
def _add_given(data: Bytes, at: int, words: Hashes, rows: Rows, n: int) -> int:
    """Append the rows of the lines that `given_features` wrote, from `at` on."""
    while at < len(data):
        end = find(data, at, len(data), _NEWLINE)
        value = find(data, at, end, _TAB) + 2
        name = _code(data, at, min(value, end))  # with its type
        if value + 16 <= end and data[value - 1] == _NUMBER:
            double = np.uint64(0)
            for digit in data[value : value + 16]:
                double = double << np.uint64(4) | np.uint64((digit & 15) + 9 * (digit >> 6))
            for bits in _RANGE_BITS:
                leading = (double >> np.uint64(64 - bits)) * np.uint64(64) + np.uint64(bits)
                rows[n] = _row(name + leading * _MIX)
                n += 1
        elif value <= end:
            whole = _code(data, at, end)
            for repeat in range(_VALUE_ROWS):
                rows[n + repeat] = _row(whole + np.uint64(repeat))
            count = _split(data, value, find(data, value, end, 0), _IN_HEADERS, words)
            n = _add_words(name, words, count, rows, n + _VALUE_ROWS)
        at = end + 1
    return n


@step
def text_span(data: Bytes) -> tuple[int, int]:
    """Where an excerpt's text starts and ends."""
    start = min(find(data, 0, len(data), 0) + 1, len(data))
    return start, find(data, start, len(data), 0)


@stage
def _without_middle(data: Bytes) -> Bytes:
    """The excerpt, with a line end in place of the middle of a long text."""
    start, end = text_span(data)
    if end - start <= TEXT_HEAD + 1 + TEXT_TAIL:
        return data
    kept = np.empty(len(data), np.uint8)
    cut, resume = start + TEXT_HEAD, end - TEXT_TAIL
    while cut > start and data[cut] & 0xC0 == 0x80:  # keep characters whole
        cut -= 1
    while resume < end and data[resume] & 0xC0 == 0x80:
        resume += 1
    kept[copy(data, 0, cut, kept, 0)] = _NEWLINE
    return kept[: copy(data, resume, len(data), kept, cut + 1)]


@stage
def hash_chunks(data: Bytes) -> tuple[Rows, Table]:
    """Cut an excerpt's text into chunks of a few words, and hash those as `hash_features` does.

    Returns a row for each word, in order, and then one for each pair. The table has a line for
    each edge of a chunk: its place in the text, and the number of words before it.
    """
    start, end = text_span(data)
    words = np.empty(end - start + 1, np.uint64)
    edges = np.zeros(((end - start) // CHUNK + 2, 2), np.int64)
    at, count, n = start, 0, 1
    while at < end:
        stop = min(at + CHUNK, end)
        while stop < end and data[stop] > _SPACE and not 0xE3 <= data[stop] < 0xEE:
            stop += 1
        count += _split(data, at, stop, _IN_TEXT, words[count:])
        edges[n, 0], edges[n, 1] = stop - start, count
        at, n = stop, n + 1
    rows = np.empty(2 * count, np.uint32)
    _add_words(_TEXT, words, count, rows, 0)
    return rows, edges[:n]


@kernel
def _hash(excerpt: bytes, seen: Bytes) -> Hashed:
    return hash_rows(np.frombuffer(excerpt, np.uint8).copy(), seen)


@stage
def hash_rows(excerpt: Bytes, seen: Bytes) -> Hashed:
    """`hash_features` for kernels. `seen` has a clear bit for each row, and is left so."""
    data = _without_middle(excerpt)
    words = np.empty(len(data) + 1, np.uint64)
    text_words = np.empty(len(data) + 2, np.uint64)
    rows = np.empty(4 * len(data) + HEAD + TAIL, np.uint32)  # a subject's words count twice
    ends = np.empty(5, np.uint32)

    n = at = subject_start = subject_end = 0
    headers_end = find(data, 0, len(data), 0)
    while at < headers_end:
        name, end = np.uint64(0), find(data, at, headers_end, _NEWLINE)
        while at < end and data[at] != _COLON:
            name = np.uint64(name * np.uint64(257) + data[at])
            at += 1
        n = _add_words(name * _MIX, words, _split(data, at, end, _IN_HEADERS, words), rows, n)
        if name == _SUBJECT:
            subject_start, subject_end = min(at + 2, end), end
        at = min(end + 1, headers_end)
    in_subject = _split(data, subject_start, subject_end, _IN_TEXT, text_words)
    end = text_end = find(data, at + 1, len(data), 0)
    in_text = _split(data, at + 1, text_end, _IN_TEXT, text_words[in_subject:])
    for section in _MARKUP, _FACTS:
        start, end = end + 1, find(data, end + 1, len(data), 0)
        n = _add_words(section, words, _split(data, start, end, _IN_HEADERS, words), rows, n)
    for section, count in (_SUBJECT, in_subject), (_TEXT, in_text):  # even an empty mail has a size
        rows[n] = _row(section + np.uint64(math.frexp(float(count))[1]))
        n += 1
    ends[0] = n

    ends[1] = n + in_subject + in_text
    ends[2] = n = _add_words(_TEXT, text_words, in_subject + in_text, rows, n)

    # Each takes in a little of what borders it, since first and last words tell the most.
    subject = data[max(subject_start - 4, 0) : subject_end + 1][:HEAD]
    text = data[max(at - 1, 0) : text_end + 1]
    head = HEAD - len(subject)
    for part in subject, text[:head], text[max(head - 4, len(text) - TAIL, 0) :]:
        n = _add_grams(part, rows, n)
    ends[3] = n
    ends[4] = _add_given(data, end + 1, words, rows, n)
    ends = ends[: 4 + (end < len(data))]
    return _distinct(rows, ends, seen), ends


@stage
def _distinct(rows: Rows, ends: Rows, seen: Bytes) -> Rows:
    """Drop repeated rows in place, and move `ends` to match."""
    kept, start = np.uint64(0), np.uint64(0)
    for view in range(len(ends)):
        for i in range(start, np.uint64(ends[view])):
            row = rows[i]
            cell, bit = np.uint32(row >> 3), 1 << (row & 7)
            before = seen[cell]
            seen[cell] = before | bit
            rows[kept] = row
            kept += np.uint64(before & bit == 0)
        start, ends[view] = np.uint64(ends[view]), kept
    for i in range(kept):
        seen[np.uint32(rows[i] >> 3)] = 0
    return rows[:kept]
