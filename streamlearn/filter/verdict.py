"""The one place where a verdict is decided."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from streamlearn.errors import require
from streamlearn.models.experience import BETWEEN_THRESHOLDS, Experience

if TYPE_CHECKING:
    from streamlearn.filter.receipt import Served
    from streamlearn.filter.trust import Trust

SPAM_THRESHOLD = 0.93
HAM_THRESHOLD = 0.2
TOO_LITTLE_HAM = "too little ham learned yet"

Ruling = tuple[str, str | None]  # a verdict and its reason
REPLY: Ruling = ("unsure", "reply to mail that this user sent")  # given in place of a rule


class Limits(NamedTuple):
    """The settings that turn a score into a verdict."""

    ham: float = HAM_THRESHOLD
    spam: float = SPAM_THRESHOLD
    caution: bool = True


class Opinion(msgspec.Struct, gc=False):
    """One model's score for a mail, and how far that model can be relied on."""

    score: float
    experience: Experience
    cautious: bool = False  # caution suits the early scores of a filter's scorer, and no learner's

    def ruling(self, limits: Limits) -> Ruling:
        """The verdict that this model would give alone."""
        score, spam, experience = self.score, limits.spam, self.experience
        ruling = experience.decide(score, limits.ham, spam)
        needs_caution = ruling[0] == "spam" and self.cautious and limits.caution
        if needs_caution and score * (1 - spam) <= experience.caution() * spam * (1 - score):
            return "unsure", TOO_LITTLE_HAM
        return ruling


def decide(
    votes: "Served",
    live: Opinion,
    limits: Limits,
    trust: "Trust | None" = None,
    experts: Mapping[str, bool] = {},
    preference: Ruling | None = None,
    rule: Ruling | None = None,
) -> "Served":
    """Give the models' votes on a mail their verdict. Each step overrules those before it."""
    # 1. The live model's score, against the thresholds and the limit that caution sets.
    verdict, reason = live.ruling(limits)
    served = replace(votes, verdict=verdict, reason=reason)

    # 2. An added expert that disagrees, and has earned its say. It moves the score too.
    if trust and reason in (None, BETWEEN_THRESHOLDS):
        served = replace(served, unaided=(verdict, trust.turn))
        dissenters = [name for name, vote in experts.items() if vote != (verdict == "spam")]
        if (moved := trust.score(live.score, verdict, dissenters)) != live.score:
            verdict, reason = Opinion(moved, live.experience).ruling(limits)
            served = replace(served, score=moved, verdict=verdict, reason=reason)

    # 3. What the mail's user has asked for by their labels.
    if preference and preference[0] != verdict:
        served = served.overruled(*preference)

    # 4. A reply to the user's own mail is never junked.
    if rule == REPLY:
        served = served.overruled(*REPLY) if served.verdict == "spam" else served
        return replace(served, is_reply=True, unaided=None)

    # 5. The operator's allow and deny rules, and the test string GTUBE.
    return served.overruled(*rule) if rule else served


def check_thresholds(ham: float, spam: float) -> None:
    """Refuse thresholds unless 0 <= ham <= spam <= 1."""
    require(
        0 <= ham <= spam <= 1,
        f"the ham threshold ({ham}) and the spam threshold ({spam}) must rise, from 0 to 1",
    )
