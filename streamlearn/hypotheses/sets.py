"""Classes whose hypotheses are small sets: of points, or of features joined by OR."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import require
from streamlearn.hypotheses.enumerated import EnumeratedClass, Votes
from streamlearn.hypotheses.instances import index_of, instance_of, names
from streamlearn.hypotheses.search import lowest
from streamlearn.learner import Features, require_count

Item = TypeVar("Item")


def count_subsets(n: int, at_most: int) -> int:
    """How many subsets of n things have no more than `at_most` members."""
    return 1 << n if at_most >= n else sum(math.comb(n, i) for i in range(at_most + 1))


def subsets(items: Sequence[Item], at_most: int) -> Iterator[tuple[Item, ...]]:
    """The subsets of `items` with no more than `at_most` members, the smallest first."""
    return chain.from_iterable(combinations(items, i) for i in range(at_most + 1))


class _SmallSets(EnumeratedClass):
    """Each hypothesis is a set of at most k among n things, and fires if any of them is on."""

    def __init__(self, n: int, k: int | None) -> None:
        require_count(1, n=n, k=k)
        self.n = n
        self.k = n if k is None else min(k, n)
        self.size = count_subsets(n, self.k)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(at most {self.k} of {self.n})"

    @cached_property
    def _members(self) -> NDArray[np.int32]:
        """A column for each hypothesis, padded with n."""
        members = np.full((self.k, len(self)), self.n, dtype=np.int32)
        for number, subset in enumerate(subsets(range(self.n), self.k)):
            members[: len(subset), number] = subset
        return members

    def _fired(self, on: Sequence[int]) -> Votes:
        flags = np.zeros(self.n + 1, dtype=np.bool_)
        flags[on] = True
        return np.asarray(flags[self._members].any(axis=0))

    def _subset(self, hypothesis: int) -> list[int]:
        return [member for member in self._members[:, hypothesis].tolist() if member < self.n]

    def _spread(self, space: int) -> int:
        """How many more members the largest set in a version space has than the smallest."""
        return len(self._subset(space.bit_length() - 1)) - len(self._subset(lowest(space)))


class Subsets(_SmallSets):
    """The class of all sets of at most `k` among the points 0 to `n` - 1.

    Its Littlestone dimension and its VC dimension are both k.

    Parameters
    ----------
    n
        The number of points.
    k
        The most points in a set.
    feature
        The feature that holds the point. By default, a dict's only entry, or the bare instance.

    Examples
    --------
    >>> Subsets(20, k=2).littlestone_dimension(), len(Subsets(20, k=2))
    (2, 211)
    """

    def __init__(self, n: int, k: int, feature: Hashable = None) -> None:
        super().__init__(n, k)
        self.feature = feature

    def instances(self) -> Iterable[Features]:
        """One instance for each point."""
        return (instance_of(point, self.feature) for point in range(self.n))

    def votes(self, x: Any) -> Votes:
        """True for each set that holds the point `x`."""
        return self._fired([index_of(x, self.feature, self.n)])

    def dimension(self, space: int) -> int:
        """How many more points can be in the set; -1 for the empty space."""
        if not space:
            return -1
        # Labels fix some points and leave the rest free: count the most that can still be added.
        return self._spread(space)

    def littlestone_dimension(self) -> int:
        """The Littlestone dimension, k."""
        return self.k

    def vc_dimension(self) -> int:
        """The VC dimension, k."""
        return self.k

    def describe(self, hypothesis: int) -> str:
        """A set's points, in braces."""
        return "{" + ", ".join(map(str, self._subset(hypothesis))) + "}"


class Disjunctions(_SmallSets):
    """The class of all ORs of some Boolean features. The empty OR is always False.

    Over all ORs of n features both dimensions are n. `Winnow` learns the same class at any size.

    Parameters
    ----------
    features
        Their names, or a count n for 0 to n - 1. An instance is a dict, in which an absent
        feature is off, or a sequence of n bits.
    k
        The most features in one OR; by default any number.

    Examples
    --------
    >>> Disjunctions(["prize", "urgent", "invoice"]).littlestone_dimension()
    3
    >>> Disjunctions(6, k=2).littlestone_dimension()
    4
    """

    def __init__(self, features: int | Iterable[Hashable], k: int | None = None) -> None:
        self.features = names(features)
        super().__init__(len(self.features), k)

    def instances(self) -> Iterable[Features]:
        """Every combination of features that are on, the smallest first."""
        return (dict.fromkeys(on, 1) for on in subsets(self.features, self.n))

    def votes(self, x: Any) -> Votes:
        """True for each disjunction that has a feature which is on in `x`."""
        bits = [bool(x.get(name)) for name in self.features] if isinstance(x, Mapping) else x
        require(np.shape(bits) == (self.n,), f"expected a dict or {self.n} bits")
        return self._fired([i for i, bit in enumerate(bits) if bit])

    def dimension(self, space: int) -> int:
        """The Littlestone dimension of a version space; -1 if it is empty."""
        # Where labels fix some features and leave the rest free, no search is needed.
        if space and self.k == self.n and space.bit_count() == 1 << self._spread(space):
            return self._spread(space)
        return super().dimension(space)

    def littlestone_dimension(self) -> int:
        """The number of features, or with `k` the result of a search."""
        return self.n if self.k == self.n else super().littlestone_dimension()

    def vc_dimension(self) -> int:
        """The number of features, or with `k` the result of a search."""
        return self.n if self.k == self.n else super().vc_dimension()

    def describe(self, hypothesis: int) -> str:
        """A disjunction as "a or b", or "never"."""
        return " or ".join(str(self.features[i]) for i in self._subset(hypothesis)) or "never"
