"""Exponential weights with a regret certificate that survives late and corrected labels."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn.errors import require
from streamlearn.guarantee import Measure
from streamlearn.jit import kernel
from streamlearn.learner import require_count

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_EXPERTS = 32
TRACKING_BOOST = 10.0  # any positive value is sound; this one recovers quickly from a switch

# The state is these scalars, then the experts' log weights, weights and losses.
_SERVED, _GAP, _PEAK_GAP, _CLOCK, _STEPS, _ENVELOPE, _SCALARS = range(7)


@kernel
def _parts(state: Floats) -> tuple[Floats, Floats, Floats]:
    n = (len(state) - _SCALARS) // 3
    return state[_SCALARS : _SCALARS + n], state[_SCALARS + n : -n], state[-n:]


@kernel
def _normalize(logs: Floats) -> float:
    """Shift `logs` so that their exponentials sum to 1, and return the shift."""
    top = logs.max()
    total = 0.0
    for value in logs:
        total += math.exp(value - top)
    shift: float = top + math.log(total)
    logs -= shift
    return shift


@kernel
def _step(
    state: Floats, scale: float, track: bool, losses: Floats, served: float, clock: float
) -> None:
    logs, weights, totals = _parts(state)
    n = len(logs)
    totals += losses
    state[_SERVED] += served
    spread = losses.max() - losses.min()
    if spread == 0 and served <= losses[0]:
        return

    eta = scale / (1 + state[_PEAK_GAP])
    for i in range(n):
        logs[i] -= eta * losses[i]
    # Measuring the gap on what was served lets the harm of delay lower eta by itself.
    state[_GAP] += served + _normalize(logs) / eta
    if state[_GAP] > state[_PEAK_GAP]:
        logs *= (1 + state[_PEAK_GAP]) / (1 + state[_GAP])
        state[_PEAK_GAP] = state[_GAP]
        _normalize(logs)
    state[_STEPS] += 1
    for i in range(n):
        weights[i] = math.exp(logs[i])
        if track:
            weights[i] = (weights[i] * state[_STEPS] + 1 / n) / (state[_STEPS] + 1)
            logs[i] = math.log(weights[i])

    missed = state[_CLOCK] - clock
    state[_ENVELOPE] += spread * (spread * (1 + math.log(n) / 4) + missed * (2 + 2.5 * math.log(n)))
    state[_CLOCK] += spread


@kernel
def _share(state: Floats, votes: int) -> float:
    weights = _parts(state)[1]
    spam = total = 0.0
    for i in range(len(weights)):
        total += weights[i]
        if votes >> i & 1:
            spam += weights[i]
    return spam / total  # exactly 0 or 1 when the experts agree


@kernel
def _step_on_votes(
    state: Floats,
    scale: float,
    track: bool,
    votes: int,
    share: float,
    clock: float,
    spam: int,
    ham: int,
) -> None:
    """`spam` and `ham` say by how much the mail's count under each label changes."""
    losses = np.empty(len(_parts(state)[0]))
    for i in range(len(losses)):
        losses[i] = ham if votes >> i & 1 else spam
    _step(state, scale, track, losses, share * ham + (1 - share) * spam, clock)


@kernel
def _step_on_each(
    state: Floats, scale: float, track: bool, votes: Integers, labels: Integers, out: Floats
) -> None:
    for i in range(len(votes)):
        out[0, i], out[1, i] = _share(state, votes[i]), state[_CLOCK]
        _step_on_votes(
            state, scale, track, votes[i], out[0, i], out[1, i], labels[i], 1 - labels[i]
        )


class LossAggregator:
    """Weighs experts by their losses, and keeps a bound on its regret that holds under any delay.

    It is AdaHedge, but tunes its learning rate on the prediction that was served. After every event
    `regret <= bound`, whatever the losses, delays, order, omissions and corrections. There is
    nothing to tune. The bound is computed from what has happened, so late labels raise it but never
    break it.

    Parameters
    ----------
    n_experts
        How many experts are weighed.
    track
        Mix in a fixed share, to follow a best expert that changes.

    Examples
    --------
    >>> aggregator = LossAggregator(2)
    >>> aggregator.charge_losses([0.0, 3.0], served=1.5, clock=aggregator.clock)
    >>> aggregator.regret, round(aggregator.bound, 3)
    (1.5, 2.34)

    References
    ----------
    de Rooij, van Erven, Grünwald and Koolen (2014), Follow the leader if you can, hedge if you
    must, for AdaHedge. Herbster and Warmuth (1998), Tracking the best expert, for `track`.
    """

    bounded: ClassVar[Measure] = Measure.EXPECTED_REGRET

    def __init__(self, n_experts: int, track: bool = False) -> None:
        require_count(1, n_experts=n_experts)
        self.n_experts = n_experts
        self.track = bool(track)
        # A lone expert needs no learning rate, but a zero one cannot be divided by.
        self._scale = math.log(max(n_experts, 2)) + TRACKING_BOOST * self.track
        per_expert = np.repeat([-math.log(n_experts), 1 / n_experts, 0.0], n_experts)
        self._state = np.concatenate([np.zeros(_SCALARS), per_expert])
        self._state[_ENVELOPE] = 1

    @property
    def state(self) -> Floats:
        """A copy of all that was learned, as one flat array that can be assigned back."""
        return self._state.copy()

    @state.setter
    def state(self, state: ArrayLike) -> None:
        array = np.array(state, dtype=np.float64)
        fits = array.shape == self._state.shape and np.isfinite(array).all()
        require(fits, f"this is not the state of an aggregator of {self.n_experts} experts")
        self._state = array

    @property
    def weights(self) -> Floats:
        """Each expert's weight. They sum to 1."""
        return self._state[-2 * self.n_experts : -self.n_experts].copy()

    @property
    def losses(self) -> Floats:
        """Each expert's total loss."""
        return self._state[-self.n_experts :].copy()

    @property
    def clock(self) -> float:
        """How much the experts' losses have differed, summed over all events.

        Keep it with each prediction: its rise until the label comes measures the delay.
        """
        return float(self._state.item(_CLOCK))

    @property
    def served_loss(self) -> float:
        """The total loss of the predictions that were served."""
        return float(self._state.item(_SERVED))

    @property
    def regret(self) -> float:
        """The loss of what was served, less that of the best expert."""
        return self.served_loss - float(self.losses.min())

    @property
    def bound(self) -> float:
        """The most that `regret` can be. It never decreases."""
        return self.guarantee()

    @property
    def envelope(self) -> float:
        """An upper limit on `bound` that shows how fast it can grow. Infinite with `track`."""
        return math.inf if self.track else 2 * math.sqrt(self._state[_ENVELOPE]) - 1

    def guarantee(self, switches: int = 0) -> float:
        """Bound the regret to any sequence of experts with so many switches, in label order."""
        gap = float(self._state[_PEAK_GAP])
        if not self.track:
            return math.inf if switches else 1 + 2 * gap
        cost = (switches + 1) * math.log(self.n_experts * (self._state[_STEPS] + 1))
        return gap + (1 + gap) * cost / self._scale

    def charge_losses(self, losses: ArrayLike, served: float, clock: float) -> None:
        """Charge one event in any loss: with costs or importance weights, or Brier's.

        `served` is the loss of what was served, and `clock` the clock at that time. A correction
        is one more event that carries the differences.
        """
        array = np.array(losses, dtype=np.float64)
        fits = array.shape == (self.n_experts,) and math.isfinite(array.sum() + served + clock)
        require(fits, f"expected {self.n_experts} finite losses")
        _step(self._state, self._scale, self.track, array, float(served), float(clock))


class Aggregator(LossAggregator):
    """`LossAggregator` for the 0/1 loss of at most 32 hard votes, given as a bit mask.

    Bit i is set if expert i votes spam; bits past `n_experts` are ignored.

    >>> aggregator = Aggregator(3)
    >>> served = 0b011, aggregator.share(0b011), aggregator.clock
    >>> aggregator.charge(*served, label=True)
    >>> aggregator.charge(*served, label=False, previous=True)
    >>> aggregator.losses.tolist(), aggregator.regret <= aggregator.bound
    ([1.0, 1.0, 0.0], True)
    """

    def __init__(self, n_experts: int, track: bool = False) -> None:
        require(n_experts <= MAX_EXPERTS, f"at most {MAX_EXPERTS} experts vote, not {n_experts}")
        super().__init__(n_experts, track)

    def share(self, votes: int) -> float:
        """The weight of the experts that vote spam."""
        return _share(self._state, votes) if votes else 0.0

    def charge(
        self,
        votes: int,
        share: float,
        clock: float,
        label: bool | None,
        previous: bool | None = None,
    ) -> None:
        """Charge what was served with `label` in place of `previous`; None is no label."""
        spam, ham = _COUNT_CHANGES[label, previous]
        if votes or share or spam:  # ham that all experts passed costs none of them anything
            _step_on_votes(self._state, self._scale, self.track, votes, share, clock, spam, ham)

    def charge_at_once(self, votes: Sequence[int], labels: Sequence[bool]) -> list[list[float]]:
        """Serve and charge each mail in turn. Returns the shares served, and the clocks."""
        out, pairs = np.empty((2, len(votes))), np.array([votes, labels], np.int64)
        _step_on_each(self._state, self._scale, self.track, pairs[0], pairs[1], out)
        return [row.tolist() for row in out]


_COUNT_CHANGES = {
    (new, old): ((new is True) - (old is True), (new is False) - (old is False))
    for new in (True, False, None)
    for old in (True, False, None)
}
