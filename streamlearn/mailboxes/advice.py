"""Guesses, from a table's content, the options under which it could be read."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.columns import Columns
from streamlearn.mailboxes.label_words import MAX_LISTED, listed, plain_label, usual_label

MAX_ROWS = 100_000  # that are looked at. A table may be sorted by its labels
MAX_COLUMNS, MAX_DEPTH = 200, 5

_is_bad = re.compile(r"(?<!not.)(?<!non.)(spam|junk|scam|[ps][hm]ish|fraud|remov|reject)").search
_is_good = re.compile(r"(?<![a-z])(ham|legit|approved|clean|safe|not.?spam)").search
_names_labels = re.compile(r"label|class|categ|target|type|spam|verdict|decision|status").search


class UnreadTable(StreamlearnError):
    """A table that could not be read, and the options with which it can be."""

    def __init__(self, problem: str, options: list[str]) -> None:
        super().__init__(problem)
        self.options = options


@dataclass
class _Column:
    name: str
    values: Counter[str] = field(default_factory=Counter)  # until there are too many for labels
    size: int = 0  # of its text, in which a blank counts for much: ids and addresses have none

    def add(self, cell: str) -> None:
        self.size += len(cell) + 20 * cell.count(" ")
        if len(self.values) <= MAX_LISTED and cell.strip():
            self.values[plain_label(cell[:100])] += 1

    def likeness_to_labels(self) -> tuple[object, ...]:
        words = list(self.values)
        return (
            0 < len(words) <= MAX_LISTED and max(map(len, words)) <= 30,
            any(_is_bad(word) and word.count(" ") < 2 for word in words),
            bool(_names_labels(self.name.lower())),
            all(usual_label(word) is not None for word in words),
            len(words) > 1,
            -len(words),
        )

    def spam_labels(self) -> list[str] | None:
        """Nothing if the usual words will do, and None if the others seem to be slips.

        Failing any hint, spam is the rarest label.
        """
        meanings = set(map(usual_label, self.values))
        if None not in meanings:
            is_inverse = _is_good(self.name.lower()) and not any(map(_is_bad, self.values))
            return [word for word in self.values if is_inverse and not usual_label(word)]
        bad = [word for word in self.values if _is_bad(word) and usual_label(word) is None]
        if not bad and meanings == {True, False, None}:
            return None
        bad += filter(usual_label, self.values)
        return bad or [self.values.most_common()[-1][0]]


def flattened(record: Mapping[str, Any], above: str = "", depth: int = 1) -> dict[str, str]:
    """An object's plain values, by their paths.

    >>> flattened({"id": 1, "comment": {"text": "Hi", "tags": []}})
    {'id': '1', 'comment.text': 'Hi'}
    """
    found: dict[str, str] = {}
    for key, value in islice(record.items(), MAX_COLUMNS):
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            found |= flattened(value, f"{above}{key}.", depth + 1)
        elif isinstance(value, str | int | float):
            found[f"{above}{key}"] = str(value)
    return found


def by_column(rows: Iterator[list[str]]) -> Iterator[dict[str, str]]:
    """Rows by the names in the first, or by number if that seems to be no header."""
    start = list(islice(rows, 50))
    header, below = (start[0], start[1:]) if start else ([], [])
    recurs = any(
        a.strip() and a == b
        for row in below
        if row != header
        for a, b in zip(header, row, strict=False)
    )
    if recurs or any(cell.strip().isdecimal() for cell in header):
        header, below = [str(number + 1) for number in range(len(header))], start
    names = [name.strip() for name in header]
    return (dict(zip(names, row, strict=False)) for row in chain(below, rows) if row != header)


@dataclass(frozen=True)
class Advice:
    """A table's columns, and the likeliest choice among them."""

    names: list[str]
    columns: Columns | None = None
    options: list[str] = field(default_factory=list)

    def added_to(self, error: StreamlearnError, is_json: bool) -> str:
        """The error's message, with the columns unless it has them."""
        has_them = "columns are" in str(error) or "keys are" in str(error) or not self.names
        there_are = f"; the {'keys' if is_json else 'columns'} are {listed(self.names)}"
        return str(error) + ("" if has_them else there_are)


def advice_for(rows: Iterable[Mapping[str, str]], chosen: Columns, is_json: bool) -> Advice:
    """Keep those of the user's choices that name a column, and guess the others."""
    found: dict[str, _Column] = {}
    with suppress(StreamlearnError):
        for row in islice(rows, MAX_ROWS):
            for name, cell in row.items():
                if name and name not in found and len(found) < MAX_COLUMNS:
                    found[name] = _Column(name)
                if name in found:
                    found[name].add(cell)
    if len(found) < 2:
        return Advice(list(found))
    label = found.get(chosen.label or "") or max(found.values(), key=_Column.likeness_to_labels)
    others = {name: column for name, column in found.items() if column is not label}
    text = others.get(chosen.text or "") or max(others.values(), key=lambda column: column.size)
    named = [word for word in chosen.spam_labels if plain_label(word) in label.values]
    if not label.likeness_to_labels()[0] or (spam := named or label.spam_labels()) is None:
        return Advice(list(found))
    columns = replace(chosen, label=label.name, text=text.name, spam_labels=spam)
    options = ["--label-column", label.name, "--text-column", text.name]
    if is_json:  # in the words that `run` takes too
        options = ["--field", f"label={label.name}", "--field", f"body={text.name}"]
        paths = {**chosen.paths, "label": label.name, "body": text.name}
        columns = replace(columns, paths=paths)
    options += [word for value in columns.spam_labels for word in ("--spam-label", value)]
    return Advice(list(found), columns, options)
