"""What comes in: emails and feedback, from the bytes of a record to their meaning."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import pybase64

import streamlearn.mail as reading  # which loads numba only once a mail is read
from streamlearn.engine.headers import HEAD_BYTES, evidence_of, header_block, stamped_delivery
from streamlearn.journal.ids import IdSource, clean_id, hash_id, split_delivery
from streamlearn.labels import KNOWN_LABELS, parse_label
from streamlearn.mail import Mail
from streamlearn.mail.given_features import InvalidFeatures, without_features
from streamlearn.mail.mapping import PLAIN, Decoder, NotUnderstood, RecordFormat, decoded
from streamlearn.usernames import checked_user, user_name

RETRACT = "retract"
GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# Decoded, a record full of empty lists would take twenty times its size.
MAX_JSON_TOKENS = 200_000
_next_sign = re.compile(rb"\S").search
_string = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL).finditer
starts_as_object = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{").match
# A zero and a schema's number in four bytes. Text in UTF-16 and a run of zeros are not that.
_is_framed = re.compile(rb"\0\0(?!\0\0\0)...", re.DOTALL).match


class Email(NamedTuple):
    """A mail to score, and the id by which labels will name it."""

    id: str
    mail: Mail
    problem: str | None = None  # what was wrong with its record, whose bytes are scored anyway
    prefers_key: bool = False  # whether its record's key, if there is one, replaces `id`
    evidence: bytes = b""  # the headers that an allow rule checks
    user: str | None = None  # whom it is for
    queue_id: str | None = None  # the mail server's name for it
    is_gtube: bool = False  # whether it holds the standard test string, and so is spam
    # Whether our first pass removed forged Authentication-Results; None where there is no such pass
    cleaned: bool | None = None
    head: bytes = b""  # its raw headers if a mail server gave it, to tell whether it is a reply
    recipients: tuple[str, ...] = ()  # of the envelope, where they are known
    # The keys of a record in which no message was found; None for any other
    not_understood: tuple[str, ...] | None = None

    def id_given(self, key: str | None) -> str:
        """The mail's id, once its record's key is known."""
        return key if self.prefers_key and key else self.id


class Feedback(NamedTuple):
    """A label, and which mail it is for: one with this delivery, one with this id, or `mail`.

    True is spam, and None retracts. A `mail` finds a served copy by its fingerprint, or else is
    learned itself.
    """

    value: bool | None
    id: str | None = None
    delivery: str | None = None
    mail: Mail | None = None
    automatic: bool = False
    user: str | None = None  # who gives it
    stamp: str | None = None  # the delivery that `mail` claims in its headers
    request: int = 0  # asks for its outcome
    owner: str | None = None  # whose mail `mail` is, for `forget`, if no user gives the label

    def with_key(self, key: str | None) -> "Feedback":
        """The same, with its record's key as the id if it has none."""
        return self if self.id else self._replace(id=key)


def _has_too_many_tokens(value: bytes) -> bool:
    at = 0
    for _ in range(MAX_JSON_TOKENS + 1):
        if not (sign := _next_sign(value, at)):
            return False
        at = sign.end()
        if sign[0] == b'"':  # a plain search passes a long string ten times as fast as the pattern
            at = value.find(b'"', at) + 1 or len(value)
            if value[at - 2 : at] == b'\\"':
                at = next(_string(value, sign.start())).end()
    return True


def _decoded_json(value: bytes) -> Any:
    try:
        return msgspec.json.decode(value)
    except ValueError:  # only Python's slower decoder takes the lone surrogates of real mail
        return json.loads(value)


def _json_object(value: bytes) -> dict[str, Any]:
    if len(value) > MAX_JSON_TOKENS and _has_too_many_tokens(value):
        raise ValueError(f"JSON of more than {MAX_JSON_TOKENS:,} strings, digits and signs")
    try:
        fields: dict[str, Any] = _decoded_json(value)
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None
    return fields


def _object_in(value: bytes, decoder: Decoder | None) -> Mapping[str, Any] | None:
    """The object that a record holds, or None if it is raw mail or a bare label."""
    if decoder and value and (record := decoded(decoder, value)) is not None:
        return record
    if starts_as_object(value):
        return _json_object(value)
    if _is_framed(value):
        raise NotUnderstood("the record is in a schema registry's framing, and needs a --decoder")
    return None


def _head(fields: dict[str, Any]) -> bytes:
    """The start of the raw mail in a JSON object that `read_mail` has accepted."""
    fields = {name.lower(): field for name, field in fields.items()}
    if (raw := fields.get("raw")) is not None:
        head = raw[:HEAD_BYTES]
        return head if isinstance(head, bytes) else head.encode(errors="replace")
    start = (fields.get("raw_base64") or "")[:HEAD_BYTES]
    with suppress(ValueError):  # removing blanks takes ten times as long as decoding
        return pybase64.b64decode(start, validate=True)
    start = "".join(start.split())
    return pybase64.b64decode(start[: len(start) // 4 * 4])


def raw_email(
    raw: bytes,
    user: str | None = None,
    queue_id: str | None = None,
    ignored_headers: frozenset[str] = frozenset(),
) -> Email:
    """Read a mail as a mail server hands it over. Its id is its Message-ID, or else its hash."""
    mail = reading.read_mail(raw, ignored_headers)
    name, is_gtube = clean_id(mail.message_id) or hash_id(raw), raw.find(GTUBE, 0, HEAD_BYTES) >= 0
    known = evidence_of(raw), user_name(user), queue_id, is_gtube
    return Email(name, mail, None, False, *known, head=header_block(raw))


def read_email(
    value: bytes | None,
    id_source: IdSource = "auto",
    ignored_headers: frozenset[str] = frozenset(),
    records: RecordFormat = PLAIN,
) -> Email:
    """Read a raw mail or an object. Whatever the bytes are, they give a mail to score.

    Only a decoder's `TryAgain` is raised.
    """
    problem = None if value else "the record has no value"
    value, head = value or b"", b""
    json_id = user = keys = record = None
    try:
        if (record := _object_in(value, records.decoder)) is None:
            mail, head = reading.read_mail(value, ignored_headers), value
        else:
            fields = records.mail.of(record)
            json_id = clean_id(fields.get("id")) if id_source in ("auto", "json") else None
            records.check_mail(fields, record)
            try:
                mail = reading.read_mail(fields, ignored_headers)
            except InvalidFeatures as error:
                problem = str(error)
                mail = reading.read_mail(without_features(fields), ignored_headers)
            if "raw" in fields or "raw_base64" in fields:
                head = _head(fields)
            user = user_name(fields.get("user"))
    except NotUnderstood as error:
        mail, problem, keys = reading.read_mail(b""), error.problem, error.keys
    except ValueError as error:
        problem = str(error)
        if record and (records.decoder or records.is_mapped):  # its bytes are no text to score
            keys = NotUnderstood(problem, record).keys
        mail = reading.read_mail(value if keys is None else b"")
    name = json_id or (clean_id(mail.message_id) if id_source in ("auto", "message-id") else None)
    prefers_key = id_source in ("auto", "key") and not json_id
    evidence = evidence_of(head)
    return Email(
        name or hash_id(value), mail, problem, prefers_key, evidence, user, not_understood=keys
    )


def mail_feedback(value: bool | None, raw: bytes, user: str | None = None) -> Feedback:
    """A label that comes with its raw mail."""
    return Feedback(
        value, mail=reading.read_mail(raw), user=user_name(user), stamp=stamped_delivery(raw)
    )


def read_label(word: object) -> bool | None:
    """True for spam, False for ham, and None for a retraction."""
    if isinstance(word, str) and word.strip().strip('"').lower() == RETRACT:
        return None
    try:
        return parse_label(word)
    except ValueError:
        raise ValueError(f"the label is neither {KNOWN_LABELS} nor {RETRACT}") from None


def read_feedback(value: bytes | None, records: RecordFormat = PLAIN) -> Feedback:
    """Read a bare label or an object. A ValueError repeats none of its values."""
    if (record := _object_in(value or b"", records.feedback_decoder)) is not None:
        fields = records.feedback_fields(record)
        if "label" not in fields:
            raise NotUnderstood("the record has no label", record)
    else:
        fields = {"label": (value or b"").decode("utf-8-sig", "replace")}
    label = read_label(fields.get("label"))
    source = str(fields.get("source") or "user").lower()
    if source not in ("user", "auto"):
        raise ValueError("the source is neither user nor auto")
    request = fields.get("request") or 0
    if type(request) is not int or not 0 <= request < 2**63:
        raise ValueError("the request is not a whole number of up to 63 bits")
    user = checked_user(fields.get("user"))
    name = delivery = mail = stamp = None
    if fields.get("delivery") is not None:
        split_delivery(delivery := str(fields["delivery"]))
    elif fields.get("id") is None and isinstance(fields.get("mail"), dict):
        mail, stamp = reading.read_mail(fields["mail"]), stamped_delivery(_head(fields["mail"]))
    else:
        name = clean_id(fields.get("id"))
    owner = checked_user(fields.get("owner"))
    return Feedback(label, name, delivery, mail, source == "auto", user, stamp, request, owner)
