"""The limit on work that can grow exponentially."""

from streamlearn.errors import StreamlearnError

STEPS = 10_000_000  # a step is one split of a small version space: about a second in all


class BudgetExceededError(StreamlearnError):
    """The exact answer would take too long. The message says what to use instead."""


class Budget:
    """The steps left to one computation."""

    def __init__(self, task: str, advice: str, steps: int = STEPS) -> None:
        self._refusal = f"{task} is past the work budget; {advice}"
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise self.refusal()

    def refusal(self) -> BudgetExceededError:
        return BudgetExceededError(self._refusal)
