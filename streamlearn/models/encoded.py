"""A second stage on top of a scorer, which learns from the vectors of a sentence encoder.

It is ridge regression, solved anew with each lesson by recursive least squares. From a mail's
vector it predicts what the scorer's log odds lack. The scorer learns just as it does alone, and a
mail without a vector keeps the scorer's own score.
"""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel, step
from streamlearn.linear.kernels import LN2, sigmoid
from streamlearn.mail import Excerpt
from streamlearn.mail.encoder_id import EncoderId
from streamlearn.models.experience import Experience
from streamlearn.models.scorer import Arrays, Frozen, Scored, Scorer, require_like

Floats = NDArray[np.float64]


class Constants(NamedTuple):
    """The numbers that the stage is tuned by."""

    kept: float = 0.7  # of the scorer's log odds, so that the sum is on the scale of the limit
    aim: float = 6  # the share that a mail should get toward its class
    discount: float = 0.2  # of the scorer's log odds, which come off that aim
    prior: float = 0.5  # the variance of a weight, over that of a lesson's error
    forgetting: float = 1e-5  # each lesson moves the covariance this far back to the prior
    least: float = 10  # lessons of each class, with fewer of which it says nothing
    sure: float = 6  # log odds beyond which silent mail teaches, even if the scorer left it
    most_spam: float = 4  # lessons for each of ham, beyond which silence teaches no more spam
    label: float = 1


class Ridge(NamedTuple):
    """The part of the stage that scores."""

    encoder: EncoderId
    constants: Constants
    weights: Floats  # the last is the bias
    lessons: Floats  # of ham and of spam

    def input_of(self, excerpt: Excerpt) -> Floats | None:
        """The mail's vector at unit length, and then 1. None if it has none of this encoder's."""
        vector = self.encoder.vector_in(excerpt)
        if not vector or len(vector) != self.encoder.dimensions:
            return None
        return _input(np.frombuffer(vector, np.int8))

    def share(self, x: Floats | None) -> float | None:
        """What it adds to the log odds, or None if it has nothing to say."""
        if x is None or min(self.lessons) < self.constants.least:
            return None
        return _dot(self.weights, x)

    def chance(self, own: float, x: Floats | None) -> float:
        """The chance of spam, given the scorer's own."""
        share = self.share(x)
        return own if share is None else sigmoid(self.constants.kept * _log_odds(own) + share)


class EncodedScorer(Scorer):
    """A scorer, and the stage that adds the encoder's share to its log odds.

    It never runs the encoder. So the same lessons give the same bits on every machine.
    """

    constants = Constants()

    def __init__(self, scorer: Scorer, encoder: EncoderId) -> None:
        self.scorer, size = scorer, encoder.dimensions + 1
        self.name, self.voters, self.cautious = scorer.name, scorer.voters, scorer.cautious
        self.ridge = Ridge(encoder, self.constants, np.zeros(size), np.zeros(2))
        self._covariance = self.constants.prior * np.eye(size)
        _compile()

    @property
    def experience(self) -> Experience:  # type: ignore[override]
        """The scorer's."""
        return self.scorer.experience

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, and the votes on it."""
        pairs = zip(self.scorer.score(excerpts), excerpts, strict=True)
        return [self._scored(own, self.ridge.input_of(excerpt)) for own, excerpt in pairs]

    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn a first label, a correction or a retraction."""
        if (x := self.ridge.input_of(excerpt)) is not None:
            [own] = self.scorer.chances([excerpt])
            if previous is not None:
                self._unlearn(x, previous, own)
            if y is not None:
                self._learn(x, y, own, self.constants.label)
        self.scorer.learn(excerpt, y, previous)

    def score_and_learn(
        self, excerpts: Sequence[Excerpt], labels: Sequence[bool], frozen: Frozen | None = None
    ) -> tuple[list[Scored], list[float]]:
        """Score each mail, and learn its first label before the next is scored."""
        scored, (all_own, _) = [], self.scorer.score_and_learn(excerpts, labels)
        for own, x, y in zip(all_own, map(self.ridge.input_of, excerpts), labels, strict=True):
            scored.append(self._scored(own, x))
            if x is not None:
                self._learn(x, y, own[0], self.constants.label)
        return scored, frozen.chances(excerpts) if frozen else []

    def learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Learn from mails that nobody has labelled, and say how many taught the scorer."""
        return self.score_and_learn_unlabelled(excerpts)[1]

    def score_and_learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> tuple[list[float], int]:
        """Take each silent mail for what it scores.

        Doubtful mail teaches only if it taught the scorer, whose guards therefore hold here too.
        """
        chances, all_taught, constants = [], 0, self.constants
        for excerpt in excerpts:
            [own], taught = self.scorer.score_and_learn_unlabelled([excerpt])
            chances.append(chance := self.ridge.chance(own, x := self.ridge.input_of(excerpt)))
            all_taught += taught
            (ham, spam), y = self.ridge.lessons, chance > 0.5
            is_trusted = self.experience.spam and (taught or abs(_log_odds(own)) > constants.sure)
            if x is not None and is_trusted and not (y and spam >= constants.most_spam * ham):
                self._learn(x, y, own)
        return chances, all_taught

    def shares(self, excerpt: Excerpt) -> dict[str, float]:
        """The encoder's share of the log odds, and then the scorer's."""
        shares = self.scorer.shares(excerpt)
        if (share := self.ridge.share(self.ridge.input_of(excerpt))) is None:
            return shares
        return {"encoder": share} | {name: self.constants.kept * s for name, s in shares.items()}

    def log_odds(self, excerpt: Excerpt) -> float:
        """The log odds of spam."""
        own, share = self.scorer.log_odds(excerpt), self.ridge.share(self.ridge.input_of(excerpt))
        return own if share is None else self.constants.kept * own + share

    def focus(self, excerpt: Excerpt) -> Excerpt:
        """The part of a mail that decided the scorer's score. It keeps the whole mail's vector."""
        return self.scorer.focus(excerpt).with_vector(excerpt.sections.vector)

    def frozen(self) -> Frozen:
        """A copy that only gives chances."""
        ridge = self.ridge
        ridge = ridge._replace(weights=copy(ridge.weights), lessons=copy(ridge.lessons))
        return _Frozen(self.scorer.frozen(), ridge)

    def dump(self) -> Arrays:
        """All that the scorer and the stage have learned."""
        return self.scorer.dump() | self._arrays

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Copy in saved arrays. Unless they are of this encoder, the stage starts from nothing."""
        self.scorer.load(arrays)
        if not self._arrays.keys().isdisjoint(arrays):
            for name, own in self._arrays.items():
                require_like(name, arrays[name], own, -1e15)
                own[:] = arrays[name]

    @property
    def _arrays(self) -> Arrays:
        ridge = self.ridge
        named = {"weights": ridge.weights, "lessons": ridge.lessons, "covariance": self._covariance}
        return {f"encoder.{ridge.encoder.digest}.{name}": one for name, one in named.items()}

    def _scored(self, own: Scored, x: Floats | None) -> Scored:
        if (chance := self.ridge.chance(own[0], x)) == own[0]:
            return own
        return chance, own[1] & ~1 | (chance > 0.5)

    def _error(self, x: Floats, y: bool, own: float) -> float:
        aim, discount = self.constants.aim, self.constants.discount
        return (aim if y else -aim) - discount * _log_odds(own) - _dot(self.ridge.weights, x)

    def _learn(self, x: Floats, y: bool, own: float, weight: float = 1.0) -> None:
        constants, error = self.constants, self._error(x, y, own)
        _fit(
            self.ridge.weights,
            self._covariance,
            x,
            error,
            constants.prior,
            constants.forgetting,
            float(weight),
        )
        self.ridge.lessons[int(y)] += 1

    def _unlearn(self, x: Floats, y: bool, own: float) -> None:
        _unfit(self.ridge.weights, self._covariance, x, self._error(x, y, own))
        self.ridge.lessons[int(y)] = max(self.ridge.lessons[int(y)] - 1, 0)


class _Frozen(NamedTuple):
    scorer: Frozen
    ridge: Ridge

    @property
    def experience(self) -> Experience:
        return self.scorer.experience

    def chances(self, excerpts: Sequence[Excerpt]) -> list[float]:
        inputs = map(self.ridge.input_of, excerpts)
        return list(map(self.ridge.chance, self.scorer.chances(excerpts), inputs))


@cache
def _compile() -> None:
    """Compile or load the kernels now, so that no mail waits for that."""
    x = _input(np.frombuffer(b"1", np.int8))
    _fit(x.copy(), np.eye(2), x, _dot(x, x), sigmoid(_log_odds(0.5)), 0.0, 1.0)
    _unfit(x.copy(), np.eye(2), x, 0.0)


# The kernels add in a fixed order and use no library function, so every machine gets the same bits.


@kernel
def _input(vector: NDArray[np.int8]) -> Floats:
    x, squares = np.ones(len(vector) + 1), 0.0
    for value in vector:
        squares += float(value) ** 2
    for i in range(len(vector)):
        x[i] = vector[i] / math.sqrt(max(squares, 1.0))
    return x


@kernel
def _dot(weights: Floats, x: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += weights[i] * x[i]
    return total


@kernel
def _log_odds(chance: float) -> float:
    """Finite even for 0 and 1. The logarithm is the series of artanh."""
    fraction, exponent = math.frexp(max(chance, 2.0**-53) / max(1 - chance, 2.0**-53))
    ratio, total = (fraction - 1) / (fraction + 1), 0.0
    for term in range(33, 0, -2):
        total = total * ratio * ratio + 1 / term
    return exponent * LN2 + 2 * ratio * total


@kernel
def _fit(
    weights: Floats,
    covariance: Floats,
    x: Floats,
    error: float,
    prior: float,
    forgetting: float,
    weight: float,
) -> None:
    """One step of recursive least squares."""
    gain = np.zeros(len(x))
    scale = 1 / (1 / weight + _gain(covariance, x, gain))
    for i in range(len(x)):
        weights[i] += gain[i] * scale * error
        row, own = covariance[i], gain[i]
        for j in range(len(x)):
            row[j] = (row[j] - own * gain[j] * scale) * (1 - forgetting)
        row[i] += forgetting * prior


@kernel
def _unfit(weights: Floats, covariance: Floats, x: Floats, error: float) -> None:
    """Move the weights to where they would be without a lesson."""
    gain = np.zeros(len(x))
    scale = 1 / max(1 - _gain(covariance, x, gain), 0.5)  # it is no less if the lesson was had
    for i in range(len(x)):
        weights[i] -= gain[i] * scale * error


@step
def _gain(covariance: Floats, x: Floats, gain: Floats) -> float:
    """Fill in the covariance times `x`, and give the variance of the prediction for `x`."""
    for i in range(len(x)):
        row, value = covariance[i], x[i]
        for j in range(len(x)):
            gain[j] += row[j] * value
    return _dot(gain, x)
