"""Classes of real-valued hypotheses, and their dimensions at a scale."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.hypotheses.base import HypothesisClass
from streamlearn.hypotheses.budget import Budget
from streamlearn.hypotheses.search import Split, TreeSearch, lowest, mask_of
from streamlearn.hypotheses.table import Floats, Function, FunctionTable, Table
from streamlearn.hypotheses.tally import NumberedTally, Tally
from streamlearn.learner import Features, require_positive

ROUNDING = 1 - 1e-9  # so that 0.3 - 0.1 reaches a scale of 0.2


class RealClass:
    """A table of real values: a row is a hypothesis and a column an instance.

    Parameters
    ----------
    rows
        The table.
    feature
        The feature that holds the column's number. By default, a dict's only entry.

    Examples
    --------
    >>> scores = RealClass([[-1, -1], [-1, 1], [1, -0.2], [1, 0.2]])
    >>> scores.margin_dimension(0.2), scores.margin_dimension(0.5)
    (2, 1)
    >>> scores.fat_shattering_dimension(0.4)
    2
    """

    kind_name = "a RealClass"

    def __init__(self, rows: ArrayLike | Table, feature: Hashable = None) -> None:
        self.table = rows if isinstance(rows, Table) else Table(rows, feature)
        self.size = len(self.table.values)
        self.whole = (1 << self.size) - 1

    @staticmethod
    def from_functions(functions: Iterable[Function], instances: Iterable[Features]) -> "RealClass":
        """Make a class of functions on feature dicts. An instance unlike all these is refused."""
        return RealClass(FunctionTable(functions, instances, float))

    def __repr__(self) -> str:
        return f"RealClass({self.size} hypotheses, {len(self.table.instances)} instances)"

    def margin_dimension(self, margin: float) -> int:
        """The Littlestone dimension when a hypothesis takes a side only with this margin."""
        return MarginClass(self, margin).littlestone_dimension()

    def fat_shattering_dimension(self, scale: float) -> int:
        """The depth of the deepest tree whose two sides lie `scale` apart at every node."""
        return self.fat_search(scale).dimension(self.whole)

    def fat_search(self, scale: float) -> TreeSearch:
        """A search that gives the sequential fat-shattering dimension of any version space."""
        require_positive(scale=scale)
        budget = Budget("this fat-shattering dimension", "round the values, or use fewer rows")
        splits = []
        for column in self.table.values.T:
            for low in np.unique(column):
                budget.spend(20 + self.size // 50)
                splits.append((mask_of(column <= low), mask_of(column - low >= scale * ROUNDING)))
        return TreeSearch(splits)


class MarginClass(HypothesisClass):
    """A `RealClass` read as labels. A hypothesis inside the margin fits neither label."""

    def __init__(self, hypotheses: RealClass, margin: float) -> None:
        require_positive(margin=margin)
        self.hypotheses = hypotheses
        self.margin = margin
        self._search = TreeSearch(map(self._sides, hypotheses.table.values.T))

    def __repr__(self) -> str:
        return f"MarginClass({self.hypotheses!r}, margin={self.margin})"

    def _clears(self, values: Floats) -> Any:
        return values >= self.margin * ROUNDING

    def _sides(self, column: Floats) -> Split:
        return mask_of(self._clears(-column)), mask_of(self._clears(column))

    @property
    def whole(self) -> int:
        """The bit mask of all hypotheses."""
        return self.hypotheses.whole

    def instances(self) -> Iterable[Features]:
        """One instance for each column of the table."""
        return self.hypotheses.table.instances

    def split(self, space: int, x: Any) -> Split:
        """The hypotheses in `space` that clear the margin on `x` below zero, and above it."""
        zero, one = self._sides(self.hypotheses.table.column(x))
        return space & zero, space & one

    def dimension(self, space: int) -> int:
        """The margin dimension of a version space; -1 if it is empty."""
        return self._search.dimension(space)

    def member(self, space: int) -> int:
        """The lowest-numbered hypothesis of a version space."""
        return lowest(space)

    def label(self, hypothesis: int, x: Any) -> bool:
        """Whether the hypothesis's value on `x` is above zero."""
        return bool(self.hypotheses.table.column(x)[hypothesis] > 0)

    def tally(self) -> Tally:
        """A fresh count of each hypothesis's mistakes. Missing the margin is one."""
        return NumberedTally(self.hypotheses.size, self._wrong)

    def _wrong(self, x: Any, y: bool) -> Any:
        column = self.hypotheses.table.column(x)
        return ~self._clears(column if y else -column)
