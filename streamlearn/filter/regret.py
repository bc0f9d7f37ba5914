"""Regret: what each switch that an operator could make would have saved, and how to make it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from streamlearn.filter.receipt import Served
from streamlearn.filter.scoreboard import (
    BLOCKED_SPAM,
    DELIVERED_HAM,
    LOST_HAM,
    MISSED_SPAM,
    THRESHOLDS,
    Cells,
    Tally,
    no_mails,
)
from streamlearn.filter.verdict import SPAM_THRESHOLD

if TYPE_CHECKING:
    from streamlearn.filter.spam_filter import SpamFilter

HAM_COST = 10.0
# The older copy judges, so that it is never only minutes old, while the newer one comes of age.
FROZEN_COPIES = 2
# Where people report only mistakes, every comparator beats the filter.
TRUSTED_COVERAGE = 0.9

EARLIER_MODEL, DELIVER_EVERYTHING = "earlier model", "deliver everything"
MOVE, ROLL_BACK, PROMOTE = "move the threshold", "roll back", "promote the model"
STOP, AUDIT = "stop filtering", "audit first"


class Switch(NamedTuple):
    """A comparator: something that an operator could change to."""

    comparator: str
    advice: str
    options: str  # the words that make the change
    differing: Callable[[Tally], Cells]  # the mail on which it gives the other verdict


class Regret(msgspec.Struct, frozen=True):
    """The cost of the verdicts served, less one comparator's on the same mail."""

    regret: float
    comparator: str
    advice: str
    options: str = ""
    ham_lost: float = 0  # by the comparator
    ham_lost_as_served: float = 0

    def in_words(self) -> str:
        """The comparator, and what to do if it would have cost less.

        >>> Regret(207, "shadow hedge", PROMOTE, "--learner hedge", 9, 7).in_words()
        'to shadow hedge, which would have lost 9 ham, not 7; promote the model: --learner hedge'
        """
        if self.regret <= 0:
            return "to the best comparator: none would have cost less"
        if self.advice == AUDIT:
            return f"to {self.comparator}; too little mail is labelled to act on it"
        if not self.options:  # in a report of format 2, which does not say how much ham either
            return f"to {self.comparator}"
        lost, served = f"{self.ham_lost:,.0f}", f"{self.ham_lost_as_served:,.0f}"
        ham = f"{lost} ham too" if lost == served else f"{lost} ham, not {served}"
        return f"to {self.comparator}, which would have lost {ham}; {self.advice}: {self.options}"

    def on_coverage(self, coverage: float) -> "Regret":
        """The same, but with no advice to switch unless nearly all mail has a label."""
        if coverage > TRUSTED_COVERAGE:
            return self
        return msgspec.structs.replace(self, advice=AUDIT, options="--audit 0.01")


def switches(model: "SpamFilter", frozen_at: str = "TIME") -> list[Switch]:
    """Every comparator, the smallest change first, so that it leads a tie."""
    found, ensemble = [], model.ensemble
    for value in sorted(THRESHOLDS, key=lambda value: abs(value - model.spam_threshold)):
        if value == SPAM_THRESHOLD and ensemble.learner:
            continue  # that is the default, under which a learner has its own
        options = f"--spam-threshold {value:g}"
        options += f" --ham-threshold {value:g}" * (value < model.ham_threshold)
        options += " --caution off" * model.caution
        options += " --max-ham-loss off" * bool(model.ham_loss)
        found.append(Switch(f"threshold {value:g}", MOVE, options, partial(_at_threshold, value)))
    rollback = f"streamlearn rollback --before {frozen_at}"
    found.append(Switch(EARLIER_MODEL, ROLL_BACK, rollback, lambda tally: tally.earlier))
    for name in ensemble.lineup.rivals:
        if name in ensemble.added:
            role = "expert" if name in ensemble.lineup.experts else "shadow"
            comparator, option = f"{role} {name}", ensemble.option_for(name)
        else:
            comparator, option = "learner builtin", "builtin"
        found.append(Switch(comparator, PROMOTE, f"--learner {option}", partial(_as_live, name)))
    return [
        *found,
        Switch(DELIVER_EVERYTHING, STOP, "--spam-threshold 1", partial(_at_threshold, 1)),
    ]


def _at_threshold(value: float, tally: Tally) -> Cells:
    above = THRESHOLDS.index(value) + 1 if value < 1 else len(THRESHOLDS) + 1
    ham, missed, lost, spam = tally.scores
    return [sum(ham[above:]), sum(missed[above:]), sum(lost[:above]), sum(spam[:above])]


def _as_live(name: str, tally: Tally) -> Cells:
    return tally.rivals.get(name) or no_mails()


def saved_and_added(cells: Sequence[float], ham_cost: float) -> tuple[float, float]:
    """The cost of the served mistakes that a comparator avoids, and of those that only it makes."""
    return (
        ham_cost * cells[LOST_HAM] + cells[MISSED_SPAM],
        ham_cost * cells[DELIVERED_HAM] + cells[BLOCKED_SPAM],
    )


def regrets(
    samples: Sequence[tuple[Tally, float]], choices: Sequence[Switch], ham_cost: float
) -> list[Regret]:
    """The regret to each comparator. Each tally has a weight: how many mails one stands for."""
    lost, found = sum(tally.mails[LOST_HAM] * weight for tally, weight in samples), []
    for one in choices:
        weighted = [[n * weight for n in one.differing(tally)] for tally, weight in samples]
        cells = [sum(column) for column in zip(*weighted, strict=True)]
        saved, added = saved_and_added(cells, ham_cost)
        regret = float(round(saved - added, 6))  # so that the weights break no tie
        its_lost = lost - cells[LOST_HAM] + cells[DELIVERED_HAM]
        found.append(Regret(regret, one.comparator, one.advice, one.options, its_lost, lost))
    return found


def leader(found: Sequence[Regret]) -> Regret:
    """The regret to the best comparator, which is the first of several that tie."""
    return max(found, key=lambda one: one.regret)


def differs(earlier_blocks: bool, served: Served) -> bool:
    """Whether the earlier model would block a mail that was delivered, or the reverse."""
    return earlier_blocks != (served.verdict == "spam")
