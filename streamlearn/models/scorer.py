"""The one interface through which a filter runs any model."""

import abc
import math
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Protocol

from numpy.typing import NDArray
from xxhash import xxh3_128

from streamlearn.errors import require
from streamlearn.mail import Excerpt
from streamlearn.models.experience import Experience
from streamlearn.models.figures import LearnerFigures

Arrays = dict[str, NDArray[Any]]
Scored = tuple[float, int]  # the chance of spam, and a mask whose bit i is voter i's vote for spam
NO_ANSWER: Scored = (math.nan, 0)


class Frozen(Protocol):
    """A scorer as it was at some time, which later lessons leave as it is."""

    @property
    def experience(self) -> Experience:
        """How much ham and spam it had learned."""

    def chances(self, excerpts: Sequence[Excerpt]) -> list[float]:
        """Each mail's chance of being spam."""


class Scorer(abc.ABC):
    """A model that scores excerpts and learns from their labels.

    Give its class to `SpamFilter` as `scorer`, or an instance in any other role. The filter
    adds the verdicts, the scoreboard and the model file. A scorer's state must depend
    only on its lessons and their order, so that all who learn the same lessons agree. A subclass
    has to write only `score`, `learn`, `dump` and `load`.

    Attributes
    ----------
    name
        Identifies this kind of scorer in a model file.
    voters
        The names of its vote bits. The first is its own vote, and most scorers have no other.
    experience
        How much ham and spam it has learned. `learn` updates it, and `dump` includes it.
    randomized
        Whether it is charged on its chance of spam, as Hedge is, and not on its vote.
    mistake_driven
        Whether it stops learning once its vote is right, so that its score may never be sure.
    cautious
        Whether its scores are chances, to which probation and caution apply.
    failure
        Why it is set aside and gives no more answers, if it is.

    Examples
    --------
    This one ignores the mail, and gives the share of spam so far.

    >>> from streamlearn import SpamFilter
    >>> class BaseRate(Scorer):
    ...     name, voters = "base-rate", ("share",)
    ...
    ...     def __init__(self):
    ...         self.experience = Experience()
    ...
    ...     def score(self, excerpts):
    ...         ham, spam = self.experience.ham, self.experience.spam
    ...         return [((spam + 1) / (ham + spam + 2), int(spam > ham))] * len(excerpts)
    ...
    ...     def learn(self, excerpt, y, previous):
    ...         self.experience.update(y, previous)
    ...
    ...     def dump(self):
    ...         return {"experience": self.experience.to_array()}
    ...
    ...     def load(self, arrays):
    ...         self.experience = Experience(*arrays["experience"].tolist())
    >>> model = SpamFilter(scorer=BaseRate)
    >>> model.learn_one("Claim your prize", True)
    >>> copy = SpamFilter.from_bytes(model.to_bytes(), scorer=BaseRate)
    >>> round(copy.predict_proba_one("Anything")[True], 2)
    0.67
    """

    name: str
    voters: tuple[str, ...]
    experience: Experience
    randomized = False
    mistake_driven = False
    cautious = True
    failure: str | None = None

    @abc.abstractmethod
    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, and the votes on it. Nothing is learned.

        The learner, an expert or a shadow may give NaN for a mail that it has no answer for.
        """

    @abc.abstractmethod
    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn the label `y` in place of `previous`. The two differ, and None is no label."""

    @abc.abstractmethod
    def dump(self) -> Arrays:
        """All that was learned, as named arrays. They may change with the next lesson."""

    @abc.abstractmethod
    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Copy in what `dump` gave, and ignore arrays of other names.

        A missing array is a `KeyError`, and one that does not fit is a `ValueError`.
        """

    def learn_served(
        self, excerpt: Excerpt, y: bool | None, previous: bool | None, served: Scored | None
    ) -> None:
        """`learn`, for a model that keeps a bound on what it served.

        `served` is what `score` gave for this mail then, or None if it gave no answer.
        """
        self.learn(excerpt, y, previous)

    def figures(self) -> LearnerFigures | None:
        """Its mistakes and its bound, if it keeps them."""
        return None

    def chances(self, excerpts: Sequence[Excerpt]) -> list[float]:
        """Each mail's chance of being spam, without the votes."""
        return [chance for chance, _ in self.score(excerpts)]

    def frozen(self) -> Frozen:
        """A copy to compare it with later."""
        return deepcopy(self)

    def score_and_learn(
        self, excerpts: Sequence[Excerpt], labels: Sequence[bool], frozen: Frozen | None = None
    ) -> tuple[list[Scored], list[float]]:
        """Score each mail, and learn its first label before the next is scored.

        With a `frozen` copy, it also gives that copy's chances.
        """
        scored = []
        for excerpt, y in zip(excerpts, labels, strict=True):
            scored += self.score([excerpt])
            self.learn(excerpt, y, None)
        return scored, frozen.chances(excerpts) if frozen else []

    def learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Learn from mails that nobody has labelled, in order, and say how many taught.

        Even a mail that teaches nothing may change what `dump` gives.
        """
        return 0

    def score_and_learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> tuple[list[float], int]:
        """`learn_unlabelled`, which also gives each mail's chance just before it is learned."""
        chances, taught = [], 0
        for excerpt in excerpts:
            chances += self.chances([excerpt])
            taught += self.learn_unlabelled([excerpt])
        return chances, taught

    def shares(self, excerpt: Excerpt) -> dict[str, float]:
        """The log odds in named parts, which add up to them."""
        return {"the rest": self.log_odds(excerpt)}

    def log_odds(self, excerpt: Excerpt) -> float:
        """The log odds of spam, which explanations compare. Finite, or NaN for no answer."""
        [(chance, _)] = self.score([excerpt])
        least = sys.float_info.epsilon
        return math.log(max(chance, least) / max(1 - chance, least))

    def focus(self, excerpt: Excerpt) -> Excerpt:
        """The part of a mail that decided its score, which explanations take apart."""
        return excerpt

    def digest(self) -> str:
        """A checksum of all that was learned."""
        return checksum_of(self.dump())


def checksum_of(arrays: Arrays) -> str:
    """A checksum of the arrays' contents."""
    checksum = xxh3_128()
    for array in arrays.values():
        checksum.update(array.data)
    return checksum.hexdigest()


def require_like(name: str, saved: NDArray[Any], own: NDArray[Any], least: float = 0) -> None:
    """Refuse a saved array unless it has the type and shape of `own`, and sensible values."""
    require(saved.dtype == own.dtype, f"its {name} has the wrong type")
    require(saved.shape == own.shape, f"its {name} has the wrong size")
    require(least <= saved.min() and saved.max() < 1e15, f"its {name} is out of range")
