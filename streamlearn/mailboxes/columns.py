"""Which column of a table, or key of a JSON object, holds what."""

import base64
import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.mail import read_mail
from streamlearn.mail.given_features import PREFIX, given_features
from streamlearn.mail.mapping import TEXT
from streamlearn.mailboxes.label_words import Row, listed, plain_label, usual_label
from streamlearn.mailboxes.warnings import Warnings

_NAMES = {
    "label": ("label", "class", "category", "target", "spam", "is_spam", "spam/ham", "type"),
    "body": ("text", "body", "message", "content", "sms", "email", "email_text"),
    "subject": ("subject",),
    "sender": ("sender", "from"),
    "recipients": ("recipients", "to"),
    "html": ("html",),
    "raw": ("raw",),
    "raw_base64": ("raw_base64",),
}
_OTHER_TEXTS = ("comment", "comment_text", "comment_body", "review_text", "tweet", "tweet_text")
_OPTIONS = {"label": "--label-column", "body": "--text-column"}
_QUALIFIER = re.compile(r"^(?:e-?mail|mail|message|msg|sms)[_-]?(?=[a-z])")  # as in "Email Type"
# No leading zeros or plus signs, so that postal codes and telephone numbers stay text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_WITH_SEPARATORS = re.compile(
    r"-?[0-9]+(?:\.[0-9]{3})*(?:,[0-9]+)+(?:\.[0-9]+)?"
    r"|-?[1-9][0-9]{0,2}(?:[\s'\u2019][0-9]{3})+(?:[.,][0-9]+)?"
)
_WORDS = {"true": True, "false": False, "": None, "nan": None}


@dataclasses.dataclass(frozen=True)
class Columns:
    """The user's choice of columns, each a name or a number from 1, and of the labels of spam."""

    label: str | None = None
    text: str | None = None
    spam_labels: Sequence[str] = ()
    features: Sequence[str] = ()
    paths: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of --field, by name

    def is_label(self, cell: str) -> bool:
        """Tell whether a cell holds a usual word for spam or ham, or one of `spam_labels`."""
        named = map(plain_label, self.spam_labels)
        return usual_label(cell) is not None or plain_label(cell) in named

    def find(self, header: Sequence[str], place: str) -> dict[str, int] | None:
        """Return each field's position, or None unless `header` names a label and some mail."""
        found = self._candidates(header)
        if "label" not in found or len(found) == 1 or (self.text and "body" not in found):
            return None
        for field, positions in found.items():
            if len(positions) > 1:
                both = " and ".join(repr(header[at]) for at in positions)
                advice = f"choose with {_OPTIONS[field]}" if field in _OPTIONS else "rename one"
                raise StreamlearnError(f"{place}: {both} could each be the {field}; {advice}")
        fields = {field: positions[0] for field, positions in found.items()}
        return fields | self._feature_positions(header, fields, place)

    def not_found(self, header: Sequence[str], place: str, what: str) -> StreamlearnError:
        """Return the error for a header that `find` rejects. `what` is "column" or "key"."""
        there_are = f"the {what}s are {listed(filter(None, header))}"
        found = self._candidates(header)
        for field, name in ("label", self.label), ("body", self.text):
            if name and field not in found:
                option = "--field" if name == self.paths.get(field) else _OPTIONS[field]
                problem = f"{option} {name!r} names no {what}"
                return StreamlearnError(f"{place}: {problem}; {there_are}")
        return StreamlearnError(
            f"{place}: found no label and text; {there_are}; choose with --label-column and "
            "--text-column, or give a mailbox with --spam or --ham"
        )

    def warn_of_unread(
        self, header: Sequence[str], positions: dict[str, int], place: str, warnings: Warnings
    ) -> None:
        """Warn if the text may be in a column whose name is not known, or refuse if it must be."""
        unread = [name for at, name in enumerate(header) if name and at not in positions.values()]
        if self.text or not unread or positions.keys() & {"html", "raw", "raw_base64"}:
            return
        advice = "if the text is there, name it with --text-column"
        if not any(name in TEXT or name.startswith(PREFIX) for name in positions):
            raise StreamlearnError(f"{place}: found no text, and not reading {listed(unread)}")
        # "email" names an address as often as a text.
        if "body" not in positions or _plain(header[positions["body"]]) == "email":
            warnings.add(place, f"not reading {listed(unread)}; {advice}")

    def _feature_positions(
        self, header: Sequence[str], fields: dict[str, int], place: str
    ) -> dict[str, int]:
        """Other columns are not features unasked, since many tables repeat the label in one."""
        found, names = {}, [_plain(name) for name in header]
        for at, name in enumerate(header):
            if names[at].startswith(PREFIX) and at not in fields.values():
                found[PREFIX + name.strip()[len(PREFIX) :]] = at
        mapped = {name: column for name, column in self.paths.items() if name.startswith(PREFIX)}
        for feature, name in ({PREFIX + name: name for name in self.features} | mapped).items():
            if _plain(name) in names:
                found[feature] = at = names.index(_plain(name))
                if at == fields["label"]:
                    raise StreamlearnError(f"{place}: --feature-column {name!r} is the label")
        return found

    def require_features(self, names: Iterable[str], place: str) -> None:
        """Refuse a chosen feature or field that is not among all of a table's columns."""
        there = {_plain(name): name for name in names}
        for name in self.features:
            if _plain(name) not in there:
                are = f"the columns are {listed(there.values())}" if there else "there is no header"
                raise StreamlearnError(f"{place}: --feature-column {name!r} names no column; {are}")
        for name, column in self.paths.items():
            if name not in ("id", "user", *_OPTIONS) and _plain(column) not in there:
                raise StreamlearnError(f"{place}: --field {name}={column} names no column")

    def _candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each field, the columns whose names fit it best."""
        names = [_plain(name) for name in header]
        chosen = {name: self.paths.get(name) for name in _NAMES}
        chosen |= {"label": self.label, "body": self.text}
        taken = {_plain(name) for name in chosen.values() if name}
        free = ["" if name in taken else name for name in names]
        unqualified = [_QUALIFIER.sub("", name) for name in free]
        found = {}
        for field, usual in _NAMES.items():
            # "label" and "text" outrank their synonyms, and those a name such as "Email Type".
            ranks = [(free, usual[:1]), (free, usual), (unqualified, usual)]
            ranks += [(free, _OTHER_TEXTS)] if field == "body" else []
            if name := chosen.get(field):
                ranks = [(names, (_plain(name),))]
            for among, wanted in ranks:
                if positions := [at for at, name in enumerate(among) if name in wanted]:
                    found[field] = positions
                    break
        return found


def row(
    cells: Sequence[Any], positions: dict[str, int], place: str, features: object = None
) -> Row:
    """Pick the mail and the label out of a row. `positions` says which cell holds each field.

    `features` is a JSON record's. Without it the cells are a CSV's, whose types go by their look.
    """
    mail = {f: cells[at] for f, at in positions.items() if at < len(cells) and cells[at] != ""}
    label = mail.pop("label", "")
    if features or any(PREFIX in field for field in mail):
        return _with_features(mail, features, place), label, place
    # A whole mail is passed on as bytes, to be treated as one from a mailbox is.
    if "raw" in mail:
        return mail["raw"].encode(errors="replace"), label, place
    if "raw_base64" in mail:
        try:
            read_mail(mail)
        except ValueError as error:
            raise StreamlearnError(f"{place}: {error}") from None
        return base64.b64decode(mail["raw_base64"]), label, place
    return mail or {"body": ""}, label, place


def _with_features(mail: dict[str, Any], features: object, place: str) -> dict[str, Any]:
    if features is None:
        mail |= {name: _typed(cell, place) for name, cell in mail.items() if PREFIX in name}
    elif features:
        mail["features"] = features
    mail = {"body": ""} | mail
    try:
        read_mail(mail) if "raw_base64" in mail else given_features(mail)
    except ValueError as error:
        raise StreamlearnError(f"{place}: {error}") from None
    return mail


def _typed(cell: str, place: str) -> object:
    if _WITH_SEPARATORS.fullmatch(cell.strip()):
        sign = "comma" if "," in cell else "separator"
        advice = "write numbers with a decimal point and no separators, as in 1200.5"
        raise StreamlearnError(f"{place}: the {sign} in {cell[:40]!r} is ambiguous; {advice}")
    if number := _NUMBER.fullmatch(cell.strip()):
        return float(cell) if number.lastindex else int(cell)
    return _WORDS.get(cell.strip().lower(), cell)


def _plain(name: str) -> str:
    return "_".join(name.lower().split())
