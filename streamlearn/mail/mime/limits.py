"""The limits that bound what one mail can cost to read. They count bytes and parts, never time."""

import re

import msgspec

MAX_READ = 344 * 1024  # bytes that are decoded and scanned, in all parts together
MAX_RECODED = 128 * 1024  # of those, in other charsets than UTF-8: errors in them are slow
LEAST_READ = 64  # of each part, however much the others took
SHORT_TEXT, RESERVE = 2048, 24 * 1024  # of each later part, and of those together
MAX_PARTS = 500
MAX_DEPTH = 32  # multiparts inside one another
MAX_FORWARD_DEPTH = 3  # attached messages inside one another
MAX_DASH_LINES = 20_000  # lines that start with "--", each of which may be a boundary
MAX_HEADER_BYTES = 128_000  # of the headers that are parsed, in all parts together
WORD_BYTES = 100  # what an encoded word counts for, since it is slow to decode
# Other work is taken off MAX_READ, as the bytes that cost as much, so that costs do not add up.
PART_BYTES, DASH_LINE_BYTES, RECODED_BYTES = 450, 6, 2

_REST_OF_CHARACTER = re.compile(rb"[\x80-\xbf]{0,3}").finditer


class Refused(Exception):
    """The mail is past a limit. The argument names the limit, as `Mail.refused` does."""


class Allowance(msgspec.Struct, gc=False):
    """What is left of the limits while one mail is read, with the messages attached to it."""

    text: int = MAX_READ
    forwarded: int = MAX_READ
    recoded: int = MAX_RECODED
    reserve: int = RESERVE
    parts: int = MAX_PARTS
    dash_lines: int = MAX_DASH_LINES
    header_bytes: int = MAX_HEADER_BYTES

    def count_part(self, headers: bytes) -> None:
        """Count a part or an attached message, and the headers of it that will be parsed."""
        cost = len(headers) + WORD_BYTES * headers.count(b"=?")
        self.parts, self.header_bytes = self.parts - 1, self.header_bytes - cost
        self.text -= PART_BYTES + cost
        if self.parts < 0:
            raise Refused("too-many-parts")
        if self.header_bytes < 0:
            raise Refused("costly-headers")

    def count_dash_lines(self, count: int) -> None:
        """Count lines that will be compared with the boundaries."""
        self.dash_lines -= count
        self.text -= DASH_LINE_BYTES * count
        if self.dash_lines < 0:
            raise Refused("too-many-parts")

    def take_text(self, raw: bytes, start: int, end: int) -> bytes:
        """As much of `raw[start:end]` as may be read as text."""
        limit = _share(self.text)
        if limit < SHORT_TEXT and self.reserve > 0:  # a short pitch may follow long filler
            limit = SHORT_TEXT
            self.reserve -= min(end - start, limit)
        content = both_ends(raw, start, end, limit)
        self.text -= len(content)
        return content

    def take_to_recode(self, text: bytes) -> bytes:
        """As much of `text` as may be recoded to UTF-8."""
        content = both_ends(text, 0, len(text), _share(self.recoded))
        self.recoded -= len(content)
        self.text -= RECODED_BYTES * len(content)
        return content

    def take_message(self, raw: bytes, start: int, end: int) -> bytes:
        """As much of `raw[start:end]` as may be opened as an attached message."""
        content = both_ends(raw, start, end, _share(self.forwarded))
        self.forwarded -= len(content)
        return content


def _share(left: int) -> int:
    """One part may take three quarters of what is left, so that it cannot starve the later ones."""
    return max(left * 3 // 4, LEAST_READ)


def both_ends(content: bytes, start: int, end: int, limit: int) -> bytes:
    """`content[start:end]`, cut to about `limit` bytes by dropping its middle.

    Whole lines go, or else a multiple of four bytes, so that base64 still decodes.
    """
    excess = end - start - limit
    if excess <= 0:
        return content[start:end]
    cut = start + limit // 2
    resume = cut + excess + -excess % 4
    lines = (
        content.rfind(b"\n", max(start, cut - 1000), cut),
        content.find(b"\n", resume, min(end, resume + 1000)),
    )
    if min(lines) >= 0:
        cut, resume = lines
    # Half a character would make all the text look like something other than UTF-8.
    cut, resume = (next(_REST_OF_CHARACTER(content, at, end)).end() for at in (cut, resume))
    return content[start:cut] + content[resume:end]
