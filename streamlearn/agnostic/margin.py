"""Agnostic online learning of real-valued hypotheses with a margin."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.agnostic.cells import MAX_CELLS
from streamlearn.agnostic.horizon import FlipSets, require_round
from streamlearn.guarantee import Measure
from streamlearn.hypotheses import MarginClass, RealClass
from streamlearn.hypotheses.base import require_class
from streamlearn.hypotheses.budget import Budget
from streamlearn.hypotheses.samples import sample_real_class
from streamlearn.hypotheses.tally import Tally
from streamlearn.learner import Learner


class MarginAgnosticLearner(Learner):
    """`AgnosticLearner` for real-valued hypotheses that must clear a margin.

    It runs Hedge over the ways of correcting `MarginSOA` at most d times, where d is the margin
    dimension. With immediate labels, the expected mistakes exceed the fewest rounds in which some
    hypothesis fails to clear the margin by at most sqrt(T ln N / 2), where ln N <= d ln(eT/d).

    Parameters
    ----------
    hypotheses
        A small `RealClass`: each version space that d labels can leave is kept.
    margin
        How far from zero a value must be to count.
    horizon
        The number of rounds T. It refuses to learn more.
    seed
        Makes `predict_one` draw its prediction. Without it, it gives the likelier one.

    Examples
    --------
    >>> scores = RealClass([[-1, -1], [-1, 1], [1, -0.2], [1, 1]])
    >>> learner = MarginAgnosticLearner(scores, margin=0.5, horizon=20)
    >>> for _ in range(10):
    ...     learner.learn_one({"x": 0}, True)
    >>> learner.predict_one({"x": 0}), round(learner.guarantee(), 2)
    (True, 4.14)

    References
    ----------
    Ben-David, Pál and Shalev-Shwartz (2009), Agnostic online learning, for classes with a margin.
    """

    bounded = Measure.EXPECTED_REGRET

    def __init__(
        self, hypotheses: RealClass, margin: float, horizon: int, seed: int | None = None
    ) -> None:
        require_class(hypotheses, RealClass)
        self.hypotheses = hypotheses
        self.margin = margin
        self.horizon = horizon
        self.seed = seed
        self.rounds = 0
        self._labels = MarginClass(hypotheses, margin)
        self._sets = FlipSets(self._labels.littlestone_dimension(), horizon, None)
        self._states = {(hypotheses.whole, 0): 0.0}  # log weight by version space and flips
        self._tally = self._labels.tally()

    @property
    def best_hypothesis(self) -> Any:
        """The hypothesis with the fewest mistakes so far."""
        return self._tally.best().hypothesis

    @property
    def best_loss(self) -> float:
        """The mistakes of that hypothesis."""
        return self._tally.best().mistakes

    def tally(self) -> Tally:
        """A fresh count of the mistakes of the hypotheses that it competes with."""
        return self._labels.tally()

    def guarantee(self) -> float:
        """The most expected regret so far. A hypothesis errs whenever it misses the margin."""
        return self._sets.regret_bound(self.rounds)

    def _probability(self, x: Any) -> float:
        labels = np.array([self._labels.richer_label(space, x) for space, _ in self._states])
        flips = np.array([flips for _, flips in self._states])
        logs = np.array(list(self._states.values()))
        return self._sets.probability(self.rounds, logs, flips, labels)

    def _learn(self, x: Any, y: bool) -> None:
        require_round(self.rounds, self.horizon)
        states: dict[tuple[int, int], float] = {}
        for (space, flips), log in self._states.items():
            label = self._labels.richer_label(space, x)
            # Only a flip narrows the space: otherwise the target may lie inside the margin.
            moves = [((space, flips), label)]
            if flips < self._sets.depth:
                moves.append(((self._labels.split(space, x)[not label], flips + 1), not label))
            for state, said in moves:
                weight = log - self._sets.eta * (said != y)
                states[state] = float(np.logaddexp(states.get(state, -math.inf), weight))
        advice = "use a wider margin, or Hedge on the hypotheses' signs"
        Budget(f"keeping over {MAX_CELLS:,} version spaces", advice, MAX_CELLS).spend(len(states))
        self._states = states
        self._tally.add(x, y)
        self.rounds += 1

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"hypotheses": sample_real_class(), "margin": 0.5, "horizon": 2000}
