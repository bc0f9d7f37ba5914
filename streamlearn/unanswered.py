"""River's protocol for late labels, in which no ticket links a label to its prediction."""

import math
import pickle
from typing import Any, Generic, TypeVar

from xxhash import xxh3_64_intdigest

Served = TypeVar("Served")

MAX_WAITING = 100_000


class Unanswered(Generic[Served]):
    """The predictions that wait for `learn_one`, found again by the content of their instance.

    Equal instances get their labels in the order in which they were predicted.

    Attributes
    ----------
    doubt
        The most mistakes that were served and could not be matched. A label that matches nothing
        may belong to a prediction that waits, if a transformer has changed the instance since.
    """

    def __init__(self) -> None:
        self.doubt = 0.0
        self._waiting: dict[int, list[Served]] = {}
        self._count = 0
        self._doubted = 0  # how many of them an unmatched label may have answered
        self._last: tuple[int, str] | None = None

    def add(self, x: Any, method: str, served: Served) -> None:
        """Keep a prediction. Asking for an instance's label and then its chances makes only one."""
        if self._count > MAX_WAITING:
            return
        key, last, self._last = _digest(x), self._last, None
        if last and last[0] == key and last[1] != method:
            return
        self._last = key, method
        self._waiting.setdefault(key, []).append(served)
        self._count += 1
        if self._count > MAX_WAITING:
            self._waiting, self._last = {}, None

    def answer(self, x: Any, weight: float) -> Served | None:
        """Take out the oldest prediction for `x`, if there is one."""
        self._last = None
        if self._count > MAX_WAITING:
            self.doubt = math.inf
        elif self._count and (waiting := self._waiting.get(key := _digest(x))):
            if len(waiting) == 1:
                del self._waiting[key]
            self._count -= 1
            self._doubted = min(self._doubted, self._count)
            return waiting.pop(0)
        elif self._doubted < self._count:
            self._doubted += 1
            self.doubt += weight
        return None


def _digest(x: Any) -> int:
    """Equal for copies. River copies each instance, whose values need not be hashable."""
    try:
        return xxh3_64_intdigest(pickle.dumps(x))
    except (pickle.PicklingError, TypeError, AttributeError):
        return xxh3_64_intdigest(ascii(x).encode())
