"""Tables in JSON: objects with a label and the fields of a mail, one a line or in one array."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.mail.given_features import PREFIX
from streamlearn.mail.mapping import Decoder, Fields, NotUnderstood, decoded
from streamlearn.mailboxes.advice import flattened
from streamlearn.mailboxes.columns import Columns, row
from streamlearn.mailboxes.label_words import Row, listed
from streamlearn.mailboxes.lines import first_line, text_lines
from streamlearn.mailboxes.warnings import Warnings

Records = Iterator[tuple[str, Mapping[str, Any]]]

_FORMS = "give one whole object a line, or one array of objects"
_starts_array = re.compile(r"\[\s*(?:[{\]]|$)").match


def is_json(path: Path, encoding: str) -> bool:
    """Tell by its name or its first line whether a file is JSON."""
    first = first_line(path, encoding)
    is_named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return is_named or first.startswith("{") or bool(_starts_array(first))


def json_records(path: Path, encoding: str, decoder: Decoder | None = None) -> Records:
    """Yield each object with its place. JSON Lines is streamed, and an array is read whole."""
    if decoder:
        items = _decoded_items(path, decoder)
    else:
        read = _array_items if first_line(path, encoding).startswith("[") else _line_items
        items = read(path, text_lines(path, encoding))
    for place, record in items:
        if not isinstance(record, Mapping):
            raise StreamlearnError(f"{place}: not JSON Lines or a JSON array; {_FORMS}")
        yield place, record


def json_rows(records: Records, path: Path, chosen: Columns, warnings: Warnings) -> Iterator[Row]:
    """Yield a row for each object."""
    choices = {"label": chosen.label, "body": chosen.text}
    paths = {name: at for name, at in chosen.paths.items() if choices.get(name, at) == at}
    # Once its fields are mapped, a record has their usual names.
    label, text = (name if name in paths else choice for name, choice in choices.items())
    fields, columns = Fields(paths), replace(chosen, label=label, text=text, paths={})
    keys, positions, all_keys = None, None, dict[str, None]()
    for place, given in records:
        record = fields.of(given) if paths else given
        if list(record) != keys:
            is_first, keys = keys is None, list(record)
            positions = columns.find(keys, place)
            if columns.features or paths:
                all_keys |= dict.fromkeys(keys)
            if is_first and positions:
                nested = {PREFIX: keys.index("features")} if "features" in record else {}
                columns.warn_of_unread(keys, positions | nested, place, warnings)
        if positions is None:
            for name in sorted(paths.keys() & choices.keys() - record.keys()):
                there_are = f"the keys are {listed(flattened(given))}"
                raise StreamlearnError(f"{place}: no {paths[name]!r} for the {name}; {there_are}")
            raise columns.not_found(list(record), place, "key")
        values = list(record.values())
        for field, at in positions.items():
            if not field.startswith(PREFIX):
                values[at] = _text(values[at], field, place)
        yield row(values, positions, place, record.get("features") or {})
    columns.require_features(all_keys, str(path))  # a record may leave a feature out
    for name in paths.keys() - all_keys.keys():
        warnings.add(str(path), f"no record has {paths[name]!r}, which --field names")


def _decoded_items(path: Path, decoder: Decoder) -> Iterator[tuple[str, object]]:
    for place, value in _values(path):
        try:
            record = decoded(decoder, value)
        except NotUnderstood as error:
            cause = f": {error.__cause__}" if error.__cause__ else ""
            raise StreamlearnError(f"{place}: {error}{cause}") from None
        yield place, _parsed(value) if record is None else record


def _values(path: Path) -> Iterator[tuple[str, bytes]]:
    """The records of a folder, one in each file, or of a file, one on each line."""
    if path.is_dir():
        files = sorted(path.glob("[!.]*"), key=lambda file: (len(file.name), file.name))
        yield from ((str(file), file.read_bytes()) for file in files)
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield f"{path}:{number}", line.rstrip(b"\r\n")


def _parsed(line: str | bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _line_items(path: Path, lines: Iterable[str]) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield f"{path}:{number}", _parsed(line)


def _array_items(path: Path, lines: Iterable[str]) -> Iterator[tuple[str, object]]:
    try:
        records = json.loads("".join(lines))
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg} at column {error.colno})"
        raise StreamlearnError(f"{path}:{error.lineno}: {problem}; {_FORMS}") from None
    except (ValueError, RecursionError):
        raise StreamlearnError(f"{path}: JSON nested too deeply, or with a huge number") from None
    return ((f"{path}, item {number}", record) for number, record in enumerate(records, 1))


def _text(value: object, field: str, place: str) -> str:
    if field == "recipients" and isinstance(value, list):
        return ", ".join(_text(address, "recipient", place) for address in value)
    if isinstance(value, list | dict):
        raise StreamlearnError(f"{place}: the {field} must be text")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)
