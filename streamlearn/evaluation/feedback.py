"""Simulates feedback: which mails get a label, how late, and whether it is right."""

import heapq
import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat
from typing import Generic, NamedTuple, TypeVar

from streamlearn.errors import StreamlearnError

Item = TypeVar("Item")


class Draw(NamedTuple):
    """The random choices for one mail's label. They do not depend on the filter's verdict."""

    delay: int  # the label arrives after this many later mails have been scored
    luck: float  # from 0 to 1: the mail is labelled if this is below the share that are
    wrong: bool
    is_training: bool = False  # one of the first mails, which are all labelled


@dataclass(frozen=True)
class Regime:
    """How labels reach a filter. By default every mail is labelled, truly and at once.

    The n-th mail gets the same draw whichever filter is run, so filters meet on equal terms.

    Parameters
    ----------
    delay
        A label arrives after this many later mails have been scored.
    random_delay
        Draw each delay from an exponential distribution with mean `delay`, so that labels
        overtake each other.
    labelled
        The share of mails that get a label.
    wrong
        The share of labels that are flipped.
    only_delivered
        Nobody sees, and so nobody labels, what the filter blocked.
    only_mistakes
        Only blocked ham and delivered spam are labelled.
    seed
        Fixes the draws.
    first
        So many mails at the start are all labelled, whatever the settings above and below.
    spam_reported, ham_reported
        The shares of delivered spam and of blocked ham that are labelled. Either one implies
        `only_mistakes`, and the other is then `labelled` unless it is given.

    Examples
    --------
    >>> print(Regime(delay=100, labelled=0.1))
    10% of mails labelled, 100 mails late
    """

    delay: int = 0
    random_delay: bool = False
    labelled: float = 1.0
    wrong: float = 0.0
    only_delivered: bool = False
    only_mistakes: bool = False
    seed: int = 0
    first: int = 0
    spam_reported: float | None = None
    ham_reported: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= 10**9:
            raise StreamlearnError(f"the delay must be 0 to 1,000,000,000 mails, not {self.delay}")
        if self.first < 0:
            raise StreamlearnError(f"first must be 0 or more mails, not {self.first}")
        for name in "labelled", "wrong", "spam_reported", "ham_reported":
            if not 0 <= (share := getattr(self, name) or 0) <= 1:
                raise StreamlearnError(f"the share {name} must be from 0 to 1, not {share}")

    @property
    def needs_verdicts(self) -> bool:
        """Whether a mail's label depends on what the filter did with the mail."""
        return self.only_delivered or self.only_mistakes or self._is_reports

    @property
    def is_perfect(self) -> bool:
        """Whether every mail is labelled, truly and at once."""
        return self.labelled == 1 and not (self.delay or self.wrong or self.needs_verdicts)

    @property
    def _is_reports(self) -> bool:
        return self.spam_reported is not None or self.ham_reported is not None

    def draws(self) -> Iterator[Draw]:
        """Yield one `Draw` for each mail of a stream, without end."""
        if self.labelled == 1 and not (self.random_delay or self.wrong or self.needs_verdicts):
            yield from repeat(Draw(self.delay, 0.0, False))
        chance = random.Random(self.seed)
        for position in count():
            # All three are always drawn, so that changing one setting leaves the others' luck.
            lateness, report, error = chance.expovariate(1), chance.random(), chance.random()
            delay = round(self.delay * lateness) if self.random_delay else self.delay
            yield Draw(delay, report, error < self.wrong, position < self.first)

    def label(self, draw: Draw, truth: bool, blocked: bool | None = None) -> bool | None:
        """The label that a mail gets, or None if it gets none.

        `blocked` says whether the verdict was spam. None stands for a filter that is too new to
        block mail. Its mail may be labelled under any regime, or it could never start.
        """
        if not draw.is_training:
            if draw.luck >= self._share(truth) or (self.only_delivered and blocked):
                return None
            if blocked == truth and (self.only_mistakes or self._is_reports):
                return None
        return truth != draw.wrong

    def _share(self, is_spam: bool) -> float:
        reported = self.spam_reported if is_spam else self.ham_reported
        return self.labelled if reported is None else reported

    def __str__(self) -> str:
        """The regime in words.

        >>> print(Regime(delay=100, labelled=0.1, wrong=0.05))
        10% of mails labelled, 100 mails late, 5% of labels wrong
        >>> print(Regime(spam_reported=0.3, ham_reported=0.5))
        30% of missed spam and 50% of lost ham labelled, at once
        """
        whose = "mistakes" if self.only_mistakes else "mails"
        if self.only_delivered:
            whose = "missed spam" if self.only_mistakes else "delivered mails"
        which = f"{_in_words(self.labelled)} {whose}"
        if self._is_reports:
            ham = 0 if self.only_delivered else self._share(False)
            which = f"{_in_words(self._share(True))} missed spam and {_in_words(ham)} lost ham"
        if self.first:
            which = f"the first {self.first:,} mails and then {which}"
        late = f"{self.delay:,} mail{'s' * (self.delay != 1)} late"
        when = late + " on average" * self.random_delay if self.delay else "at once"
        words = [f"{which} labelled", when]
        if self.wrong:
            words.append(f"{100 * self.wrong:g}% of labels wrong")
        return ", ".join(words)


REAL_FEEDBACK = Regime(delay=100, first=1000, spam_reported=0.3, ham_reported=0.5)
SILENCE = 400  # mails


def _in_words(share: float) -> str:
    return "all" if share == 1 else f"{100 * share:g}% of"


class LabelQueue(Generic[Item]):
    """Holds each label of a stream until its regime lets it arrive.

    An item is whatever the filter needs to learn from a mail: a receipt, features or an id.

    With `silence`, each step also sets `silent`: the item of that many mails ago if no label has
    come for it, and otherwise None.

    >>> queue = LabelQueue(Regime(delay=1))
    >>> queue.step("first", True), queue.step("second", False), queue.drain()
    ([], [('first', True)], [('second', False)])
    """

    def __init__(self, regime: Regime, silence: int | None = None) -> None:
        self.regime = regime
        self.silent: Item | None = None
        self._silence = silence
        self._unlabelled: deque[tuple[int, Item]] = deque()  # by when each falls silent
        self.labels = 0  # that have arrived or are on their way
        self._draws = enumerate(regime.draws())
        self._waiting: list[tuple[int, int, Item, bool]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def step(self, item: Item, truth: bool, blocked: bool | None = None) -> list[tuple[Item, bool]]:
        """Queue the label of the mail just scored, and return the labels that are now due."""
        position, draw = next(self._draws)
        label = self.regime.label(draw, truth, blocked)
        waiting, unlabelled = self._waiting, self._unlabelled
        if self._silence is not None and (label is None or draw.delay > self._silence):
            unlabelled.append((position + self._silence, item))
        is_due = unlabelled and unlabelled[0][0] == position
        self.silent = unlabelled.popleft()[1] if is_due else None
        if label is not None:
            self.labels += 1
            if not (draw.delay or waiting):
                return [(item, label)]
            heapq.heappush(waiting, (position + draw.delay, position, item, label))
        arrived = []
        while waiting and waiting[0][0] <= position:
            arrived.append(heapq.heappop(waiting)[2:])
        return arrived

    def drain(self) -> list[tuple[Item, bool]]:
        """Return the labels still waiting when the stream ends, in order of arrival."""
        waiting, self._waiting = self._waiting, []
        return [entry[2:] for entry in sorted(waiting)]
