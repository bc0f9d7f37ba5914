"""Undo what storing a mail does to its bytes."""

import numpy as np

from streamlearn.jit import inlined_step, step
from streamlearn.mail.calls import as_array, bytes_kernel, finished, new_bytes
from streamlearn.mail.scanning import Bytes, copy, find, find_three
from streamlearn.mail.vectors import (
    BLOCK,
    copy_ahead,
    first_bit,
    length_before,
    mask_of,
    move,
    prefetch,
)

NEWLINE, RETURN, QUOTE, LETTER_F, LETTER_R = b"\n\r>Fr"
PIECE = 8192  # bytes that are searched for quoting at once, while they are still in the cache
_FROM = np.frombuffer(b"From ", np.uint8)


def as_sent(raw: bytes) -> bytes:
    """The mail with LF line ends, no byte-order mark and no mbox quoting.

    Every level of quoting goes: writers disagree on whether to quote ">From " again.
    """
    if RETURN in raw or may_be_quoted(raw):
        raw = _restored(raw if NEWLINE in raw else raw.replace(b"\r", b"\n"))
    return raw.removeprefix(b"\xef\xbb\xbf")


@bytes_kernel
def may_be_quoted(mail: bytes) -> bool:
    """Whether the mail may hold a quoted ">From " line. It is many times faster than `in`."""
    return _holds_quote(as_array(mail), 0)


@bytes_kernel
def _restored(mail: bytes) -> bytes:
    """The mail without CR and quoting."""
    raw, out = as_array(mail), new_bytes(len(mail))
    n, quoted = 0, False
    for at in range(0, len(raw), PIECE):
        before, n = n, _copy_without(RETURN, raw, at, min(at + PIECE, len(raw)), out, n)
        quoted = quoted or _holds_quote(out[:n], max(before - 2, 0))
    return finished(out, _unquote(out[:n]) if quoted else n)


@bytes_kernel
def on_one_line(text: bytes) -> bytes:
    """The text without LF. It is many times faster than `replace`."""
    out = new_bytes(len(text))
    return finished(out, _copy_without(NEWLINE, as_array(text), 0, len(text), out, 0))


@inlined_step
def _copy_without(byte: int, raw: Bytes, at: int, end: int, out: Bytes, n: int) -> int:
    while at < end and at + 4 * BLOCK <= len(raw):
        prefetch(raw, at + PIECE)
        found = mask_of(raw, at, byte) | mask_of(raw, at + BLOCK, byte) << BLOCK
        move(raw, at, out, n, 2 * BLOCK)
        while found:  # what follows each is copied again, one place further back
            after, n = first_bit(found) + 1, n - 1
            move(raw, at + after, out, n + after, 2 * BLOCK)
            found &= found - 1
        at, n = at + 2 * BLOCK, n + 2 * BLOCK
    while at < end:
        length = length_before(mask_of(raw, at, byte), end - at)
        copy_ahead(raw, at, out, n)
        at, n = at + max(length, 1), n + length
    return n


@step
def _holds_quote(raw: Bytes, at: int) -> bool:
    return find_three(raw, at, QUOTE, LETTER_F, LETTER_R, QUOTE) < len(raw)


@step
def _unquote(raw: Bytes) -> int:
    """Remove the quoting in place, and return the new length."""
    at = kept = n = 0
    while at < len(raw):
        at = start = find(raw, at, len(raw), QUOTE)
        while at < len(raw) and raw[at] == QUOTE:
            at += 1
        if start and raw[start - 1] == NEWLINE and _starts_from(raw, at):
            n, kept = copy(raw, kept, start, raw, n), at
    return copy(raw, kept, len(raw), raw, n)


@step
def _starts_from(raw: Bytes, at: int) -> bool:
    for offset in range(len(_FROM)):
        if at + offset == len(raw) or raw[at + offset] != _FROM[offset]:
            return False
    return True
