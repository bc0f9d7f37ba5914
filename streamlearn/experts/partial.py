"""Learners that see only some labels, and draw lots for which."""

import abc
import math
import random
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

from streamlearn.experts.base import Advised, Experts, Floats, softmax, weighted_vote
from streamlearn.guarantee import Measure
from streamlearn.learner import binary, require_count, require_fraction


class Request(NamedTuple):
    """A round whose label is wanted, and the chance that it had of being picked."""

    x: Any
    votes: Floats
    chance: float


class _PartiallyLabelled(Advised):
    """Hedge on unbiased estimates, kept in `losses`. `learn_one` hides the labels not asked for."""

    bounded = Measure.EXPECTED_REGRET
    _eta: float

    def __init__(self, experts: Experts, horizon: int, seed: int | None) -> None:
        require_count(1, horizon=horizon)
        super().__init__(experts)
        self.horizon = horizon
        self.seed = seed
        self.labels_seen = 0
        self._random = random.Random(seed)

    @abc.abstractmethod
    def _chance(self, votes: Floats) -> float:
        """The chance of seeing the label."""

    @abc.abstractmethod
    def _round_losses(self, votes: Floats, y: bool) -> Floats: ...

    @property
    def weights(self) -> Floats:
        """Each expert's weight. They sum to 1."""
        return softmax(-self._eta * self.losses)

    def ask(self, x: Any) -> Request | None:
        """Play one round: draw whether its label is to be seen. If so, pass that to `tell`."""
        votes = self.votes(x)
        chance = self._chance(votes)
        self.rounds += 1
        return Request(copy(x), votes, chance) if self._random.random() < chance else None

    def tell(self, request: Request, y: bool) -> None:
        """Learn the label of a request that `ask` returned."""
        y = binary(y)
        self.losses += self._round_losses(request.votes, y) / request.chance
        self.labels_seen += 1
        self._teach_experts(request.x, y)

    def _learn(self, x: Any, y: bool) -> None:
        if request := self.ask(x):
            self.tell(request, y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        return (params | {"horizon": 200} for params in super()._unit_test_params())


class AppleTasting(_PartiallyLabelled):
    """Weighs experts when only delivered mail gets a label.

    Deliver a mail exactly when `ask` returns a request for it. Against fixed rules on a sequence
    fixed in advance, with immediate labels, the expected regret up to the horizon, exploration
    included, is at most 2 sqrt((e - 1) T ln N).

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.
    horizon
        The number of rounds T.
    seed
        Seeds the lots, and makes `predict_one` draw its prediction.

    Examples
    --------
    >>> from streamlearn.hypotheses import Constants
    >>> learner = AppleTasting(Constants(), horizon=1000, seed=0)
    >>> for _ in range(1000):
    ...     if delivered := learner.ask({}):
    ...         learner.tell(delivered, True)
    >>> learner.labels_seen < learner.guarantee() < 70
    True

    References
    ----------
    Helmbold, Littlestone and Long (2000), Apple tasting, for the setting.
    """

    def __init__(self, experts: Experts, horizon: int, seed: int | None = None) -> None:
        super().__init__(experts, horizon, seed)
        self._eta = min(1.0, math.sqrt(self._log_n / ((math.e - 1) * horizon)))

    def guarantee(self) -> float:
        """The most expected regret so far, exploration included."""
        return self._log_n / self._eta + (math.e - 1) * self._eta * self.rounds

    def _chance(self, votes: Floats) -> float:
        return max(1 - weighted_vote(self.weights, votes), self._eta)

    def _round_losses(self, votes: Floats, y: bool) -> Floats:
        # Only differences matter, so the experts that would have quarantined are the baseline.
        return (1 - votes) * (1 if y else -1)

    def _probability(self, x: Any) -> float:
        return 1 - self._chance(self.votes(x))


class LabelEfficient(_PartiallyLabelled):
    """Hedge that asks for only a share of the labels, picked at random.

    Against fixed rules on a sequence fixed in advance, with immediate labels, the expected regret
    up to the horizon is at most sqrt(2 T ln N / rate).

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.
    horizon
        The number of rounds T.
    rate
        The chance of asking for each label.
    seed
        Seeds the lots, and makes `predict_one` draw its prediction.

    Examples
    --------
    >>> from streamlearn.hypotheses import Constants
    >>> learner = LabelEfficient(Constants(), horizon=1000, rate=0.05, seed=0)
    >>> for _ in range(1000):
    ...     learner.learn_one({}, True)
    >>> learner.predict_one({}), learner.labels_seen < 80, round(learner.guarantee())
    (True, True, 167)

    References
    ----------
    Cesa-Bianchi, Lugosi and Stoltz (2005), Minimizing regret with label efficient prediction.
    """

    def __init__(
        self, experts: Experts, horizon: int, rate: float = 0.1, seed: int | None = None
    ) -> None:
        require_fraction(rate=rate)
        super().__init__(experts, horizon, seed)
        self.rate = rate
        self._eta = math.sqrt(2 * rate * self._log_n / horizon)

    def guarantee(self) -> float:
        """The most expected regret so far, over all rounds, labelled or not."""
        return self._log_n / self._eta + self._eta * self.rounds / (2 * self.rate)

    def _chance(self, votes: Floats) -> float:
        return self.rate

    def _round_losses(self, votes: Floats, y: bool) -> Floats:
        return abs(votes - y)

    def _probability(self, x: Any) -> float:
        return weighted_vote(self.weights, self.votes(x))
