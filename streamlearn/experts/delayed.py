"""The delayed aggregator as a River classifier."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamlearn.delayed import Ticket
from streamlearn.experts.aggregator import LossAggregator
from streamlearn.experts.base import Experts, Floats, WeightedAdvised, weighted_vote
from streamlearn.guarantee import Measure
from streamlearn.learner import binary, draw, require_positive
from streamlearn.unanswered import Unanswered


@dataclass
class HedgeTicket(Ticket):
    """A `Ticket` that also keeps the aggregator's clock."""

    clock: float


class DelayedHedge(WeightedAdvised):
    """Weighs experts when labels come late, out of order, corrected or never.

    `serve` an instance, keep the ticket, and `learn` it when the label comes. The expected regret
    of what was served, over the labelled instances, is then never above `guarantee()`.

    Under River's protocol, which has no tickets, `learn_one` learns as if the label came at once.
    `stale` is how much worse the predictions that it answered were, and the guarantee includes it.

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.
    track
        Follow a best expert that changes; see `guarantee(switches)`.
    seed
        Makes `predict_one` draw its prediction. Without it, it gives the likelier one.

    Examples
    --------
    >>> from streamlearn.hypotheses import Constants
    >>> learner = DelayedHedge(Constants())
    >>> tickets = [learner.serve({}) for _ in range(3)]
    >>> for ticket in tickets:
    ...     learner.learn(ticket, True)
    >>> learner.aggregator.regret, round(learner.guarantee(), 2)
    (1.5, 2.19)

    References
    ----------
    de Rooij, van Erven, Grünwald and Koolen (2014), Follow the leader if you can, hedge if you
    must, for AdaHedge.
    """

    bounded = Measure.EXPECTED_REGRET
    stale = 0.0

    def __init__(self, experts: Experts, track: bool = False, seed: int | None = None) -> None:
        super().__init__(experts)
        self.track = track
        self.seed = seed
        self.aggregator = LossAggregator(len(self.experts), track)
        self._unlabelled = np.zeros(len(self.experts))

    @property
    def weights(self) -> Floats:
        """Each expert's weight. They sum to 1."""
        return self.aggregator.weights

    def guarantee(self, switches: int = 0) -> float:
        """The most expected regret so far of what was served, on the labelled instances.

        With `track`, the comparator may change expert `switches` times, in label order.
        """
        doubt = self._unanswered.doubt if self._unanswered else 0
        return self.aggregator.guarantee(switches) + max(self.stale, 0) + doubt

    def worst_case_regret(self) -> float:
        """The expected regret on all that `serve` served, if each missing label is the worst."""
        worst = float((self._unlabelled - self.aggregator.losses).max())
        return self.aggregator.served_loss + self.stale + worst

    def serve(self, x: Any, weight: float = 1.0) -> HedgeTicket:
        """Predict for `x`, whose mistake would cost `weight`."""
        require_positive(weight=weight)
        votes = self.votes(x)
        probability = weighted_vote(self.weights, votes)
        prediction = draw(self.seed, self.rounds, probability)
        self._unlabelled += weight * abs(votes - probability)
        self.rounds += 1
        return HedgeTicket(
            copy(x), probability, prediction, self.aggregator.clock, votes=votes, weight=weight
        )

    def learn(self, ticket: HedgeTicket, y: bool | None) -> None:
        """Label a ticket. A second label corrects the first, and None retracts it.

        The experts are taught each new label; they cannot unlearn the old one.
        """
        y = None if y is None else binary(y)
        if y == ticket.label:
            return
        served = np.append(ticket.votes, ticket.probability)
        new, old = (
            0 * served if label is None else abs(served - label) for label in (y, ticket.label)
        )
        change = ticket.weight * (new - old)
        self.aggregator.charge_losses(change[:-1], change[-1], ticket.clock)
        self.losses = self.aggregator.losses
        unanswered = (y is None) - (ticket.label is None)
        self._unlabelled += unanswered * ticket.weight * abs(served[:-1] - served[-1])
        ticket.label = y
        if y is not None:
            self._teach_experts(ticket.x, y, ticket.weight)

    def predict_one(self, x: Any, **kwargs: Any) -> bool:
        """Serve a prediction, drawn with the `seed`, for `learn_one` to answer."""
        return draw(self.seed, self.rounds, self._ask(x, "label"))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """Serve the chances of predicting False and True, for `learn_one` to answer."""
        probability = self._ask(x, "chances")
        return {False: 1 - probability, True: probability}

    @cached_property
    def _unanswered(self) -> Unanswered[float] | None:
        return Unanswered()

    def _ask(self, x: Any, method: str) -> float:
        probability = self._probability(x)
        if self._unanswered:
            self._unanswered.add(x, method, probability)
        return probability

    def _probability(self, x: Any) -> float:
        return weighted_vote(self.weights, self.votes(x))

    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None:
        ticket = self.serve(x, w)
        served = self._unanswered.answer(x, w) if self._unanswered else None
        if served is not None:
            self.stale += w * (abs(served - y) - abs(ticket.probability - y))
        self.learn(ticket, y)
