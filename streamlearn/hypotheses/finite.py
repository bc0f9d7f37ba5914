"""Finite classes from a table of labels or from Python predicates."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamlearn.errors import InvalidArgumentError, require
from streamlearn.hypotheses.enumerated import EnumeratedClass, Votes
from streamlearn.hypotheses.search import halvings
from streamlearn.hypotheses.table import Function, FunctionTable, Table
from streamlearn.learner import Features, answer


class FiniteClass(EnumeratedClass):
    """A class given as a 0/1 table: a row is a hypothesis and a column an instance.

    Repeated rows count once. An instance is a column's number, bare or in a dict.

    Parameters
    ----------
    rows
        The table.
    feature
        The feature that holds the column's number. By default, a dict's only entry.

    Examples
    --------
    >>> thresholds = FiniteClass([[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]])
    >>> thresholds.littlestone_dimension(), thresholds.vc_dimension()
    (2, 1)
    >>> thresholds.shattered_tree().instance
    {'x': 1}
    """

    def __init__(self, rows: ArrayLike | Table, feature: Hashable = None) -> None:
        self._table = rows if isinstance(rows, Table) else Table(rows, feature)
        require(np.isin(self._table.values, (0, 1)).all(), "the table may hold only 0 and 1")
        self.size = len(self._table.values)

    @staticmethod
    def from_predicates(
        predicates: Iterable[Function], instances: Iterable[Features] | None = None
    ) -> EnumeratedClass:
        """Make a class of functions on feature dicts.

        Its dimensions are exact if `instances` show every way in which the predicates can
        disagree, and an instance that shows another is refused. Without them this is `Rules`.
        """
        if instances is None:
            return Rules(predicates)
        return FiniteClass(FunctionTable(predicates, instances, answer))

    def __repr__(self) -> str:
        return f"FiniteClass({self.size} hypotheses, {len(self._table.instances)} instances)"

    def instances(self) -> Iterable[Features]:
        """One instance for each column of the table."""
        return self._table.instances

    def votes(self, x: Any) -> Votes:
        """The table's column for `x`."""
        return self._table.column(x).astype(np.bool_)


class Rules(EnumeratedClass):
    """A class of your own predicates on feature dicts, which may disagree in any way.

    The dimensions are therefore the largest that so many rules can have, floor(lg n).

    Parameters
    ----------
    predicates
        Functions that take a feature dict, and return true or false. Each is one hypothesis.

    Examples
    --------
    >>> rules = Rules([lambda x: x["links"] > 3, lambda x: "prize" in x["subject"]])
    >>> rules.votes({"links": 9, "subject": "Minutes"}).tolist(), rules.littlestone_dimension()
    ([True, False], 1)
    """

    def __init__(self, predicates: Iterable[Function]) -> None:
        self.predicates = list(predicates)
        self.size = len(self.predicates)
        require(self.size and all(map(callable, self.predicates)), "give one or more functions")

    def __repr__(self) -> str:
        return f"Rules({self.size} predicates)"

    def instances(self) -> Iterable[Features]:
        """Raise an error, since nothing is known of the instances that rules are given."""
        raise InvalidArgumentError(
            "this needs the instances: use FiniteClass.from_predicates(predicates, instances)"
        )

    def votes(self, x: Any) -> Votes:
        """Each rule's answer for `x`."""
        return np.array([answer(predicate(x)) for predicate in self.predicates])

    def dimension(self, space: int) -> int:
        """floor(lg n) for a version space of n rules; -1 if it is empty."""
        return halvings(space)

    def vc_dimension(self) -> int:
        """floor(lg n) for n rules."""
        return halvings(self.whole)


class Constants(EnumeratedClass):
    """The class of two hypotheses: one always says False, and the other always True.

    Examples
    --------
    >>> Constants().votes({"any": "instance"}).tolist(), Constants().littlestone_dimension()
    ([False, True], 1)
    """

    size = 2

    def __repr__(self) -> str:
        return "Constants()"

    def instances(self) -> Iterable[Features]:
        """A single instance, since all are alike to this class."""
        return [{"x": 0}]

    def votes(self, x: Any) -> Votes:
        """False and True, whatever `x` is."""
        return np.array([False, True])

    def describe(self, hypothesis: int) -> str:
        """The word "never" or "always"."""
        return "always" if hypothesis else "never"
