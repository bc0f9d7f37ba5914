"""Files of mail: an mbox of any size, an Apple Mail .emlx, or one message."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

BLOCK = 1 << 20

# Not every writer quotes "From " in a body, so a separator must also have a time or no
# sentence, and a header after it.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,300}?\d:\d\d[^\n]{0,60}|\S*+[ \r]*+)\n(?=[!-9;-~]{1,76}:)"
)
_QUOTED_FROM = re.compile(rb"\n>(>*+From )")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\n")


class Span(NamedTuple):
    """Where a mail lies in its file. In an mbox it starts with its "From " line."""

    start: int
    end: int
    line: int  # 0 unless the file is an mbox


def spans(file: BinaryIO, name: str) -> Iterator[Span]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(1024)
    if _SEPARATOR.match(b"\n" + head.removeprefix(b"\xef\xbb\xbf").lstrip()):
        yield from _mbox_spans(file, head, size)
    elif name.endswith(".emlx") and (length := _EMLX_LENGTH.match(head)):
        yield Span(length.end(), min(size, length.end() + int(length[1])), 0)
    elif size:
        yield Span(0, size, 0)


def read_span(file: BinaryIO, span: Span) -> bytes:
    """The mail as it was before it was stored."""
    file.seek(span.start)
    mail = file.read(span.end - span.start)
    if not span.line:
        return mail
    mail = _QUOTED_FROM.sub(rb"\n\1", mail.partition(b"\n")[2])
    blank_line = 2 if mail.endswith(b"\n\r\n") else mail.endswith(b"\n\n")
    return mail[: len(mail) - blank_line]


def _mbox_spans(file: BinaryIO, head: bytes, size: int) -> Iterator[Span]:
    start = head.index(b"From ")
    line = first_line = 1 + head.count(b"\n", 0, start)
    for offset in range(start, size, BLOCK):
        file.seek(offset)
        block = file.read(BLOCK + 1024)  # the overlap completes a separator at the edge
        counted = 0
        for separator in _SEPARATOR.finditer(block):
            if (at := separator.start() + 1) > BLOCK:
                break
            line += block.count(b"\n", counted, at)
            yield Span(start, offset + at, first_line)
            start, first_line, counted = offset + at, line, at
        line += block.count(b"\n", counted, BLOCK)
    yield Span(start, size, first_line)
