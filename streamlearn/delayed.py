"""Any classifier with labels that come late, and a guarantee that stays true."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn.errors import require
from streamlearn.guarantee import MISTAKE_MEASURES, REGRET_MEASURES, Guaranteed, Measure
from streamlearn.hypotheses.tally import Tally
from streamlearn.learner import (
    MiniBatchClassifier,
    binary,
    draw,
    is_randomized,
    sample_weight,
    takes_weight,
    teach,
)
from streamlearn.unanswered import Unanswered

_Served = tuple[float, tuple[float, ...]]  # the probability and the votes


@dataclass
class Ticket:
    """What was served for one instance. Give it to `learn` when the label comes."""

    x: Any
    probability: float  # the chance of predicting True: 0 or 1 from a deterministic learner
    prediction: bool  # what to act on
    label: bool | None = field(default=None, kw_only=True)  # the last one that it was given
    votes: Any = field(default=(), kw_only=True)  # of a list of experts, as cast
    weight: float = field(default=1.0, kw_only=True)  # what a mistake on it costs


class Delayed(MiniBatchClassifier):
    """Gives any classifier `serve` and `learn`, for labels that come late, out of order or never.

    A learner's own guarantee is about the prediction that it would make when the label comes. The
    one that was served earlier may have been worse. `guarantee()` adds that difference, so it
    bounds the mistakes or regret of what was served, on the labelled instances, under any delay.

    River's own protocol works too. `predict_one` and `predict_proba_one` serve an instance, and
    `learn_one` answers the oldest prediction for an equal one. To look without serving, ask
    `learner`.

    Parameters
    ----------
    learner
        A binary River classifier or pipeline. It is trained in place.

    Attributes
    ----------
    mistakes
        The mistakes of what was served. A randomized learner's are expected ones.
    stale
        How much worse the served predictions were than those made when their labels came.
    bounded
        What `guarantee()` bounds. It is the learner's own measure if that counts mistakes.
    has_bound, randomized
        Whether it does, and whether the learner is charged on its probabilities.

    Examples
    --------
    >>> from streamlearn.hypotheses import Thresholds
    >>> from streamlearn.realizable import SOA
    >>> model = Delayed(SOA(Thresholds(7)))
    >>> tickets = [model.serve({"x": 3}) for _ in range(100)]
    >>> for ticket in tickets:
    ...     model.learn(ticket, True)
    >>> model.mistakes, model.learner.guarantee(), model.guarantee()
    (100.0, 3.0, 102.0)
    """

    _counts_stale = True  # which takes a second prediction for each label
    _served = 0  # each ticket has its own coin
    _tally: Tally | None = None  # a hypothesis class's mistakes on the labels that stand

    def __init__(self, learner: Any) -> None:
        *transformers, last = _steps(learner)
        kind = type(last).__name__
        require(isinstance(last, base.Classifier), f"this needs a River classifier, not {kind}")
        self.learner = learner
        self.mistakes = 0.0
        self.stale = 0.0
        self._withdrawn = 0.0
        self.randomized = is_randomized(last)
        # A transformer that learns gives the classifier other features to learn than to predict.
        self.has_bound = (
            isinstance(last, Guaranteed)
            and last.bounded in MISTAKE_MEASURES | REGRET_MEASURES
            and not any(hasattr(step, "learn_one") for step in transformers)
        )
        self.bounded = last.bounded if self.has_bound else Measure.MISTAKES
        if self.bounded in REGRET_MEASURES and (tally := _tally_for(last)):
            # Its earlier rounds are not counted here, and the comparator may have lost them all.
            self._tally, self._withdrawn = tally, float(getattr(last, "rounds", 0))
        if hasattr(last, "_unanswered"):  # this wrapper answers for the delay
            last._unanswered = None

    @property
    def regret(self) -> float | None:
        """`mistakes` less those of the learner's best comparator, if `bounded` is a regret.

        Both count only the labels that stand. Experts are judged on their votes as they were cast.
        """
        if self.bounded not in REGRET_MEASURES:
            return None
        if self._tally:
            return self.mistakes - self._tally.best().mistakes
        if self.adjustments.size:
            return self.mistakes - float(self._expert_losses().min())
        return self.mistakes - float(self._last.best_loss)

    @property
    def counts(self) -> list[float]:
        """All that the wrapper has counted, apart from the comparators. It can be assigned back."""
        return [self.mistakes, self.stale, self._withdrawn]

    @counts.setter
    def counts(self, counts: list[float]) -> None:
        self.mistakes, self.stale, self._withdrawn = counts

    @cached_property
    def adjustments(self) -> NDArray[np.float64]:
        """Two rows with a number for each of a list of experts. It can be assigned back.

        The first is what the learner has charged the expert beyond its loss in `regret`. The second
        is how much worse its votes were when their labels came than when they were cast.
        """
        experts = getattr(self._last, "experts", None)
        listed = self.bounded in REGRET_MEASURES and isinstance(experts, list)
        return np.zeros((2, len(self._last.experts) if listed else 0))

    def votes(self, x: Any) -> tuple[float, ...]:
        """The votes that a ticket keeps: those of a list of experts, if `bounded` is a regret."""
        if not self.adjustments.size:
            return ()
        return tuple(self._last.votes(self._features(x)).tolist())

    def serve(self, x: Any, weight: float = 1.0) -> Ticket:
        """Predict for an instance whose label will come later. Nothing is learned.

        A mistake on it costs `weight`, if the learner takes River's `w`, and otherwise 1.
        """
        return self._ticket(copy(x), self._predict(x), self._weight(weight))

    def learn(self, ticket: Ticket, y: Any) -> None:
        """Learn a ticket's label. A second label corrects the first, and None retracts it.

        The learner is taught each new label, and cannot unlearn the old one.
        """
        label = None if y is None else binary(y)
        if label == ticket.label:
            return
        x, weight = ticket.x, ticket.weight
        votes = np.array(ticket.votes or self.votes(x))
        if label is not None:
            now = self._probability(x) if self._counts_stale else ticket.probability
            loss, fresh = abs(ticket.probability - label), abs(now - label)
            self._teach(x, label, weight, votes)
            self._charge(ticket, label, weight, votes)
            self.stale += weight * max(loss - fresh, 0)
        if ticket.label is not None:
            self._charge(ticket, ticket.label, -weight, votes)
            # The comparator may have lost a whole mistake with it.
            self._withdrawn += weight * (1 - abs(ticket.probability - ticket.label))
        ticket.label = label

    def guarantee(self, **facts: Any) -> float:
        """The most that `bounded` can be for what was served. `facts` go to the learner.

        It is infinite if the learner's guarantee is not about mistakes or regret in mistakes, or if
        a transformer before it learns.
        """
        if not self.has_bound:
            return math.inf
        bound: float = self._last.guarantee(**facts) + self.stale + self._unanswered.doubt
        if self.adjustments.size:
            bound += max(self.adjustments.item(1, int(self._expert_losses().argmin())), 0)
        return bound + self._withdrawn if self.bounded in REGRET_MEASURES else bound

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn the label of an instance that was predicted, or else serve it and learn at once."""
        label, weight = binary(y), self._weight(w)
        served = self._unanswered.answer(x, weight) or self._predict(x)
        self.learn(self._ticket(x, served, weight), label)

    def predict_one(self, x: Any, **kwargs: Any) -> bool:
        """Serve the learner's prediction, which `learn_one` will be charged with."""
        served = self._predict(x, **kwargs)
        self._unanswered.add(x, "label", served)
        # The next ticket's coin, since River's checks want the same answer when they ask again.
        return self._draw(served[0])

    def predict_proba_one(self, x: Any, **kwargs: Any) -> Any:
        """Serve the learner's probabilities, as `predict_one` does its prediction."""
        chances = self.learner.predict_proba_one(x, **kwargs)
        self._unanswered.add(x, "chances", self._predict(x, **kwargs))
        return chances

    @cached_property
    def _unanswered(self) -> Unanswered[_Served]:
        return Unanswered()

    @property
    def _last(self) -> Any:
        return _steps(self.learner)[-1]

    def _features(self, x: Any) -> Any:
        for transformer in _steps(self.learner)[:-1]:
            x = transformer.transform_one(x)
        return x

    def _weight(self, w: float) -> float:
        weight = sample_weight(w)
        return weight if weight == 1 or takes_weight(self._last) else 1.0

    def _probability(self, x: Any, **kwargs: Any) -> float:
        if self.randomized:
            return float(self.learner.predict_proba_one(x, **kwargs)[True])
        return float(bool(self.learner.predict_one(x, **kwargs)))

    def _predict(self, x: Any, **kwargs: Any) -> _Served:
        return self._probability(x, **kwargs), self.votes(x)

    def _draw(self, probability: float) -> bool:
        return draw(getattr(self._last, "seed", None), self._served, probability)

    def _ticket(self, x: Any, served: _Served, weight: float) -> Ticket:
        probability, votes = served
        ticket = Ticket(x, probability, self._draw(probability), votes=votes, weight=weight)
        self._served += 1
        return ticket

    def _teach(self, x: Any, y: bool, weight: float, cast: NDArray[np.float64]) -> None:
        if not cast.size:
            teach(self.learner, x, y, weight)
            return
        before, fresh = self._last.losses.copy(), np.array(self.votes(x))
        teach(self.learner, x, y, weight)
        self.adjustments[0] += self._last.losses - before
        self.adjustments[1] += weight * (abs(fresh - y) - abs(cast - y))

    def _charge(self, ticket: Ticket, y: bool, weight: float, votes: NDArray[np.float64]) -> None:
        """Count a label against what was served and the comparators. Negative weights refund."""
        self.mistakes += weight * abs(ticket.probability - y)
        self.adjustments[0] -= weight * abs(votes - y)
        if self._tally:
            self._tally.add(self._features(ticket.x), y, weight)

    def _expert_losses(self) -> NDArray[np.float64]:
        losses: NDArray[np.float64] = self._last.losses - self.adjustments[0]
        return losses

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river.linear_model import LogisticRegression  # slow to import

        yield {"learner": LogisticRegression()}


def _tally_for(learner: Any) -> Tally | None:
    """A fresh count of the mistakes of the hypothesis class that a learner competes with."""
    parts: list[Any] = [learner, *(getattr(learner, n, None) for n in ("experts", "hypotheses"))]
    return next((part.tally() for part in parts if hasattr(part, "tally")), None)


def _steps(model: Any) -> list[Any]:
    """A pipeline's steps, or the model alone."""
    if not hasattr(model, "steps"):  # River's `Pipeline` is slow to import
        return [model]
    return [inner for step in model.steps.values() for inner in _steps(step)]
