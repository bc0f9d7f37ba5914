"""A learner's mistakes and its bound, as the service and `evaluate` show them."""

import msgspec

from streamlearn.guarantee import Measure


class LearnerFigures(msgspec.Struct, frozen=True):
    """How a learner has done on the labelled mail, and what it guarantees."""

    name: str
    measure: str = Measure.MISTAKES.value  # what `bound` bounds
    mistakes: float = 0.0
    regret: float | None = None  # only if that is the measure
    bound: float | None = None  # None if nothing is promised
    stale: float = 0.0  # the part of the bound that late labels have added
    labels: int = 0
    errors: int = 0  # mails and labels on which it raised an error, and which it skipped
    untrained: str | None = None
    failure: str | None = None  # why it is set aside

    @property
    def measured(self) -> float:
        """The figure that the bound is about."""
        return self.mistakes if self.regret is None else self.regret

    def __str__(self) -> str:
        return f"{self.name}: {self.in_words()}"

    def in_words(self) -> str:
        """The figure and its bound, and any trouble that it has had."""
        bound = "no bound" if self.bound is None else f"at most {self.bound:,.1f} guaranteed"
        said = f"{self.measured:,.1f} {self.measure} in {self.labels:,} labels, {bound}"
        if self.errors:
            said += f"; it skipped {self.errors:,} mails and labels after an error"
        return f"{said}; set aside ({self.failure})" if self.failure else said
