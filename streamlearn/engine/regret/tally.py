"""Counts the labelled mail on which each comparator would have given the other verdict.

A comparator is something that an operator could switch to. The counts hold no costs, so a new cost
of lost ham applies to all of them.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import add, sub
from typing import NamedTuple

import msgspec
from msgspec import field

from streamlearn.filter import Served
from streamlearn.filter.decision import BETWEEN_THRESHOLDS

THRESHOLDS = (
    *(0.0001, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75),
    *(0.8, 0.85, 0.88, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9997, 0.9999),
)
EARLIER_MODEL, DELIVER_EVERYTHING = "earlier model", "deliver everything"
MOVE, ROLL_BACK, PROMOTE, STOP = (
    "move the threshold",
    "roll back",
    "promote the model",
    "stop filtering",
)

# Four counts of mails, by what was done with them and their label.
Cells = list[int]
DELIVERED_HAM, MISSED_SPAM, LOST_HAM, BLOCKED_SPAM = range(4)


def _cells() -> Cells:
    return [0] * 4


class Voters(NamedTuple):
    """The names of a filter's experts and shadows, in the order of their vote bits.

    The first expert is the filter itself, which is no comparator.
    """

    experts: tuple[str, ...]
    shadows: tuple[str, ...]


class Comparison(NamedTuple):
    """The mail on which one comparator would have given the other verdict."""

    comparator: str
    advice: str  # what to do if it leads
    cells: Sequence[int]

    def saved(self, ham_cost: float) -> float:
        """The cost of the served mistakes that it would have avoided."""
        return ham_cost * self.cells[LOST_HAM] + self.cells[MISSED_SPAM]

    def added(self, ham_cost: float) -> float:
        """The cost of the mistakes that only it would have made."""
        return ham_cost * self.cells[DELIVERED_HAM] + self.cells[BLOCKED_SPAM]


def is_overruled(served: Served) -> bool:
    """Whether something other than the model, such as an allow rule, gave the verdict."""
    return served.reason is not None and served.verdict != "unsure"


class Tally(msgspec.Struct):
    """Labelled mail, and the part of it on which each comparator differs from what was served."""

    mails: Cells = field(default_factory=_cells)
    earlier: Cells = field(default_factory=_cells)
    voters: dict[str, Cells] = field(default_factory=dict)
    # For each cell, the mails by how many thresholds lie below their score.
    scores: list[list[int]] = field(
        default_factory=lambda: [[0] * (len(THRESHOLDS) + 1) for _ in range(4)]
    )

    def count(
        self, served: Served, voters: Voters, earlier_differs: bool, is_spam: bool, step: int = 1
    ) -> None:
        """Count a mail with its label. A step of -1 takes that count back."""
        blocked = served.verdict == "spam"
        cell = 2 * blocked + is_spam
        self.mails[cell] += step
        self.earlier[cell] += step * earlier_differs
        if served.reason not in (None, BETWEEN_THRESHOLDS):
            return  # the score did not decide, so no threshold or vote would have changed it
        self.scores[cell][bisect_left(THRESHOLDS, served.score)] += step
        names = voters.experts + voters.shadows
        dissent = (~served.votes if blocked else served.votes) & ((1 << len(names)) - 2)
        while dissent:
            bit = dissent.bit_length() - 1
            self.voters.setdefault(names[bit], _cells())[cell] += step
            dissent ^= 1 << bit

    def cost(self, ham_cost: float) -> float:
        """The cost of the verdicts that were served."""
        return ham_cost * self.mails[LOST_HAM] + self.mails[MISSED_SPAM]

    def comparisons(self, voters: Voters, threshold: float) -> list[Comparison]:
        """Every comparator, the smallest change first: thresholds near `threshold` lead a tie."""
        up_to = [list(accumulate(counts)) for counts in self.scores]
        ham, missed, lost, spam = up_to
        by_threshold = {
            value: (ham[-1] - ham[k], missed[-1] - missed[k], lost[k], spam[k])
            for k, value in enumerate(THRESHOLDS)
        }
        roles = dict.fromkeys(voters.experts[1:], "expert") | dict.fromkeys(
            voters.shadows, "shadow"
        )
        return [
            *(
                Comparison(f"threshold {value:g}", MOVE, by_threshold[value])
                for value in sorted(THRESHOLDS, key=lambda value: abs(value - threshold))
            ),
            Comparison(EARLIER_MODEL, ROLL_BACK, tuple(self.earlier)),
            *(
                Comparison(f"{role} {name}", PROMOTE, tuple(self.voters.get(name) or _cells()))
                for name, role in roles.items()
            ),
            Comparison(DELIVER_EVERYTHING, STOP, (0, 0, *self.mails[LOST_HAM:])),
        ]

    def copy(self) -> "Tally":
        """A copy, which later counts leave as it is."""
        return self + Tally()

    def __add__(self, other: "Tally") -> "Tally":
        return self._combined(other, add)

    def __sub__(self, other: "Tally") -> "Tally":
        return self._combined(other, sub)

    def _combined(self, other: "Tally", operation: Callable[[int, int], int]) -> "Tally":
        def each(own: list[int] | None, others: list[int] | None) -> list[int]:
            return list(map(operation, own or _cells(), others or _cells()))

        names = self.voters | other.voters
        return Tally(
            each(self.mails, other.mails),
            each(self.earlier, other.earlier),
            {name: each(self.voters.get(name), other.voters.get(name)) for name in names},
            list(map(each, self.scores, other.scores)),
        )
