"""The spam filter as a River classifier."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from river import base
from xxhash import xxh3_128

from streamlearn.experts import Aggregator
from streamlearn.filter import model_file
from streamlearn.filter.decision import check_thresholds
from streamlearn.filter.explain import Clue, clues, described
from streamlearn.filter.guests import Guests, unlearned
from streamlearn.filter.model_file import ModelFileError, Settings
from streamlearn.filter.panel import NAMES, Panel
from streamlearn.filter.receipt import Receipt, Served
from streamlearn.learner import InvalidArgumentError, binary, require
from streamlearn.mail import read_mail

SPAM_THRESHOLD = 0.93
HAM_THRESHOLD = 0.2
MAX_VOTERS = 32


class SpamFilter(base.Classifier):
    """An online spam filter. True is spam.

    A mail is bytes, str, an `EmailMessage`, or a dict with `raw` or with any of `sender`,
    `recipients`, `subject`, `body` and `html`.

    Parameters
    ----------
    spam_threshold
        A score above this is spam.
    ham_threshold
        A score up to this is ham. Between the two the filter is unsure.
    experts
        More River classifiers, by name. Each has a say in proportion to its weight.
    shadows
        River classifiers, by name, that are taught and measured but have no say.

    >>> model = SpamFilter()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> receipt = model.serve({"subject": "Minutes of the meeting"})
    >>> receipt.served.verdict, receipt.served.reason
    ('unsure', 'no ham learned yet')
    >>> model.learn(receipt, False)
    >>> model.predict_one({"subject": "Your prize"})
    True
    """

    def __init__(
        self,
        spam_threshold: float = SPAM_THRESHOLD,
        ham_threshold: float = HAM_THRESHOLD,
        experts: Mapping[str, Any] | None = None,
        shadows: Mapping[str, Any] | None = None,
    ) -> None:
        check_thresholds(ham_threshold, spam_threshold)
        self.spam_threshold = spam_threshold
        self.ham_threshold = ham_threshold
        self.experts = experts
        self.shadows = shadows
        self.expert_names = (*NAMES, *(experts or ()))
        self.shadow_names = tuple(shadows or ())
        voters = self.expert_names + self.shadow_names
        require(len(set(voters)) == len(voters), f"experts and shadows share a name: {voters}")
        require(len(voters) <= MAX_VOTERS, f"at most {MAX_VOTERS - len(NAMES)} models can be added")
        self.aggregator = Aggregator(len(self.expert_names))
        self._panel = Panel()
        self._guests = Guests({**(experts or {}), **(shadows or {})})
        self._predicted: tuple[bytes | str, Receipt] | None = None  # spares `learn_one` a parse

    @property
    def set_aside(self) -> dict[str, str]:
        """The added experts and shadows that failed and are no longer called, and why."""
        return self._guests.set_aside

    @property
    def untrained(self) -> str | None:
        """Why every verdict is `unsure`, until it has learned from both spam and ham."""
        return self._panel.experience.untrained()

    def serve(self, mail: Any) -> Receipt:
        """Score a mail whose label will come later."""
        mail = read_mail(mail)
        if self.experts or self.shadows:
            return Receipt(mail, self.serve_many([mail.excerpt])[0])
        return Receipt(mail, self._decide(*self._panel.judge(mail.excerpt)))

    def serve_many(self, excerpts: Sequence[bytes]) -> list[Served]:
        """Score a batch of excerpts. Nothing is learned."""
        opinions = [self._panel.judge(excerpt) for excerpt in excerpts]
        if self.experts or self.shadows:
            opinions = self._with_guests(excerpts, opinions)
        return [self._decide(score, votes) for score, votes in opinions]

    def learn(self, receipt: Receipt, y: bool | None) -> None:
        """Charge what was served and learn. A second label corrects the first; None retracts it."""
        label, served = None if y is None else binary(y), receipt.served
        self.aggregator.charge(served.votes, served.spam_weight, served.clock, label, receipt.label)
        self.teach(receipt.mail.excerpt, label, receipt.label)
        receipt.label = label

    def teach(self, excerpt: bytes, y: bool | None, previous: bool | None = None) -> None:
        """Teach the experts `y` in place of `previous`, and charge nobody."""
        if y == previous:
            return
        self._predicted = None
        self._panel.teach(excerpt, y, previous)
        if y is not None and (self.experts or self.shadows):
            self._guests.teach(excerpt, y)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        receipt = self.serve(x)
        if isinstance(x, bytes | str):  # other kinds of mail can change before `learn_one`
            self._predicted = x, receipt
        return {False: 1 - receipt.served.score, True: receipt.served.score}

    def learn_one(self, x: Any, y: Any) -> None:
        last = self._predicted
        self.learn(last[1] if last and last[0] is x else self.serve(x), binary(y))

    def explain(self, x: Any, top: int = 15) -> list[Clue]:
        """The words and headers that weighed most with the built-in experts."""
        return clues(read_mail(x).excerpt, self._panel.log_odds)[:top]

    def debug_one(self, x: Any, top: int = 15) -> str:
        """The verdict, the votes and `explain`'s clues, as text that is safe to print."""
        receipt = self.serve(x)
        voters = self.expert_names + self.shadow_names
        return described(receipt.served, voters, self.explain(receipt.mail, top))

    def digest(self) -> str:
        """A checksum of what the built-in experts have learned."""
        checksum = xxh3_128()
        for array in self._panel.arrays().values():
            checksum.update(array.data)
        return checksum.hexdigest()

    def to_bytes(self) -> bytes:
        """The thresholds, the built-in experts and the aggregator. Added models are left out."""
        settings = Settings(self.spam_threshold, self.ham_threshold, self.expert_names)
        arrays = {**self._panel.arrays(), "aggregator": self.aggregator.state}
        return model_file.encode(settings, arrays)

    @classmethod
    def from_bytes(cls, data: bytes, **params: Any) -> Self:
        """Restore a filter; `params` go to the constructor, ahead of the saved thresholds.

        The aggregator starts afresh unless the experts have the same names as when it was saved.
        """
        saved, arrays = model_file.decode(data)
        defaults = {"spam_threshold": saved.spam_threshold, "ham_threshold": saved.ham_threshold}
        model = cls(**{**defaults, **params})
        try:
            model._panel.restore(arrays)
            if saved.experts == model.expert_names:
                model.aggregator.state = arrays["aggregator"]
        except KeyError as error:
            raise ModelFileError(f"the model is damaged: it has no array {error}") from None
        except InvalidArgumentError as error:
            raise ModelFileError(f"the model is damaged: {error}") from None
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model in one step. A file that this release cannot read is left alone."""
        path = Path(path)
        try:
            if path.exists() and not path.is_file():
                raise ModelFileError("it is not an ordinary file")
            if path.exists() and (old := model_file.read(path)):
                SpamFilter.from_bytes(old)
            model_file.write(path, self.to_bytes())
        except ModelFileError as error:
            raise ModelFileError(f"{path} was not written: {error}") from None

    @classmethod
    def load(cls, path: str | PathLike[str], **params: Any) -> Self:
        try:
            return cls.from_bytes(model_file.read(Path(path)), **params)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """River would copy a dict of classifiers together with what they have learned."""
        added = {"experts": unlearned(self.experts), "shadows": unlearned(self.shadows)}
        params = ({} if include_attributes else added) | (new_params or {})
        return super().clone(params, include_attributes)

    def _decide(self, score: float, votes: int) -> Served:
        experience, aggregator = self._panel.experience, self.aggregator
        verdict, reason = experience.decide(score, self.ham_threshold, self.spam_threshold)
        return Served(score, verdict, reason, aggregator.share(votes), votes, aggregator.clock)

    def _with_guests(
        self, excerpts: Sequence[bytes], opinions: list[tuple[float, int]]
    ) -> list[tuple[float, int]]:
        """Add the guests' votes, and move each score toward theirs by their weights."""
        voters = self.expert_names + self.shadow_names
        says = dict(zip(self.expert_names, self.aggregator.weights.tolist(), strict=True))
        answers = self._guests.predict(excerpts)
        combined = []
        for i, (own, votes) in enumerate(opinions):
            score = own
            for bit, name in enumerate(voters[len(NAMES) :], len(NAMES)):
                chance = answers[name][i] if name in answers else own  # the absent follow us
                score += says.get(name, 0.0) * (chance - own)
                votes |= (chance > 0.5) << bit
            combined.append((min(max(score, 0.0), 1.0), votes))
        return combined

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

    def _unit_test_skips(self) -> set[str]:
        """River's checks that feed a classifier numeric features, which are not mail."""
        from river.checks import yield_checks

        fed = {check.__name__ for check in yield_checks(self) if isinstance(check, partial)}
        return fed | {"check_learn_one_constant"}
