"""A filter's models in their roles: the scorer, a live learner, experts and shadows."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from streamlearn.errors import require
from streamlearn.filter.limit import Limit
from streamlearn.filter.receipt import Served
from streamlearn.filter.scoreboard import LEARNER, Lineup, Scoreboard
from streamlearn.filter.users.votes import Vote
from streamlearn.filter.verdict import (
    HAM_THRESHOLD,
    SPAM_THRESHOLD,
    Limits,
    Opinion,
    Ruling,
    decide,
)
from streamlearn.mail import Excerpt
from streamlearn.models.adapter import Adapter
from streamlearn.models.experience import Experience
from streamlearn.models.named import NamedLearner, as_scorer
from streamlearn.models.scorer import Arrays, Frozen, Scored, Scorer

MAX_VOTERS = 32
# With more labels of ham than this, an answer to mail that scores as ham says no more than silence.
ENOUGH_HAM = 200

Added = Mapping[str, Any] | Iterable[str] | None  # models by name, or names of learners


class Ensemble:
    """Asks all of a filter's models about a mail, and teaches them its label.

    Attributes
    ----------
    scorer
        Always learns, and serves wherever no learner does.
    learner
        The live model, if it is not the scorer.
    added
        The experts and the shadows, by name.
    others
        The learner and the added models, by the names of their votes.
    limit
        Says how high a score must be to block its mail.
    """

    def __init__(self, scorer: Scorer, learner: Any, experts: Added, shadows: Added) -> None:
        self.scorer, self.limit = scorer, Limit()
        self._scorers_limit = self.limit if scorer.cautious else None
        self.learner = None if learner is None else as_scorer(learner)
        roles = [_by_name(models, but=learner) for models in (experts, shadows)]
        own = (LEARNER, *scorer.voters) if self.learner else scorer.voters
        self.lineup = Lineup(own, *map(tuple, roles))
        names = self.lineup.names
        require(len(set(names)) == len(names), f"experts and shadows share a name: {names}")
        require(len(names) <= MAX_VOTERS, f"at most {MAX_VOTERS - len(own)} models can be added")
        self.added = {name: as_scorer(model) for role in roles for name, model in role.items()}
        self.others = ({LEARNER: self.learner} if self.learner else {}) | self.added
        self._bits = {name: 1 << names.index(name) for name in self.others}

    def poll(self, excerpts: Sequence[Excerpt]) -> Iterable[Sequence[Scored]]:
        """For each mail, the answers of `others`."""
        if not self.others:
            return [()] * len(excerpts)
        # Adapters take turns at each mail, so that they share the hashing of its features.
        answers = (
            map(model.score_one, excerpts) if isinstance(model, Adapter) else model.score(excerpts)
            for model in self.others.values()
        )
        return zip(*answers, strict=True)

    def serve(
        self,
        scored: Scored,
        experience: Experience,
        answers: Sequence[Scored],
        limits: Limits,
        scoreboard: Scoreboard,
        preference: Ruling | None = None,
        rule: Ruling | None = None,
        is_reply: bool = False,
    ) -> Served:
        """What a mail is served, given the scorer's answer and experience, and those of `poll`."""
        score, votes = scored
        live = Opinion(score, experience, limits.spam, self._scorers_limit, True)
        verdict, reason = live.ruling(limits)
        clock = scoreboard.aggregator.clock
        if not answers:
            served = Served(score, verdict, reason, scoreboard.spam_weight(votes), votes, clock)
            if preference or rule or is_reply:
                return decide(served, live, limits, None, {}, preference, rule, is_reply)
            return served

        first = bool(self.learner)  # the scorer's first bit
        votes, would_block = votes << first, (verdict == "spam") << first
        abstained, given, experts, learner_chance = 0, {}, {}, None
        for (name, model), answer in zip(self.others.items(), answers, strict=True):
            bit, vote = self._bits[name], bool(answer[1] & 1)
            if not (opinion := _opinion(model, answer, limits, self.limit)):
                abstained |= bit
                continue
            votes |= bit * vote
            ruling = opinion.ruling(limits)
            would_block |= bit * (ruling[0] == "spam")
            given[name] = answer
            if bit == first:  # the learner's
                live, score, (verdict, reason) = opinion, answer[0], ruling
                learner_chance = score if model.randomized else float(vote)
            elif name in self.lineup.experts:
                experts[name] = vote
        weight = scoreboard.spam_weight(votes, abstained)
        polled = (learner_chance, None, abstained, would_block, given)
        together = Served(score, verdict, reason, weight, votes, clock, *polled)
        trust = scoreboard.standings.trust if self.added else None
        return decide(together, live, limits, trust, experts, preference, rule, is_reply)

    def teach(
        self, excerpt: Excerpt, vote: Vote, previous: bool | None, served: Served | None
    ) -> None:
        """Teach all the models and the limit. `served` is None for mail that had no verdict."""
        y, scorer = vote.value, self.scorer
        if previous is not None:
            self.limit.withdraw(previous)
            if y is not None:
                self.limit.learn(scorer.chances([excerpt])[0], y)
            scorer.learn(excerpt, y, previous)
        elif y is not None:
            [(chance, _)], _ = scorer.score_and_learn([excerpt], [y])
            self._teach_limit(chance, y, vote.reviewed, vote.sampled, served)
        for name, model in self.others.items():
            model.learn_served(excerpt, y, previous, answer_of(name, served))

    def serve_and_teach(
        self,
        excerpts: Sequence[Excerpt],
        labels: Sequence[bool],
        limits: Limits,
        scoreboard: Scoreboard,
        frozen: Frozen | None,
    ) -> tuple[list[Served], list[float]]:
        """Serve, charge and teach each mail of a fair sample in turn, where there are no `others`.

        It also gives the chances of any frozen scorer.
        """
        seen, all_served = copy(self.scorer.experience), []
        scored, chances = self.scorer.score_and_learn(excerpts, labels, frozen)
        for own, y in zip(scored, labels, strict=True):
            all_served.append(served := self.serve(own, seen, (), limits, scoreboard))
            scoreboard.charge(served, y)
            seen.update(y, None)
            self._teach_limit(own[0], y, False, True, served)
        return all_served, chances

    def _teach_limit(
        self, chance: float, y: bool, reviewed: bool, sampled: bool, served: Served | None
    ) -> None:
        """Count a mail's first label, given the scorer's chance just before it learned that."""
        self.limit.learn(chance, y, reviewed)
        if sampled and not y:
            # A learner may be in another process, so only what it served is known everywhere.
            live = answer_of(LEARNER, served) if self.learner else (chance, 0)
            if live:
                self.limit.learn_sampled_ham(live[0])

    def teach_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Teach the scorer and the limit mails that nobody has reported. Say how many taught."""
        chances, taught = self.scorer.score_and_learn_unlabelled(excerpts)
        for chance in chances if self.scorer.experience.spam else ():
            self.limit.learn_unlabelled(chance)
        return taught

    @property
    def named(self) -> dict[str, NamedLearner]:
        """Those of `others` that a model file holds."""
        return {name: one for name, one in self.others.items() if isinstance(one, NamedLearner)}

    def teach_answer(self, excerpt: Excerpt, chance: float, vouches: bool) -> bool:
        """Teach the scorer a mail that was answered as ham, and say whether it did.

        `chance` is the scorer's for it. The limit counts only an answer that `vouches` for the
        filter, and none to mail that scores as spam: people answer spam too.
        """
        scorer = self.scorer
        if teaches := chance > HAM_THRESHOLD or scorer.experience.ham < ENOUGH_HAM:
            scorer.learn(excerpt, False, None)
        if vouches and chance <= 0.5:
            self.limit.learn_answer(chance, teaches)
        return teaches

    def withdraw_answer(self, excerpt: Excerpt) -> None:
        """Take back what `teach_answer` taught."""
        self.limit.withdraw(False)
        self.scorer.learn(excerpt, None, False)

    def option_for(self, name: str) -> str:
        """What `--learner` takes to make an added model the live one."""
        given = self.added[name].name
        return given if name in self.named or ":" in given else "MODULE:ATTRIBUTE"

    def dump(self) -> Arrays:
        """What the scorer, the named learners and the limit have learned."""
        models = (self.scorer, *self.named.values())
        arrays = {name: array for model in models for name, array in model.dump().items()}
        return arrays | {"limit": np.array(self.limit.dump(), np.float64)}

    def load(self, arrays: Mapping[str, NDArray[Any]], learners: Container[str]) -> None:
        """Copy in what `dump` gave with these named learners. Their roles may have changed."""
        self.scorer.load(arrays)
        if "limit" in arrays:
            self.limit.load(arrays["limit"].astype(np.float64).ravel().tolist())
        else:
            self.limit.start_from(self.scorer.experience)
        for model in self.named.values():
            if model.name in learners:
                model.load(arrays)

    def digest(self) -> str:
        """A checksum of the scorer, the named learners and the limit."""
        digests = [self.scorer.digest(), *sorted(one.digest() for one in self.named.values())]
        limit = np.array(self.limit.dump(), np.float64).tobytes()
        return xxh3_128_hexdigest("".join(digests).encode() + limit)

    def frozen(self) -> "FrozenFilter":
        """A copy of the scorer and the limit, and of any learner that runs in this process."""
        learner = deepcopy(self.learner) if isinstance(self.learner, Adapter) else None
        return FrozenFilter(
            self.scorer.frozen(), learner, deepcopy(self.limit), self.scorer.cautious
        )


class FrozenFilter(NamedTuple):
    """A filter as it was at some time, without its added models and its users."""

    scorer: Frozen
    learner: Scorer | None
    limit: Limit
    cautious: bool  # its scorer

    def blocks(
        self, excerpts: Sequence[Excerpt], chances: Sequence[float], limits: Limits
    ) -> list[bool]:
        """Whether each mail's verdict would be spam, given the chances from its scorer."""
        seen, limit = self.scorer.experience, self.limit if self.cautious else None
        found = [
            chance > limits.spam and Opinion(chance, seen, limits.spam, limit, True).blocks(limits)
            for chance in chances
        ]
        if not (learner := self.learner):
            return found
        opinions = (_opinion(learner, one, limits, self.limit) for one in learner.score(excerpts))
        return [
            one.blocks(limits) if one else own for one, own in zip(opinions, found, strict=True)
        ]


def answer_of(name: str, served: Served | None) -> Scored | None:
    """What the learner or an added model answered when a mail was served, if it did."""
    if served and served.answers is not None:
        return served.answers.get(name)
    # The receipts of format 2 have only the learner's chance.
    chance = served.learner_chance if served and name == LEARNER else None
    return None if chance is None else (chance, int(chance > 0.5))


def _opinion(model: Scorer, answer: Scored, limits: Limits, limit: Limit) -> Opinion | None:
    score, vote = answer
    if math.isnan(score):
        return None
    if model.mistake_driven and limits.spam == SPAM_THRESHOLD:
        # Such a model stops learning once its vote is right, so its score may never be sure.
        return Opinion(float(vote & 1), model.experience, limits.spam)
    return Opinion(score, model.experience, limits.for_learners, limit if model.cautious else None)


def _by_name(models: Added, but: Any) -> dict[str, Any]:
    """The models by name. A named learner has one role, so the live one is left out."""
    require(not isinstance(models, str), f"give a list of names, such as [{models!r}]")
    found = models if isinstance(models, Mapping) else {one: one for one in models or ()}
    require(all(isinstance(name, str) for name in found), "give a dict of models by their names")
    return {name: one for name, one in found.items() if not (isinstance(but, str) and one == but)}
