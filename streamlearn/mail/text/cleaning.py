"""Text as its reader takes it in: disguises undone, padding removed, cut to a budget."""

import re
import unicodedata

from streamlearn.mail.text import text_scan as scan
from streamlearn.mail.text.overrides import in_reading_order
from streamlearn.mail.text.shortening import shortened

COMPOSED = 40_960  # bytes at each end of a text; decomposed Hangul is three times as long
# Normalizing a run of accents takes quadratic time, so it is done in short pieces.
_PIECE = re.compile("(?s).{1,48}[\u0300-\u036f\u1161-\u11c2\u3099\u309a]{0,4}")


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
    """Put `text` in reading order and compose its accents, as far as the flags in `saw` ask.

    Returns that text, and SAW_REVERSED if any of it was turned around.
    """
    turned = False
    if saw & scan.SAW_OVERRIDE:
        text, turned = in_reading_order(text)
    if saw & scan.SAW_COMBINING and len(text) <= 2 * COMPOSED:
        text = _composed(text)
    elif saw & scan.SAW_COMBINING:
        text = _composed(text[:COMPOSED]) + text[COMPOSED:-COMPOSED] + _composed(text[-COMPOSED:])
    return text, scan.SAW_REVERSED * turned


def _composed(text: bytes) -> bytes:
    """`text` in NFC. An accent that no letter takes stays, and counts as a disguise."""
    pieces = _PIECE.findall(text.decode(errors="surrogateescape"))
    composed = "".join(unicodedata.normalize("NFC", piece) for piece in pieces)
    return composed.encode(errors="surrogateescape")


def is_blank(text: bytes) -> bool:
    """Whether `text` holds nothing but blanks and invisible characters."""
    return not scan.unmask(text, 1)[0]
