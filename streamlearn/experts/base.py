"""What the learners that weigh experts share."""

import abc
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn.errors import require
from streamlearn.hypotheses import EnumeratedClass
from streamlearn.hypotheses.samples import sample_class
from streamlearn.learner import Learner, answer, binary, sample_weight, teach

Floats = NDArray[np.float64]
Expert = base.Estimator | Callable[[Any], Any]
Experts = EnumeratedClass | Sequence[Expert]


def softmax(logs: Floats) -> Floats:
    """Weights that sum to 1, from their logarithms."""
    weights: Floats = np.exp(logs - logs.max())
    weights /= weights.sum()
    return weights


def weighted_vote(weights: Floats, votes: Floats) -> float:
    """The share of the weight that votes True. It cannot round to outside 0 to 1."""
    for_true, for_false = float(weights @ votes), float(weights @ (1 - votes))
    return for_true / (for_true + for_false)


def _vote(expert: Any, x: Any, soft: bool) -> float:
    if not hasattr(expert, "predict_one"):
        return float(expert(x)) if soft else answer(expert(x))
    if not soft:
        return answer(expert.predict_one(x))
    return float(expert.predict_proba_one(x).get(True, 0))


class Advised(Learner):
    """A learner over experts: a finite class, or a list of River classifiers and functions.

    The classifiers are taught, in place, each label that the learner gets. `losses` holds each
    expert's total loss.
    """

    soft = False  # whether a vote is a probability

    def __init__(self, experts: Experts) -> None:
        if not isinstance(experts, EnumeratedClass):
            complaint = "experts must be a finite class, or a list of classifiers and functions"
            require(np.iterable(experts), complaint)
            experts = list(experts)
            usable = all(callable(e) or hasattr(e, "predict_one") for e in experts)
            require(experts and usable, complaint)
            unmade = any(isinstance(e, type) and hasattr(e, "predict_one") for e in experts)
            require(not unmade, "an expert must be an instance: Perceptron(), not Perceptron")
        self.experts = experts
        self.rounds = 0
        self.losses = np.zeros(len(experts))
        # A lone expert needs no learning rate, but a zero one cannot be divided by.
        self._log_n = float(np.log(max(len(experts), 2)))

    @property
    def best_hypothesis(self) -> int:
        """The number of the hypothesis, or the place of the expert, with the least loss so far."""
        return int(self.losses.argmin())

    @property
    def best_loss(self) -> float:
        """The loss of that hypothesis or expert: an estimate, if only some labels were seen."""
        return float(self.losses.min())

    def votes(self, x: Any) -> Floats:
        """Each expert's vote on `x`, from 0 to 1."""
        soft = self.soft
        if isinstance(self.experts, EnumeratedClass):
            return self.experts.votes(x).astype(np.float64)
        votes = np.array([_vote(expert, x, soft) for expert in self.experts], dtype=np.float64)
        require(not soft or ((votes >= 0) & (votes <= 1)).all(), "a vote must lie in 0 to 1")
        return votes

    def _teach_experts(self, x: Any, y: bool, w: float = 1.0) -> None:
        if not isinstance(self.experts, EnumeratedClass):
            for expert in self.experts:
                if hasattr(expert, "learn_one"):
                    teach(expert, x, y, w)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained learner with the same parameters. Its classifiers are untrained too."""
        if include_attributes or isinstance(self.experts, EnumeratedClass):
            return super().clone(new_params, include_attributes)
        fresh = [e.clone() if isinstance(e, base.Base) else e for e in self.experts]
        return super().clone({"experts": fresh} | (new_params or {}))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river.linear_model import LogisticRegression  # slow to import

        yield {"experts": sample_class()}
        yield {"experts": [LogisticRegression(), bool]}


class WeightedAdvised(Advised):
    """A learner over experts that takes River's `w`. Every loss then counts `w` times."""

    _heaviest = 1.0  # the largest weight so far, if above 1

    @abc.abstractmethod
    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None: ...

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn that the label of `x` is `y`, with the weight `w`."""
        label, weight = binary(y), sample_weight(w)
        if weight:
            self._learn(x, label, weight)
            self._heaviest = max(self._heaviest, weight)
