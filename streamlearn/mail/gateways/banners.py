"""Removes the warning that a gateway puts above or below mail from outside.

Each site words its own, so a banner is known by its vocabulary. Very few other words may stand in
it, or a spammer could hide a pitch from the filter by dressing it as a banner.
"""

import re
from collections.abc import Iterator

import numpy as np

from streamlearn.jit import step
from streamlearn.mail.calls import as_array
from streamlearn.mail.gateways import banner_words as words
from streamlearn.mail.keywords import holds_any, holds_keyword, keywords
from streamlearn.mail.scanning import Bytes

REACH = 900  # bytes at each end of a text in which a banner may lie
MAX_OTHER_WORDS = 6  # such as the organisation's name

# A piece ends with its sentence or its line, and takes the blanks after it.
_PIECE = re.compile(r"(?:[^\n.!?]++|[.!?]++(?!\s))*+[.!?]*+\s*+")
_WORD = re.compile(r"[^\W_]+(?:[.@/:'’-]+[^\W_]+)*")
_ORIGINS = ("extern", "outside", "often get", "untrusted", "erhalb", "xtérieur", "fuera")
_ORIGIN_KEYWORDS = keywords(*_ORIGINS)
_ORIGIN_ARRAY = np.frombuffer(_ORIGIN_KEYWORDS, np.uint8)

SPACE = ord(" ")


def without_banners(text: bytes) -> bytes:
    """Return UTF-8 text without a banner at its start or its end.

    >>> without_banners(b"CAUTION: This email came from outside Acme. Do not click links.\\nLunch?")
    b'Lunch?'
    """
    stripped = text.strip()
    rest = _without_footer(_without_heading(stripped))
    return text if rest is stripped else rest


def mentions_outside(text: bytes, start: int, end: int) -> bool:
    """Tell quickly whether `text[start:end]` holds a word for "outside", as every banner does."""
    return holds_keyword(text, start, end, _ORIGIN_KEYWORDS)


@step
def may_have_banner(text: Bytes) -> bool:
    """`mentions_outside` for kernels, on both ends of `text`."""
    origins, start, end = as_array(_ORIGIN_ARRAY), 0, len(text)
    while start < end and text[start] <= SPACE:
        start += 1
    while start < end and text[end - 1] <= SPACE:
        end -= 1
    if end - start <= 2 * REACH:
        return holds_any(text[start:end], origins)
    head, tail = text[start : start + REACH], text[end - REACH : end]
    return holds_any(head, origins) or holds_any(tail, origins)


def _without_heading(text: bytes) -> bytes:
    if mentions_outside(text, 0, REACH):
        head = _decoded(text[:REACH])
        _, end = next(_runs(head))
        if _is_banner(head[:end]):
            return text[len(_encoded(head[:end])) :]
    return text


def _without_footer(text: bytes) -> bytes:
    if mentions_outside(text, -REACH, len(text)) and _ends_like_banner(text):
        tail = _decoded(text[-REACH:])
        *_, (start, _) = _runs(tail)
        if _is_banner(tail[start:]):
            return text[: -len(_encoded(tail[start:]))].rstrip()
    return text


def _ends_like_banner(text: bytes) -> bool:
    """A quick look at the last words, which spares most mail the rest."""
    last = _words(_decoded(text[-150:]))
    return 2 * sum(word in words.ALL for word in last) > len(last)


def _is_banner(run: str) -> bool:
    run = " ".join(run.lower().split())
    says_origin = any(origin in run for origin in _ORIGINS)
    return says_origin and bool(words.MAIL.search(run) and words.WARNING.search(run))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def _runs(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each run of pieces in a banner's words. A run may be empty."""
    start = end = others = 0
    same_line = same_sentence = False
    for piece in _PIECE.finditer(text):
        found = _words(piece[0])
        other = [word for word in found if word not in words.ALL]
        continues = same_line or (same_sentence and not other) or not found
        fits = (
            (continues or not words.TYPICAL.isdisjoint(found))
            and 3 * len(other) <= len(found)
            and others + len(other) <= MAX_OTHER_WORDS
            and not any("://" in word or word.startswith("www.") for word in other)
        )
        if fits:
            end, others = piece.end(), others + len(other)
        else:
            yield start, end
            start = end = piece.end()
            others = 0
        written = piece[0].rstrip()
        line_ends = piece[0].count("\n", len(written))
        same_line = fits and line_ends == 0
        same_sentence = fits and line_ends == 1 and not written.endswith((".", "!", "?"))
    yield start, end


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
