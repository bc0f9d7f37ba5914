"""Transfer encodings: base64, quoted-printable and uuencode, as untidy as mail has them."""

import re
import string
from contextlib import suppress

import numpy as np
import pybase64

from streamlearn.jit import step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.mime.storage import on_one_line
from streamlearn.mail.scanning import Bytes, digit_value
from streamlearn.mail.vectors import BLOCK, copy_ahead, first_bit, mask_of

NEWLINE, EQUALS = b"\n="
# Below 64, a byte's code is its value as a digit.
BLANK, PADDING, FOREIGN = 64, 65, 66
SHORT = 32  # bytes of which too few would be controls by chance
LONG = 4096

_DIGITS = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_CODES = np.full(256, FOREIGN, np.uint8)
_CODES[list(_DIGITS)] = range(64)
_CODES[list(b" \t\r\n")] = BLANK
_CODES[ord("=")] = PADDING
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
_UU_LINE = re.compile(rb"^[!-M]([ -`]{2,})$", re.MULTILINE)
_UU_TO_BASE64 = bytes.maketrans(bytes(range(32, 97)), _DIGITS + b"A")


def decode(content: bytes, encoding: bytes) -> bytes:
    """Undo a part's transfer encoding. An unknown one leaves the content as it is."""
    if encoding == b"base64":
        if len(content) > LONG:
            with suppress(ValueError):  # it takes only tidy base64, but is five times as fast
                return pybase64.b64decode(on_one_line(content), validate=True)
        return decode_base64(content)[0]
    if encoding == b"quoted-printable":
        return decode_quoted_printable(content)
    if encoding in (b"x-uuencode", b"uuencode", b"x-uue", b"uue"):
        digits = b"".join(_UU_LINE.findall(content)).translate(_UU_TO_BASE64)
        return decode_base64(digits)[0].rstrip(b"\0")
    return content


def decode_text(content: bytes, encoding: bytes) -> tuple[bytes, bool]:
    """Decode a text part, and say whether any of it was in the encoding that it claims.

    Mailing lists append a plain footer to base64, and some programs call plain text base64.
    Spammers put junk inside base64, which mail readers skip. So what follows the first untidy line
    is taken as base64 only if that gives text.

    >>> decode_text(b"SGVsbG8=\\n-- \\nGarden list", b"base64")
    (b'Hello\\n-- \\nGarden list', True)
    >>> decode_text(b"SGVs!bG8gdGhlcmU", b"base64")
    (b'Hello there', True)
    """
    if encoding != b"base64":
        return decode(content, encoding), True
    data, untidy, tidy_length = decode_base64(content)
    if _is_text(data[tidy_length:]):
        return data, True
    return b"%b\n%b" % (data[:tidy_length], content[untidy:]), tidy_length > 0


def _is_text(data: bytes) -> bool:
    if len(data) < SHORT:
        data = data.decode(errors="replace").replace("\ufffd", "\0").encode()
    return 50 * (len(data) - len(data.translate(None, _CONTROLS))) <= len(data)


@bytes_kernel
def decode_quoted_printable(content: bytes) -> bytes:
    """Decode quoted-printable. Raw 8-bit bytes stay, and so does an "=" that escapes nothing."""
    source = as_array(content)
    out = np.empty(len(source), np.uint8)
    at = n = 0
    while at < len(source):
        signs = mask_of(source, at, EQUALS)
        copy_ahead(source, at, out, n)
        if not signs:
            at, n = at + BLOCK, n + min(BLOCK, len(source) - at)
            continue
        at, n = at + first_bit(signs) + 1, n + first_bit(signs)
        if at + 1 < len(source) and max(digit_value(source[at]), digit_value(source[at + 1])) < 16:
            out[n] = digit_value(source[at]) << 4 | digit_value(source[at + 1])
            at, n = at + 2, n + 1
            continue
        after = at  # a relay may have padded the line after a soft break
        while after < len(source) and source[after] != NEWLINE and _CODES[source[after]] == BLANK:
            after += 1
        if after == len(source) or source[after] == NEWLINE:
            at = after + 1
        else:
            out[n] = EQUALS
            n += 1
    return as_bytes(out[:n])


@step
def _decode_groups(source: Bytes, at: int, out: Bytes, n: int) -> tuple[int, int]:
    """Decode whole groups of four digits. Nearly all base64 is read by this loop alone."""
    while at + 4 <= len(source):
        group = np.uint64(at)
        a, b = _CODES[source[group]], _CODES[source[group + np.uint64(1)]]
        c, d = _CODES[source[group + np.uint64(2)]], _CODES[source[group + np.uint64(3)]]
        if (a | b | c | d) >= BLANK:
            break
        place = np.uint64(n)
        out[place] = a << 2 | b >> 4
        out[place + np.uint64(1)] = b << 4 | c >> 2
        out[place + np.uint64(2)] = c << 6 | d
        at, n = at + 4, n + 3
    return at, n


@bytes_kernel
def decode_base64(content: bytes) -> tuple[bytes, int, int]:
    """Decode base64, skipping foreign bytes. Padding may be missing, or stand in the middle.

    Returns the data, where the untidy rest of `content` starts, and how much data came before that.
    The rest starts after padding or a blank line, or with a line that is not one run of digits.
    """
    source = as_array(content)
    out = np.empty(len(source) * 3 // 4 + 3, np.uint8)
    at = n = bits = held = line = before_line = tidy_length = 0
    untidy = len(source)
    ended = gap = False  # the data so far was complete; a blank has followed this line's digits
    while at < len(source):
        if not (held or ended or gap):
            at, n = _decode_groups(source, at, out, n)
            if at == len(source):
                break
        byte = source[at]
        code = _CODES[byte]
        if code == FOREIGN or (code < BLANK and (ended or gap)):
            if untidy == len(source):
                untidy, tidy_length = (at, n) if ended else (line, before_line)
            ended = gap = False
        if code < BLANK:
            bits, held = (bits << 6 | code) & 0xFFFF, held + 6
            if held >= 8:
                held -= 8
                out[n] = bits >> held
                n += 1
        elif code == PADDING:
            held, ended = 0, True
        elif byte == NEWLINE:
            ended |= at == line and n > 0
            line, before_line, gap = at + 1, n, False
        elif code == BLANK:
            gap = n > before_line
        at += 1
    return as_bytes(out[:n]), untidy, tidy_length if untidy < len(source) else n
