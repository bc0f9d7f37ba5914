"""One mail from disk, and the stream of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamlearn.errors import StreamlearnError

_LABELS = dict.fromkeys(["spam", "true", "yes", "1", "1.0"], True) | dict.fromkeys(
    ["ham", "false", "no", "0", "0.0"], False
)


class Example(NamedTuple):
    mail: bytes | dict[str, str]
    label: bool | None  # True is spam
    name: str  # the file, or file:line


class Examples(Iterator[Example]):
    """A stream that tells `operator.length_hint` how long it is; 0 stands for unknown."""

    def __init__(self, examples: Iterable[Example], length: int = 0) -> None:
        self._examples = iter(examples)
        self._length = length

    def __next__(self) -> Example:
        return next(self._examples)

    def __length_hint__(self) -> int:
        return self._length


def is_label(text: str) -> bool:
    return text.strip().lower() in _LABELS


def read_label(text: str, place: str) -> bool:
    if not is_label(text):
        raise StreamlearnError(
            f"{place}: the label is {text[:40]!r}, not spam/ham, true/false, yes/no or 1/0"
        )
    return _LABELS[text.strip().lower()]
