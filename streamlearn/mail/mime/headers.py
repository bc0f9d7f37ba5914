"""The compiled pass over a header block: where it ends, what to keep, and the key fields."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.gateways.subject_tags import may_have_tag
from streamlearn.mail.mime import header_rules as rules
from streamlearn.mail.mime.header_rules import DISPOSITION, DROPPED, FROM, SUBJECT, UNKNOWN, rule_of
from streamlearn.mail.scanning import Bytes, Table, extend_key, find
from streamlearn.mail.vectors import BLOCK, copy_ahead, length_before, mask_between, mask_of

OTHER_HEADERS_BUDGET = 1280  # bytes for the headers that are not essential, in their order
MAX_NAME = 76
MAX_VALUE = 240
MAX_SIGNATURE = 80  # reaches the signing domain; the rest is noise that does not compress
MAX_FIELD = 2048  # of From, Subject and Message-ID: decoding a field costs its length squared
MAX_MIME_FIELD = 8192
MAX_LOCATED = 3 * (MAX_FIELD + MAX_NAME + MAX_MIME_FIELD + 4)  # those six together
# The last line within the budget may run past it.
MAX_LINES = OTHER_HEADERS_BUDGET + sum(
    len(name) + MAX_VALUE + 3 for name in [*rules.ALWAYS_KEPT[2:], "x" * MAX_NAME]
)
_ROOM = (
    OTHER_HEADERS_BUDGET + (len(rules.ALWAYS_KEPT) + 1) * (MAX_NAME + MAX_VALUE + 3) + MAX_LOCATED
)

TAB, NEWLINE, SPACE, HYPHEN, COLON, EQUALS, QUERY, LETTER_F = b"\t\n -:=?F"
SPAM = int.from_bytes(b"spam")

# From, Subject, Message-ID, the MIME headers and the excerpt's header lines; then whether the first
# two are plain: ASCII, with no encoded word and no tag.
Headers = tuple[bytes, bytes, bytes, bytes, bytes, bool]


@step
def _read_name(raw: Bytes, start: int) -> tuple[int, int]:
    """The rule of the header at `start` and the place of its colon, -1 if it is no header."""
    key = last_four = 0
    rule = UNKNOWN
    at, limit = start, min(len(raw), start + MAX_NAME)
    while at < limit and SPACE < raw[np.uint64(at)] < 127 and raw[np.uint64(at)] != COLON:
        byte = raw[np.uint64(at)] | 32
        key = extend_key(key, byte)
        last_four = (last_four << 8 | byte) & 0xFFFFFFFF
        if last_four == SPAM or (byte == HYPHEN and rule_of(key) == DROPPED):
            rule = DROPPED
        at += 1
    while start < at < limit and raw[at] == SPACE:
        at += 1
    if not start < at < limit or raw[at] != COLON:
        return UNKNOWN, -1
    return rule_of(key) or rule, at


@step
def _field_end(raw: Bytes, at: int) -> int:
    """The place after the line at `at` and the lines that continue it."""
    while True:
        at = min(find(raw, at, len(raw), NEWLINE) + 1, len(raw))
        if at == len(raw) or (raw[at] != SPACE and raw[at] != TAB):
            return at


@step
def _write_name(raw: Bytes, start: int, colon: int, out: Bytes, n: int) -> int:
    for at in range(start, colon + 1):
        byte = raw[np.uint64(at)]
        out[np.uint64(n)] = byte | 32 if 65 <= byte <= 90 else byte
        n += byte != SPACE
    out[n] = SPACE
    return n + 1


@step
def _write_value(raw: Bytes, colon: int, end: int, room: int, out: Bytes, n: int) -> int:
    """Append at most `room` bytes of a value, each run of blanks as one space, and a line end."""
    start, at = n, colon + 1
    while at < end and n - start < room:
        words = mask_between(raw, at, SPACE + 1, 255)
        after_word = n > start and out[np.uint64(n - 1)] > SPACE
        regular = words | mask_of(raw, at, SPACE) & (words << 1 | after_word)
        length = length_before(~regular, min(end - at, room - (n - start)))
        copy_ahead(raw, at, out, n)
        at, n = at + length, n + length
        if not length:  # a run of blanks, which may follow a space
            out[np.uint64(n)] = SPACE
            at, n = at + length_before(words, end - at), n + after_word
    n -= n > start and out[n - 1] == SPACE
    out[n] = NEWLINE
    return n + 1


@bytes_kernel
def split_headers(mail: bytes) -> tuple[Headers, int, int]:
    """Read the headers of a mail with LF line ends. Text that starts with none is all body.

    Returns the headers, where the body starts, and where it ends without its trailing blanks.
    """
    raw = as_array(mail)
    lines = np.empty(_ROOM, np.uint8)
    found = np.zeros((DISPOSITION + 1, 3), np.int64)  # each one's start, colon and end
    at = n = seen = 0
    budget = OTHER_HEADERS_BUDGET
    known = in_transit = False
    if len(raw) > 5 and raw[0] == LETTER_F and raw[4] == SPACE and _read_name(raw, at)[1] < 0:
        at = _field_end(raw, at)  # an mbox "From " line, if headers follow
    first = at
    while at < len(raw) and raw[at] != NEWLINE:
        rule, colon = _read_name(raw, at)
        end = _field_end(raw, max(at, colon))
        if colon < 0:
            if not known or _read_name(raw, end)[0] == UNKNOWN:
                break  # text with no blank line before it, not a broken line among headers
        elif rule != DROPPED and (rule != rules.DELIVERY or in_transit):
            in_transit = True
            essential = rule > 0 and not seen >> rule & 1
            if essential:
                seen |= 1 << rule
                if rule <= DISPOSITION:
                    found[rule, 0], found[rule, 1], found[rule, 2] = at, colon, end
            # The caller writes the first two. Relays change the third, and no reader sees it.
            if rule not in (FROM, SUBJECT, rules.ENCODING) and (essential or budget > 0):
                room = MAX_SIGNATURE if rule == rules.SIGNATURE else MAX_VALUE
                written = _write_name(raw, at, colon, lines, n)
                written = _write_value(raw, colon, end, room, lines, written)
                budget -= 0 if essential else written - n
                n = written
        known |= rule != UNKNOWN
        at = end
    if at < len(raw) and raw[at] == NEWLINE and (known or at > first):
        at += 1
    elif not known:
        at = n = 0
    end = len(raw)
    while end > at and raw[end - 1] <= SPACE:
        end -= 1
    return _headers(raw, found, lines, n), at, end


@stage
def _headers(raw: Bytes, found: Table, out: Bytes, length: int) -> Headers:
    """Write the located headers after the `length` bytes of lines in `out`."""
    subject = _write_value(raw, found[FROM, 1], found[FROM, 2], MAX_FIELD, out, length)
    message_id = _write_value(raw, found[SUBJECT, 1], found[SUBJECT, 2], MAX_FIELD, out, subject)
    colon, end = found[rules.MESSAGE_ID, 1], found[rules.MESSAGE_ID, 2]
    mime = n = _write_value(raw, colon, end, MAX_FIELD, out, message_id)
    for rule in range(rules.CONTENT_TYPE, DISPOSITION + 1):
        start, colon, end = found[rule, 0], found[rule, 1], found[rule, 2]
        if end:
            n = _write_name(raw, start, colon, out, n)
            for at in range(colon + 1, min(end, colon + MAX_MIME_FIELD)):
                # Not collapsed: a boundary may hold two spaces.
                out[np.uint64(n)] = raw[np.uint64(at)] or SPACE
                n += 1
            out[n] = NEWLINE
            n += out[n - 1] != NEWLINE
    return (
        as_bytes(out[length : subject - 1]),
        as_bytes(out[subject : message_id - 1]),
        as_bytes(out[message_id : mime - 1]),
        as_bytes(out[mime:n]),
        as_bytes(out[:length]),
        _is_unencoded(out[length:message_id]) and not may_have_tag(out[subject:message_id]),
    )


@step
def _is_unencoded(text: Bytes) -> bool:
    found = 0
    for at in range(0, len(text), BLOCK):
        found |= mask_between(text, at, 128, 255)
        found |= mask_of(text, at, EQUALS) & mask_of(text, at + 1, QUERY)
    return not found
