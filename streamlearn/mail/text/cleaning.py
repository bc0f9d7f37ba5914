"""Text as its reader takes it in: disguises undone, padding removed, cut to a budget."""

import re
import unicodedata
from collections.abc import Callable

from streamlearn.mail.text import text_scan as scan
from streamlearn.mail.text.overrides import in_reading_order
from streamlearn.mail.text.shortening import shortened

COMPOSED = 40_960  # bytes at each end of a text; decomposed Hangul is three times as long
LEAST_ORNAMENTS = 3  # with fewer emoji or brackets inside its words, a text is honest
# Normalizing a run of accents takes quadratic time, so it is done in short pieces.
_PIECE = re.compile("(?s).{1,48}[\u0300-\u036f\u1161-\u11c2\u3099\u309a]{0,4}")
_PICTURES = re.compile(r"(?<=[!-~])[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]{1,8}(?=[!-~])")
_BRACKETED = re.compile("[〈《「『【〔〖〘〚]([!-~])[〉》」』】〕〗〙〛]")
_LONE_CHARACTERS = re.compile(r"(?<!\S)(?:\S\s{1,8}){5,}\S(?!\S)")
_ONE_SPACE = re.compile(r"(?<=\S) (?=\S)")


def visible_text(text: bytes, budget: int) -> tuple[bytes, int]:
    """Undo the disguises in `text`, collapse its blanks and cut it to `budget` bytes of UTF-8.

    Returns that text, and flags for the disguises that were found.
    """
    words, saw = unmasked(text)
    return shortened(words, budget, b""), saw


def unmasked(text: bytes) -> tuple[bytes, int]:
    """`visible_text` of any length."""
    words, saw = scan.unmask(text, 2 * len(text))
    if saw < scan.SAW_COMBINING:
        return words, saw
    text, turned = prepared(text, saw)
    words, saw = scan.unmask(text, 2 * len(text))
    return words, saw % scan.SAW_COMBINING | turned


def prepared(text: bytes, saw: int) -> tuple[bytes, int]:
    """Put `text` in reading order, respace it and compose its accents, as the flags in `saw` ask.

    Returns that text, and SAW_REVERSED if any of it was turned around.
    """
    turned = False
    if saw & scan.SAW_OVERRIDE:
        text, turned = in_reading_order(text)
    if saw & scan.SAW_SPACING:  # no disguise is recorded, since honest headings are spaced too
        text = _at_ends(_respaced, text)
    if saw & scan.SAW_COMBINING:
        text = _at_ends(_composed, text)
    return text, scan.SAW_REVERSED * turned


def _at_ends(change: Callable[[str], str], text: bytes) -> bytes:
    """Change a text, or only the ends of a very long one."""
    if len(text) > 2 * COMPOSED:
        head, tail = _at_ends(change, text[:COMPOSED]), _at_ends(change, text[-COMPOSED:])
        return head + text[COMPOSED:-COMPOSED] + tail
    return change(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _composed(text: str) -> str:
    """`text` in NFC. An accent that no letter takes stays, and counts as a disguise."""
    return "".join(unicodedata.normalize("NFC", piece) for piece in _PIECE.findall(text))


def _respaced(text: str) -> str:
    """Undo emoji that stand for spaces, and letters that are bracketed or spaced one by one.

    >>> _respaced("w i n   c a s h"), _respaced("go🔥win🔥the🔥cash")
    ('win   cash', 'go win the cash')
    """
    for pattern, plain in () if text.isascii() else ((_PICTURES, " "), (_BRACKETED, r"\1")):
        changed, count = pattern.subn(plain, text)
        text = changed if count >= LEAST_ORNAMENTS else text
    return _LONE_CHARACTERS.sub(_joined, text)


def _joined(run: re.Match[str]) -> str:
    """A run of lone characters as words, if enough are letters: a table of digits is honest."""
    is_text = 3 * sum(map(str.isalpha, run[0])) > len(run[0].split())
    return _ONE_SPACE.sub("", run[0]) if is_text else run[0]


def is_blank(text: bytes) -> bool:
    """Whether `text` holds nothing but blanks and invisible characters."""
    return not scan.unmask(text, 1)[0]
