"""What is kept of a prediction until its label comes."""

from collections.abc import Sequence

import msgspec

from streamlearn.filter.users.votes import Heard
from streamlearn.mail import Mail


class Served(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The filter's answer for one mail, and what is needed to count its mistakes later."""

    score: float  # the chance that it is spam
    verdict: str  # spam, ham or unsure
    reason: str | None  # why it is unsure, or what overruled the score
    spam_weight: float  # the aggregator's weight on the experts that voted spam
    votes: int  # bit i is set if expert i voted spam; the shadows' bits follow the experts'
    clock: float  # the aggregator's, so that it can tell how stale this is
    learner_chance: float | None = None  # that the live learner predicted spam, if it answered
    unaided: tuple[str, int] | None = None  # the verdict without added experts, and the mail's turn
    abstained: int = 0  # the bits of the voters that had no answer
    would_block: int = 0  # the bits of those that would have blocked it as the live model
    answers: dict[str, tuple[float, int]] | None = None  # of the learner and the added models
    is_reply: bool = False  # to its user's own mail, so that no score could junk it

    @property
    def is_overruled(self) -> bool:
        """Whether something other than the models, such as an allow rule, gave the verdict."""
        return self.reason is not None and self.verdict != "unsure"

    def overruled(self, verdict: str, reason: str | None) -> "Served":
        """The same with a rule's or a user's verdict, which counts toward no expert's say."""
        return msgspec.structs.replace(self, verdict=verdict, reason=reason, unaided=None)


def by_name(voters: Sequence[str], bits: int, abstained: int) -> dict[str, bool]:
    """The bits of a mask such as `Served.votes`, for each of the voters that answered."""
    return {name: bool(bits >> n & 1) for n, name in enumerate(voters) if not abstained >> n & 1}


class Receipt(msgspec.Struct):
    """A mail and what was served for it. Give it to `SpamFilter.learn` when the label comes.

    Examples
    --------
    >>> from streamlearn import SpamFilter
    >>> model = SpamFilter()
    >>> receipt = model.serve({"subject": "Claim your prize"}, user="sales")
    >>> model.learn(receipt, True)
    >>> receipt.served.verdict, receipt.user, receipt.label
    ('unsure', 'sales', True)
    """

    mail: Mail
    served: Served
    label: bool | None = None  # the one it was last charged with
    user: str | None = None  # whom it was served for, and so whose label `learn` takes
    heard: Heard | None = None  # the users' votes so far
