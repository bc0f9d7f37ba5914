"""A mail in any of its forms becomes a `Mail`."""

import base64
import re
from collections.abc import Mapping, Sequence
from email.message import Message
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from streamlearn.mail.body import MAX_PARSED, Body
from streamlearn.mail.excerpt import write_excerpt
from streamlearn.mail.header_scan import MAX_VALUE
from streamlearn.mail.headers import readable, split_headers, untagged
from streamlearn.mail.text import unmasked

_QUOTED_FROM = re.compile(rb"(?m)^>++(?=From )")


class Mail(msgspec.Struct, frozen=True):
    """What is kept of a mail. None of it depends on how the mail was stored."""

    excerpt: bytes
    message_id: str | None
    fingerprint: int  # signed 64 bits; equal for copies with the same sender, subject and body
    refused: str | None  # why some of it was read as raw bytes


def read_mail(mail: bytes | str | Message | Mapping[str, Any] | Mail) -> Mail:
    """Read a mail. Any bytes or text will do; a mapping with no usable field is a ValueError.

    >>> read_mail(b"Subject: Lunch\\r\\nStatus: RO\\r\\n\\r\\nAt noon?").excerpt.split(b"\\0")
    [b'subject: Lunch\\n', b'At noon?', b'', b'']
    """
    if isinstance(mail, bytes):
        return _read_bytes(mail)
    if isinstance(mail, Mail):
        return mail
    if isinstance(mail, str):
        return _read_bytes(_encoded(mail))
    if isinstance(mail, Message):
        return _read_bytes(mail.as_bytes(policy=mail.policy.clone(max_line_length=None)))
    if isinstance(mail, Mapping):
        return _read_fields(mail)
    raise TypeError(f"a mail is bytes, str, an EmailMessage or a dict, not {type(mail).__name__}")


def read_mails(raws: Sequence[bytes]) -> list[Mail]:
    """Read many raw mails."""
    return list(map(_read_bytes, raws))


def _read_bytes(raw: bytes) -> Mail:
    if b"\r" in raw:
        raw = raw.translate(None, b"\r")
    raw = raw.removeprefix(b"\xef\xbb\xbf")
    sender, subject, message_id, lines, mime, start = split_headers(raw)
    content = raw[start:].rstrip()
    if b">From " in content:
        content = _QUOTED_FROM.sub(b"", content)
    body = Body()
    body.add(mime, content)
    return _mail(sender, subject, lines, body, content, message_id)


def _read_fields(fields: Mapping[str, Any]) -> Mail:
    if (raw := _field(fields, "raw")) is not None:
        return _read_bytes(raw)
    if (raw := _field(fields, "raw_base64")) is not None:
        try:
            return _read_bytes(base64.b64decode(b"".join(raw.split()), validate=True))
        except ValueError:
            raise ValueError("raw_base64 is not valid base64") from None
    found = [_field(fields, *names) for names in _FIELD_NAMES]
    if found.count(None) == len(found):
        raise ValueError("a mail needs raw, raw_base64, sender, recipients, subject, body or html")
    sender, recipients, subject, text, html = (value or b"" for value in found)
    body = Body()
    body.add_text(text[:MAX_PARSED], is_html=False)
    if html:
        body.add_text(html[:MAX_PARSED], is_html=True)
    lines = b"to: %b\n" % unmasked(readable(recipients))[0][:MAX_VALUE] if recipients else b""
    return _mail(sender, subject, lines, body, (text + html).replace(b"\r", b"").rstrip(), b"")


_FIELD_NAMES = [("sender", "from"), ("recipients", "to"), ("subject",), ("body", "text"), ("html",)]


def _field(fields: Mapping[str, Any], *names: str) -> bytes | None:
    for name in names:
        value = fields.get(name)
        if isinstance(value, str):
            return _encoded(value)
        if isinstance(value, bytes):
            return value
        if "to" in names and isinstance(value, list | tuple):
            if not all(isinstance(address, str) for address in value):
                raise ValueError(f"{name} must be text or a list of texts")
            return _encoded(", ".join(value))
        if value is not None:
            raise ValueError(f"{name} must be text")
    return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _mail(
    sender: bytes, subject: bytes, lines: bytes, body: Body, content: bytes, message_id: bytes
) -> Mail:
    sender, subject = readable(sender), untagged(readable(subject))
    digest = xxh3_64_intdigest(content, xxh3_64_intdigest(b"%b\n%b" % (sender, subject)))
    message_id = message_id.strip()
    return Mail(
        write_excerpt(sender, subject, lines, body),
        message_id.decode(errors="replace") if message_id.strip(b"<> ") else None,
        digest - (1 << 63),
        body.refused,
    )
