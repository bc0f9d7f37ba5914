"""The one interface through which every learner reports its guarantee."""

from enum import StrEnum
from typing import ClassVar, Protocol, runtime_checkable


class Measure(StrEnum):
    """What a guarantee bounds, summed over the rounds learned so far."""

    MISTAKES = "mistakes"  # of `predict_one`
    REGRET = "regret"  # the same, less the mistakes of the best comparator
    EXPECTED_MISTAKES = "expected mistakes"  # |p - y|, with p from `predict_proba_one`
    EXPECTED_REGRET = "expected regret"  # the same, less the best comparator's
    CONVEX_REGRET = "convex regret"  # in the learner's own convex loss, not in mistakes
    CLEAN_MISTAKES = "expected mistakes on the labels before noise"
    EXCEEDANCES = "exceedances"  # values above a tracked level
    RISK = "risk"  # the present predictor's chance of error on a fresh draw; not a sum
    EXCESS_RISK = "excess risk"  # the same, less the least risk in the class


MISTAKE_MEASURES = frozenset({Measure.MISTAKES, Measure.EXPECTED_MISTAKES})
REGRET_MEASURES = frozenset({Measure.REGRET, Measure.EXPECTED_REGRET})


@runtime_checkable
class Guaranteed(Protocol):
    """A learner that can say, after any round, how badly it can have done."""

    bounded: ClassVar[Measure]

    def guarantee(self) -> float:
        """The most that `bounded` can be by now, if the learner's preconditions held.

        It is infinite where nothing is promised. A fact that the bound needs and the learner cannot
        observe, such as a comparator's margin, is a keyword argument, and is never assumed.
        """
