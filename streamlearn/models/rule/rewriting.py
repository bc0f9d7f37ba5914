"""Variants of an excerpt, which show how the mail would score with less in it."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.hashing import text_span
from streamlearn.mail.scanning import Bytes, copy, find

_NEWLINE, _SPACE = b"\n "
_QUOTE, _COLON = b">:"
_CONTENT_TYPE, _LINK, _DISGUISE, _DASHES, _RULE, _FROM, _WROTE = (
    np.frombuffer(start, np.uint8)
    for start in (b"content-type: ", b"link:", b"disguise:", b"---", b"___", b"From:", b"wrote:")
)


@stage
def with_passage(excerpt: Bytes, start: int, end: int) -> Bytes:
    """The mail with only this part of its text."""
    text, _ = text_span(excerpt)
    return with_text(excerpt, excerpt[text + start : text + end])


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


@stage
def own_words(excerpt: Bytes, end: int) -> Bytes:
    """What the sender wrote in the text up to `end`, between the NULs of an excerpt.

    It ends before a quotation or an earlier mail, and the line that announces one. What follows a
    quotation is too often a provider's advertisement.
    """
    start = at = text_span(excerpt)[0]
    while at < end and excerpt[at] != _QUOTE and not _starts_earlier_mail(excerpt, at):
        stop = min(find(excerpt, at, end, _NEWLINE) + 1, end)
        if stop - at > 2 and stop < end and excerpt[stop - 2] == _COLON:
            has_wrote = _starts_with(excerpt, max(at, stop - 1 - len(_WROTE)), _WROTE)
            if has_wrote or excerpt[stop] == _QUOTE:
                break
        at = stop
    out = np.zeros(at - start + 3, np.uint8)
    copy(excerpt, start, at, out, 1)
    return out


@stage
def with_text(excerpt: Bytes, text: Bytes) -> Bytes:
    """The mail with another text, less the white space around it."""
    start, end = text_span(excerpt)
    first, last = 0, len(text)
    while first < last and text[first] <= _SPACE:
        first += 1
    while first < last and text[last - 1] <= _SPACE:
        last -= 1
    out = np.empty(len(excerpt) + len(text), np.uint8)
    n = copy(text, first, last, out, copy(excerpt, 0, start, out, 0))
    return out[: copy(excerpt, end, len(excerpt), out, n)]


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
def _starts_earlier_mail(data: Bytes, at: int) -> bool:
    is_line = _starts_with(data, at, _DASHES) or _starts_with(data, at, _RULE)
    return is_line or _starts_with(data, at, _FROM)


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
