"""A mail in any of its forms becomes a `Mail`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.message import Message
from typing import Any

import pybase64
from xxhash import xxh3_64_intdigest

from streamlearn.mail.excerpt import Excerpt, Mail
from streamlearn.mail.excerpt_writing import write_excerpt
from streamlearn.mail.gateways.ignored import without_headers
from streamlearn.mail.gateways.subject_tags import untagged
from streamlearn.mail.given_features import given_features
from streamlearn.mail.mapping import check_understood
from streamlearn.mail.messages import message_bytes
from streamlearn.mail.mime.body import Body
from streamlearn.mail.mime.encoded_words import decode_and_identify
from streamlearn.mail.mime.headers import Headers, split_headers
from streamlearn.mail.mime.storage import as_sent

_FIELD_NAMES = [("sender", "from"), ("recipients", "to"), ("subject",), ("body", "text"), ("html",)]
_BRACKETED, _COMMENT = re.compile(rb"<[^<>]*>"), re.compile(rb"\([^()]*\)")
_OPEN_COMMENT = ord("(")


def read_mail(
    mail: bytes | str | Message | Mapping[str, Any] | Mail,
    ignored_headers: frozenset[str] = frozenset(),
) -> Mail:
    """Read a mail. Any bytes or text will do; a mapping with no usable field is a ValueError.

    Headers in `ignored_headers` are not read, and so leave their room in the excerpt to others.

    >>> read_mail(b"Subject: Lunch\\r\\nStatus: RO\\r\\n\\r\\nAt noon?").excerpt.sections[:2]
    (b'subject: Lunch\\n', b'At noon?')
    """
    if isinstance(mail, bytes):
        return _read_bytes(mail, ignored_headers)
    if isinstance(mail, Mail):
        return mail
    if isinstance(mail, str):
        return _read_bytes(_encoded(mail), ignored_headers)
    if isinstance(mail, Message):
        return _read_bytes(message_bytes(mail), ignored_headers)
    if isinstance(mail, Mapping):
        return _read_mapping(mail, ignored_headers)
    raise TypeError(f"a mail is bytes, str, an EmailMessage or a dict, not {type(mail).__name__}")


def read_mails(raws: Sequence[bytes]) -> list[Mail]:
    """Read each of many raw mails, as `read_mail` does."""
    return list(map(_read_bytes, raws))


def read_excerpt(raw: bytes, ignored_headers: frozenset[str] = frozenset()) -> Excerpt:
    """The excerpt that `read_mail` gives, without the work of identifying the mail."""
    headers, body, _, _, _ = _parsed(raw, ignored_headers)
    return _excerpt_and_keys(headers, body)[0]


def _read_bytes(raw: bytes, ignored_headers: frozenset[str] = frozenset()) -> Mail:
    headers, body, raw, start, end = _parsed(raw, ignored_headers)
    return _mail(headers, body, memoryview(raw)[start:end])


def _parsed(raw: bytes, ignored_headers: frozenset[str]) -> tuple[Headers, Body, bytes, int, int]:
    """The headers and the body; then the mail as it was sent, and where its body lies in that."""
    raw = without_headers(as_sent(raw), ignored_headers) if ignored_headers else as_sent(raw)
    headers, start, end = split_headers(raw)
    body = Body()
    body.add(headers[3], raw, start, end)
    return headers, body, raw, start, end


def _excerpt_and_keys(headers: Headers, body: Body) -> tuple[Excerpt, bytes, bytes]:
    """The excerpt, and From and Subject in the form that goes into a fingerprint."""
    sender, subject, _, _, lines, are_plain = headers
    if are_plain:
        return write_excerpt(sender, subject, lines, body), sender, subject
    sender, sender_key = decode_and_identify(sender, body.charset)
    tagged, subject_key = decode_and_identify(subject, body.charset)
    subject = untagged(tagged)
    subject_key = subject if subject_key == tagged else untagged(subject_key)
    return write_excerpt(sender, subject, lines, body), sender_key, subject_key


def _mail(headers: Headers, body: Body, whole_body: bytes | memoryview) -> Mail:
    excerpt, sender, subject = _excerpt_and_keys(headers, body)
    digest = xxh3_64_intdigest(whole_body, xxh3_64_intdigest(sender + b"\n" + subject))
    if _OPEN_COMMENT in (message_id := headers[2]):
        message_id = _without_comments(message_id)
    return Mail(
        excerpt,
        message_id.decode("utf-8", "replace") if message_id.strip(b"<> ") else None,
        digest - (1 << 63),
        body.refused,
    )


def _without_comments(message_id: bytes) -> bytes:
    if message_id.startswith(b"<") and message_id.endswith(b">"):
        return message_id
    bracketed = _BRACKETED.search(message_id)
    return bracketed[0] if bracketed else _COMMENT.sub(b"", message_id).strip()


def _read_mapping(given: Mapping[str, Any], ignored_headers: frozenset[str]) -> Mail:
    fields = {str(name).lower(): value for name, value in given.items()}
    check_understood(fields, given)
    if "features" not in "".join(fields) or not (features := given_features(given)):
        return _read_fields(fields, ignored_headers)
    mail = _read_fields(fields | {"html": fields.get("html") or ""}, ignored_headers)
    fingerprint = mail.fingerprint
    # A raw mail is found again from its copy in a mailbox, which has no features.
    if fields.get("raw") is None and fields.get("raw_base64") is None:
        fingerprint = xxh3_64_intdigest(features, fingerprint + (1 << 63)) - (1 << 63)
    return Mail(mail.excerpt.with_features(features), mail.message_id, fingerprint, mail.refused)


def _read_fields(fields: Mapping[str, Any], ignored_headers: frozenset[str]) -> Mail:
    if (raw := _field(fields, "raw")) is not None:
        return _read_bytes(raw, ignored_headers)
    if (encoded := fields.get("raw_base64")) is not None:
        return _read_bytes(_from_base64(encoded), ignored_headers)
    found = [_field(fields, *names) for names in _FIELD_NAMES]
    if found.count(None) == len(found):
        raise ValueError("a mail needs raw, raw_base64, sender, recipients, subject, body or html")
    sender, recipients, subject, text, html = (value or b"" for value in found)
    lines = b"".join(
        b"%b: %b\n" % (name, value.replace(b"\n", b" "))
        for name, value in ((b"from", sender), (b"to", recipients), (b"subject", subject))
        if value
    )
    text, html = as_sent(text).rstrip(), as_sent(html).rstrip()
    body = Body()
    body.add(b"", text, 0, len(text))
    if html:
        body.add(b"content-type: text/html", html, 0, len(html))
    return _mail(split_headers(lines)[0], body, text + html)


def _from_base64(text: object) -> bytes:
    """Decode the field `raw_base64`, in which blanks and needless padding do no harm."""
    if not isinstance(text, str | bytes):
        raise ValueError("raw_base64 must be text")
    with suppress(ValueError):  # tidying would copy a large mail several times
        return pybase64.b64decode(text, validate=True)
    tidy = (_encoded(text) if isinstance(text, str) else text).translate(None, b" \t\n\r\v\f")
    digits = tidy.rstrip(b"=")
    try:
        return pybase64.b64decode(tidy if len(digits) % 4 else digits, validate=True)
    except ValueError:
        raise ValueError("raw_base64 is not valid base64") from None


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
    return text.encode(errors="replace")  # JSON allows lone surrogates
