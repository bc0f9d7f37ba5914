"""How much ham and spam a model has learned, and what follows from that."""

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from numpy.typing import NDArray

BETWEEN_THRESHOLDS = "score between the thresholds"
UNTRAINED = ("no mail learned yet", "no spam learned yet", "no ham learned yet")


class Experience(msgspec.Struct):
    """How many ham and spam labels a scorer has learned. Too few make verdicts `unsure`."""

    ham: int = 0
    spam: int = 0
    past_its_start: int = (
        0  # as a saved model has it; the filter's `limit` says what may be blocked
    )

    def update(self, y: bool | None, previous: bool | None) -> None:
        """Count the label `y` in place of `previous`; None is no label."""
        if previous is not None:
            self.ham, self.spam = max(0, self.ham - (not previous)), max(0, self.spam - previous)
        if y:
            self.spam += 1
        elif y is not None:
            self.ham += 1

    def to_array(self) -> "NDArray[Any]":
        """The fields in order, so that `Experience(*array.tolist())` gives them back."""
        import numpy as np  # here, since `status` and `label` need this module but not NumPy

        return np.array(msgspec.structs.astuple(self), np.int64)

    def untrained(self) -> str | None:
        """The reason why every verdict is `unsure`, or None once both classes were learned."""
        if self.ham and self.spam:
            return None
        return UNTRAINED[1 if self.ham else 2 if self.spam else 0]

    def decide(self, score: float, ham_limit: float, spam_limit: float) -> tuple[str, str | None]:
        """What two plain thresholds make of a score, and the reason if that is `unsure`."""
        if not (self.ham and self.spam):
            return "unsure", self.untrained()
        if score <= ham_limit:
            return "ham", None
        return ("spam", None) if score > spam_limit else ("unsure", BETWEEN_THRESHOLDS)
