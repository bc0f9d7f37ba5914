"""A filter as it was at some time, to compare the live one with."""

from collections.abc import Sequence
from typing import NamedTuple

from streamlearn.experts import Aggregator
from streamlearn.filter.ensemble import Ensemble, Limits
from streamlearn.filter.scorer import Frozen
from streamlearn.mail import Excerpt


class FrozenFilter(NamedTuple):
    """A copy of a filter's scorer and of any learner. It has no added models and no users."""

    scorer: Frozen
    ensemble: Ensemble

    def blocks(
        self, excerpts: Sequence[Excerpt], chances: Sequence[float], limits: Limits
    ) -> list[bool]:
        """Whether each mail's verdict would be spam, given the chances from its scorer."""
        seen, (ham, spam, _) = self.scorer.experience, limits
        if self.ensemble.is_empty:
            return [p > spam and seen.decide(p, ham, spam)[0] == "spam" for p in chances]
        scored = [(chance, 0) for chance in chances]
        served = self.ensemble.serve(excerpts, scored, seen, limits, Aggregator(1))
        return [one.verdict == "spam" for one in served]
