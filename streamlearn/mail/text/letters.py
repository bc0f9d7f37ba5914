"""Tables of the characters that disguise text: blanks, invisible ones and look-alikes."""

import unicodedata
from itertools import chain
from string import ascii_lowercase, ascii_uppercase

import numpy as np

from streamlearn.jit import step
from streamlearn.mail.scanning import Bytes

OTHER, BLANK, INVISIBLE, STYLED, LOOK_ALIKE, FOREIGN, ACCENTED = range(7)

_CYRILLIC_TWINS = ("асеорхуАВСЕНКМОРТХ", "aceopxyABCEHKMOPTX")
_LOOK_ALIKES = (
    _CYRILLIC_TWINS,
    ("іјѕһԁԛԝӏѵүкІЈЅԚԜҮУӀ", "ijshdqwlvykIJSQWYYI"),
    ("αεικνορτυχϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ", "aeikvoptuxcjABEZHIKMNOPTYXC"),
    ("օսոհզցɑɡɩǀ", "ounhqgagil"),
    ("ᎪᏴᏟᎠᎬᏀᎻᎫᏦᏞᎷᏢᏚᎢᏙᎳᏃ", "ABCDEGHJKLMPSTVWZ"),
)
_SMALL_CAPITALS = ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnoprstuvwyz")
# Inclusive ranges of code points.
_BLANK = [(9, 13), (32, 32), (0x85, 0x85), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A)]
_BLANK += [(0x2028, 0x2029), (0x202F, 0x202F), (0x205F, 0x205F), (0x2800, 0x2800), (0x3000, 0x3000)]
_INVISIBLE = [(0, 31), (0x7F, 0x9F), (0xAD, 0xAD), (0x300, 0x36F), (0x61C, 0x61C), (0x640, 0x640)]
_INVISIBLE += [(0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x200B, 0x200F)]
_INVISIBLE += [(0x202A, 0x202E), (0x2060, 0x206F), (0x3164, 0x3164), (0xFE00, 0xFE0F)]
_INVISIBLE += [(0xFEFF, 0xFEFF), (0xFFA0, 0xFFA0), (0xFFF9, 0xFFFB), (0x1D173, 0x1D17A)]
# Raised, letter-like, circled, full-width, mathematical and squared forms of ASCII.
_STYLED = [(0x2B0, 0x2E4), (0x1D2C, 0x1DBF), (0x2100, 0x217F), (0x2460, 0x24EA), (0xFF01, 0xFF5E)]
_STYLED += [(0x1D400, 0x1D7FF), (0x1F130, 0x1F149)]
# Where alphabets start that Unicode does not fold: in parentheses, and white on a disc or a square.
_ALPHABETS = {0x249C: ascii_lowercase} | dict.fromkeys((0x1F110, 0x1F150, 0x1F170), ascii_uppercase)


def _letter_table() -> Bytes:
    """Each character's kind in the first row, and its ASCII form in the second."""
    table = np.zeros((2, 0x1F200), np.uint8)
    for kind, ranges in (
        (ACCENTED, [(0xC0, 0x24F), (0x1E00, 0x1EFF)]),
        (FOREIGN, [(0x370, 0x58F), (0x13A0, 0x13FF)]),
        (INVISIBLE, _INVISIBLE),
        (BLANK, _BLANK),
    ):
        for first, last in ranges:
            table[0, first : last + 1] = kind
    styled = map(chr, chain.from_iterable(range(first, last + 1) for first, last in _STYLED))
    forms = {letter: unicodedata.normalize("NFKC", letter) for letter in styled}
    for first, alphabet in _ALPHABETS.items():
        forms |= {chr(first + place): plain for place, plain in enumerate(alphabet)}
    for letter, plain in chain(forms.items(), zip(*_SMALL_CAPITALS, strict=True)):
        if len(plain) == 1 and plain.isascii():
            table[:, ord(letter)] = STYLED, ord(plain)
    for pairs in _LOOK_ALIKES:
        for letter, plain in zip(*pairs, strict=True):
            table[:, ord(letter)] = LOOK_ALIKE, ord(plain)
    return table


_LETTERS = _letter_table()
_TWINS = np.zeros(128, np.uint16)
_TWINS[list(_CYRILLIC_TWINS[1].encode())] = list(map(ord, _CYRILLIC_TWINS[0]))
_TWINS[ord("k")] = ord("к")


@step
def kind_of(code: int) -> int:
    """Which of OTHER to ACCENTED a character is."""
    if code < _LETTERS.shape[1]:
        return int(_LETTERS[0, code])
    return INVISIBLE if 0xE0000 <= code < 0xE1000 else OTHER  # tags and variation selectors


@step
def ascii_form(code: int) -> int:
    """The ASCII character that a STYLED or LOOK_ALIKE one stands for."""
    return int(_LETTERS[1, code])


@step
def cyrillic_twin(code: int) -> int:
    """The Cyrillic letter that can pass for an ASCII or a Greek one, or 0."""
    if is_greek_look_alike(code):
        code = ascii_form(code)
    return int(_TWINS[code]) if code < 128 else 0


@step
def is_greek_look_alike(code: int) -> bool:
    """Whether a character is a Greek letter that can pass for a Latin one."""
    return 0x370 <= code < 0x400 and kind_of(code) == LOOK_ALIKE
