"""What a part's Content-Type, Content-Transfer-Encoding and Content-Disposition say."""

import re
from functools import lru_cache
from urllib.parse import unquote_to_bytes

import msgspec

from streamlearn.mail.mime.charsets import codec_of, recode
from streamlearn.mail.mime.encoded_words import decode_header

_QUOTED = rb'"(?:[^"\\]|\\.?)*+"?'
_COMMENT = re.compile(rb"(%b)|\((?:[^()\\]|\\.|\([^()]*+\))*+\)" % _QUOTED)
_FIRST_WORD = re.compile(rb"""[\s"']*+([^\s;"',/]*+)(?:\s*+(/)\s*+([^\s;"',]*+))?""")
_PARAMETER = re.compile(
    rb"(?<![\w*-])([\w-]++)(?:\*(\d{1,3}))?(\*)?\s*+=\s*+(%b|[^;]*+)" % _QUOTED,
)
_ESCAPE = re.compile(rb'\\([\\"])')
_EQUALS, _OPEN_COMMENT = b"=("
_WANTED = {b"boundary", b"charset", b"delsp", b"filename", b"format", b"name"}


class PartHeaders(msgspec.Struct, frozen=True, gc=False):
    """A MIME part's description. A field is empty where the headers do not give it."""

    media_type: bytes  # in lower case, as are the next two
    charset: bytes
    encoding: bytes
    boundary: bytes
    file_name: bytes
    is_attachment: bool
    splits_words: bool  # format=flowed with delsp=yes: a line that ends in a space goes on
    is_bare_text: bool  # plain text in no encoding, with nothing to note


@lru_cache(maxsize=256)
def parse_part_headers(mime: bytes) -> PartHeaders:
    """Parse the MIME headers that `split_headers` gives. Most mail repeats a few forms of them.

    >>> parse_part_headers(b'content-type: (note) Multipart/Mixed;\\n boundary="a;b"\\n').boundary
    b'a;b'
    """
    lines = mime.replace(b"\n ", b" ").replace(b"\n\t", b"\t").split(b"\n")
    values = dict(line.partition(b":")[::2] for line in lines)
    media_type, parameters = _parse_value(values.get(b"content-type", b""))
    disposition, file_parameters = _parse_value(values.get(b"content-disposition", b""))
    encoding = _parse_value(values.get(b"content-transfer-encoding", b""))[0]
    file_name = file_parameters.get(b"filename") or parameters.get(b"name", b"")
    is_attachment = disposition == b"attachment"
    splits_words = (
        _first_word(parameters.get(b"delsp", b"")) == b"yes"
        and _first_word(parameters.get(b"format", b"")) == b"flowed"
    )
    is_text = media_type in (b"", b"text/plain") and encoding in (b"", b"7bit", b"8bit")
    return PartHeaders(
        media_type,
        _first_word(parameters.get(b"charset", b"")),
        encoding,
        parameters.get(b"boundary", b"").rstrip() if media_type.startswith(b"multipart/") else b"",
        file_name and decode_header(file_name),
        is_attachment,
        splits_words,
        is_text and not (file_name or is_attachment or splits_words),
    )


def _parse_value(value: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    """A header's first word in lower case, and its parameters."""
    if not value:
        return b"", {}
    if _OPEN_COMMENT in value:
        value = _COMMENT.sub(lambda found: found[1] or b" ", value)
    if value.lstrip().startswith(b"=?"):
        value = decode_header(value)
    return _first_word(value), _parameters(value) if _EQUALS in value else {}


def _first_word(value: bytes) -> bytes:
    found = _FIRST_WORD.match(value) if value else None
    return b"".join(found.groups(b"")).lower() if found else b""


def _parameters(header: bytes) -> dict[bytes, bytes]:
    plain: dict[bytes, bytes] = {}
    extended: dict[bytes, dict[int, tuple[bytes, bool]]] = {}
    for name, number, star, value in _PARAMETER.findall(header):
        if (name := name.lower()) not in _WANTED:
            continue
        if value.startswith(b'"'):
            value = value[1:].removesuffix(b'"')
            value = _ESCAPE.sub(rb"\1", value) if b"\\" in value else value
        if number or star:
            extended.setdefault(name, {})[int(number or 0)] = value, bool(star)
        else:
            plain.setdefault(name, value.rstrip())
    for name, pieces in extended.items():
        plain[name] = _join(pieces)
    return plain


def _join(pieces: dict[int, tuple[bytes, bool]]) -> bytes:
    """A parameter in the form of RFC 2231: in numbered pieces, or percent-encoded, or both."""
    charset = joined = b""
    for number, (value, encoded) in sorted(pieces.items()):
        if encoded and number == 0 and value.count(b"'") >= 2:
            charset, _, value = value.split(b"'", 2)
        joined += unquote_to_bytes(value) if encoded else value
    return recode(joined, codec_of(charset[:40])) if charset else joined
