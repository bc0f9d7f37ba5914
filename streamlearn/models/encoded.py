"""A second stage on top of a scorer, which learns from the vectors of a sentence encoder.

It is ridge regression, solved anew with each lesson by recursive least squares. From a mail's
vector it predicts what the scorer's log odds lack. The scorer learns just as it does alone, and a
mail without a vector keeps the scorer's own score.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel, step
from streamlearn.linear.kernels import LN2, sigmoid
from streamlearn.mail import Excerpt
from streamlearn.mail.encoder_id import EncoderId
from streamlearn.models.experience import Experience
from streamlearn.models.scorer import Arrays, Scored, Scorer, require_like

Floats = NDArray[np.float64]


class Constants(NamedTuple):
    """The numbers that the stage is tuned by."""

    kept: float = 0.8  # of the scorer's log odds, so that the sum is on the scale of the limit
    aim: float = 7  # the share that a mail should get toward its class
    discount: float = 0.25  # of the scorer's log odds, which come off that aim
    prior: float = 0.5  # the variance of a weight, over that of a lesson's error
    forgetting: float = 1e-5  # each lesson moves the covariance this far back to the prior
    least: float = 10  # lessons of each class, with fewer of which it says nothing
    sure: float = 3  # log odds beyond which silent mail teaches, even if the scorer left it
    most_spam: float = 4  # lessons for each of ham, beyond which silence teaches no more spam


class EncodedScorer(Scorer):
    """A scorer, and the stage that adds the encoder's share to its log odds.

    It never runs the encoder. So the same lessons give the same bits on every machine.

    Attributes
    ----------
    weights
        One for each dimension of a vector, and then the bias.
    lessons
        How much ham and spam the stage has learned, labelled or silent.
    """

    constants = Constants()

    def __init__(self, scorer: Scorer, encoder: EncoderId) -> None:
        self.scorer, self.encoder, size = scorer, encoder, encoder.dimensions + 1
        self.name, self.voters, self.cautious = scorer.name, scorer.voters, scorer.cautious
        self.weights, self.lessons = np.zeros(size), np.zeros(2)
        self._covariance = self.constants.prior * np.eye(size)
        _compile()

    @property
    def experience(self) -> Experience:  # type: ignore[override]
        """The scorer's."""
        return self.scorer.experience

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, and the votes on it."""
        scored = []
        for (chance, votes), excerpt in zip(self.scorer.score(excerpts), excerpts, strict=True):
            if (share := self._share(excerpt)) is not None:
                chance = self._chance(chance, share)
                votes = votes & ~1 | (chance > 0.5)
            scored.append((chance, votes))
        return scored

    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn a first label, a correction or a retraction."""
        if (x := self.input_of(excerpt)) is not None:
            [own] = self.scorer.chances([excerpt])
            if previous is not None:
                _unfit(self.weights, self._covariance, x, self._error(x, previous, own))
                self.lessons[int(previous)] = max(self.lessons[int(previous)] - 1, 0)
            if y is not None:
                self._learn(x, y, own)
        self.scorer.learn(excerpt, y, previous)

    def learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Learn from mails that nobody has labelled, and say how many taught the scorer."""
        return self.score_and_learn_unlabelled(excerpts)[1]

    def score_and_learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> tuple[list[float], int]:
        """Take each silent mail for what it scores.

        Doubtful mail teaches only if it taught the scorer, whose guards therefore hold here too.
        """
        chances, all_taught, constants = [], 0, self.constants
        for excerpt in excerpts:
            share, x = self._share(excerpt), self.input_of(excerpt)
            [own], taught = self.scorer.score_and_learn_unlabelled([excerpt])
            chances.append(chance := own if share is None else self._chance(own, share))
            all_taught += taught
            (ham, spam), y = self.lessons, chance > 0.5
            is_trusted = self.experience.spam and (taught or abs(_log_odds(own)) > constants.sure)
            if x is not None and is_trusted and not (y and spam >= constants.most_spam * ham):
                self._learn(x, y, own)
        return chances, all_taught

    def shares(self, excerpt: Excerpt) -> dict[str, float]:
        """The encoder's share of the log odds, and then the scorer's."""
        shares = self.scorer.shares(excerpt)
        if (share := self._share(excerpt)) is None:
            return shares
        return {"encoder": share} | {name: self.constants.kept * s for name, s in shares.items()}

    def log_odds(self, excerpt: Excerpt) -> float:
        """The log odds of spam."""
        own, share = self.scorer.log_odds(excerpt), self._share(excerpt)
        return own if share is None else self.constants.kept * own + share

    def focus(self, excerpt: Excerpt) -> Excerpt:
        """The part of a mail that decided its score. The vector belongs only to the whole text.

        So innocent text around a pitch cannot speak for it through the encoder.
        """
        part, whole = self.scorer.focus(excerpt), excerpt.sections
        return part.with_vector(whole.vector if part.sections.text == whole.text else b"")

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

    def input_of(self, excerpt: Excerpt) -> Floats | None:
        """The mail's vector at unit length, and then 1. None if it has none of this encoder's."""
        vector = self.encoder.vector_in(excerpt)
        if not vector or len(vector) != self.encoder.dimensions:
            return None
        return _input(np.frombuffer(vector, np.int8))

    @property
    def _arrays(self) -> Arrays:
        named = {"weights": self.weights, "lessons": self.lessons, "covariance": self._covariance}
        return {f"encoder.{self.encoder.digest}.{name}": one for name, one in named.items()}

    def _share(self, excerpt: Excerpt) -> float | None:
        """What the stage adds to the log odds, or None if it has nothing to say."""
        if min(self.lessons) < self.constants.least or not excerpt.sections.vector:
            return None
        x = self.input_of(self.focus(excerpt))
        return None if x is None else _dot(self.weights, x)

    def _chance(self, own: float, share: float) -> float:
        return sigmoid(self.constants.kept * _log_odds(own) + share)

    def _error(self, x: Floats, y: bool, own: float) -> float:
        aim, discount = self.constants.aim, self.constants.discount
        return (aim if y else -aim) - discount * _log_odds(own) - _dot(self.weights, x)

    def _learn(self, x: Floats, y: bool, own: float) -> None:
        prior, forgetting = self.constants.prior, self.constants.forgetting
        _fit(self.weights, self._covariance, x, self._error(x, y, own), prior, forgetting)
        self.lessons[int(y)] += 1


@cache
def _compile() -> None:
    """Compile or load the kernels now, so that no mail waits for that."""
    x = _input(np.frombuffer(b"1", np.int8))
    _fit(x.copy(), np.eye(2), x, _dot(x, x), sigmoid(_log_odds(0.5)), 0.0)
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
    weights: Floats, covariance: Floats, x: Floats, error: float, prior: float, forgetting: float
) -> None:
    """One step of recursive least squares."""
    gain = np.zeros(len(x))
    scale = 1 / (1 + _gain(covariance, x, gain))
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
