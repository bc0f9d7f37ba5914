"""What an attachment really is, whatever its media type says, and the text in the simple kinds."""

import re
from enum import Enum, auto

from streamlearn.mail.mime.charsets import in_utf8
from streamlearn.mail.mime.headers import split_headers
from streamlearn.mail.mime.storage import as_sent

MAX_CHUNKS = 100  # of a signed message's content


class Kind(Enum):
    """The kinds of content that can be read."""

    TEXT = auto()
    HTML = auto()  # and SVG
    CALENDAR = auto()
    MESSAGE = auto()
    SIGNED = auto()  # an S/MIME signature with the message inside it
    PDF = auto()


def _kinds(names: dict[Kind, bytes]) -> dict[bytes, Kind]:
    return {name: kind for kind, listed in names.items() for name in listed.split()}


_BY_TYPE = _kinds(
    {
        Kind.HTML: b"text/html application/xhtml+xml image/svg+xml",
        Kind.CALENDAR: b"text/calendar text/x-vcalendar application/ics",
        Kind.MESSAGE: b"message/rfc822 message/global message/news",
    }
)
_BY_EXTENSION = _kinds(
    {
        Kind.TEXT: b"txt",
        Kind.HTML: b"htm html shtm shtml xht xhtml hta svg",
        Kind.CALENDAR: b"ics ical vcs",
        Kind.MESSAGE: b"eml mht mhtml",
    }
)
_PAGE_START = re.compile(
    rb"(?:\s|<!--.*?-->|<\?xml[^>]*>)*+<(?:!doctype\s+(?:html|svg)|html|head|body|svg|script|meta"
    rb"|style|title|div|table|form|center|span|font|img|br|h[1-6]|[abp])[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
# The object identifiers of PKCS #7, for signed data and for the plain data inside it.
_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_PLAIN_DATA = bytes.fromhex("06092a864886f70d010701")
_EXPLICIT, _OCTETS, _CHUNKED_OCTETS = 0xA0, 0x04, 0x24

_FOLD = re.compile(rb"\n[ \t]")
_PROPERTY = rb'\n(?i:%b)(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)'
_CALENDAR_TEXT = re.compile(_PROPERTY % b"summary|description|location|comment|url")
_CALENDAR_PAGE = re.compile(_PROPERTY % b"x-alt-desc")
_CALENDAR_LINKS = re.compile(_PROPERTY % b"attach|conference")
_CALENDAR_ESCAPES = [(b"\\\\", b"\0"), (b"\\n", b"\n"), (b"\\N", b"\n"), (b"\\,", b",")]
_CALENDAR_ESCAPES += [(b"\\;", b";"), (b"\0", b"\\")]


def declared_kind(media_type: bytes, file_name: bytes) -> Kind | None:
    """The kind that a part's media type or file name gives. A saved file opens by its name."""
    kind = _BY_TYPE.get(media_type)
    if file_name and not kind:
        kind = _BY_EXTENSION.get(file_name.rstrip(b". ").rpartition(b".")[2].lower())
    if kind or (b"/" in media_type and not media_type.startswith(b"text/")):
        return kind
    return Kind.HTML if b"html" in media_type else Kind.TEXT


def sniffed_kind(start: bytes) -> Kind | None:
    """The kind that the first bytes of a file give.

    >>> sniffed_kind(b"<!DOCTYPE html><p>Hello"), sniffed_kind(b"GIF89a")
    (<Kind.HTML: 2>, None)
    """
    if b"%PDF-" in start:
        return Kind.PDF
    if _SIGNED_DATA in start[:32]:
        return Kind.SIGNED
    text = as_sent(in_utf8(start, b"utf-8"))  # it may be in UTF-16
    if _PAGE_START.match(text):
        return Kind.HTML
    if text.lstrip()[:15].upper() == b"BEGIN:VCALENDAR":
        return Kind.CALENDAR
    return Kind.MESSAGE if split_headers(text)[0][4] else None


def unfold_calendar(calendar: bytes) -> bytes:
    """Join an iCalendar file's folded lines. A fold may lie inside a character."""
    return _FOLD.sub(b"", calendar.replace(b"\r", b""))


def read_calendar(calendar: bytes) -> tuple[bytes, bytes, bytes]:
    """The text, the HTML and the links of an unfolded iCalendar file."""
    found = []
    for properties in _CALENDAR_TEXT, _CALENDAR_PAGE, _CALENDAR_LINKS:
        text = b"\n".join(properties.findall(calendar))
        for escaped, plain in _CALENDAR_ESCAPES:
            text = text.replace(escaped, plain)
        found.append(text)
    return found[0], found[1], found[2]


def signed_content(signed: bytes) -> bytes:
    """The message inside S/MIME signed data, or b"" if it is detached. Nothing is verified."""
    at = signed.find(_PLAIN_DATA, 0, 1024)
    if at < 0:
        return b""
    at += len(_PLAIN_DATA)
    chunks = []
    for _ in range(MAX_CHUNKS):
        if at + 2 > len(signed) or signed[at] not in (_EXPLICIT, _OCTETS, _CHUNKED_OCTETS):
            break
        tag, length, at = signed[at], signed[at + 1], at + 2
        if length >= 0x80:  # the rest of this byte counts the bytes of the length
            length, at = int.from_bytes(signed[at : at + length - 0x80]), at + length - 0x80
        if tag == _OCTETS:
            chunks.append(signed[at : at + length])
            at += length
        elif chunks:  # the certificates follow, under the same tag as the content
            break
    return b"".join(chunks)
