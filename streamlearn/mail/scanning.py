"""What the compiled scanners share: tables of names, and a fast search for a byte."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.jit import step
from streamlearn.mail.vectors import (
    BLOCK,
    first_bit,
    length_before,
    mask_between,
    mask_of,
    mask_of_three,
    move,
)

Bytes = NDArray[np.uint8]
Table = NDArray[np.int64]
Records = Any  # an array of a `record_type`, or one row of it

_KEY_BASE = 131
_KEY_MASK = (1 << 55) - 1

# The C library's byte search: (address, byte, length) to the address found, or 0.
_memchr = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


@step
def extend_key(key: int, byte: int) -> int:
    """The key of a name, given the key of all but its last byte. The empty name's key is 0."""
    return (key * _KEY_BASE + byte) & _KEY_MASK


def key_of(name: str) -> int:
    """The integer by which the scanners know a name."""
    extend = getattr(extend_key, "py_func")  # noqa: B009 (a step is not callable from Python)
    return reduce(extend, name.encode(), 0)


def name_table(values: Mapping[str, int]) -> Table:
    """A hash table from names to integers, which a kernel can read with `lookup`."""
    rows = 8 << len(values).bit_length()
    table = np.zeros((rows, 2), np.int64)
    for name, value in values.items():
        key = key_of(name)
        row = key % rows
        while table[row, 0]:
            row = (row + 1) % rows
        table[row] = key, value
    return table


def flag_table(names: Mapping[int, str]) -> Table:
    """A `name_table` of flags, given for each flag the names that have it."""
    flags: dict[str, int] = defaultdict(int)
    for flag, listed in names.items():
        for name in listed.split():
            flags[name] |= flag
    return name_table(flags)


def record_type(integers: str, floats: str = "") -> np.dtype[np.void]:
    """The type of an array whose rows have these named fields, which kernels read as attributes."""
    fields = [(name, "i8") for name in integers.split()]
    return np.dtype(fields + [(name, "f8") for name in floats.split()], align=True)


@step
def lookup(table: Table, key: int) -> int:
    """The value of the name with this key in a `name_table`, or 0 if it is not there."""
    row = key & len(table) - 1
    while table[row, 0] != key and table[row, 0] != 0:
        row = row + 1 & len(table) - 1
    return int(table[row, 1])


@step
def find(data: Bytes, at: int, end: int, byte: int) -> int:
    """The first index of `byte` in `data[at:end]`, counted from the start of `data`; else `end`."""
    if at >= end:
        return end
    mask = mask_of(data, at, byte)
    if mask:  # most searches end this soon, and spare the call
        return min(at + int(first_bit(mask)), end)
    base = np.intp(data.ctypes.data)
    found = _memchr(base + at, byte, end - at)
    return int(found - base) if found else end


@step
def find_three(data: Bytes, at: int, first: int, second: int, third: int, rare: int) -> int:
    """The first index from `at` on at which these three bytes stand, or else `len(data)`.

    `rare` is one of them that base64 lacks, so that an attachment passes at the speed of `find`.
    """
    while at < len(data):
        at = max(at, find(data, at, len(data), rare) - 2)
        for block in range(at, min(at + 16 * BLOCK, len(data)), BLOCK):  # HTML has many
            mask = mask_of_three(data, block, first, second, third, 2, 0)
            if mask:
                return block + int(first_bit(mask))
        at += 16 * BLOCK
    return len(data)


@step
def is_letter(byte: int) -> bool:
    """Whether `byte` is an ASCII letter."""
    return 97 <= byte | 32 <= 122


@step
def lower(byte: int) -> int:
    """`byte` in lower case, if it is an ASCII letter."""
    return byte | 32 if 65 <= byte <= 90 else byte | 0


@step
def digit_value(byte: int) -> int:
    """The value of a hexadecimal digit, or 16 for any other byte."""
    if 48 <= byte <= 57:
        return byte - 48
    return (byte | 32) - 87 if 97 <= byte | 32 <= 102 else 16


@step
def copy(source: Bytes, start: int, end: int, out: Bytes, n: int) -> int:
    """Append `source[start:end]` to `out[:n]`, and return the new length."""
    move(source, start, out, n, end - start)
    return n + end - start


@step
def append(source: Bytes, out: Bytes, n: int) -> int:
    """Append all of `source` to `out[:n]`, and return the new length."""
    return copy(source, 0, len(source), out, n)


@step
def append_characters(text: Bytes, out: Bytes, n: int) -> int:
    """`append` without the bytes that are not UTF-8, such as a character that a cut has split."""
    at = 0
    while at < len(text):
        length = length_before(mask_between(text, at, 128, 255), len(text) - at)
        code, width = (0, length) if length else read_character(text, at)
        if code < 128 or width > 1:
            n = copy(text, at, at + width, out, n)
        at += width
    return n


@step
def read_character(text: Bytes, at: int) -> tuple[int, int]:
    """The character at `at` and its width. A byte that is not UTF-8 stands for itself."""
    lead = np.int64(text[at])
    width = 1 + (lead >= 0xC2) + (lead >= 0xE0) + (lead >= 0xF0)
    if width == 1 or lead > 0xF4 or at + width > len(text):
        return int(lead), 1
    code = lead & (0x7F >> width)
    for following in range(at + 1, at + width):
        if text[following] & 0xC0 != 0x80:
            return int(lead), 1
        code = code << 6 | text[following] & 0x3F
    if (width > 2 and code < 1 << 5 * width - 4) or 0xD800 <= code < 0xE000 or code > 0x10FFFF:
        return int(lead), 1
    return int(code), int(width)


@step
def write_character(code: int, out: Bytes, n: int) -> int:
    """Append a character to `out[:n]` in UTF-8, and return the new length."""
    more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    out[n] = (0xFF80 >> more & 0xFF) | code >> 6 * more if more else code
    for place in range(1, more + 1):
        out[n + place] = 0x80 | code >> 6 * (more - place) & 0x3F
    return n + more + 1
