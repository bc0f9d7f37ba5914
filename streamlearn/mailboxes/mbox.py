"""Finds the mails in a file: an mbox of any size, MMDF, an Apple Mail .emlx, or one message."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from streamlearn.mail.mime.storage import may_be_quoted
from streamlearn.mailboxes.files import HEAD

BLOCK = 1 << 18

# Not every writer quotes "From " in a body. So a separator must be followed by a header, or by
# the quoted separator of an earlier mailbox, and must be of the kind that begins the file.
_SEPARATOR = rb"\nFrom (?:%b)[ \r]*+\n(?=[!-9;-~]{1,76}:|>From )"
_GIT_PATCH = rb"[0-9a-f]{7,64} Mon Sep 17 00:00:00 2001"
_DAY = rb"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? ++(?:\w{3} ++\d\d?|\d\d? \w{3} \d{4})"
_SENDER = rb"(?:[^\s@]*+@\S*+|-|MAILER-DAEMON|)"
_USUAL_SEPARATOR = re.compile(
    _SEPARATOR
    % (
        rb'(?!%b)(?:(?:"[^\n"]*+")?\S*+ *+|[^\n@]{0,300}+@[^\n]{0,100}? )%b ++\d\d?:\d\d[^\n]{0,60}'
        rb"|%b(?: (?=[^\n]*\d{4})[^\n]{0,60}?\d:\d\d[^\n]{0,20})?" % (_GIT_PATCH, _DAY, _SENDER)
    )
)
_ANY_SEPARATOR = re.compile(_SEPARATOR % rb"[^\n]{0,300}?\d:\d\d[^\n]{0,60}|\S*+")
_MMDF_MARK = re.compile(rb"\n\x01{4}[ \t\r]*+(?:\n|\Z)")

_CONTENT_LENGTH = re.compile(rb"\nContent-[Ll]ength: *+(\d{1,12}) *+\r?\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_RETURNS_ALONE = re.compile(rb"[^\r\n]*+\r++[^\n]")
_QUOTED_FROM = re.compile(rb"\n>(>*+From )")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\n")


class Span(NamedTuple):
    """Where a mail lies in its file."""

    start: int
    end: int
    line: int = 0  # on which it starts, if the file is a mailbox
    has_from_line: bool = False  # then it starts with that line, and its body may be quoted


Found = tuple[Span, bytes, bytes]


def spans(file: IO[bytes], head: bytes, name: str) -> Iterator[Found]:
    """Yield each mail's span, first bytes and headers. `head` is the start of the file."""
    size = len(head) if len(head) < HEAD else file.seek(0, 2)
    start = b"\n" + with_line_feeds(head[:1024]).removeprefix(b"\xef\xbb\xbf").lstrip()
    if separator := _separator_of(start):
        yield from _mbox_spans(file, head, size, separator)
    elif _MMDF_MARK.match(start):
        yield from _mmdf_spans(file, head, size)
    elif ".emlx" in name and (length := _EMLX_LENGTH.match(head)):
        span = Span(length.end(), min(size, length.end() + int(length[1])))
        head = head[span.start : span.end]
        yield span, head, header_block(head)
    elif size:
        yield Span(0, size), head, header_block(head)


def read_span(file: IO[bytes], span: Span, head: bytes = b"") -> bytes:
    """Read one mail, without the "From " line and the quoting that an mbox adds.

    `head` is its first bytes if they have been read. Most mail has no more.
    """
    mail = head
    if len(head) < span.end - span.start:
        file.seek(span.start)
        mail = file.read(span.end - span.start)
    if not span.has_from_line:
        return mail
    mail = with_line_feeds(mail)
    if may_be_quoted(mail):
        mail = _QUOTED_FROM.sub(rb"\n\1", mail)
    blank_line = 2 if mail.endswith(b"\n\r\n") else mail.endswith(b"\n\n")
    return mail[mail.find(b"\n") + 1 : len(mail) - blank_line]


def header_block(mail: bytes) -> bytes:
    """Return a mail's header lines and the blank line after them, at most HEAD bytes."""
    head = with_line_feeds(mail[:HEAD])
    blank_line = _BLANK_LINE.search(head)
    return head[: blank_line.end()] if blank_line else head


def with_line_feeds(text: bytes) -> bytes:
    """Turn CR into LF if the first line ends in CR alone, as old Macintosh programs wrote."""
    return text.replace(b"\r", b"\n") if _ends_lines_in_return(text) else text


def holds_several(mail: bytes) -> bool:
    """Tell whether bytes that were taken for one mail are a mailbox of several."""
    if not mail.startswith((b"From ", b"\x01")):
        return False
    mail = b"\n" + with_line_feeds(mail)
    if mail.startswith(b"\n\x01"):
        return len(_MMDF_MARK.findall(mail)) > 2
    separator = _ANY_SEPARATOR.search(mail, 1) and _separator_of(mail)
    return bool(separator and separator.search(mail, 1))


def _ends_lines_in_return(text: bytes) -> bool:
    at = text.find(b"\r", 0, 1024)
    return at >= 0 and text[at + 1 : at + 2] != b"\n" and bool(_RETURNS_ALONE.match(text))


def _separator_of(start: bytes) -> re.Pattern[bytes] | None:
    """The strictest pattern that matches the first line, or None if this is no mbox."""
    if not _ANY_SEPARATOR.match(start):
        return None
    return _USUAL_SEPARATOR if _USUAL_SEPARATOR.match(start) else _ANY_SEPARATOR


def _mbox_spans(
    file: IO[bytes], head: bytes, size: int, separator: re.Pattern[bytes]
) -> Iterator[Found]:
    separators = _marked_lines(file, head, size, b"From ", separator)
    start, line = next(separators)
    for end, next_line in separators:
        head = _head(file, start, end)
        headers = header_block(head)
        stated_end = _stated_end(headers, start)
        if end < stated_end <= size and _mail_ends_at(file, stated_end, separator):
            end, next_line = next(found for found in separators if found[0] >= stated_end)
        yield Span(start, end, line, True), head, headers
        start, line = end, next_line


def _stated_end(headers: bytes, start: int) -> int:
    """Where Content-Length says that the mail ends, or 0. Writers of it need not quote "From "."""
    length = _CONTENT_LENGTH.search(headers)
    return start + len(headers) + int(length[1]) if length else 0


def _mail_ends_at(file: IO[bytes], offset: int, separator: re.Pattern[bytes]) -> bool:
    """A length may be stale or the sender's own, so it counts only if the next mail follows."""
    file.seek(offset - 1)
    following = file.read(1024)
    rest = following[1:].lstrip(b"\r\n")
    return not rest or (b"\n" in following[:2] and bool(separator.match(b"\n" + rest)))


def _mmdf_spans(file: IO[bytes], head: bytes, size: int) -> Iterator[Found]:
    """Each mail lies between two lines of four control-A, with or without a "From " line."""
    marks = _marked_lines(file, head, size, b"\x01", _MMDF_MARK)
    for (start, line), (end, _) in pairwise(marks):
        mark, line_feed, head = with_line_feeds(_head(file, start, end)).partition(b"\n")
        if head.strip():
            yield (
                Span(start + len(mark + line_feed), end, line, head.startswith(b"From ")),
                head,
                header_block(head),
            )


def _marked_lines(
    file: IO[bytes], head: bytes, size: int, prefix: bytes, pattern: re.Pattern[bytes]
) -> Iterator[tuple[int, int]]:
    """The offset and number of each line that `pattern` matches, and last the end of the file.

    All such lines start with `prefix`, and the first of them lies in `head`.
    """
    start = head.index(prefix)
    line_end = b"\r" if _ends_lines_in_return(head) else b"\n"
    line = 1 + head.count(line_end, 0, start)
    yield start, line
    # Most files in a folder hold one short mail, which is not worth numpy's while.
    is_alone = size == len(head) and line_end == b"\n" and not pattern.search(head, start)
    for offset in () if is_alone else range(start, size, BLOCK):
        file.seek(offset)
        block = file.read(BLOCK + 1024)  # the overlap completes a line at the edge
        if line_end != b"\n":
            block = block.replace(line_end, b"\n")
        codes = np.frombuffer(block, np.uint8)
        line_ends = np.flatnonzero(codes[:-1][:BLOCK] == ord("\n"))
        for number in np.flatnonzero(codes[line_ends + 1] == prefix[0]).tolist():
            if pattern.match(block, at := int(line_ends[number])):
                yield offset + at + 1, line + number + 1
        line += len(line_ends)
    yield size, line


def _head(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(min(HEAD, end - start))
