"""Records in a user's own shape: which of their keys hold what, and how their bytes are decoded."""

import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

from streamlearn.errors import InvalidArgumentError, TryAgain, require
from streamlearn.printable import printable

Decoder = Callable[[bytes], Mapping[str, Any] | None]

MAX_KEYS, MAX_KEY_BYTES = 20, 40  # that are shown of a record
TEXT = frozenset(("subject", "body", "text", "html", "raw", "raw_base64"))

_NO_TEXT = frozenset(("id", "sender", "from", "recipients", "to", "user", "label"))
_NAMES = ("id", "body", "subject", "html", "raw", "raw_base64", "sender", "recipients", "user")
_NAMES_OF_FEEDBACK = ("id", "delivery", "user", "label", "source")
_SYNONYMS = {"text": "body", "from": "sender", "to": "recipients"}
_AS_TEXT = frozenset(("id", "body", "subject", "sender", "recipients"))
_FEATURE, _FEEDBACK = "features.", "feedback."
_ABSENT = object()


class NotUnderstood(InvalidArgumentError):
    """A record in which no message was found. `problem` repeats nothing of it."""

    def __init__(self, problem: str, keys: Iterable[object] = ()) -> None:
        shown = (printable(str(key)[:MAX_KEY_BYTES]) for key in islice(keys, MAX_KEYS))
        cut = (key.encode(errors="replace")[:MAX_KEY_BYTES] for key in shown)
        self.problem, self.keys = problem, tuple(key.decode(errors="ignore") for key in cut)
        listed = f"; its keys are {', '.join(map(repr, self.keys))}" if self.keys else ""
        super().__init__(problem + listed)


def check_understood(names: Collection[str], keys: Iterable[object]) -> None:
    """Refuse an object whose message may be under an unknown key. `names` are in lower case."""
    if not TEXT.isdisjoint(names) or _NO_TEXT.issuperset(names):
        return
    if not any(f"{name}.".startswith(_FEATURE) for name in names):
        raise NotUnderstood("the record has no body, text, subject, html, raw or features", keys)


class Fields:
    """Gives the values at some paths of a record the names that streamlearn reads.

    >>> Fields({"body": "comment.text", "sender": "user"}).of(
    ...     {"ID": 7, "user": 12, "comment": {"text": "Hello"}}
    ... )
    {'id': 7, 'body': 'Hello', 'sender': '12'}
    """

    def __init__(self, paths: Mapping[str, str]) -> None:
        self.paths = dict(paths)
        self.has_text = not TEXT.isdisjoint(paths)
        synonyms = {name: other for other, name in _SYNONYMS.items()}
        self._steps = [
            (name, synonyms.get(name), path, path.split(".")) for name, path in paths.items()
        ]

    def of(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The record with lower-case keys. A name whose path it lacks keeps its usual key."""
        fields, found = {str(key).lower(): value for key, value in record.items()}, {}
        for name, synonym, path, steps in self._steps:
            if path in record:  # a key may have dots in it
                root, value = path, record[path]
            else:
                root, value = steps[0], _at(record, steps)
            if value is _ABSENT:
                if isinstance(record.get(root), dict | list):
                    fields.pop(root.lower(), None)
                continue
            fields.pop(root.lower(), None)  # so that it is not also read under its own name
            if synonym:
                fields.pop(synonym, None)
            if type(value) is not str and name in _AS_TEXT:
                value = _as_text(value)
            found[name] = value
        fields |= found
        return fields


def _at(value: Any, steps: list[str]) -> Any:
    for step in steps:
        if type(value) is dict or isinstance(value, Mapping):  # the first test is quicker
            value = value.get(step, _ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return value


def _as_text(value: Any) -> Any:
    if value is None:
        return ""
    return str(value) if isinstance(value, int | float | UUID) else value


class RecordFormat:
    """What `--field` and `--decoder` say of the records of mail and of feedback.

    Each of `fields` is NAME=PATH. A NAME that starts with `feedback.` is for feedback alone.
    """

    def __init__(
        self,
        fields: Iterable[str] = (),
        decoder: Decoder | None = None,
        feedback_decoder: Decoder | None = None,
    ) -> None:
        paths = dict(map(_name_and_path, fields))
        shared = {name: path for name, path in paths.items() if not name.startswith(_FEEDBACK)}
        own = {name.removeprefix(_FEEDBACK): paths[name] for name in paths if name not in shared}
        self.is_mapped = bool(paths)
        self.mail = Fields(shared)
        self.feedback = Fields({n: shared[n] for n in _NAMES_OF_FEEDBACK if n in shared} | own)
        self.decoder, self.feedback_decoder = decoder, feedback_decoder or decoder

    def check_mail(self, fields: Mapping[str, Any], record: Mapping[str, Any]) -> None:
        """Raise `NotUnderstood` unless there is a message in the fields that `mail` gave."""
        if TEXT.isdisjoint(fields):
            if self.mail.has_text:
                raise NotUnderstood("the record has no text where --field says", record)
            check_understood([*(str(key).lower() for key in record), *fields], record)

    def feedback_fields(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A record as feedback. One that names no mail may hold it."""
        fields = self.feedback.of(record)
        if not self.is_mapped:
            return fields
        # In the user's own records, such words as source and owner mean something else.
        kept = {name: fields[name] for name in (*_NAMES_OF_FEEDBACK, "mail") if name in fields}
        if "source" not in self.feedback.paths and str(kept.get("source")).lower() != "auto":
            kept.pop("source", None)
        if self.mail.has_text and not any(map(kept.get, ("id", "delivery", "mail"))):
            mail = self.mail.of(record)
            kept |= {} if TEXT.isdisjoint(mail) else {"id": None, "mail": mail}
        return kept


def _name_and_path(given: str) -> tuple[str, str]:
    name, _, path = (part.strip() for part in given.partition("="))
    require(path, f"--field takes NAME=PATH, as in body=comment.text, and not {given!r}")
    if name.lower().startswith(_FEATURE) and name[len(_FEATURE) :]:
        return _FEATURE + name[len(_FEATURE) :], path
    name = _SYNONYMS.get(name.lower(), name.lower())
    known = [*_NAMES, "label", "features", *(_FEEDBACK + one for one in _NAMES_OF_FEEDBACK)]
    require(name in known, f"--field cannot name {name!r}, only features.NAME, {', '.join(known)}")
    return name, path


PLAIN = RecordFormat()


def decoded(decoder: Decoder, value: bytes) -> Mapping[str, Any] | None:
    """The decoder's object, or None if it declines. It raises `TryAgain` or `NotUnderstood`."""
    try:
        record = decoder(value)
    except TryAgain:
        raise
    except Exception as error:  # its message may quote the record
        raise NotUnderstood(f"the decoder raised {type(error).__name__:.80}") from error
    if record is None or isinstance(record, Mapping):
        return record
    raise NotUnderstood(f"the decoder gave a {type(record).__name__:.80}, not a dict")


def import_decoder(import_path: str) -> Decoder:
    """The function at `MODULE:FUNCTION`. The module may lie in the working folder."""
    sys.path.append(str(Path.cwd()))
    try:
        found: Decoder = pkgutil.resolve_name(import_path)
    except Exception as error:
        problem = f"cannot load the decoder {import_path}: {type(error).__name__}: {error}"
        raise InvalidArgumentError(problem) from error
    require(callable(found), f"the decoder {import_path} is no function: give MODULE:FUNCTION")
    return found
