"""CSV and TSV, with a header or with just a label and a text on each row."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.columns import Columns, row
from streamlearn.mailboxes.label_words import Row, usual_label
from streamlearn.mailboxes.lines import text_lines
from streamlearn.mailboxes.warnings import Warnings

DELIMITERS = "\t,;|"
MAX_TITLE_ROWS = 20
MAX_CELL = 50_000_000  # characters; also bounds what an unclosed quote can swallow

_is_name = re.compile(r"(?:[^\W\d][\w/-]{0,24}(?: [\w/-]{1,24})?)?").fullmatch


class _BadQuoting(StreamlearnError):
    pass


@dataclass(frozen=True)
class _Table:
    path: Path
    encoding: str
    delimiter: str
    quoted: bool = True

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with the line on which it starts."""
        return ((line, cells) for line, cells, _ in self.rows_with_blanks())

    def rows_with_blanks(self) -> Iterator[tuple[int, list[str], int]]:
        """Each of those, and how many blank cells it ended in."""
        reader = csv.reader(
            text_lines(self.path, self.encoding),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                width = len(cells)
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield line, cells, width - len(cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise _BadQuoting(
                f"{self.path}:{line}: a quoted cell does not end properly ({error})"
            ) from None


@dataclass(frozen=True)
class _Layout:
    line: int  # of the header, or else of the first row
    positions: dict[str, int]
    width: int
    header: list[str] = field(default_factory=list)
    spill: int = 0  # unnamed columns right after the text
    is_guessed: bool = False  # no name in the header is known
    is_by_number: bool = False  # other columns are then ignored


def table_rows(path: Path, encoding: str, columns: Columns, warnings: Warnings) -> Iterator[Row]:
    """Yield the rows that hold mail. The delimiter, header and quoting are found first."""
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    table, layout = _recognized(path, encoding, columns)
    _check_first_rows(table, layout, columns)
    columns.require_features(layout.header, f"{path}:{layout.line}")
    columns.warn_of_unread(layout.header, layout.positions, f"{path}:{layout.line}", warnings)
    if layout.is_guessed:
        warnings.add(f"{path}:{layout.line}", "taken for the header")
    for line, cells in table.rows():
        place = f"{path}:{line}"
        if line < layout.line:
            warnings.add(place, "skipped as a title")
        elif layout.width < len(cells) <= layout.width + layout.spill:
            warnings.add(place, "joined the unnamed columns to the text")
            text = layout.width - 1
            cells[text:] = [table.delimiter.join(cells[text:])]
            yield row(cells, layout.positions, place)
        elif len(cells) > layout.width and layout.is_by_number:
            warnings.add(place, "has more cells than other rows, so its text may be cut short")
            yield row(cells, layout.positions, place)
        elif len(cells) > layout.width:
            raise StreamlearnError(
                f"{place}: {len(cells)} cells where {layout.width} are expected; "
                f"quote text that holds {table.delimiter!r}, or add a header that names each column"
            )
        elif cells != layout.header:
            yield row(cells, layout.positions, place)


def _recognized(path: Path, encoding: str, columns: Columns) -> tuple[_Table, _Layout]:
    """The delimiter under which a header or a labelled row comes first."""
    found = []
    for delimiter in DELIMITERS:
        table = _Table(path, encoding, delimiter)
        if layout := _layout(table, columns) or _layout(replace(table, quoted=False), columns):
            found.append((table, layout))
    if not found:
        line, header = next(likeliest_rows(path, encoding), (1, []))
        raise columns.not_found(header, f"{path}:{line}", "column")
    table, layout = min(found, key=lambda candidate: candidate[1].line)
    if table.delimiter == "\t" and not _uses_quotes(table):
        table = replace(table, quoted=False)
    for line, cells in islice(table.rows(), MAX_TITLE_ROWS):
        if line < layout.line and len(cells) > 1 and not layout.header:
            raise StreamlearnError(
                f"{path}:{line}: neither a labelled row nor a known header; if it is a header, "
                "name its columns with --label-column and --text-column"
            )
    return table, layout


def likeliest_rows(path: Path, encoding: str) -> Iterator[tuple[int, list[str]]]:
    """A table's rows when nothing is known of it: from where most of them have the same width."""
    best, score = (_Table(path, encoding, ","), 1), (0, 0)
    for delimiter in DELIMITERS:
        table, lines = _Table(path, encoding, delimiter), defaultdict(list)
        if delimiter == "\t" and not _uses_quotes(table):
            table = replace(table, quoted=False)
        with suppress(_BadQuoting):
            for line, cells, blanks in islice(table.rows_with_blanks(), 2 * MAX_TITLE_ROWS):
                lines[len(cells) + blanks if len(cells) > 1 else 0].append(line)
        for width, alike in lines.items():
            if width and (len(alike), width) > score:
                best, score = (table, alike[0]), (len(alike), width)
    return (found for found in best[0].rows() if found[0] >= best[1])


def _check_first_rows(table: _Table, layout: _Layout, columns: Columns) -> None:
    """Refuse two things that pass for a table without a header, and would be misread as one."""
    if layout.header:
        return
    label, text = layout.positions["label"], layout.positions["body"]
    rows = [
        cells
        for line, cells in islice(table.rows(), MAX_TITLE_ROWS)
        if line >= layout.line and len(cells) > max(label, text) and columns.is_label(cells[label])
    ]
    place = f"{table.path}:{layout.line}"
    worded = [cells[label].strip().lower() in ("spam", "ham") for cells in rows]
    if worded[1:] and worded[0] and not any(worded[1:]):
        raise StreamlearnError(
            f"{place}: {rows[0][label]!r} looks like a column's name; name the columns with "
            "--label-column and --text-column, and note that 1, true and yes mean spam"
        )
    files = sum(os.path.isfile(table.path.parent / cells[text]) for cells in rows)  # noqa: PTH113 (Path's raises on a long name)
    if files and 2 * files >= len(rows):
        raise StreamlearnError(
            f"{place}: the rows name files instead of holding text; write an index, with lines "
            "of `spam PATH` or `ham PATH` and a name that does not end in .csv or .tsv"
        )


def _uses_quotes(table: _Table) -> bool:
    """Spreadsheets quote the cells of TSV. In most other TSV a quote is part of the text."""
    try:
        # A cell with a line end and a tab in it is two rows that stray quotes have joined.
        return not any("\n" in cell and "\t" in cell for _, cells in table.rows() for cell in cells)
    except _BadQuoting:
        return False


def _layout(table: _Table, columns: Columns) -> _Layout | None:
    rows: list[tuple[int, list[str], int]] = []
    with suppress(_BadQuoting):
        rows.extend(islice(table.rows_with_blanks(), MAX_TITLE_ROWS))
    for at, (line, cells, blanks) in enumerate(rows):
        place = f"{table.path}:{line}"
        named, below = columns.find(cells, place), [cells for _, cells, _ in rows[at + 1 :]]
        if not named and (positions := _without_header(cells, below, columns)):
            if not (columns.label and columns.text):
                return _Layout(line, positions, 2)
            # A row that is wider than others has the delimiter in a cell, most likely in its text.
            widths = (len(cells) + blanks for _, cells, blanks in rows[at:])
            width = min(width for width in widths if width > max(positions.values()))
            spill = MAX_CELL if positions["body"] == width - 1 else 0
            return _Layout(line, positions, width, spill=spill, is_by_number=True)
        if positions := named or _by_content(cells, below, columns, place):
            # A spreadsheet that has split a text at its commas saves it in this way.
            spill = blanks if positions.get("body") == len(cells) - 1 else 0
            return _Layout(line, positions, len(cells), cells, spill, is_guessed=not named)
    return None


def _by_content(
    header: list[str], below: list[list[str]], columns: Columns, place: str
) -> dict[str, int] | None:
    """The positions under unknown names, such as v1 and v2, if the cells leave no doubt.

    The labels must be words: whether 1 is spam would depend on what the name means.
    """
    names = [name.strip() for name in header if name.strip()]
    if len(below) < 2 or len(names) < 2 or not all(map(_is_name, names)):
        return None
    if any(columns.find(cells, place) for cells in below):
        return None  # this is a title, and the header follows
    labels = [
        name.strip()
        for at, name in enumerate(header)
        if 2 * sum(_is_worded_label(cells[at]) for cells in below if cells[at:]) > len(below)
    ]
    label = columns.label or (labels[0] if len(labels) == 1 else None)
    if not label or any(map(_is_worded_label, names)):
        return None
    # The text has a usual name, or is the only other column, or is v2 as in the SMS collection.
    others = [name for name in names if name != label and (len(names) == 2 or name == "v2")]
    for text in [columns.text] if columns.text else [None, *others]:
        if (found := replace(columns, label=label, text=text).find(header, place)) and found[
            "label"
        ] != found.get("body"):
            return found
    return None


def _is_worded_label(cell: str) -> bool:
    return usual_label(cell) is not None and cell.strip().lower().endswith(("spam", "ham"))


def _without_header(
    cells: list[str], below: list[list[str]], columns: Columns
) -> dict[str, int] | None:
    """The positions in a labelled row: the chosen numbers, or else the first two cells."""
    if not all(choice is None or choice.isdecimal() for choice in (columns.label, columns.text)):
        return None
    found = []
    for label in [int(columns.label) - 1] if columns.label else [0, 1]:
        text = int(columns.text) - 1 if columns.text else int(label == 0)
        if label == text or not {label, text} <= set(range(len(cells))):
            continue
        # Beside --spam-label any word may mean ham, and unlike a column's name it comes again.
        recurs = any(other[label : label + 1] == [cells[label]] for other in below)
        if columns.is_label(cells[label]) or (recurs and columns.label and columns.spam_labels):
            found.append({"label": label, "body": text})
    return found[0] if len(found) == 1 else None
