"""Sparse vectors, and the index from a feature to its row in a linear learner's table."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from streamlearn.errors import require
from streamlearn.linear.dicts import UNSEEN, read_dict
from streamlearn.linear.kernels import Floats, Indices


class SparseVector(Mapping[int, float]):
    """A read-only dict of features that is held as two arrays, which linear learners use directly.

    The keys are distinct whole numbers below `size`, and the values are finite.

    >>> dict(SparseVector(np.array([7, 2], np.uint32), np.array([0.5, 1.0]), size=8))
    {7: 0.5, 2: 1.0}
    """

    def __init__(self, indices: Indices, data: Floats, size: int) -> None:
        self.indices, self.data, self.size = indices, data, size

    def to_dict(self) -> dict[int, float]:
        """The same features as a new, plain dict."""
        return dict(zip(self.indices.tolist(), self.data.tolist(), strict=True))

    def __getitem__(self, key: int) -> float:
        return self._as_dict[key]

    def __iter__(self) -> Iterator[int]:
        return iter(self._as_dict)

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return repr(self._as_dict)

    @cached_property
    def _as_dict(self) -> dict[int, float]:
        return self.to_dict()


class FeatureIndex:
    """Numbers features from 1, in the order in which they are added.

    While all of them come in sparse vectors of one size, it is an array, which is many times faster
    than a dict. It becomes a dict for good when any other feature comes.
    """

    def __init__(self, array: Indices | None = None) -> None:
        self.array = array  # each key's row
        self.count = 0 if array is None else int(array.max())
        self._by_name: dict[Any, int] = {}

    def read(self, x: Mapping[Any, Any]) -> tuple[Indices, Floats]:
        """The row of each feature of `x`, or `UNSEEN`, and its value."""
        if isinstance(x, SparseVector) and not self._by_name:
            if self.array is None:
                self.array = np.zeros(x.size, np.uint32)
            if len(self.array) == x.size:
                return self.array.take(x.indices), x.data
        plain = x if type(x) is dict else dict(x.items())
        by_name = self.to_dict()
        rows, values, finite = read_dict(id(plain), id(by_name))
        require(finite, "a linear learner needs a finite number for every feature")
        self._by_name, self.array = by_name, None
        return rows, values

    def add(self, x: Mapping[Any, Any]) -> tuple[Indices, Floats]:
        """As `read`, after giving a row to each feature that has none."""
        rows, values = self.read(x)
        if np.count_nonzero(rows) < len(rows):
            unseen = np.flatnonzero(rows == UNSEEN)
            first, self.count = self.count + 1, self.count + len(unseen)
            rows[unseen] = fresh = np.arange(first, self.count + 1, dtype=np.uint32)
            if isinstance(x, SparseVector) and self.array is not None:
                self.array[x.indices[unseen]] = fresh
            else:
                names = map(list(x).__getitem__, unseen.tolist())
                self._by_name.update(zip(names, fresh.tolist(), strict=True))
        return rows, values

    def to_dict(self) -> dict[Any, int]:
        """Each feature's row."""
        if self.array is None:
            return self._by_name
        keys = np.flatnonzero(self.array)
        return dict(zip(keys.tolist(), self.array[keys].tolist(), strict=True))
