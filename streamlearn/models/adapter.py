"""Makes a `Scorer` of a River classifier, or of any object that can predict and be taught."""

import logging
import math
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray
from river import base

from streamlearn.delayed import Delayed, Ticket
from streamlearn.errors import require
from streamlearn.experts.base import Advised
from streamlearn.learner import Learner
from streamlearn.linear.base import LinearClassifier
from streamlearn.mail import Excerpt
from streamlearn.mail.features import FlatMail, feature_vector
from streamlearn.models.experience import Experience
from streamlearn.models.figures import LearnerFigures
from streamlearn.models.scorer import NO_ANSWER, Arrays, Scored, Scorer

log = logging.getLogger(__name__)


@runtime_checkable
class AddedModel(Protocol):
    """The least that a model needs to run in a filter, if it is no River classifier."""

    def predict(self, excerpts: Sequence[Excerpt]) -> list[float]:
        """Each mail's chance of being spam."""

    def teach(self, excerpt: Excerpt, y: bool) -> None:
        """Learn that a mail is spam (True) or ham (False)."""


class Adapter(Scorer):
    """A River classifier, a pipeline or an `AddedModel` as a `Scorer`. It is trained in place.

    A mail on which it cannot predict is skipped, and so is that mail's label if it fails on that
    too. Any other error sets it aside, since it may have learned half a lesson. Only the kind of
    error is kept, since a message may quote the mail.
    """

    voters = ("vote",)

    def __init__(self, model: Any, name: str | None = None) -> None:
        self.model = _Classifier(model) if isinstance(model, AddedModel) else model
        last = list(model.steps.values())[-1] if hasattr(self.model, "steps") else self.model
        kind = type(last).__name__
        require(
            isinstance(last, base.Classifier), f"a model must be a River classifier, not {kind}"
        )
        self.name = name or (str(model) if self.model is model else type(model).__name__)
        self.delayed = Delayed(self.model)
        self.delayed._counts_stale = self.delayed.has_bound  # it is reported as part of the bound
        self.experience = Experience()
        self.errors = 0
        self._input = input_for(self.model)

    @property
    def randomized(self) -> bool:  # type: ignore[override]
        """Whether it is charged on its chance of spam, and not on its vote."""
        return self.delayed.randomized

    @property
    def mistake_driven(self) -> bool:  # type: ignore[override]
        """Whether it has a bound on the mistakes of its own predictions."""
        return self.delayed.has_bound and not self.delayed.randomized

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, or NaN where it has no answer, and its vote."""
        return list(map(self.score_one, excerpts))

    def score_one(self, excerpt: Excerpt) -> Scored:
        """`score`, for one mail."""
        return NO_ANSWER if self.failure else self._score(excerpt)

    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn a label. It cannot unlearn the previous one."""
        self.learn_served(excerpt, y, previous, None)

    def learn_served(
        self, excerpt: Excerpt, y: bool | None, previous: bool | None, served: Scored | None
    ) -> None:
        """Learn a label. A mail that it did not serve counts as a round of its own."""
        if self.failure:
            return
        x = self._input(excerpt)
        try:
            if served is not None:
                score, mask = served
                chance, votes = score if self.randomized else float(mask & 1), _unpacked(mask >> 1)
                self.delayed.learn(Ticket(x, chance, chance > 0.5, label=previous, votes=votes), y)
            elif y is not None:
                self.delayed.learn_one(x, y)
            self.experience.update(y, previous)
        except Exception as error:
            if self._score(excerpt) is not NO_ANSWER:
                self.failure = f"{type(error).__name__} while learning"
            elif y is not None:  # it may need lessons before it can predict
                with suppress(Exception):
                    self.model.learn_one(x, y)
                    self.experience.update(y, previous)

    def predict(self, excerpts: Sequence[Excerpt]) -> list[float]:
        """`chances`, by its name in an `AddedModel`."""
        return self.chances(excerpts)

    def teach(self, excerpt: Excerpt, y: bool) -> None:
        """`learn`, as an `AddedModel` does it."""
        self.learn(excerpt, y, None)

    def dump(self) -> Arrays:
        """Nothing, since only a pickle can keep such a model."""
        return {}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Do nothing."""

    def log_odds(self, excerpt: Excerpt) -> float:
        """Its log odds of spam, which are finite even where it is sure, or NaN for no answer."""
        if self.failure:
            return math.nan
        try:
            x = self._input(excerpt)
            if isinstance(self.model, LinearClassifier):
                return self.model.margin_one(x)
            ham, spam = (max(chance, sys.float_info.min) for chance in _chances(self.model, x))
            return math.log(spam) - math.log(ham)
        except Exception:
            return math.nan

    def figures(self) -> LearnerFigures:
        """Its mistakes and its bound, as they are now."""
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
            experience.untrained(),
            self.failure,
        )

    def _score(self, excerpt: Excerpt) -> Scored:
        x = self._input(excerpt)
        try:
            _, score = _chances(self.model, x)
            if not 0 <= score <= 1:
                raise ValueError("not a probability")
            vote = self.model.predict_one(x) if self.mistake_driven else score > 0.5
            return score, bool(vote) | _packed(self.delayed.votes(x)) << 1
        except Exception as error:
            self.errors += 1
            if self.errors == 1:
                kind = type(error).__name__
                log.warning("%s skips each mail on which it fails, now with a %s", self.name, kind)
            return NO_ANSWER


class _Classifier(base.Classifier):
    """An `AddedModel` in River's terms. Its `x` is an excerpt."""

    def __init__(self, added: AddedModel) -> None:
        self.added = added

    def learn_one(self, x: Any, y: Any) -> None:
        self.added.teach(x, y)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        [chance] = self.added.predict([x])
        return {False: 1 - chance, True: chance}


def as_added_model(model: Any) -> AddedModel:
    """Wrap a River classifier or pipeline. An `AddedModel` is returned as it is."""
    return model if isinstance(model, AddedModel) else Adapter(model)


def import_model(import_path: str) -> Any:
    """The model at `MODULE:ATTRIBUTE`, or the one that a class or function there makes."""
    sys.path.append(str(Path.cwd()))
    found = pkgutil.resolve_name(import_path)
    is_model = hasattr(found, "learn_one") or isinstance(found, AddedModel)
    return found() if isinstance(found, type) or not is_model else found


def input_for(model: Any) -> Callable[[Excerpt], Any]:
    """The function that turns an excerpt into this model's `x`.

    A pipeline, and a learner over rules or senders, gets the flat dict. Any other bare classifier
    gets the hashed features.
    """
    if isinstance(model, _Classifier):
        return Excerpt
    parts = _parts(model)
    if all(isinstance(part, LinearClassifier) for part in parts):
        return feature_vector
    return _feature_dict if all(map(_takes_numbers, parts)) else FlatMail


def _chances(model: Any, x: Any) -> tuple[float, float]:
    """Of ham and of spam: 0 and 1 if it gives only labels, and one half each if it gives none."""
    try:
        chances = model.predict_proba_one(x) or {False: 0.5, True: 0.5}
    except NotImplementedError:  # River's sign of a classifier that only gives labels
        chances = {bool(model.predict_one(x)): 1}
    return float(chances.get(False, 0)), float(chances.get(True, 0))


def _packed(votes: tuple[float, ...]) -> int:
    """The votes of a learner's own experts, which its regret needs, as bits under a leading 1.

    It is 0 if they do not fit a receipt. Their votes when the label comes then stand in.
    """
    fit = 0 < len(votes) <= 60 and {0, 1}.issuperset(votes)
    return sum(int(vote) << n for n, vote in enumerate((*votes, 1))) if fit else 0


def _unpacked(bits: int) -> tuple[int, ...]:
    return tuple(bits >> n & 1 for n in range(bits.bit_length() - 1))


def _parts(model: Any) -> list[Any]:
    """The models and rules that see `x`, inside any of this library's learners that pass it on."""
    if isinstance(model, Advised) and isinstance(model.experts, list):
        return [part for expert in model.experts for part in _parts(expert)]
    inner = getattr(model, "learner", None)
    return _parts(inner) if isinstance(inner, base.Estimator) else [model]


def _takes_numbers(part: Any) -> bool:
    is_bare = isinstance(part, base.Classifier) and not isinstance(part, Learner)
    return is_bare and base.tags.TEXT_INPUT not in part._tags


def _feature_dict(excerpt: Excerpt) -> dict[int, float]:
    return feature_vector(excerpt).to_dict()
