"""The spam filter as a River classifier."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from email.message import Message
from functools import partial
from typing import Any, Self

from river import base

from streamlearn.errors import require
from streamlearn.filter.added_models import untrained_clones
from streamlearn.filter.decision import check_thresholds
from streamlearn.filter.explain import Clue, describe, find_clues
from streamlearn.filter.saving import SavedFilter
from streamlearn.filter.users.state import REASONS
from streamlearn.learner import MiniBatchClassifier, binary
from streamlearn.mail import Excerpt
from streamlearn.mail.messages import message_bytes
from streamlearn.usernames import user_of

TOP_CLUES = 15


class SpamFilter(SavedFilter, MiniBatchClassifier):
    """An online spam filter. True is spam.

    A mail is bytes, str, an `EmailMessage`, an `Excerpt`, or a dict with `raw` or with any of
    `sender`, `recipients`, `subject`, `body` and `html`. A dict may have `features` and `user`
    too. A data frame has these keys as its columns.

    Parameters
    ----------
    spam_threshold
        A score above this is spam.
    ham_threshold
        A score up to this is ham. Between the two the filter is unsure.
    experts
        More River classifiers, by name. Each may overrule the filter where it has proved right.
    shadows
        River classifiers, by name, that are taught and measured but have no say.
    scorer
        The class of the model that scores and learns: see `Scorer`.
    ignored_headers
        More headers to leave out of every mail, such as your gateway's verdict. A name that ends
        in `*` stands for all that start with it.
    ignored_texts
        Texts to leave out of every subject and body, such as your gateway's banner.
    learner
        The model that gives the scores in place of the scorer: a name such as "winnow", or a River
        classifier. The scorer goes on learning, and serves whenever the learner fails.

    Attributes
    ----------
    expert_names, shadow_names
        The voters, in the order of their vote bits. Any learner is first, and then the scorer's.
    aggregator
        Weighs the experts by their mistakes, and bounds the regret of their weighted vote.
    users
        Each user's preferences, and which senders are well known.
    origin
        The journal that a loaded model was exported from. It is None if the file named none, and
        once the model has learned anything more.

    >>> model = SpamFilter()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> receipt = model.serve({"subject": "Minutes of the meeting"})
    >>> receipt.served.verdict, receipt.served.reason
    ('unsure', 'no ham learned yet')
    >>> model.learn(receipt, False)
    >>> model.predict_proba_one({"subject": "Your prize"})[True] > 0.5
    True
    >>> model.predict_one({"subject": "The meeting"})
    False
    """

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The chances that a mail is ham (False) and spam (True)."""
        receipt = self.serve(x := _fixed(x))
        if isinstance(x, (bytes, str)):  # a dict can change before `learn_one`
            self._predicted = x, receipt
        return {False: 1 - receipt.served.score, True: receipt.served.score}

    def predict_one(self, x: Any, **kwargs: Any) -> bool:
        """Whether the score is above `spam_threshold`, unless a learner or a user decides."""
        if self.learner is None and user_of(x) is None:
            return self.predict_proba_one(x)[True] > self.spam_threshold
        served = self.serve(x).served
        if self.learner is not None or served.reason in REASONS.values():
            return served.verdict == "spam"
        return served.score > self.spam_threshold

    def learn_one(self, x: Any, y: Any) -> None:
        """Score a mail and learn its label at once."""
        last, x = self._predicted, _fixed(x)
        is_last = last is not None and type(last[0]) is type(x) and last[0] == x
        self.learn(last[1] if last and is_last else self.serve(x), binary(y))

    def explain(self, x: Any, top: int = TOP_CLUES) -> list[Clue]:
        """The words and headers that weighed most on the score, the heaviest first."""
        return find_clues(*self._focus(x))[:top]

    def explain_guarded(self, x: Any, lock: AbstractContextManager[object]) -> list[Clue]:
        """`explain`, while other threads use the filter. It holds their lock a step at a time."""

        def log_odds(excerpt: Excerpt) -> float:
            with lock:
                return unguarded(excerpt)

        with lock:
            excerpt, unguarded = self._focus(x)
        return find_clues(excerpt, log_odds)[:TOP_CLUES]

    def debug_one(self, x: Any, top: int = TOP_CLUES) -> str:
        """The verdict, the votes and `explain`'s clues, as text that is safe to print."""
        receipt = self.serve(x)
        voters = self.expert_names + self.shadow_names
        return describe(receipt.served, voters, self.explain(receipt.mail, top))

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained filter with the same parameters. Added River models are cloned too."""
        added = {
            "experts": untrained_clones(self.experts),
            "shadows": untrained_clones(self.shadows),
        }
        params = ({} if include_attributes else added) | (new_params or {})
        return super().clone(params, include_attributes)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predicted": None}  # a pickle must not hold the last mail

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change `spam_threshold` or `ham_threshold`, and keep all that was learned."""
        ham = new_attrs.get("ham_threshold", self.ham_threshold)
        check_thresholds(ham, new_attrs.get("spam_threshold", self.spam_threshold))
        fixed = sorted(new_attrs.keys() - self._mutable_attributes)
        require(not fixed, f"only the thresholds are mutable, not {fixed}")
        super().mutate(new_attrs)
        self._predicted = None

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"spam_threshold", "ham_threshold"}

    def _rows_of(self, X: Any) -> list[Any]:
        from streamlearn.filter.frames import mails_of

        read = [(mail, self._read(mail)) for mail in mails_of(X)]
        return [fields if user_of(fields) else mail for fields, mail in read]

    def _focus(self, x: Any) -> tuple[Excerpt, Callable[[Excerpt], float]]:
        """The part of a mail that decided its score, and the function that gave the score."""
        excerpt, learner = self._excerpt(x), self.ensemble.learner
        if learner is None or math.isnan(learner.log_odds(excerpt)):
            return self._scorer.focus(excerpt), self._scorer.log_odds
        return excerpt, learner.log_odds

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

    def _unit_test_skips(self) -> set[str]:
        """River's checks that feed a classifier numeric features, which are not mail."""
        from river.checks import yield_checks

        fed = {check.__name__ for check in yield_checks(self) if isinstance(check, partial)}
        return fed | {"check_learn_one_constant"}


def _fixed(mail: Any) -> Any:
    """An `EmailMessage` as bytes, which cannot change. Any other mail is left as it is."""
    return message_bytes(mail) if isinstance(mail, Message) else mail
