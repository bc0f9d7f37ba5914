"""Variants of an excerpt, which show how the mail would score with less in it."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.hashing import text_span
from streamlearn.mail.scanning import Bytes, copy, find

_NEWLINE, _SPACE = b"\n "
_CONTENT_TYPE, _LINK, _DISGUISE = (
    np.frombuffer(start, np.uint8) for start in (b"content-type: ", b"link:", b"disguise:")
)


@stage
def with_passage(excerpt: Bytes, start: int, end: int) -> Bytes:
    """The mail with only this part of its text, less the white space around it."""
    text, text_end = text_span(excerpt)
    start, end = text + start, text + end
    while start < end and excerpt[start] <= _SPACE:
        start += 1
    while start < end and excerpt[end - 1] <= _SPACE:
        end -= 1
    out = np.empty(len(excerpt), np.uint8)
    n = copy(excerpt, start, end, out, copy(excerpt, 0, text, out, 0))
    return out[: copy(excerpt, text_end, len(excerpt), out, n)]


@stage
def as_plain(excerpt: Bytes, start: int, end: int) -> Bytes:
    """The mail as if this part of its text were sent alone: no type, markup or facts but links."""
    text, _ = text_span(excerpt)
    facts, facts_end = _facts_span(excerpt)
    out = np.zeros(len(excerpt) + 3, np.uint8)
    n = _copy_items(excerpt[:text], 0, _NEWLINE, _CONTENT_TYPE, False, out, 0)
    n = copy(excerpt, text + start, text + end, out, n) + 2
    n = _copy_items(excerpt[:facts_end], facts, _SPACE, _LINK, True, out, n)
    return out[: copy(excerpt, facts_end, len(excerpt), out, n)]


@step
def is_disguised(excerpt: Bytes) -> bool:
    """Whether reading had to undo a disguise. Those facts come first."""
    return _starts_with(excerpt, _facts_span(excerpt)[0], _DISGUISE)


@stage
def without_disguises(excerpt: Bytes) -> Bytes:
    """The mail without the facts that name its disguises."""
    facts, facts_end = _facts_span(excerpt)
    out = np.empty(len(excerpt), np.uint8)
    n = copy(excerpt, 0, facts, out, 0)
    n = _copy_items(excerpt[:facts_end], facts, _SPACE, _DISGUISE, False, out, n)
    return out[: copy(excerpt, facts_end, len(excerpt), out, n)]


@step
def _facts_span(excerpt: Bytes) -> tuple[int, int]:
    size = len(excerpt)
    markup = min(text_span(excerpt)[1] + 1, size)
    start = min(find(excerpt, markup, size, 0) + 1, size)
    return start, find(excerpt, start, size, 0)


@step
def _starts_with(data: Bytes, at: int, prefix: Bytes) -> bool:
    same = 0
    while same < len(prefix) and at + same < len(data) and data[at + same] == prefix[same]:
        same += 1
    return same == len(prefix)


@step
def _copy_items(
    data: Bytes, at: int, separator: int, prefix: Bytes, wanted: bool, out: Bytes, n: int
) -> int:
    """Append the items from `at` on that start with `prefix`, or else those that do not."""
    while at < len(data):
        end = min(find(data, at, len(data), separator) + 1, len(data))
        if _starts_with(data, at, prefix) == wanted:
            n = copy(data, at, end, out, n)
        at = end
    return n
