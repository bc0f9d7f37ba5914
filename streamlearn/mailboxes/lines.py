"""Reads a text file line by line."""

from collections.abc import Iterator
from pathlib import Path

from streamlearn.errors import StreamlearnError


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines with their line ends, or raise an error that names one that is not text."""
    number = 0
    try:
        # Escaping bad bytes delays the error from the read-ahead to the line that holds them.
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
            for line in file:
                if b"\0" in line.encode():
                    raise UnicodeError  # UTF-16 and spreadsheets' own formats are full of NULs
                number += 1
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise StreamlearnError(
            f"{path}:{number + 1}: not {encoding} text, or it holds a NUL; "
            "save the file as text or CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
        ) from None
    except LookupError:
        raise StreamlearnError(f"{encoding!r} is not a known text encoding") from None


def first_line(path: Path, encoding: str) -> str:
    """Return the first line that is not blank, stripped, or "" if there is none."""
    return next(filter(None, map(str.strip, text_lines(path, encoding))), "")
