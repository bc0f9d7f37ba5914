"""The limit above which mail is blocked: probation, caution, and a bound on lost ham.

It is fed the chance that the scorer gives each mail just before it learns from it. So it depends
on the lessons and their order alone, as the scorer does. Its levels are log odds.
"""

import math
from collections.abc import Sequence

import msgspec

from streamlearn.errors import require
from streamlearn.models.experience import Experience
from streamlearn.quantile import QuantileTracker

PROBATION = "probation not over yet"
TOO_LITTLE_HAM = "too little ham learned yet"
ATYPICAL = "score between the threshold and typical spam"
HAM_LOSS = "score between the threshold and the ham-loss limit"

# Probation
VOUCHERS = 80  # labels that end it: reviews, labels of ham, and labels of spam among those
SPAM_PER_HAM = 7  # that count after each label of ham. Reports of spam alone vouch for nothing
MOST_WRONG = 0.05  # the share of those that may be ham which scored as spam, each counting up to 1
BLOCKABLE = 0.9  # the chance above which a reviewed ham counts so
LEAST_SPAM = 20  # before which any new filter takes its first ham for spam, and is forgiven
LEAST_HAM = 10  # labels, with which a model from before probation was blocking mail
# Caution
GROWN_HAM = 450  # labelled or silent
MOST_IMBALANCE = 4.0  # spam for each ham
SPAM_LIKE = 1.5  # above this, a lesson counts as spam that the filter has met
ATYPICAL_SHARE = 0.04  # of spam, which is held back while ham scores as high
RESCUED_SHARE = 0.0005  # of ham, which may score higher than what is held back
YOUNG_GAP, DOUBLING = 4.5, 200  # below the median of spam; the labels of ham that double the gap
NARROWEST = 0.75  # of that gap
HAM_STEP, SPAM_STEP, HAM_START = 1.5, 0.3, 9.0

_COUNTS = ("ham", "spam", "age", "vouched", "allowed", "wrong", "on_probation")
_SMALLEST = 2.0**-53


def log_odds(chance: float) -> float:
    """The log odds of a chance, which are finite even for 0 and 1."""
    return math.log((chance or _SMALLEST) / (1 - chance or _SMALLEST))


class HamLoss(msgspec.Struct, frozen=True):
    """How `max_ham_loss` has fared on the ham of fair samples."""

    share: float
    ham: int
    above: int  # the limit, when their labels came
    bound: float  # on `above`
    limit: float  # as a score

    @property
    def has_too_few(self) -> bool:
        """Whether the sample is too small to hold even one ham that may be lost."""
        return self.share * self.ham < 1

    def __str__(self) -> str:
        """The figures in a sentence.

        >>> print(HamLoss(0.001, 5000, 6, 7.2, 0.998))
        at most 0.1% of ham: 6 of 5,000 sampled were above the limit, bound 7.2; limit now 0.998
        """
        text = (
            f"at most {100 * self.share:g}% of ham: {self.above:,} of {self.ham:,} sampled were "
            f"above the limit, bound {self.bound:,.1f}; limit now {self.limit:.6g}"
        )
        few = f". That is too few: it needs {math.ceil(1 / self.share):,}, from --audit or training"
        return text + few * self.has_too_few


class Limit:
    """Says whether a score above the threshold is high enough to block its mail.

    >>> limit = Limit()
    >>> limit.reason_to_hold(0.999, threshold=0.93), limit.reviews_needed
    ('probation not over yet', 80)
    >>> for _ in range(500):
    ...     limit.learn(0.001, False)
    >>> limit.reason_to_hold(0.999, threshold=0.93), limit.reviews_needed
    (None, 0)
    """

    def __init__(self, max_ham_loss: float | None = None) -> None:
        self.ham = self.spam = 0.0  # that the filter has met, labelled or silent
        self.age = 0.0  # the labels of ham, and twice the reviews
        self.vouched = self.allowed = self.wrong = 0.0
        self.on_probation = 1.0
        self._rescued = QuantileTracker(RESCUED_SHARE, HAM_STEP, HAM_START, floor=0)
        self._atypical = QuantileTracker(1 - ATYPICAL_SHARE, SPAM_STEP, floor=0)
        self._median = QuantileTracker(0.5, SPAM_STEP, floor=0)
        self._loss: QuantileTracker | None = None
        self.bound_loss(max_ham_loss)

    def bound_loss(self, share: float | None) -> None:
        """Track this share of lost ham, afresh if it is a new one. None and 1 are no bound."""
        if share is None or share == 1:
            self._loss = None
        elif not (self._loss and self._loss.share == share):
            self._loss = QuantileTracker(share, HAM_STEP, HAM_START / 3, floor=0)

    def reason_to_hold(
        self, score: float, threshold: float, caution: bool = True, is_scorer: bool = True
    ) -> str | None:
        """Why a mail that scores above the threshold is `unsure`, or None if it is blocked.

        What is typical of spam is known only for the scorer, and not for a learner.
        """
        if caution and self.on_probation:
            return PROBATION
        level = log_odds(score)
        if caution:
            # Little ham makes all that is new look like spam, and much spam makes it expected.
            ham = self.ham or 1
            doubt = max(GROWN_HAM / ham, 1) * min(max(self.spam / ham, 1), MOST_IMBALANCE)
            if doubt > 1 and level <= log_odds(threshold) + 2 * math.log(doubt):
                return TOO_LITTLE_HAM
            if is_scorer and level <= self._least_typical():
                return ATYPICAL
        return HAM_LOSS if self._loss and level <= self._loss.level else None

    def _least_typical(self) -> float:
        """Ham of a kind that was never labelled scores high, but seldom as high as real spam."""
        # Each ham that lengthened probation hints at wrong labels, and takes a doubling back.
        doublings = self.age / DOUBLING - max(self.wrong - VOUCHERS * MOST_WRONG, 0)
        young = self._median.level - YOUNG_GAP * max(1 + doublings, NARROWEST)
        return max(young, min(self._atypical.level, self._rescued.level))

    def learn(self, chance: float, y: bool, reviewed: bool = False) -> None:
        """Count a label, given the chance of spam that the scorer gave its mail."""
        self._meet(log_odds(chance), y)
        self.age += 2 if reviewed else not y
        if self.on_probation and (reviewed or not y or self.allowed):
            self.allowed = max(self.allowed - 1, 0) if y else SPAM_PER_HAM
            # Reviews seek out doubtful mail, so a doubtful score says nothing against the filter.
            self._vouch(float(chance > BLOCKABLE) if reviewed else chance, y)

    def learn_answer(self, chance: float, taught: bool) -> None:
        """Count a mail that its user answered. One that has not `taught` is left to silence."""
        if taught:
            self._meet(log_odds(chance), False)
            self.age += 1
        if self.on_probation:
            self._vouch(chance, False)

    def withdraw(self, y: bool) -> None:
        """Take back a label of ham, as far as that can be done. Probation never starts again."""
        if not y:
            self.ham, self.age = max(self.ham - 1, 0), max(self.age - 1, 0)
            self.vouched = max(self.vouched - self.on_probation, 0)

    def learn_unlabelled(self, chance: float) -> None:
        """Count a mail that nobody has reported as what it scores, unless that is doubtful."""
        if not 0 < (level := log_odds(chance)) <= SPAM_LIKE:
            self._meet(level, level > 0)

    def learn_sampled_ham(self, chance: float) -> None:
        """Count a ham whose label did not depend on its verdict, given the live model's chance."""
        if self._loss:
            self._loss.update(log_odds(chance))

    def _vouch(self, chance: float, y: bool) -> None:
        self.vouched += 1
        if not y and self.spam >= LEAST_SPAM:
            self.wrong += max(0, 2 * chance - 1)
        self.on_probation = float(self.vouched < self._vouchers_needed)

    def _meet(self, level: float, y: bool) -> None:
        if y:
            self.spam += level > SPAM_LIKE  # reports of missed spam say nothing of the mix
            self._atypical.update(level)
            self._median.update(level)
        else:
            self.ham += 1
            self._rescued.update(level)

    @property
    def _vouchers_needed(self) -> float:
        return max(VOUCHERS, self.wrong / MOST_WRONG)

    @property
    def reviews_needed(self) -> int:
        """How many more reviews end probation, if they find no ham that scores as spam."""
        needed = max(self._vouchers_needed - self.vouched, 1)
        return math.ceil(needed) if self.on_probation else 0

    @property
    def ham_loss(self) -> HamLoss | None:
        """The figures of the bound on lost ham, if there is one."""
        if not (loss := self._loss):
            return None
        limit = 1 / (1 + math.exp(-loss.level))
        return HamLoss(loss.share, loss.rounds, loss.exceeded, loss.guarantee(), limit)

    def dump(self) -> list[float]:
        """All that it has learned, as numbers."""
        numbers = [getattr(self, name) for name in _COUNTS]
        numbers += [*self._rescued.state, *self._atypical.state, *self._median.state]
        return [*numbers, self._loss.share, *self._loss.state] if self._loss else numbers

    def load(self, numbers: Sequence[float]) -> None:
        """Copy in what `dump` gave. A bound on another share of lost ham is left out."""
        require(len(numbers) in (19, 24), "its limit has the wrong size")
        require(all(0 <= number < 1e15 for number in numbers), "its limit is out of range")
        for name, number in zip(_COUNTS, numbers, strict=False):
            setattr(self, name, number)
        for at, tracker in (7, self._rescued), (11, self._atypical), (15, self._median):
            tracker.state = tuple(numbers[at : at + 4])
        if self._loss and tuple(numbers[19:20]) == (self._loss.share,):
            self._loss.state = tuple(numbers[20:])

    def start_from(self, experience: Experience) -> None:
        """Take over a model that was saved without a limit. One that blocked mail goes on."""
        self.ham = self.age = self.vouched = experience.ham
        self.spam = min(experience.spam, experience.ham)  # the rest may be reports
        self.on_probation = float(experience.ham < LEAST_HAM)


def probation_in_words(reviews: int) -> str:
    """What a filter on probation waits for, in a sentence."""
    return (
        f"nothing is blocked until people have checked {reviews:,} more "
        f"mail{'s' * (reviews != 1)}: run `streamlearn review`, or train it on ham and spam"
    )
