"""The compiled pass over a header block: where it ends, what to keep, where key fields lie."""

import numpy as np

from streamlearn.jit import kernel
from streamlearn.mail.names import KEY_BASE, KEY_MASK, Bytes, Table

# A header's rule. The first six are also located for the caller, in this order.
FROM, SUBJECT, MESSAGE_ID, CONTENT_TYPE, ENCODING, DISPOSITION = range(1, 7)
ESSENTIAL = 7  # and above: one number a header, whose first copy is kept whatever the budget
UNKNOWN, ORDINARY, SIGNATURE, DELIVERY, DROPPED = 0, -1, -2, -3, -4

MAX_NAME = 76
MAX_VALUE = 240
MAX_SIGNATURE = 80  # reaches the signing domain; the rest is noise that does not compress

TAB, NEWLINE, SPACE, HYPHEN, COLON = b"\t\n -:"
SPAM = int.from_bytes(b"spam")


@kernel
def _rule(rules: Table, key: int) -> int:
    at = np.searchsorted(rules[0], key)
    return int(rules[1, at]) if rules[0, at] == key else UNKNOWN


@kernel
def _read_name(raw: bytes, start: int, rules: Table) -> tuple[int, int]:
    """The rule of the header at `start` and the place of its colon, -1 if it is no header."""
    key = last_four = 0
    rule = UNKNOWN
    at, limit = start, min(len(raw), start + MAX_NAME)
    while at < limit and SPACE < raw[at] < 127 and raw[at] != COLON:
        byte = raw[at] | 32
        key = (key * KEY_BASE + byte) & KEY_MASK
        last_four = (last_four << 8 | byte) & 0xFFFFFFFF
        if last_four == SPAM or (byte == HYPHEN and _rule(rules, key) == DROPPED):
            rule = DROPPED
        at += 1
    while start < at < limit and raw[at] == SPACE:
        at += 1
    if at in (start, limit) or raw[at] != COLON:
        return UNKNOWN, -1
    return _rule(rules, key) or rule, at


@kernel
def _field_end(raw: bytes, at: int) -> int:
    """The place after the line at `at` and the lines that continue it."""
    size = len(raw)
    while at < size:
        at += 1
        if raw[np.uint64(at - 1)] == NEWLINE and at < size and raw[at] != SPACE and raw[at] != TAB:
            break
    return at


@kernel
def _write_line(raw: bytes, start: int, colon: int, end: int, room: int, out: Bytes, n: int) -> int:
    """Append "name: value", with each run of white space as one space."""
    for at in range(start, colon):
        if raw[at] != SPACE:
            out[n] = raw[at] | 32 if 65 <= raw[at] <= 90 else raw[at]
            n += 1
    out[n], out[n + 1] = COLON, SPACE
    n += 2
    limit = n + room
    after_word = False
    for at in range(colon + 1, end):
        byte = raw[np.uint64(at)]
        out[np.uint64(n)] = max(byte, SPACE)
        n += (byte > SPACE) | after_word
        after_word = byte > SPACE
        if n == limit:
            break
    n -= out[n - 1] == SPACE and out[n - 2] != COLON
    out[n] = NEWLINE
    return n + 1


@kernel
def scan_headers(
    raw: bytes, rules: Table, budget: int, out: Bytes, spans: Table
) -> tuple[int, int]:
    """Write the kept lines to `out`; return their length and where the body starts.

    `spans`, all zero, receives the start and end of each located header's value. From and
    Subject are located only. Text that does not start with headers is all body.
    """
    at = n = seen = 0
    known = in_transit = False
    if len(raw) > 5 and raw[0] == 70 and raw[4] == SPACE and _read_name(raw, at, rules)[1] < 0:
        at = _field_end(raw, at)  # an mbox "From " line, if headers follow
    first = at
    while at < len(raw) and raw[at] != NEWLINE:
        rule, colon = _read_name(raw, at, rules)
        end = _field_end(raw, max(at, colon))
        if colon < 0:
            if not known or _read_name(raw, end, rules)[0] == UNKNOWN:
                break  # text with no blank line before it, not a broken line among headers
        elif rule != DROPPED and (rule != DELIVERY or in_transit):
            in_transit = True
            if rule > 0 and not seen >> rule & 1:
                seen |= 1 << rule
                if rule < ESSENTIAL:
                    spans[2 * rule - 2], spans[2 * rule - 1] = colon + 1, end
                if rule > SUBJECT:
                    n = _write_line(raw, at, colon, end, MAX_VALUE, out, n)
            elif budget > 0 and rule != FROM and rule != SUBJECT:
                room = MAX_SIGNATURE if rule == SIGNATURE else MAX_VALUE
                written = _write_line(raw, at, colon, end, min(room, budget), out, n)
                budget -= written - n
                n = written
        known |= rule != UNKNOWN
        at = end
    if at < len(raw) and raw[at] == NEWLINE and (known or at > first):
        return n, at + 1
    return (n, at) if known else (0, 0)
