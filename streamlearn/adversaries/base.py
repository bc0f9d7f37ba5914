"""What the referee needs of an adversary."""

import abc

from streamlearn.hypotheses import HypothesisClass
from streamlearn.hypotheses.base import require_class
from streamlearn.learner import Features, require, require_count


class Adversary(abc.ABC):
    """Shows an instance, hears the chance of a True prediction, and names the label.

    It plays one game, of `rounds` rounds.
    """

    def __init__(self, hypotheses: HypothesisClass, rounds: int) -> None:
        require_count(0, rounds=rounds)
        self.hypotheses = hypotheses
        self.rounds = rounds
        self.played = 0

    @abc.abstractmethod
    def instance(self) -> Features:
        """The instance of the coming round."""

    @abc.abstractmethod
    def lower_bound(self, randomized: bool) -> float:
        """The regret that it has forced by now on any learner of that kind."""

    @abc.abstractmethod
    def _label(self, probability: float) -> bool: ...

    def label(self, probability: float) -> bool:
        require(self.played < self.rounds, "this adversary has played all its rounds")
        self.played += 1
        return self._label(probability)


def depth_of(hypotheses: HypothesisClass) -> int:
    require_class(hypotheses)
    depth = hypotheses.littlestone_dimension()
    require(depth, "an adversary needs hypotheses that disagree")
    return depth
