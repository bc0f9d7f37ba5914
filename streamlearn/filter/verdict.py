"""The one place where a verdict is decided."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from streamlearn.errors import require
from streamlearn.models.experience import BETWEEN_THRESHOLDS, Experience

if TYPE_CHECKING:
    from streamlearn.filter.limit import Limit
    from streamlearn.filter.receipt import Served
    from streamlearn.filter.trust import Trust

SPAM_THRESHOLD = 0.93
HAM_THRESHOLD = 0.2
LEARNER_THRESHOLD = 0.5  # in place of the default: few models ever score as high as the built-in

Ruling = tuple[str, str | None]  # a verdict and its reason
REPLY: Ruling = ("unsure", "reply to mail that this user sent")


class Limits(msgspec.Struct, frozen=True, gc=False):
    """The settings that turn a score into a verdict."""

    ham: float = HAM_THRESHOLD
    spam: float = SPAM_THRESHOLD
    caution: bool = True

    @property
    def for_learners(self) -> float:
        """The spam threshold of any model but the scorer."""
        return max(LEARNER_THRESHOLD, self.ham) if self.spam == SPAM_THRESHOLD else self.spam


class Opinion(msgspec.Struct, gc=False):
    """One model's score for a mail, and how far that model can be relied on."""

    score: float
    experience: Experience
    threshold: float
    limit: "Limit | None" = None  # None for a model that gives labels, and not chances
    is_scorer: bool = False

    def ruling(self, limits: Limits) -> Ruling:
        """The verdict that this model would give alone."""
        score, threshold, limit = self.score, self.threshold, self.limit
        ruling = self.experience.decide(score, limits.ham, threshold)
        if ruling[0] == "spam" and limit:
            reason = limit.reason_to_hold(score, threshold, limits.caution, self.is_scorer)
            return ("unsure", reason) if reason else ruling
        return ruling

    def blocks(self, limits: Limits) -> bool:
        """Whether that verdict is spam."""
        return self.ruling(limits)[0] == "spam"


def decide(
    served: "Served",
    live: Opinion,
    limits: Limits,
    trust: "Trust | None" = None,
    experts: Mapping[str, bool] = {},
    preference: Ruling | None = None,
    rule: Ruling | None = None,
    is_reply: bool = False,
) -> "Served":
    """Give a mail its final verdict. Each step overrules those before it."""
    # 1. The `ruling` of the live model, which `served` brings.
    verdict, reason = served.verdict, served.reason

    # 2. An added expert that disagrees, and has earned its say. It moves the score too.
    if trust and reason in (None, BETWEEN_THRESHOLDS):
        served = replace(served, unaided=(verdict, trust.turn))
        dissenters = [name for name, vote in experts.items() if vote != (verdict == "spam")]
        if (moved := trust.score(live.score, verdict, dissenters)) != live.score:
            verdict, reason = Opinion(moved, live.experience, limits.spam, live.limit).ruling(
                limits
            )
            served = replace(served, score=moved, verdict=verdict, reason=reason)

    # 3. What the mail's user has asked for by their labels.
    if preference and preference[0] != verdict:
        served = served.overruled(*preference)

    # 4. A reply to the user's own mail is never junked.
    if is_reply and not rule:
        served = served.overruled(*REPLY) if served.verdict == "spam" else served
        served = replace(served, is_reply=True, unaided=None)

    # 5. The operator's allow and deny rules, and the test string GTUBE.
    return served.overruled(*rule) if rule else served


def check_thresholds(ham: float, spam: float) -> None:
    """Refuse thresholds unless 0 <= ham <= spam <= 1."""
    require(
        0 <= ham <= spam <= 1,
        f"the ham threshold ({ham}) and the spam threshold ({spam}) must rise, from 0 to 1",
    )


def check_ham_loss(share: float | None) -> None:
    """Refuse a share of lost ham that no limit can keep."""
    is_share = isinstance(share, int | float) and 0 < share <= 1
    require(
        share is None or is_share, f"max_ham_loss must be above 0 and up to 1, not {share!r:.20}"
    )
