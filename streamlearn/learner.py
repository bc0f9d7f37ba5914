"""What the library's classifiers share: their River interface and their argument checks."""

import abc
import inspect
import math
import random
from collections.abc import Hashable
from numbers import Real
from typing import Any, ClassVar

from river import base
from river.base.typing import ClfTarget

from streamlearn.errors import InvalidArgumentError, require
from streamlearn.guarantee import Measure
from streamlearn.labels import KNOWN_LABELS, parse_label

Features = dict[Hashable, Any]

_IN_EXPECTATION = {
    Measure.EXPECTED_MISTAKES,
    Measure.EXPECTED_REGRET,
    Measure.CLEAN_MISTAKES,
    Measure.RISK,
}


def require_positive(**values: float | None) -> None:
    """Refuse, by name, any value that is not a finite number above 0. None passes."""
    for name, value in values.items():
        require(value is None or 0 < value < math.inf, f"{name} must be positive, not {value}")


def require_count(least: int, **values: int | None) -> None:
    """Refuse, by name, any value that is not a whole number of at least `least`. None passes."""
    for name, value in values.items():
        whole = value is None or (hasattr(value, "__index__") and value >= least)
        require(whole, f"{name} must be a whole number of at least {least}, not {value!r}")


def binary(y: object) -> bool:
    """A label as a bool: True, 1 or "spam", or False, 0 or "ham".

    Any other that `bool` would misread, such as -1, is refused.
    """
    if isinstance(y, bool):
        return y
    try:
        return parse_label(y)
    except (TypeError, ValueError):  # pandas's NA cannot even be compared
        raise InvalidArgumentError(f"a label must be {KNOWN_LABELS}, not {y!r:.40}") from None


def sample_weight(w: Any) -> float:
    """River's `w`, an example's weight, as a float. An example of weight 0 teaches nothing."""
    if not ((type(w) is float or isinstance(w, Real)) and 0 <= float(w) < math.inf):
        raise InvalidArgumentError(f"a weight must be a number of at least 0, not {w!r:.40}")
    return float(w)


def takes_weight(model: Any) -> bool:
    """Whether a model's `learn_one` takes `w`, by River's own test."""
    parameters = inspect.signature(model.learn_one).parameters
    return "w" in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def teach(model: Any, x: Any, y: bool, w: float) -> None:
    """Call `learn_one`, with the weight if the model takes one."""
    if w != 1 and takes_weight(model):
        model.learn_one(x, y, w=w)
    else:
        model.learn_one(x, y)


def draw(seed: int | None, number: int, chance: float) -> bool:
    """A prediction drawn with the seed's coin of this number. Without a seed, the likelier one."""
    if seed is None or chance in (0, 1):
        return chance > 0.5
    return random.Random(f"{seed} {number} {chance:.9f}").random() < chance


def answer(said: object) -> bool:
    """A rule's or a model's vote as a bool. Text, and numbers other than 0 and 1, are refused."""
    if not isinstance(said, bool) and isinstance(said, str | Real) and said not in (0, 1):
        raise InvalidArgumentError(f"a rule or expert must answer True or False, not {said!r:.40}")
    return bool(said)  # None from an untrained River model, or a regular expression's match


def require_fraction(**values: float) -> None:
    """Refuse, by name, any value that is not above 0 and at most 1."""
    for name, value in values.items():
        require(0 < value <= 1, f"{name} must be above 0 and at most 1, not {value}")


def is_randomized(learner: object) -> bool:
    """Whether a learner's guarantee is about `predict_proba_one`, and not `predict_one`."""
    return getattr(learner, "bounded", None) in _IN_EXPECTATION


def prediction(learner: base.Classifier, x: Any) -> float:
    """The chance that a classifier predicts True, so that its expected loss is |p - y|."""
    if is_randomized(learner):
        return learner.predict_proba_one(x)[True]
    return float(bool(learner.predict_one(x)))


class MiniBatchClassifier(base.Classifier):
    """A binary classifier that also takes a data frame, one row after the other.

    A missing cell (None, NaN or NA) is an absent feature.
    """

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn each row in order, as `learn_one` would. A bad label is refused before any row.

        `w` is one weight for all rows, or one for each, for a learner whose `learn_one` takes it.
        """
        from streamlearn import frames

        rows, labels = self._rows_of(X), list(map(binary, frames.values_of(y)))
        require(len(rows) == len(labels), f"{len(rows)} rows were given {len(labels)} labels")
        given = [w] * len(rows) if isinstance(w, Real) else frames.values_of(w)
        weights = list(map(sample_weight, given))
        require(len(rows) == len(weights), f"{len(rows)} rows were given {len(weights)} weights")
        require(set(weights) <= {1} or takes_weight(self), f"{self} takes no weights")
        for x, label, weight in zip(rows, labels, weights, strict=True):
            teach(self, x, label, weight)

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` of each row, as a frame with the columns False and True."""
        from streamlearn import frames

        return frames.probability_frame(list(map(self.predict_proba_one, self._rows_of(X))), X)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` of each row, as a series."""
        from streamlearn import frames

        return frames.label_series(list(map(self.predict_one, self._rows_of(X))), X)

    def _rows_of(self, X: Any) -> list[Any]:
        from streamlearn import frames

        return frames.rows_of(X)


class Learner(MiniBatchClassifier):
    """A binary River classifier with a guarantee.

    `predict_proba_one` gives the chance of predicting True: 0 or 1 if the learner is
    deterministic. `predict_one` draws with that chance if the learner has a `seed`.

    Examples
    --------
    >>> from streamlearn.hypotheses import Thresholds
    >>> from streamlearn.realizable import Halving
    >>> learner = Halving(Thresholds(7))
    >>> isinstance(learner, Learner), str(learner.bounded), learner.guarantee()
    (True, 'mistakes', 3.0)
    """

    bounded: ClassVar[Measure]
    seed: int | None = None
    rounds = 0  # a learner that takes a seed counts them, so that each round has a new coin

    @abc.abstractmethod
    def guarantee(self) -> float:
        """The most that `bounded` can be by now, if the learner's preconditions held."""

    @abc.abstractmethod
    def _probability(self, x: Any) -> float: ...

    @abc.abstractmethod
    def _learn(self, x: Any, y: bool) -> None: ...

    def learn_one(self, x: Any, y: ClfTarget) -> None:
        """Learn that the label of `x` is `y`."""
        self._learn(x, binary(y))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[ClfTarget, float]:
        """The chances of predicting False and True for `x`."""
        p = float(self._probability(x))
        return {False: 1 - p, True: p}

    def predict_one(self, x: Any, **kwargs: Any) -> bool:
        """A prediction drawn with the `seed`. Without one it is the likelier, False on a tie."""
        # Not the next of a sequence: asking twice must give one answer, and change no later one.
        return draw(self.seed, self.rounds, float(self._probability(x)))
