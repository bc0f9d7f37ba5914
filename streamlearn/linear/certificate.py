"""A mistake bound that assumes nothing, since the learner exhibits its comparator afterwards.

The run is cut into stretches. The usual theorem holds on each, from the weights with which it
began, for any comparator; so the bound takes the best of a few, and adds the stretches up.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import require
from streamlearn.linear.kernels import Floats, Indices

MAX_UPDATES, MAX_VALUES = 256, 2**16  # a stretch ends at either, which bounds the memory
REACHES = (0.0, 0.5, 1.0, 2.0, 4.0)  # a comparator goes so many times as far as the learner did


class Stretch(NamedTuple):
    """The updates of one stretch. `start` and `moved` have a number for each of its features."""

    start: Floats  # the weights before it
    moved: Floats  # the sum of step times value
    products: Callable[[Floats], Floats]  # of such weights with each update's example
    sizes: Floats  # these have a number for each update: how many features it had,
    steps: Floats  # how far it went, and to which side,
    weights: Floats  # its example's weight,
    costs: Floats  # and what the learner's theorem charges for it


Theorem = Callable[[Stretch, float], float]  # the most mistakes, by the comparator at a reach


class Certificate:
    """The bound on the stretches that have ended, and the updates of the present one."""

    _rows: list[Indices]
    _values: list[Floats]  # each value, beside its weight before the update
    _updates: list[tuple[float, ...]]
    _bound: float | None  # on the present stretch, once it has been computed

    def __init__(self, ended: float = 0.0) -> None:
        self._ended = ended
        self._clear()

    def add(
        self,
        theorem: Theorem,
        rows: Indices,
        values: Floats,
        before: Floats,
        step: float,
        weight: float,
        cost: float,
    ) -> None:
        """Keep one update. `before` has the weights that its features had."""
        self._rows.append(rows.copy())
        self._values.append(np.column_stack([values, before]))
        self._updates.append((len(rows), step, weight, cost))
        self._bound = None
        if len(self._updates) >= MAX_UPDATES or sum(map(len, self._rows)) >= MAX_VALUES:
            self._ended = self.bound(theorem)
            self._clear()

    def bound(self, theorem: Theorem) -> float:
        """The most mistakes so far."""
        if self._bound is None:
            with np.errstate(all="ignore"):  # a comparator that overflows is passed over
                stretch = self._stretch()
                least = np.fmin.reduce([np.inf, *(theorem(stretch, reach) for reach in REACHES)])
            # A whole number hides the last bits of `exp` and of sums, which differ by machine.
            self._bound = float(np.ceil(least + 1e-6))
        return self._ended + self._bound

    def dump(self) -> dict[str, NDArray[Any]]:
        """All that it holds, as arrays."""
        return {
            "bound": np.array([self._ended]),
            "stretch_rows": np.concatenate(self._rows),
            "stretch_values": np.concatenate(self._values),
            "stretch_updates": np.array(self._updates, np.float64).reshape(-1, 4),
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Copy in what `dump` gave."""
        own = self.dump()
        bound, rows, values, updates = (arrays[name] for name in own)
        alike = all(
            (arrays[name].dtype, arrays[name].ndim, arrays[name].shape[1:])
            == (array.dtype, array.ndim, array.shape[1:])
            for name, array in own.items()
        )
        require(alike and len(bound) == 1 and bound[0] >= 0, "its bound has the wrong form")
        sizes = updates[:, 0]
        fits = (sizes >= 0).all() and not (sizes % 1).any() and (updates[:, 2] > 0).all()
        require(fits and sizes.sum() == len(rows) == len(values), "its bound's updates are wrong")
        self._ended, self._bound = float(bound[0]), None if len(updates) else 0.0
        self._rows, self._values = [rows.copy()], [values.copy()]
        self._updates = list(map(tuple, updates.tolist()))

    def _clear(self) -> None:
        self._rows = [np.empty(0, np.uint32)]
        self._values = [np.empty((0, 2))]
        self._updates = []
        self._bound = 0.0

    def _stretch(self) -> Stretch:
        _, rows, cells, updates = self.dump().values()
        (values, before), (sizes, steps, weights, costs) = cells.T, updates.T
        _, first, feature = np.unique(rows, return_index=True, return_inverse=True)
        update = np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))

        def products(comparator: Floats) -> Any:
            return np.bincount(update, comparator[feature] * values, len(sizes))

        moved: Any = np.bincount(feature, steps[update] * values)
        return Stretch(before[first], moved, products, sizes, steps, weights, costs)
