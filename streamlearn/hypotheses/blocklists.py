"""An infinite class of finite Littlestone dimension."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from heapq import nlargest
from itertools import count
from typing import Any, NamedTuple

from streamlearn.hypotheses.base import HypothesisClass
from streamlearn.hypotheses.instances import instance_of, value_of
from streamlearn.hypotheses.tally import Best, Tally
from streamlearn.learner import Features, require_count

Senders = frozenset[Hashable]


class _Known(NamedTuple):
    """A version space. `allowed` is kept in runs of doubling size, so adding rarely copies much."""

    blocked: Senders
    allowed: tuple[Senders, ...]

    def allowing(self, sender: Hashable) -> "_Known":
        """This version space, less the lists that block `sender`."""
        runs, run = list(self.allowed), frozenset([sender])
        while runs and len(runs[-1]) <= len(run):
            run |= runs.pop()
        return _Known(self.blocked, (*runs, run))


class Blocklists(HypothesisClass):
    """The class of all blocklists of at most `k` senders, out of an unbounded set of senders.

    Its Littlestone dimension and its VC dimension are both k.

    A hypothesis is a frozenset.

    Parameters
    ----------
    k
        The most senders on a list.
    feature
        The feature that holds the sender. An instance may also be a bare sender.

    Examples
    --------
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
        """The version space in which no sender is known to be blocked or allowed."""
        return _Known(frozenset(), ())

    def instances(self) -> Iterable[Features]:
        """The senders 1, 2, 3 and so on, without end."""
        return (instance_of(number, self.feature) for number in count(1))

    def sender(self, x: Any) -> Any:
        """The sender that an instance names."""
        return value_of(x, self.feature)

    def split(self, space: _Known | None, x: Any) -> tuple[_Known | None, _Known | None]:
        """The lists in `space` that allow the sender of `x`, and those that block it."""
        sender = self.sender(x)
        if space is None or sender in space.blocked:
            return None, space
        if len(space.blocked) == self.k or any(sender in run for run in space.allowed):
            return space, None
        return space.allowing(sender), _Known(space.blocked | {sender}, space.allowed)

    def dimension(self, space: _Known | None) -> int:
        """How many more senders can be blocked; -1 for the empty space."""
        return -1 if space is None else self.k - len(space.blocked)

    def richer_label(self, space: _Known | None, x: Any) -> bool:
        """SOA's prediction: True only for a sender that is known to be blocked."""
        return space is not None and self.sender(x) in space.blocked

    def vc_dimension(self) -> int:
        """The VC dimension, k."""
        return self.k

    def member(self, space: _Known) -> Senders:
        """The shortest list in a version space."""
        return space.blocked

    def label(self, hypothesis: Senders, x: Any) -> bool:
        """Whether the sender of `x` is on the list."""
        return self.sender(x) in hypothesis

    def tally(self) -> Tally:
        """A fresh count of each sender's spam and ham, which gives the best list."""
        return _SenderTally(self)

    def describe(self, hypothesis: Senders) -> str:
        """The list's senders, sorted, in braces."""
        return "{" + ", ".join(sorted(map(str, hypothesis))) + "}"


class _SenderTally:
    """The best list holds the k senders whose spam most exceeds their ham."""

    def __init__(self, lists: Blocklists) -> None:
        self._lists = lists
        self._spam = 0.0
        self._excess: defaultdict[Hashable, float] = defaultdict(float)

    def add(self, x: Any, y: bool, weight: float = 1) -> None:
        """Count an example. A negative weight takes one back."""
        self._excess[self._lists.sender(x)] += weight if y else -weight
        self._spam += weight * y

    def best(self) -> Best:
        """The shortest of the lists with the fewest mistakes."""
        excess = self._excess
        blocked = [s for s in nlargest(self._lists.k, excess, excess.__getitem__) if excess[s] > 0]
        return Best(frozenset(blocked), self._spam - sum(excess[s] for s in blocked))
