"""An infinite class of finite Littlestone dimension."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from heapq import nlargest
from itertools import count
from typing import Any, NamedTuple

from streamlearn.hypotheses.base import Examples, HypothesisClass
from streamlearn.hypotheses.instances import instance_of, value_of
from streamlearn.learner import Features, require_count

Senders = frozenset[Hashable]


class _Known(NamedTuple):
    """A version space. `allowed` is kept in runs of doubling size, so adding rarely copies much."""

    blocked: Senders
    allowed: tuple[Senders, ...]

    def allowing(self, sender: Hashable) -> "_Known":
        runs, run = list(self.allowed), frozenset([sender])
        while runs and len(runs[-1]) <= len(run):
            run |= runs.pop()
        return _Known(self.blocked, (*runs, run))


class Blocklists(HypothesisClass):
    """The lists of at most `k` senders out of an unbounded set. Both dimensions are k.

    A hypothesis is a frozenset. An instance is a sender: bare, or the named `feature`.

    >>> Blocklists(k=3).littlestone_dimension()
    3
    """

    def __init__(self, k: int, feature: Hashable = "sender") -> None:
        require_count(1, k=k)
        self.k = k
        self.feature = feature

    def __repr__(self) -> str:
        return f"Blocklists(k={self.k}, feature={self.feature!r})"

    @property
    def whole(self) -> _Known:
        return _Known(frozenset(), ())

    def instances(self) -> Iterable[Features]:
        return (instance_of(number, self.feature) for number in count(1))

    def split(self, space: _Known | None, x: Any) -> tuple[_Known | None, _Known | None]:
        sender = value_of(x, self.feature)
        if space is None or sender in space.blocked:
            return None, space
        if len(space.blocked) == self.k or any(sender in run for run in space.allowed):
            return space, None
        return space.allowing(sender), _Known(space.blocked | {sender}, space.allowed)

    def dimension(self, space: _Known | None) -> int:
        return -1 if space is None else self.k - len(space.blocked)

    def richer_label(self, space: _Known | None, x: Any) -> bool:
        return space is not None and value_of(x, self.feature) in space.blocked

    def vc_dimension(self) -> int:
        return self.k

    def member(self, space: _Known) -> Senders:
        return space.blocked

    def label(self, hypothesis: Senders, x: Any) -> bool:
        return value_of(x, self.feature) in hypothesis

    def best_losses(self, examples: Examples) -> Iterator[int]:
        spam = 0
        balances: Counter[Hashable] = Counter()
        for x, y in examples:
            spam += y
            balances[value_of(x, self.feature)] += 1 if y else -1
            yield spam - sum(max(gain, 0) for gain in nlargest(self.k, balances.values()))

    def describe(self, hypothesis: Senders) -> str:
        return "{" + ", ".join(sorted(map(str, hypothesis))) + "}"
