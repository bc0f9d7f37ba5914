"""Exponential weights: the randomized weighted majority."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.errors import require
from streamlearn.experts.base import Experts, Floats, WeightedAdvised, softmax, weighted_vote
from streamlearn.guarantee import Measure
from streamlearn.learner import require_count, require_fraction, require_positive


class Hedge(WeightedAdvised):
    """Exponential weights: each expert's weight falls exponentially with its loss.

    The probability of predicting True is the total weight of the experts that vote True. With
    immediate labels, on any sequence, the expected regret is at most sqrt(T ln N), or sqrt(T ln N /
    2) at a known horizon. For late labels use `DelayedHedge`.

    Parameters
    ----------
    experts
        A finite class, or a list of River classifiers and functions of `x`.
    eta
        A fixed learning rate. By default 2 sqrt(ln N / t) in round t.
    horizon
        The number of rounds, if known. It sets eta to sqrt(8 ln N / horizon).
    prior
        A positive starting weight for each expert. The bound then has ln(1/prior) for ln N.
    soft
        Weigh the experts' probabilities and not their labels.
    seed
        Makes `predict_one` draw its prediction. Without it, it gives the likelier one.

    Examples
    --------
    >>> from streamlearn.hypotheses import Constants
    >>> learner = Hedge(Constants(), eta=math.log(3))
    >>> learner.learn_one({}, True)
    >>> round(learner.predict_proba_one({})[True], 2), round(learner.guarantee(), 2)
    (0.75, 0.77)

    References
    ----------
    Freund and Schapire (1997), A decision-theoretic generalization of on-line learning.
    """

    bounded = Measure.EXPECTED_REGRET

    def __init__(
        self,
        experts: Experts,
        eta: float | None = None,
        horizon: int | None = None,
        prior: Sequence[float] | None = None,
        soft: bool = False,
        seed: int | None = None,
    ) -> None:
        require_positive(eta=eta)
        require_count(1, horizon=horizon)
        require(eta is None or horizon is None, "give eta or horizon, not both")
        super().__init__(experts)
        self.eta = eta
        self.horizon = horizon
        self.prior = prior
        self.soft = soft
        self.seed = seed
        masses = np.ones(len(self.losses)) if prior is None else np.array(prior, dtype=np.float64)
        fits = masses.shape == self.losses.shape and masses.min() > 0 and masses.sum() < math.inf
        require(fits, "the prior needs one positive weight for each expert")
        self._log_prior = np.log(masses / masses.sum())
        self.sum_of_rates = 0.0

    def _rate(self, t: int) -> float:
        if self.horizon:
            return math.sqrt(8 * self._log_n / self.horizon)
        return self.eta or 2 * math.sqrt(self._log_n / t)

    @property
    def weights(self) -> Floats:
        """Each expert's weight in the coming round. They sum to 1."""
        return softmax(self._log_prior - self._rate(self.rounds + 1) * self.losses)

    def guarantee(self, delta: float | None = None) -> float:
        """The most expected regret so far.

        With `delta`, the most regret of the drawn predictions, except with that chance.
        """
        cost = -float(self._log_prior[self.losses.argmin()])
        bound = cost / self._rate(max(self.rounds, 1)) + self.sum_of_rates / 8
        if delta is None:
            return bound
        require_fraction(delta=delta)
        return bound + self._heaviest * math.sqrt(self.rounds * -math.log(delta) / 2)

    def loss_bound(self) -> float:
        """The most expected mistakes, if the rate is fixed. It is tighter if an expert is good."""
        if not (self.eta or self.horizon):
            return math.inf
        eta, w = self._rate(1), self._heaviest
        return w * float((eta * self.losses - self._log_prior).min()) / -math.expm1(-eta * w)

    def _probability(self, x: Any) -> float:
        return weighted_vote(self.weights, self.votes(x))

    def _learn(self, x: Any, y: bool, w: float = 1.0) -> None:
        self.losses += w * abs(self.votes(x) - y)
        self.rounds += 1
        self.sum_of_rates += w * w * self._rate(self.rounds)
        self._teach_experts(x, y, w)
