"""The filter's cycle: serve a mail now, and learn its label when it comes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from email.message import Message
from typing import Any

from streamlearn.errors import require
from streamlearn.experts import Aggregator
from streamlearn.filter.builtin import BuiltinScorer
from streamlearn.filter.decision import HAM_THRESHOLD, SPAM_THRESHOLD, Experience, check_thresholds
from streamlearn.filter.ensemble import Ensemble, Limits
from streamlearn.filter.frozen import FrozenFilter
from streamlearn.filter.learner_figures import LearnerFigures
from streamlearn.filter.live_learner import RiverLearner
from streamlearn.filter.receipt import Receipt, Served
from streamlearn.filter.scorer import Scored, Scorer
from streamlearn.filter.users.state import UserState
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.learner import binary
from streamlearn.mail import Excerpt, Mail, read_mail
from streamlearn.mail.ignored import header_names, phrases, without_ignored
from streamlearn.usernames import checked_user, user_key, user_of


class FilterCore:
    """The part of `SpamFilter` that serves and learns."""

    def __init__(
        self,
        spam_threshold: float = SPAM_THRESHOLD,
        ham_threshold: float = HAM_THRESHOLD,
        experts: Mapping[str, Any] | None = None,
        shadows: Mapping[str, Any] | None = None,
        scorer: type[Scorer] = BuiltinScorer,
        ignored_headers: Iterable[str] = (),
        ignored_texts: Iterable[str] = (),
        learner: Any = None,
    ) -> None:
        check_thresholds(ham_threshold, spam_threshold)
        self.spam_threshold = spam_threshold
        self.ham_threshold = ham_threshold
        self.experts = experts
        self.shadows = shadows
        self.scorer = scorer
        self.learner = learner
        self.ignored_headers = header_names(ignored_headers)
        self.ignored_texts = phrases(ignored_texts)
        self.origin: str | None = None
        self._scorer = scorer()
        self.users = UserState()
        self.ensemble = Ensemble(self._scorer.voters, learner, experts or {}, shadows or {})
        self.expert_names = self.ensemble.expert_names
        self.shadow_names = self.ensemble.shadow_names
        self.aggregator = Aggregator(len(self.expert_names))
        self._predicted: tuple[bytes | str, Receipt] | None = None  # spares `learn_one` a parse

    @property
    def set_aside(self) -> dict[str, str]:
        """The added experts and shadows that failed and are no longer called, and why."""
        return self.ensemble.added.set_aside

    @property
    def learner_figures(self) -> LearnerFigures | None:
        """The learner's mistakes or regret and its bound, which holds however late labels are."""
        return self.ensemble.learner.figures() if self.ensemble.learner else None

    @property
    def untrained(self) -> str | None:
        """Why every verdict is `unsure`, until it has learned from both spam and ham."""
        learner = self.ensemble.learner
        return (learner.untrained if learner else None) or self._scorer.experience.untrained()

    @property
    def learned(self) -> int:
        """How many labels it has learned. A correction adds none, and a retraction takes one."""
        return self._scorer.experience.ham + self._scorer.experience.spam

    def serve(self, mail: Any, user: str | None = None) -> Receipt:
        """Score a mail whose label will come later, and keep the receipt for `learn`.

        With a `user`, here or in the mail's dict, that user's preferences apply to the verdict.
        """
        user = user_of(mail) if user is None else checked_user(user)
        mail = self._read(mail)
        [served] = self._serve([excerpt := self._excerpt(mail.excerpt)])
        if user:
            served = self.users.personal(served, excerpt, user)
        if served.unaided:
            self.ensemble.says.count(served, self.ensemble.voters)
        return Receipt(mail, served, None, user)

    def serve_many(self, excerpts: Iterable[Any]) -> list[Served]:
        """Score a batch of mails, each an `Excerpt` or in any other form. Nothing is learned."""
        mails = _listed(excerpts)
        served = self._serve(batch := [self._excerpt(mail) for mail in mails])
        if self.users.preferences.stored:
            return list(map(self.users.personal, served, batch, map(user_of, mails)))
        return served

    def frozen(self) -> FrozenFilter:
        """A copy for `blocks` and `serve_beside`, which later lessons leave as it is."""
        learner = self.ensemble.learner
        learner = deepcopy(learner) if isinstance(learner, RiverLearner) else None
        return FrozenFilter(self._scorer.frozen(), Ensemble(self._scorer.voters, learner, {}, {}))

    def blocks(self, mails: Sequence[Any], frozen: FrozenFilter) -> list[bool]:
        """Whether a frozen copy would block each mail, under the present thresholds."""
        excerpts = list(map(self._excerpt, _listed(mails)))
        return frozen.blocks(excerpts, frozen.scorer.chances(excerpts), self._limits)

    def learn(self, receipt: Receipt, y: bool | None) -> None:
        """Learn a served mail's label, and count the mistakes of the votes on its receipt.

        It is the label of the receipt's user. Their second corrects it, and None retracts it.
        """
        label, served, excerpt = _label(y), receipt.served, receipt.mail.excerpt
        if receipt.user is None and receipt.heard is None:
            self._teach(excerpt, label, receipt.label, served)
        else:
            vote, heard = Vote(label, user=receipt.user), receipt.heard or Heard()
            receipt.heard = self.hear(excerpt, vote, heard, served)
            label = receipt.heard.votes.effective
        self._charge(served, label, receipt.label)
        receipt.label = label

    def serve_and_learn(self, mails: Sequence[Any], labels: Sequence[Any]) -> list[Served]:
        """Score each mail and learn its label at once, as `serve` and `learn` would, but faster."""
        return self.serve_beside(None, mails, labels)[0]

    def serve_beside(
        self, frozen: FrozenFilter | None, mails: Sequence[Any], labels: Sequence[Any]
    ) -> tuple[list[Served], list[bool]]:
        """`serve_and_learn`, and `blocks` for any frozen copy. The two share their hashing."""
        mails, truths = _listed(mails), list(map(binary, labels))
        require(len(mails) == len(truths), f"{len(mails)} mails were given {len(truths)} labels")
        if any(map(user_of, mails)):
            served = []
            for mail, y in zip(mails, truths, strict=True):
                self.learn(receipt := self.serve(mail), y)
                served.append(receipt.served)
            return served, self.blocks(mails, frozen) if frozen else []
        excerpts, seen = list(map(self._excerpt, mails)), copy(self._scorer.experience)
        self._predicted = self.origin = None
        earlier = frozen.scorer if frozen else None
        scored, chances = self._scorer.score_and_learn(excerpts, truths, earlier)
        for excerpt, y in zip(excerpts, truths, strict=True):
            self.users.count(excerpt, y, None)
        if self.ensemble.is_empty:
            served = list(self._served_alone(scored, truths, seen))
        else:
            served = list(self._served_by_ensemble(excerpts, scored, truths, seen))
        return served, frozen.blocks(excerpts, chances, self._limits) if frozen else []

    def hear(self, excerpt: Any, vote: Vote, heard: Heard, served: Served | None = None) -> Heard:
        """Take one author's label, given what was heard of the mail so far. No mistake is counted.

        It updates that user's preferences, and teaches the label that the votes add up to.
        """
        excerpt = self._excerpt(excerpt)
        self._predicted = self.origin = None
        now = self.users.hear(excerpt, vote, heard, lambda: self._scorer.score([excerpt])[0][0])
        self._teach(excerpt, now.taught, heard.taught, served)
        return now

    def forget(self, user: str) -> None:
        """Erase a user's preferences. What their labels taught the shared model stays."""
        self.users.preferences.put(user_key(checked_user(user) or ""), b"")

    def teach(
        self,
        excerpt: Any,
        y: bool | None,
        previous: bool | None = None,
        served: Served | None = None,
    ) -> None:
        """Learn the label `y` in place of `previous`, and count no mistake. None is no label.

        The mail is an `Excerpt` or in any other form. `served` is what a learner is charged on.
        """
        self._teach(excerpt, _label(y), _label(previous), served)

    def learn_unlabelled(self, receipt: Receipt) -> None:
        """Learn from a served mail that nobody has reported, now that there has been time to.

        No mistake is counted, and a label that comes later is still the mail's first.
        """
        if receipt.label is None:
            self.teach_unlabelled([receipt.mail.excerpt])

    def teach_unlabelled(self, excerpts: Iterable[Any]) -> int:
        """Learn from many mails that nobody has reported. Say how many moved its weights."""
        self._predicted = self.origin = None
        batch = [self._excerpt(mail) for mail in _listed(excerpts)]
        for excerpt in batch:
            self.users.count(excerpt, None, None)
        return self._scorer.learn_unlabelled(batch)

    def ignore(self, headers: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        """Add to `ignored_headers` and `ignored_texts`."""
        self.ignored_headers |= header_names(headers)
        self.ignored_texts |= phrases(texts)
        self._predicted = None

    def _teach(
        self, mail: Any, y: bool | None, previous: bool | None, served: Served | None
    ) -> None:
        if y is not previous:
            excerpt = self._excerpt(mail)
            self._predicted = self.origin = None
            self._scorer.learn(excerpt, y, previous)
            self.users.count(excerpt, y, previous)
            if not self.ensemble.is_empty:
                self.ensemble.teach(excerpt, y, previous, served)

    def _charge(self, served: Served, y: bool | None, previous: bool | None) -> None:
        self.aggregator.charge(served.votes, served.spam_weight, served.clock, y, previous)
        if served.unaided:
            self.ensemble.says.charge(served, self.ensemble.voters, y, previous)

    def _served_alone(
        self, scored: list[Scored], labels: list[bool], seen: Experience
    ) -> Iterator[Served]:
        """Serve and charge mail that the scorer has since learned. `seen` is from before that."""
        weighed = self.aggregator.charge_at_once([votes for _, votes in scored], labels)
        for (score, votes), share, clock, y in zip(scored, *weighed, labels, strict=True):
            verdict, reason = seen.decide(score, self.ham_threshold, self.spam_threshold)
            yield Served(score, verdict, reason, share, votes, clock)
            seen.update(y, None)

    def _served_by_ensemble(
        self, excerpts: list[Excerpt], scored: list[Scored], labels: list[bool], seen: Experience
    ) -> Iterator[Served]:
        """The same with a learner or added models, which learn each mail in turn."""
        ensemble, limits = self.ensemble, self._limits
        for excerpt, own, y in zip(excerpts, scored, labels, strict=True):
            [served] = ensemble.serve([excerpt], [own], seen, limits, self.aggregator)
            if served.unaided:
                ensemble.says.count(served, ensemble.voters)
            ensemble.teach(excerpt, y, None, served)
            self._charge(served, y, None)
            yield served
            seen.update(y, None)

    def _read(self, mail: Any) -> Mail:
        """Read a mail, unless it is an `Excerpt`. Plain bytes are always raw mail."""
        if isinstance(mail, Excerpt):
            return Mail(mail, None, 0, None)
        return read_mail(mail, self.ignored_headers)

    def _excerpt(self, mail: Any) -> Excerpt:
        """The excerpt without what is ignored, which it may hold if it was read elsewhere."""
        if not isinstance(mail, Excerpt):
            mail = (mail if isinstance(mail, Mail) else self._read(mail)).excerpt
        headers, texts = self.ignored_headers, self.ignored_texts
        return without_ignored(mail, headers, texts) if headers or texts else mail

    def _serve(self, excerpts: Sequence[Excerpt]) -> list[Served]:
        scored = self._scorer.score(excerpts)
        seen, aggregator = self._scorer.experience, self.aggregator
        if not self.ensemble.is_empty:
            return self.ensemble.serve(excerpts, scored, seen, self._limits, aggregator)
        clock, served = aggregator.clock, []
        for score, votes in scored:
            verdict, reason = seen.decide(score, self.ham_threshold, self.spam_threshold)
            served.append(Served(score, verdict, reason, aggregator.share(votes), votes, clock))
        return served

    @property
    def _limits(self) -> Limits:
        ham, spam = self.ham_threshold, self.spam_threshold
        return Limits(ham, spam, spam == SPAM_THRESHOLD)


def _listed(mails: Iterable[Any]) -> list[Any]:
    """Refuse one mail or a data frame, whose letters or keys would each be taken for a mail."""
    is_one = isinstance(mails, bytes | str | Mapping | Message | Mail) or hasattr(mails, "columns")
    require(not is_one, "this takes a list of mails, and not a single one or a data frame")
    return list(mails)


def _label(y: object) -> bool | None:
    return y if y is None or isinstance(y, bool) else binary(y)
