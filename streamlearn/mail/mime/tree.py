"""A mail's tree of MIME parts, found in one pass and without copying their content."""

import struct

import msgspec
import numpy as np

from streamlearn.jit import step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.mime.headers import split_headers
from streamlearn.mail.mime.limits import MAX_DASH_LINES, MAX_DEPTH, Allowance, Refused
from streamlearn.mail.mime.part_headers import PartHeaders, parse_part_headers
from streamlearn.mail.scanning import Bytes, find, find_three

NEWLINE, HYPHEN = b"\n-"
_pairs = struct.Struct("qq").iter_unpack


class Part(msgspec.Struct, gc=False):
    """A MIME part: its headers, where its content lies in the mail, and the parts inside it."""

    headers: PartHeaders
    start: int
    end: int
    children: list["Part"] = []


def find_parts(raw: bytes, root: Part, allowance: Allowance) -> None:
    """Fill in the parts below the multipart `root`. Past a limit, raise `Refused`.

    A boundary is a whole line, and it also ends every multipart inside its own that was left open.
    """
    lines = list(_pairs(_dash_lines(raw, root.start, root.end, MAX_DASH_LINES + 1)))
    allowance.count_dash_lines(len(lines))
    multiparts = [root]  # those that are open, outermost first
    depths = {root.headers.boundary: 0}
    for number, (start, end) in enumerate(lines, 1):
        name = raw[start + 2 : end].rstrip()
        closes = name not in depths
        depth = depths.get(name.removesuffix(b"--") if closes else name)
        if depth is None:
            continue
        for multipart in multiparts[depth:]:
            if multipart.children:
                last = multipart.children[-1]
                last.end = max(last.start, start - 1)
        parent, before = multiparts[depth], len(multiparts)
        del multiparts[depth + (not closes) :]
        changed = len(multiparts) != before
        if not closes:
            limit = lines[number][0] if number < len(lines) else root.end
            part = _read_part(raw, min(end + 1, limit), limit, root.end, allowance)
            parent.children.append(part)
            if part.headers.boundary:
                multiparts.append(part)
                changed = True
        if len(multiparts) > MAX_DEPTH:
            raise Refused("too-many-parts")
        if changed:
            depths = {part.headers.boundary: depth for depth, part in enumerate(multiparts)}


def _read_part(raw: bytes, start: int, limit: int, end: int, allowance: Allowance) -> Part:
    """The part at `start`, whose headers stop by `limit`. It runs to `end` until it is closed."""
    blank_line = raw.find(b"\n\n", start - 1, limit)
    if blank_line == start - 1:
        mime, length = b"", 1
    else:
        headers, length, _ = split_headers(raw[start : limit if blank_line < 0 else blank_line + 2])
        mime = headers[3]
    allowance.count_part(mime)
    return Part(parse_part_headers(mime), start + length, end)


@bytes_kernel
def _dash_lines(mail: bytes, start: int, end: int, most: int) -> bytes:
    """The start and end of each line that starts with "--".

    They are packed as bytes, since numba is slow to hand an array to Python.
    """
    raw = as_array(mail)[start:end]
    lines = np.empty(2 * min(most, len(raw) // 3 + 1), np.int64)
    at = n = 0
    if len(raw) < 2 or not raw[0] == raw[1] == HYPHEN:
        at = _next_dash_line(raw, 0)
    while at < len(raw) and n < len(lines):
        line_end = find(raw, at, len(raw), NEWLINE)
        lines[n], lines[n + 1] = start + at, start + line_end
        at, n = _next_dash_line(raw, line_end), n + 2
    return as_bytes(lines[:n].view(np.uint8))


@step
def _next_dash_line(raw: Bytes, at: int) -> int:
    return find_three(raw, at, NEWLINE, HYPHEN, HYPHEN, HYPHEN) + 1
