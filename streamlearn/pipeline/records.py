"""The records that come in: emails and feedback, from bytes to meaning."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

from streamlearn.mail import Mail, read_mail, read_mails
from streamlearn.pipeline.ids import IdSource, clean_id, hashed, key_of, partition_key
from streamlearn.pipeline.journal import BY_ID, Label

LABELS = {
    **dict.fromkeys(("spam", "true", "1"), True),
    **dict.fromkeys(("ham", "false", "0"), False),
    "retract": None,
}
# Decoded, a record full of empty lists would take twenty times its size.
MAX_JSON_TOKENS = 200_000
_json_tokens = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|\S', re.DOTALL).finditer
_starts_as_object = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{").match
delivery_parts = re.compile(r"([\w.-]+)/(\d{1,9})/(\d{1,18})", re.ASCII).fullmatch


class Record(Protocol):
    """A record of a topic, as Kafka's clients give it."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class Email(NamedTuple):
    id: str
    mail: Mail
    problem: str | None  # what was wrong with the record; it is scored from its bytes all the same


class Feedback(NamedTuple):
    label: Label
    lesson: Mail | None  # a mail that came with its label, to be learned but never served


def _json_object(value: bytes) -> dict[str, Any]:
    tokens = islice(_json_tokens(value), MAX_JSON_TOKENS, None)
    if len(value) > MAX_JSON_TOKENS and next(tokens, None):
        raise ValueError(f"JSON of more than {MAX_JSON_TOKENS:,} strings, digits and signs")
    # Python's own decoder, since it takes the lone surrogates that real mail leaves in JSON.
    try:
        fields: dict[str, Any] = json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None
    return {name.lower(): field for name, field in fields.items()}


def _email(key: bytes | None, value: bytes | None, mail: Mail | None, id_source: IdSource) -> Email:
    fields: dict[str, Any] = {}
    problem = None if value else "the record has no value"
    value = value or b""
    if mail is None:
        try:
            fields = _json_object(value)
            mail = read_mail(fields)
        except ValueError as error:
            mail, problem = read_mail(value), str(error)
    if id_source == "auto":
        name = clean_id(fields.get("id")) or clean_id(key) or clean_id(mail.message_id)
    else:
        named = {"json": fields.get("id"), "key": key, "message-id": mail.message_id}
        name = clean_id(named.get(id_source))
    return Email(name or hashed(value), mail, problem)


def read_emails(
    records: Sequence[tuple[bytes | None, bytes | None]], id_source: IdSource
) -> list[Email]:
    """One Email for each (key, value), whatever they hold."""
    values = [value or b"" for _, value in records]
    is_json = [_starts_as_object(value) for value in values]
    raw = iter(read_mails([v for v, wrapped in zip(values, is_json, strict=True) if not wrapped]))
    return [
        _email(key, value, None if wrapped else next(raw), id_source)
        for (key, value), wrapped in zip(records, is_json, strict=True)
    ]


def _label_value(word: object) -> bool | None:
    if isinstance(word, float) and word.is_integer():
        word = int(word)
    spelled = str(word).strip().strip('"').lower() if isinstance(word, str | int) else ""
    if spelled not in LABELS:
        raise ValueError("the label is none of spam, ham, true, false, 1, 0 and retract")
    return LABELS[spelled]


def read_feedback(key: bytes | None, value: bytes | None) -> Feedback:
    """The meaning of a feedback record, or a ValueError that repeats none of its content."""
    if value and _starts_as_object(value):
        fields = _json_object(value)
    else:
        fields = {"label": (value or b"").decode("utf-8-sig", "replace")}
    label = _label_value(fields.get("label"))
    source = str(fields.get("source") or "user").lower()
    if source not in ("user", "auto"):
        raise ValueError("the source is neither user nor auto")
    automatic = source == "auto"

    if fields.get("delivery") is not None:
        if not (parts := delivery_parts(str(fields["delivery"]))):
            raise ValueError("the delivery is not TOPIC/PARTITION/OFFSET")
        partition = partition_key(parts[1], int(parts[2]))
        return Feedback(Label(partition, int(parts[3]), label, automatic), None)
    if fields.get("id") is None and isinstance(fields.get("mail"), dict):
        lesson = read_mail(fields["mail"])
        return Feedback(Label(lesson_key(lesson), BY_ID, label, automatic), lesson)
    if name := clean_id(fields.get("id")) or clean_id(key):
        return Feedback(Label(key_of(name), BY_ID, label, automatic), None)
    raise ValueError("the record names no mail: it needs an id, a delivery or a key")


def lesson_key(mail: Mail) -> int:
    return key_of(f"lesson:{mail.fingerprint}")
