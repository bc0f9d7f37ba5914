"""From the charsets of mail to UTF-8."""

import codecs
import re
from collections.abc import Callable
from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache

import webencodings

_DEFAULT = "cp1252"
_CODE_PAGE = re.compile(r"(?:x-)?(?:cp|ms|windows)[-_]?(\d+)")
# Mail programs write characters that only these larger sets hold.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Python's table also names transformations, and a codec that differs between machines.
_CHARSETS = {
    alias: codec
    for alias, codec in (aliases | {codec: codec for codec in aliases.values()}).items()
    if not codec.endswith(("_codec", "rot_13", "mbcs"))
}
# Text in these can be valid UTF-8 and mean something else.
_UNLIKE_UTF8 = ("iso2022", "hz", "utf_7", "utf_16", "utf_32")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_DECLARATION = re.compile(rb"""(?i:charset|encoding)\s{0,8}=[\s"']{0,8}([\w.:-]{1,40})""")


@lru_cache(maxsize=256)
def codec_of(charset: bytes) -> str:
    """Python's codec for a charset's name: by the browsers' table, else by Python's own.

    >>> [codec_of(name) for name in (b"Shift_JIS", b"windows-949", b"UTF-7", b"made-up")]
    ['cp932', 'cp949', 'utf_7', 'cp1252']
    """
    name = charset.decode("latin-1").lower()
    if page := _CODE_PAGE.fullmatch(name):
        name = _CHARSETS.get(page[1], f"windows-{page[1]}")
    known = webencodings.lookup(name)
    if known and known.name not in ("replacement", "x-user-defined"):
        codec = normalize_encoding(known.codec_info.name)
    else:
        codec = _CHARSETS.get(normalize_encoding(name), _DEFAULT)
    return _SUPERSETS.get(codec, codec)


def recode(text: bytes, codec: str) -> bytes:
    """Recode `text` to UTF-8. What the codec cannot read becomes a replacement character."""
    # Browsers read the gaps in Windows' tables as control characters, which show nothing.
    errors = "ignore" if codec.startswith("cp125") else "replace"
    return text.decode(codec, errors).encode(errors="replace")


def in_utf8(text: bytes, charset: bytes, cut: Callable[[bytes], bytes] = bytes) -> bytes:
    """Recode a part's text to UTF-8 from `charset`, which is empty if none was named.

    Valid UTF-8 stays as it is, whatever its label: a mail given as str has been recoded already.
    Any other text goes through `cut` first, which may shorten it.
    """
    if text.isascii() and not _is_unlike_utf8(charset):
        return text
    codec = "utf_16" if text.startswith(_UTF16_MARKS) else codec_of(charset)
    if codec == "utf_8" or (not codec.startswith(_UNLIKE_UTF8) and _is_utf8(text)):
        return text
    return recode(cut(text), codec)


def header_in_utf8(value: bytes, charset: bytes) -> bytes:
    """Recode a header that holds raw 8-bit bytes, which are in the charset of the mail's text."""
    return in_utf8(value, b"" if _is_unlike_utf8(charset) else charset)


def declared_charset(page: bytes) -> bytes:
    """The charset that HTML or XML names near its start, or b""."""
    found = _DECLARATION.search(page, 0, 1024)
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    return found[1] if found and not codec_of(found[1]).startswith("utf_16") else b""


@lru_cache(maxsize=256)
def _is_unlike_utf8(charset: bytes) -> bool:
    return codec_of(charset).startswith(_UNLIKE_UTF8)


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True
