"""Online gradient descent on the pinball loss, which tracks a quantile of any sequence."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from streamlearn.errors import require
from streamlearn.guarantee import Measure


@dataclass(slots=True)
class QuantileTracker:
    """Keeps a level that a given share of the values exceed, whatever order they come in.

    The level rises by `step * (1 - share)` after a value above it, and falls by `step * share`
    after any other. So the values above it number at most `share * rounds + rise / step`, where
    `rise` is how far it has been above its start. It never rises more than a step above the highest
    value. Nothing is assumed of the values, and an adversary may choose them.

    Parameters
    ----------
    share
        The share of values that may be above the level.
    step
        A larger step keeps closer to the share, and a smaller one makes the level steadier.
    start
        The first level.
    floor
        The level never falls below this.

    Attributes
    ----------
    level, highest
        The present level, and the highest so far.
    rounds, exceeded
        How many values it has had, and how many were above the level when they came.

    Examples
    --------
    >>> tracker = QuantileTracker(share=0.1)
    >>> for value in range(10_000):
    ...     tracker.update(value % 10)
    >>> tracker.exceeded, round(tracker.guarantee())
    (1009, 1009)

    References
    ----------
    Gibbs and Candès (2021), Adaptive conformal inference under distribution shift.
    Angelopoulos, Candès and Tibshirani (2023), Conformal PID control for time series prediction.
    """

    bounded: ClassVar[Measure] = Measure.EXCEEDANCES

    share: float
    step: float = 1.0
    start: float = 0.0
    floor: float = -math.inf
    level: float = field(init=False)
    highest: float = field(init=False)
    rounds: int = field(init=False, default=0)
    exceeded: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        require(0 < self.share < 1, f"share must be between 0 and 1, not {self.share}")
        require(0 < self.step < math.inf, f"step must be positive, not {self.step}")
        require(math.isfinite(self.start), f"start must be finite, not {self.start}")
        require(self.floor <= self.start, f"floor must be at most start, not {self.floor}")
        self.level = self.highest = self.start

    def update(self, value: float) -> None:
        """Take the next value."""
        self.rounds += 1
        if value <= self.level:
            level = self.level - self.step * self.share
            self.level = level if level > self.floor else self.floor
        else:
            self.exceeded += 1
            self.level += self.step * (1 - self.share)
            if self.level > self.highest:
                self.highest = self.level

    def guarantee(self) -> float:
        """The most values that can have been above the level so far."""
        return self.share * self.rounds + (self.highest - self.start) / self.step

    @property
    def state(self) -> tuple[float, ...]:
        """All that it has learned. It can be assigned."""
        return self.level, self.highest, self.rounds, self.exceeded

    @state.setter
    def state(self, saved: tuple[float, ...]) -> None:
        level, highest, rounds, exceeded = saved
        require(self.floor <= level <= highest, "a tracker's level is out of range")
        require(0 <= exceeded <= rounds, "a tracker's counts are out of range")
        self.level, self.highest = level, highest
        self.rounds, self.exceeded = int(rounds), int(exceeded)
