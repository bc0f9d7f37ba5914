"""A learner as the live model: it gives the scores, in place of the built-in scorer."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from streamlearn.delayed import Delayed, Ticket
from streamlearn.filter.decision import Experience
from streamlearn.filter.learner_figures import LearnerFigures
from streamlearn.filter.river_models import input_for, log_odds_of, require_classifier, score_of
from streamlearn.mail import Excerpt

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    """A learner's answer for one mail."""

    score: float  # as its `predict_proba_one` gives it
    chance: float  # that it predicts spam, on which it is charged: 0 or 1 unless it is randomized
    is_final: bool  # whether it has a mistake bound, and so means `chance` and not `score`


@runtime_checkable
class LiveLearner(Protocol):
    """A learner in this process or in another. None of its methods raises."""

    @property
    def untrained(self) -> str | None:
        """The reason why every verdict is `unsure`, until it has learned both spam and ham."""

    def predict(self, excerpts: Sequence[Excerpt]) -> Sequence[Prediction | None]:
        """Its answer for each mail, or None where it has none."""

    def teach(
        self, excerpt: Excerpt, y: bool | None, previous: bool | None, served: float | None
    ) -> None:
        """Learn `y` in place of `previous`. `served` is the `chance` that it served, if any."""

    def log_odds(self, excerpt: Excerpt) -> float:
        """Its log odds of spam, which explanations compare. They are NaN if it has no answer."""

    def figures(self) -> LearnerFigures:
        """Its figures as they are now."""


class RiverLearner:
    """A River classifier or pipeline as a `LiveLearner`, in this process. It is trained in place.

    A mail on which it cannot predict is skipped. Any other error sets it aside, since it may have
    learned half a lesson. Only the kind of error is kept, since a message may quote the mail.
    """

    def __init__(self, model: Any, name: str | None = None) -> None:
        require_classifier(model)
        self.model, self.name = model, name or str(model)
        self.delayed = Delayed(model)
        self.experience = Experience()
        self.errors = 0
        self.failure: str | None = None
        self._input = input_for(model)

    @property
    def untrained(self) -> str | None:
        """The reason why every verdict is `unsure`, until it has learned both spam and ham."""
        return self.experience.untrained()

    def predict(self, excerpts: Sequence[Excerpt]) -> list[Prediction | None]:
        """Its answer for each mail, or None where it has none."""
        return [None if self.failure else self._predict(excerpt) for excerpt in excerpts]

    def teach(
        self, excerpt: Excerpt, y: bool | None, previous: bool | None, served: float | None
    ) -> None:
        """Learn `y` in place of `previous`. A mail that it did not serve is a round of its own."""
        if self.failure:
            return
        x = self._input(excerpt)
        try:
            if served is not None:
                self.delayed.learn(Ticket(x, served, served > 0.5, label=previous), y)
            elif y is not None:
                self.delayed.learn_one(x, y)
            self.experience.update(y, previous)
        except Exception as error:
            if self._predict(excerpt):
                self.failure = f"{type(error).__name__} while learning"

    def log_odds(self, excerpt: Excerpt) -> float:
        """Its log odds of spam, which explanations compare. They are NaN if it has no answer."""
        try:
            return math.nan if self.failure else log_odds_of(self.model, self._input(excerpt))
        except Exception:
            return math.nan

    def figures(self) -> LearnerFigures:
        """Its figures as they are now."""
        delayed, experience = self.delayed, self.experience
        bound = math.inf if self.failure else delayed.guarantee()
        return LearnerFigures(
            self.name,
            delayed.bounded.value,
            max(delayed.mistakes, 0.0),
            delayed.regret,
            bound if bound < math.inf else None,
            delayed.stale,
            experience.ham + experience.spam,
            self.errors,
            self.untrained,
            self.failure,
        )

    def _predict(self, excerpt: Excerpt) -> Prediction | None:
        x, delayed = self._input(excerpt), self.delayed
        try:
            score = score_of(self.model, x)
            if not 0 <= score <= 1:
                raise ValueError("not a probability")
            if delayed.randomized:
                return Prediction(score, score, False)
            if delayed.has_bound:
                return Prediction(score, float(self.model.predict_one(x)), True)
            return Prediction(score, float(score > 0.5), False)
        except Exception as error:
            self.errors += 1
            if self.errors == 1:
                kind = type(error).__name__
                log.warning("%s skips each mail on which it fails, now with a %s", self.name, kind)
            return None
