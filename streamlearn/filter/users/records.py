"""A bounded map of small records, which can be saved and compared without reading all of it."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from streamlearn.errors import require
from streamlearn.models.scorer import Arrays

_TURN = 8  # a stored record begins with the count of writes, which gives the order back


class Records:
    """Bytes by a key of up to 63 bits. Past the capacity, the one written longest ago goes.

    Attributes
    ----------
    stored
        Each record as it is saved, the oldest first.
    checksum
        Equal for equal contents, and 0 for none.
    changed
        Set it to an empty set, and it collects the keys that are written or dropped.
    """

    def __init__(self, name: str, capacity: int, unit: int, most_units: int = 1) -> None:
        self.name, self._capacity = name, capacity
        self._sizes = range(_TURN + unit, _TURN + unit * most_units + 1, unit)
        self.stored: OrderedDict[int, bytes] = OrderedDict()
        self.checksum = 0
        self.changed: set[int] | None = None

    def get(self, key: int) -> bytes:
        """A record, or b"" if there is none."""
        return self.stored.get(key, b"")[_TURN:]

    def put(self, key: int, record: bytes) -> None:
        """Replace a record. An empty one is dropped."""
        stored = self.stored
        if old := stored.pop(key, None):
            self.checksum ^= xxh3_64_intdigest(old, key)
        if record:
            turn = int.from_bytes(stored[next(reversed(stored))][:_TURN]) + 1 if stored else 0
            stored[key] = new = turn.to_bytes(_TURN) + record
            self.checksum ^= xxh3_64_intdigest(new, key)
            if len(stored) > self._capacity:
                self.put(next(iter(stored)), b"")
        if self.changed is not None and (old or record):
            self.changed.add(key)

    def copy(self, key: int, other: "Records") -> None:
        """Make a record equal to that of another map."""
        if (record := other.get(key)) != self.get(key):
            self.put(key, record)

    def fill(self, stored: Iterable[tuple[int, bytes]]) -> None:
        """Replace all records by saved ones, in any order."""
        self.stored, self.checksum = OrderedDict(sorted(stored, key=itemgetter(1))), 0
        for key, record in self.stored.items():
            fits = key >= 0 and len(record) in self._sizes and record[0] == 0
            require(fits, f"its {self.name} do not have their form")
            self.checksum ^= xxh3_64_intdigest(record, key)

    def dump(self) -> Arrays:
        """The records as arrays for a model file, or nothing if there are none."""
        if not (stored := self.stored):
            return {}
        return {
            self.name: np.frombuffer(b"".join(stored.values()), np.uint8),
            f"{self.name}_keys": np.fromiter(stored, np.int64, len(stored)),
            f"{self.name}_sizes": np.fromiter(map(len, stored.values()), np.int32, len(stored)),
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take the records that `dump` gave. Arrays that do not fit are a ValueError."""
        if self.name in arrays:
            data = arrays[self.name].tobytes()
            keys, sizes = (arrays[f"{self.name}_{part}"].ravel() for part in ("keys", "sizes"))
            require(keys.dtype.kind == sizes.dtype.kind == "i", f"its {self.name} have a bad type")
            fits = len(keys) <= self._capacity and sizes.sum() == len(data)
            require(fits and sizes.min(initial=1) > 0, f"its {self.name} have the wrong size")
            spans = pairwise([0, *np.cumsum(sizes).tolist()])
            self.fill(zip(keys.tolist(), (data[start:end] for start, end in spans), strict=True))
