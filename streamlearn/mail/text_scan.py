"""The compiled passes over text: undo disguises, drop repeated padding."""

import numpy as np

from streamlearn.jit import kernel
from streamlearn.mail.names import Bytes

# What a character is, in row 0 of the letter table. Row 1 holds its ASCII form.
OTHER, BLANK, INVISIBLE, STYLED, LOOK_ALIKE, FOREIGN, ACCENTED = range(7)
SAW_INVISIBLE, SAW_STYLED, SAW_LOOK_ALIKE = 1, 2, 4

NEWLINE, SPACE = b"\n "
LONGEST_WORD = 64  # bytes of a word that are examined for look-alikes, or compared as one piece
SEEN_SLOTS = 1024


@kernel
def _decode(text: bytes | Bytes, at: int) -> tuple[int, int]:
    """The character at `at` and its width. A byte that is not UTF-8 stands for itself."""
    lead = np.int64(text[at])
    width = 1 + (lead >= 0xC2) + (lead >= 0xE0) + (lead >= 0xF0)
    if width == 1 or lead > 0xF4 or at + width > len(text):
        return int(lead), 1
    code = lead & (0x7F >> width)
    for following in range(at + 1, at + width):
        if text[following] & 0xC0 != 0x80:
            return int(lead), 1
        code = code << 6 | text[following] & 0x3F
    if (width > 2 and code < 1 << 5 * width - 4) or 0xD800 <= code < 0xE000 or code > 0x10FFFF:
        return int(lead), 1
    return int(code), int(width)


@kernel
def _is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122


@kernel
def _unmix(out: Bytes, n: int, letters: Bytes, twins: Bytes, latin_text: bool) -> tuple[int, int]:
    """Put the word that ends at `n` into one script.

    Returns its new end, and 1 if it was Latin in disguise, 2 if Cyrillic, -1 if honestly foreign.
    """
    start = n
    while start > max(0, n - LONGEST_WORD) and (
        _is_letter(out[start - 1]) or out[start - 1] >= 0x80
    ):
        start -= 1
    word = out[start:n].copy()
    latin = twinned = foreign = at = 0
    while at < len(word):
        code, width = _decode(word, at)
        latin += code < 128
        twinned += code < 128 and twins[code, 0] != 0
        foreign += code < letters.shape[1] and letters[0, code] == FOREIGN
        at += width
    if foreign and not 0 < twinned == latin <= len(word) // 2:
        return n, -1
    if not (foreign or latin or latin_text):
        return n, 0
    n, at = start, 0
    while at < len(word):
        code, width = _decode(word, at)
        if foreign and code < 128:
            out[n], out[n + 1] = twins[code, 0], twins[code, 1]
            n += 2
        elif not foreign and code < letters.shape[1] and letters[0, code] == LOOK_ALIKE:
            out[n] = letters[1, code]
            n += 1
        else:
            for byte in word[at : at + width]:
                out[n] = byte
                n += 1
        at += width
    return n, 2 if foreign else 1


@kernel
def unmask(text: bytes, letters: Bytes, twins: Bytes, enough: int) -> tuple[bytes, int]:
    """`text` as valid UTF-8 with disguises undone and blanks collapsed, and the SAW_ flags.

    Stops early once it has more than `enough` bytes.
    """
    size = len(text)
    out = np.empty(min(2 * size, enough) + 4 * LONGEST_WORD, np.uint8)
    at = n = saw = latin_lead = np.int64(0)
    suspect = False  # the word being written holds a Greek or Cyrillic letter
    while at <= size and n <= enough + 1:
        if not suspect:  # most mail never leaves this loop but for its line ends
            after_word = n > 0 and out[n - 1] > SPACE
            stop = min(size, at + enough + 1 - n)
            while at < stop and SPACE <= text[np.uint64(at)] < 127:
                byte = text[np.uint64(at)]
                out[np.uint64(n)] = byte
                n += (byte > SPACE) | after_word
                after_word = byte > SPACE
                at += 1
        code, width = _decode(text, at) if at < size else (SPACE, 1)
        kind = OTHER
        if code < letters.shape[1]:
            kind = letters[0, code]
        elif 0xE0000 <= code < 0xE1000:  # tags and variation selectors
            kind = INVISIBLE
        if kind == STYLED:
            code = letters[1, code]
            saw |= SAW_STYLED * _is_letter(code)
        if (
            suspect
            and kind < LOOK_ALIKE
            and kind != INVISIBLE
            and not (code < 128 and _is_letter(code))
        ):
            n, found = _unmix(out, n, letters, twins, latin_lead > 0)
            latin_lead += found if found < 2 else -1
            saw |= SAW_LOOK_ALIKE * (found > 0)
            suspect = False
        suspect |= kind in (LOOK_ALIKE, FOREIGN)
        if kind == INVISIBLE:
            saw |= SAW_INVISIBLE * (code > 0xA0 and n > 0 and _is_letter(out[n - 1]))
        elif kind == BLANK:
            if n > 0 and out[n - 1] > SPACE:
                out[n] = SPACE
                n += 1
            if n > 0 and code == NEWLINE:
                out[n - 1] = NEWLINE
        elif code < 128:
            out[n] = code
            n += 1
        elif width == 1:
            out[n], out[n + 1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
            n += 2
        else:
            for offset in range(width):
                out[n + offset] = text[at + offset]
            n += width
        at += width
    n -= at > size and n > 0  # the blank that ended the last word
    return out[:n].tobytes(), int(saw)


@kernel
def without_repeats(text: bytes) -> bytes:
    """`text` without each word that has followed the same word before."""
    seen = np.zeros(SEEN_SLOTS, np.int64)
    out = np.empty(len(text), np.uint8)
    n = start = word = previous = 0
    ended = False
    for byte in text:
        if ended and byte & 0xC0 != 0x80:
            pair = (word + previous * 31) * 0x5851F42D4C957F2D | 1
            slot = pair >> 40 & SEEN_SLOTS - 1
            n = start if seen[slot] == pair else n
            seen[slot] = pair
            start, previous, word = n, word, 0
        out[np.uint64(n)] = byte
        n += 1
        word = word * 257 + byte
        ended = byte <= SPACE or n - start >= LONGEST_WORD
    return out[:n].tobytes()
