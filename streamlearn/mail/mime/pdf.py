"""The links of a PDF file. Its text is not read."""

import contextlib
import re
import zlib
from itertools import islice

from streamlearn.mail.calls import as_array, bytes_kernel
from streamlearn.mail.scanning import find_three

MAX_PDFS = 4  # in one mail
MAX_PDF = 128 * 1024  # bytes that are decoded, from both ends of the file
MAX_STREAMS = 16
MAX_UNPACKED = 128 * 1024
MAX_LINKS = 32

# Links lie in dictionaries, and a dictionary is compressed only inside an object stream.
_OBJECT_STREAM = re.compile(rb"/ObjStm.{0,300}?stream\r?\n", re.DOTALL)
_URI = re.compile(
    rb"/URI\s{0,8}(?:\(((?:[^\\)]|\\.){1,512})|<((?:\s{0,2}[0-9A-Fa-f]{2}){1,512}))", re.DOTALL
)
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|\r?\n|(.))", re.DOTALL)


def pdf_links(pdf: bytes) -> bytes:
    """The targets of a PDF's link annotations, with a space after each.

    >>> pdf_links(rb"%PDF-1.4 << /S /URI /URI (https://shop\\056example/) >>")
    b'https://shop.example/ '
    """
    pieces, room = [pdf], MAX_UNPACKED
    at = _find(pdf, b"/ObjStm", 0)
    for _ in range(MAX_STREAMS):
        if at < 0 or room <= 0:
            break
        if stream := _OBJECT_STREAM.match(pdf, at):
            with contextlib.suppress(zlib.error):  # encrypted, or cut with the file's middle
                pieces.append(zlib.decompressobj().decompress(pdf[stream.end() :], room))
                room -= len(pieces[-1])
        at = _find(pdf, b"/ObjStm", at + 1)
    links = (link for piece in pieces for link in _URI.finditer(piece, _skip(piece, b"/URI", 0)))
    return b"".join(_target(link) + b" " for link in islice(links, MAX_LINKS))


def _find(data: bytes, word: bytes, at: int) -> int:
    return data.find(word, _skip(data, word, at))


@bytes_kernel
def _skip(data: bytes, word: bytes, at: int) -> int:
    """The next place with the word's first three bytes. Python's searches take ten times longer."""
    return find_three(as_array(data), at, word[0], word[1], word[2], word[0])


def _target(link: re.Match[bytes]) -> bytes:
    if link[2]:
        return bytes.fromhex(link[2].decode())
    return _ESCAPE.sub(_unescaped, link[1], count=100)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if escape[1] else escape[2] or b""
