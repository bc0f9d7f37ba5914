"""The compiled pass over text that undoes its disguises and collapses its blanks."""

import numpy as np

from streamlearn.jit import stage, step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.scanning import Bytes, copy, is_letter, read_character, write_character
from streamlearn.mail.text import letters
from streamlearn.mail.text.letters import FOREIGN, INVISIBLE, LOOK_ALIKE, kind_of
from streamlearn.mail.vectors import (
    BLOCK,
    copy_ahead,
    first_bit,
    mask_between,
    mask_of,
    mask_with_bits,
)

AMBIGUOUS, HONEST, WAS_LATIN, WAS_CYRILLIC = range(4)  # a word with foreign letters
SAW_INVISIBLE, SAW_STYLED, SAW_LOOK_ALIKE, SAW_REVERSED = 1, 2, 4, 8
DISGUISES = {
    SAW_INVISIBLE: b"invisible",
    SAW_STYLED: b"styled",
    SAW_LOOK_ALIKE: b"look-alike",
    SAW_REVERSED: b"reversed",
}
# These follow the flags of HTML, and are no disguises. Each calls for a further pass over the text.
SAW_COMBINING, SAW_OVERRIDE, SAW_SPACING = 128, 256, 512

TAB, NEWLINE, SPACE, _A, _Z = b"\t\n az"
LONGEST_WORD = 64  # bytes of a word that are examined for look-alikes


@step
def _combines(code: int) -> bool:
    """Accents, the later pieces of a Hangul syllable, and the voicing marks of kana."""
    return 0x300 <= code < 0x370 or 0x1161 <= code < 0x11C3 or 0x3099 <= code < 0x309B


@step
def _is_ornament(code: int) -> bool:
    """Emoji, other pictures and East Asian brackets: all that `cleaning` may take out of words."""
    return 0x2600 <= code < 0x27C0 or 0x3008 <= code < 0x301C or 0x1F300 <= code < 0x1FB00


@step
def _has_lone_letters(text: Bytes) -> bool:
    """Whether four letters in a row each have a space after them."""
    for at in range(0, len(text), BLOCK - 8):
        lone = mask_with_bits(text, at, _A, _Z, 32) & mask_of(text, at, SPACE) >> 1
        if lone & lone >> 2 & lone >> 4 & lone >> 6:
            return True
    return False


@stage
def _unmix(out: Bytes, floor: int, n: int, latin_text: bool) -> tuple[int, int]:
    """Put the word that ends at `n` into one script, looking no further back than `floor`.

    Returns its new end, and which of AMBIGUOUS to WAS_CYRILLIC it was.
    """
    start = n
    while start > max(floor, n - LONGEST_WORD) and (
        is_letter(out[start - 1]) or out[start - 1] >= 0x80
    ):
        start -= 1
    word = np.empty(n - start, np.uint8)
    copy(out, start, n, word, 0)
    latin = greek = twinned = foreign = cyrillic = at = 0
    while at < len(word):
        code, width = read_character(word, at)
        latin += code < 128
        greek += letters.is_greek_look_alike(code)
        twinned += letters.cyrillic_twin(code) != 0
        foreign += kind_of(code) == FOREIGN
        cyrillic += 0x400 <= code < 0x530
        at += width
    is_latin = not foreign and (latin > 0 or latin_text)
    if not (is_latin or (cyrillic and 0 < twinned == latin + greek <= len(word) // 2)):
        return n, HONEST if foreign else AMBIGUOUS
    n, at = start, 0
    while at < len(word):
        code, width = read_character(word, at)
        if not is_latin and letters.cyrillic_twin(code):
            n = write_character(letters.cyrillic_twin(code), out, n)
        elif is_latin and kind_of(code) == LOOK_ALIKE:
            out[n] = letters.ascii_form(code)
            n += 1
        else:
            n = copy(word, at, at + width, out, n)
        at += width
    return n, WAS_LATIN if is_latin else WAS_CYRILLIC


@step
def _copy_ascii(text: Bytes, at: int, enough: int, out: Bytes, n: int) -> tuple[int, int]:
    """Copy printable ASCII, and each run of blanks as one. Most mail needs only this loop."""
    while at < len(text) and n <= enough + 2 and text[np.uint64(at)] < 127:
        newlines = mask_of(text, at, NEWLINE)
        blanks = mask_of(text, at, SPACE) | newlines
        tabs = mask_of(text, at, TAB)
        printable = mask_between(text, at, SPACE + 1, 126)
        regular = printable | blanks & (printable << 1 | (out[np.uint64(n - 1)] > SPACE))
        length = first_bit(~regular)
        copy_ahead(text, at, out, n)
        at, n = at + length, n + length
        run = first_bit(~((blanks | tabs) >> length))
        if run:
            out[np.uint64(n)] = SPACE
            n += out[np.uint64(n - 1)] > SPACE
            if newlines >> length & (1 << run) - 1:
                out[np.uint64(n - 1)] = NEWLINE
            at += run
        elif length < BLOCK:
            break
    return at, n


@bytes_kernel
def unmask(source: bytes, enough: int) -> tuple[bytes, int]:
    """`source` as valid UTF-8 with disguises undone and blanks collapsed, and the SAW_ flags.

    Stops early once it has more than `enough` bytes.
    """
    text = as_array(source)
    size = len(text)
    out = np.empty(min(2 * size, enough) + 4 * LONGEST_WORD, np.uint8)
    out[0] = NEWLINE  # stands before the text, so that there is always a last byte
    at = saw = floor = latin_lead = 0
    n = 1
    suspect = False  # the word being written holds a Greek or Cyrillic letter
    while at <= size and n <= enough + 2:
        if not suspect:
            at, n = _copy_ascii(text, at, enough, out, n)
        code, width = read_character(text, at) if at < size else (SPACE, 1)
        saw |= SAW_COMBINING * _combines(code) | SAW_OVERRIDE * (code == 0x202E)
        if (_is_ornament(code) or code == 0xFE0F) and at + width < size:
            saw |= SAW_SPACING * (out[n - 1] > SPACE and is_letter(text[at + width]))
        kind = kind_of(code)
        if kind == letters.STYLED:
            code = letters.ascii_form(code)
            saw |= SAW_STYLED * is_letter(code)
        if (
            suspect
            and kind < LOOK_ALIKE
            and kind != INVISIBLE
            and not (code < 128 and is_letter(code))
        ):
            # A word of look-alikes alone is taken for Latin if most such words so far were.
            n, found = _unmix(out, floor, n, latin_lead > 0)
            latin_lead += (found == WAS_LATIN) - (found in (HONEST, WAS_CYRILLIC))
            saw |= SAW_LOOK_ALIKE * (found >= WAS_LATIN)
            floor = n
            suspect = False
        suspect |= kind in (LOOK_ALIKE, FOREIGN)
        if kind == INVISIBLE:
            saw |= SAW_INVISIBLE * (code > 0xA0 and is_letter(out[n - 1]))
        elif kind == letters.BLANK:
            if out[n - 1] > SPACE:
                out[n] = SPACE
                n += 1
            if code == NEWLINE:
                out[n - 1] = NEWLINE
        else:
            n = write_character(code, out, n)
        at += width
    saw |= SAW_SPACING * _has_lone_letters(out[:n])
    n -= at > size and n > 1  # the blank that ended the last word
    return as_bytes(out[1:n]), int(saw)
