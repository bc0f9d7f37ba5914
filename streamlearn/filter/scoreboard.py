"""The one place where mistakes are counted, in a filter, in the service and in `evaluate`."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import add, sub
from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import astuple

from streamlearn.filter.receipt import Served, by_name
from streamlearn.filter.trust import Trust
from streamlearn.models.experience import BETWEEN_THRESHOLDS, UNTRAINED

VERDICTS = ("spam", "ham", "unsure")
LEARNER = "learner"  # the name of the live learner's vote
# The thresholds that regret compares with.
THRESHOLDS = (
    *(0.0001, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75),
    *(0.8, 0.85, 0.88, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9997, 0.9999),
)
# The built-in scorer's further votes, which the receipts of formats 1 and 2 have.
RETIRED_VOTERS = ("logistic", "bayes", "perceptron", "winnow", "blocklist")

# Four counts of mails, by what was done with them and their label.
Cells = list[int]
DELIVERED_HAM, MISSED_SPAM, LOST_HAM, BLOCKED_SPAM = range(4)


def no_mails() -> Cells:
    """Four counts of zero."""
    return [0] * 4


class Lineup(msgspec.Struct, frozen=True, dict=True):
    """Who votes, in the order of the vote bits."""

    own: tuple[str, ...]  # any live learner, and then the scorer's voters
    experts: tuple[str, ...] = ()  # the added ones
    shadows: tuple[str, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """All the voters."""
        return self.own + self.experts + self.shadows

    @cached_property
    def rivals(self) -> tuple[str, ...]:
        """The voters that could be made the live model. Beside a learner, the scorer is one."""
        return (self.own[1:2] if self.own[0] == LEARNER else ()) + self.experts + self.shadows

    def votes(self, served: Served) -> dict[str, bool]:
        """The votes that were cast on a mail, by name. True is spam."""
        bits, own = served.votes, len(self.own)
        if served.answers is None and (self.experts or self.shadows) and self.own[-1] == "combined":
            bits = bits % (1 << own) | bits >> own + len(RETIRED_VOTERS) << own
        return by_name(self.names, bits, served.abstained)


class Tally(msgspec.Struct):
    """Labelled mail: what was served for it, and where each comparator would have differed.

    The counts hold no costs, so a new cost of lost ham applies to all of them.
    """

    mails: Cells = field(default_factory=no_mails)
    score_mistakes: int = 0  # of `score > 1/2`
    wrong_votes: dict[str, int] = field(default_factory=dict)
    # The rest start at zero after an upgrade, since engines may have counted under other rules.
    wrong_on_ham: dict[str, int] = field(default_factory=dict)  # that part of the wrong votes
    held: dict[str, Cells] = field(default_factory=dict)  # what it was too new to block, by reason
    earlier: Cells = field(default_factory=no_mails)
    rivals: dict[str, Cells] = field(default_factory=dict)
    # For each cell, the mails by how many thresholds lie below their score.
    scores: list[list[int]] = field(
        default_factory=lambda: [[0] * (len(THRESHOLDS) + 1) for _ in range(4)]
    )

    def count(
        self,
        served: Served,
        lineup: Lineup,
        is_spam: bool,
        earlier_differs: bool = False,
        step: int = 1,
        compare: bool = True,
    ) -> None:
        """Count a mail with its label. A step of -1 takes that count back."""
        blocked, reason = served.verdict == "spam", served.reason
        cell = 2 * blocked + is_spam
        self.mails[cell] += step
        if (served.score > 0.5) != is_spam:
            self.score_mistakes += step
        if served.votes != is_spam or len(lineup.names) > 1:  # most often one voter, who is right
            self._count_votes(lineup.votes(served), is_spam, step, compare)
        if not compare or served.is_reply or (reason and served.is_overruled):
            return  # no switch would have changed the verdict of a rule, a user or a reply
        if earlier_differs:
            self.earlier[cell] += step
        if reason and reason != BETWEEN_THRESHOLDS:
            self.held.setdefault(reason, no_mails())[cell] += step
        if reason not in UNTRAINED:  # until then not even a plain threshold blocks
            self.scores[cell][bisect_left(THRESHOLDS, served.score)] += step
        if lineup.rivals:
            would_block = by_name(lineup.names, served.would_block, served.abstained)
            for name in lineup.rivals:
                if would_block.get(name, blocked) != blocked:
                    self.rivals.setdefault(name, no_mails())[cell] += step

    def _count_votes(self, votes: dict[str, bool], is_spam: bool, step: int, compare: bool) -> None:
        for name, vote in votes.items():
            if vote != is_spam:
                self.wrong_votes[name] = self.wrong_votes.get(name, 0) + step
                if compare and not is_spam:
                    self.wrong_on_ham[name] = self.wrong_on_ham.get(name, 0) + step

    @property
    def labelled(self) -> dict[str, int]:
        """How many mails have each label."""
        ham, missed, lost, spam = self.mails
        return {"spam": missed + spam, "ham": ham + lost}

    @property
    def mistakes(self) -> dict[str, int]:
        """The wrong verdicts of each kind. Unsure mail counts as delivered."""
        return {"ham_lost": self.mails[LOST_HAM], "spam_missed": self.mails[MISSED_SPAM]}

    @property
    def held_back(self) -> dict[str, dict[str, int]]:
        """By reason, the spam and ham that were `unsure` because the filter knew too little."""
        return {
            reason: {"spam": cells[MISSED_SPAM], "ham": cells[DELIVERED_HAM]}
            for reason, cells in self.held.items()
            if any(cells)
        }

    def cost(self, ham_cost: float) -> float:
        """The cost of the verdicts that were served."""
        return ham_cost * self.mails[LOST_HAM] + self.mails[MISSED_SPAM]

    def without_regret(self) -> "Tally":
        """Only the counts that an upgrade keeps, in a form that is the same on every worker."""
        wrong_votes = {name: count for name, count in sorted(self.wrong_votes.items()) if count}
        return Tally(list(self.mails), self.score_mistakes, wrong_votes)

    def copy(self) -> "Tally":
        """A copy, which later counts leave as it is."""
        return msgspec.msgpack.decode(msgspec.msgpack.encode(self), type=Tally)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*_combined(astuple(self), astuple(other), add))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*_combined(astuple(self), astuple(other), sub))


def held_in_words(held_back: dict[str, dict[str, int]]) -> str:
    """A tally's `held_back` as a phrase.

    >>> held_in_words({"no ham learned yet": {"spam": 400, "ham": 1}})
    'as unsure: 400 spam and 1 ham with no ham learned yet'
    """
    return "as unsure: " + "; ".join(
        f"{kinds['spam']:,} spam and {kinds['ham']:,} ham with {reason}"
        for reason, kinds in held_back.items()
    )


def _combined(one: Any, other: Any, operation: Callable[[int, int], int]) -> Any:
    """Add or subtract nested counts. None stands for counts of zero."""
    match one or other:
        case dict():
            return {key: _combined(one.get(key), other.get(key), operation) for key in one | other}
        case list() | tuple() as some:
            pairs = zip(one or [0] * len(some), other or [0] * len(some), strict=True)
            return [_combined(a, b, operation) for a, b in pairs]
    return operation(one or 0, other or 0)


class Standings(msgspec.Struct):
    """The part of a scoreboard on which all workers agree, to the bit."""

    lineups: list[tuple[int, Lineup]] = field(default_factory=list)  # each with its first epoch
    tally: Tally = field(default_factory=Tally)
    trust: Trust = field(default_factory=Trust)
    compared_from: int = 0  # regret leaves out the mail of earlier epochs

    def lineup_at(self, epoch: float = math.inf) -> Lineup:
        """Who voted in an epoch, or who votes now."""
        for first_epoch, lineup in reversed(self.lineups):
            if first_epoch <= epoch:
                return lineup
        raise LookupError(f"nobody voted in epoch {epoch}")

    def count_served(self, served: Served, epoch: float = math.inf) -> None:
        """Count a mail that was served, whether or not a label will come."""
        if served.unaided:
            self.trust.count(served, self.lineup_at(epoch).votes(served))


class Scoreboard:
    """Counts what was served against the labels that come for it.

    Attributes
    ----------
    standings
        The tally of mistakes and regret, and each added model's record of disagreements.
    aggregator
        Weighs the live model and the added experts by their mistakes.
    """

    def __init__(self, standings: Standings | None = None, weights: Sequence[float] = ()) -> None:
        self.standings = standings or Standings()
        if self.standings.lineups:
            self._new_aggregator()
            if len(weights) == len(self.aggregator.state):
                self.aggregator.state = weights

    def enter(self, lineup: Lineup, epoch: int = 0) -> None:
        """Note who votes from this epoch on."""
        lineups = self.standings.lineups
        if not lineups or lineups[-1][1] != lineup:
            lineups.append((epoch, lineup))
            self._new_aggregator()
        self.standings.trust.keep_only(lineup.experts + lineup.shadows)

    def spam_weight(self, votes: int, abstained: int = 0) -> float:
        """The weight of the experts that vote spam, among those that vote."""
        if not abstained:
            return self.aggregator.share(votes)
        share = self.aggregator.share
        awake = share(~abstained & (1 << 32) - 1)
        return min(share(votes) / awake, 1) if awake else 0.0

    def charge(
        self,
        served: Served,
        label: bool | None,
        previous: bool | None = None,
        epoch: float = math.inf,
        earlier_differs: bool = False,
    ) -> None:
        """Count what was served against `label`, in place of `previous`. None is no label."""
        standings = self.standings
        since, lineup = standings.lineups[-1]
        if epoch < since:
            lineup = standings.lineup_at(epoch)
        compare = epoch >= standings.compared_from
        if previous is not None:
            standings.tally.count(served, lineup, previous, earlier_differs, -1, compare)
        if label is not None:
            standings.tally.count(served, lineup, label, earlier_differs, 1, compare)
        if served.unaided:
            for is_spam, step in (previous, -1), (label, 1):
                if is_spam is not None:
                    standings.trust.charge(served, lineup.votes(served), is_spam, step)
        if not compare or epoch < since:
            return
        if served.abstained:
            self._weigh_with_absent(served, lineup, label, previous)
        else:
            self.aggregator.charge(served.votes, served.spam_weight, served.clock, label, previous)

    def restart_regret(self, epoch: int) -> None:
        """Keep the counts of mistakes, and compare and weigh only the mail from this epoch on."""
        self.standings.tally = self.standings.tally.without_regret()
        self.standings.compared_from = epoch
        self._new_aggregator()

    def _weigh_with_absent(
        self, served: Served, lineup: Lineup, label: bool | None, previous: bool | None
    ) -> None:
        share, clock = served.spam_weight, served.clock
        # An expert with no vote loses as much as the weighted vote, which neither helps nor hurts.
        spam, ham = ((label is y) - (previous is y) for y in (True, False))
        losses = {True: ham, False: spam, None: share * ham + (1 - share) * spam}
        votes = map(lineup.votes(served).get, lineup.own + lineup.experts)
        self.aggregator.charge_losses([losses[vote] for vote in votes], losses[None], clock)

    def _new_aggregator(self) -> None:
        from streamlearn.experts import Aggregator  # here, since `status` must not wait for numba

        lineup = self.standings.lineup_at()
        self.aggregator = Aggregator(len(lineup.own + lineup.experts))
