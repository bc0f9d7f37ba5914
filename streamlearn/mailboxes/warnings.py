"""Warnings that apply to many rows or files, each given once with a count."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from streamlearn.printable import printable

log = logging.getLogger(__name__)


class Warnings:
    """Gathers warnings, and logs them at the end of a `with` block that raised no error."""

    def __init__(self) -> None:
        self._first_places: dict[str, str] = {}
        self._counts = Counter[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type in (None, GeneratorExit):
            for line in self.lines():
                log.warning("%s", line)

    def add(self, place: str, warning: str, count: int = 1) -> None:
        """Note that `warning` applies to `count` rows, files or mails, the first at `place`."""
        self._first_places.setdefault(warning, place)
        self._counts[warning] += count

    @contextmanager
    def if_unreadable(self, place: object) -> Iterator[None]:
        """Skip the rest of a `with` block, and note why, if a file or folder cannot be read."""
        try:
            yield
        except OSError as error:
            if error.filename is None:  # such as a full temporary file
                raise
            self.add(str(place), f"skipped: {error.strerror}")

    def lines(self) -> list[str]:
        """Return one line for each warning, safe to print.

        >>> warnings = Warnings()
        >>> for line in 3, 8, 9:
        ...     warnings.add(f"mail.csv:{line}", "skipped")
        >>> warnings.lines()
        ['mail.csv:3 (first of 3): skipped']
        """
        lines = []
        for warning, place in self._first_places.items():
            more = f" (first of {count:,})" if (count := self._counts[warning]) > 1 else ""
            lines.append(printable(f"{place}{more}: {warning}"))
        return lines
