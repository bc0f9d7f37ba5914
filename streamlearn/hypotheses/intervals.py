"""Intervals on one number."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.hypotheses.enumerated import Votes
from streamlearn.hypotheses.grid import GridClass
from streamlearn.hypotheses.instances import instance_of
from streamlearn.hypotheses.interval_dimension import ends_dimension, runs_dimension
from streamlearn.hypotheses.search import lowest
from streamlearn.learner import Features


class Intervals(GridClass):
    """The class of all rules `a <= x <= b` for points a and b of a grid, and the empty interval.

    An instance is any number, on the grid or not. On n points the Littlestone dimension is a little
    under 2 lg n, and the VC dimension is 2.

    Parameters
    ----------
    points
        The grid, or a count n for 0 to n - 1.
    feature
        The feature to compare. By default, a dict's only entry.

    Examples
    --------
    >>> Intervals(16).littlestone_dimension(), Intervals(16).vc_dimension()
    (6, 2)
    >>> scores = Intervals([0.2, 0.5, 0.8])
    >>> [scores.describe(h) for h in range(len(scores)) if scores.label(h, 0.6)]
    ['[0.2, 0.8]', '[0.5, 0.8]']
    """

    def __init__(self, points: int | Iterable[float], feature: Hashable = None) -> None:
        super().__init__(points, feature)
        self.size = len(self.points) * (len(self.points) + 1) // 2 + 1

    def instances(self) -> Iterable[Features]:
        """One instance for each point of the grid, and then one between each two."""
        between = (sum(np.nan_to_num(pair).tolist()) / 2 for pair in pairwise(self.points))
        return chain(super().instances(), (instance_of(value, self.feature) for value in between))

    def neighbours(self, x: Any) -> tuple[int, int]:
        """The places in the grid of the last point up to `x`, and of the first from `x` on."""
        value = self._value(x)
        return bisect_right(self.points, value) - 1, bisect_left(self.points, value)

    def number(self, first: Any, last: Any) -> Any:
        """The hypothesis whose ends are at these places in the grid. It takes arrays too."""
        return 1 + first * (2 * len(self.points) - first - 1) // 2 + last

    def votes(self, x: Any) -> Votes:
        """True for each interval that holds `x`."""
        below, above = self.neighbours(x)
        votes: Votes = (self._ends[0] <= below) & (self._ends[1] >= above)
        return votes

    def dimension(self, space: int) -> int:
        """The Littlestone dimension of a version space; -1 if it is empty."""
        if not space:
            return -1
        if space & 1:  # the empty interval fits, so no label has been True
            return runs_dimension(self._runs(space))
        choices = self._ends[:, space.bit_length() - 1] - self._ends[:, lowest(space)] + 1
        return ends_dimension(*choices.tolist())

    def littlestone_dimension(self) -> int:
        """The Littlestone dimension, for a grid of any size."""
        return runs_dimension([len(self.points)])

    def vc_dimension(self) -> int:
        """The VC dimension: 2, or 1 on a single point."""
        return min(2, len(self.points))

    def describe(self, hypothesis: int) -> str:
        """An interval as "[a, b]", or "never"."""
        first, last = self._ends[:, hypothesis].tolist()
        return f"[{self.points[first]}, {self.points[last]}]" if hypothesis else "never"

    @cached_property
    def _ends(self) -> NDArray[np.int16]:
        """The places of each interval's first and last point. The empty interval comes first."""
        ends = np.empty((2, len(self)), np.int16)
        ends[:, 0], ends[:, 1:] = (len(self.points), -1), np.triu_indices(len(self.points))
        return ends

    def _runs(self, space: int) -> list[int]:
        """The lengths of the longest intervals in a version space that holds the empty one."""
        octets = np.frombuffer(space.to_bytes(len(self) // 8 + 1, "little"), np.uint8)
        fits = np.unpackbits(octets, bitorder="little").view(np.bool_)
        places = np.arange(len(self.points))
        singles = self.number(places, places)
        alone, joins_next = fits[singles], np.append(fits[singles[:-1] + 1], False)
        lengths = places[alone & ~joins_next] - places[alone & ~np.roll(joins_next, 1)] + 1
        return list(lengths.tolist())
