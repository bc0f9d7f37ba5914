"""The spam filter: serve a mail now, and learn its label when it comes."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from email.message import Message
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Self

from river import base

from streamlearn.errors import require
from streamlearn.experts import Aggregator
from streamlearn.filter import model_file
from streamlearn.filter.ensemble import Added, Ensemble, FrozenFilter
from streamlearn.filter.explain import Clue, describe, find_clues
from streamlearn.filter.limit import ATYPICAL, PROBATION, TOO_LITTLE_HAM, HamLoss
from streamlearn.filter.model_file import Header, ModelFileError
from streamlearn.filter.receipt import Receipt, Served
from streamlearn.filter.scoreboard import Scoreboard
from streamlearn.filter.users.state import Envelope, UserState
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.filter.verdict import (
    HAM_THRESHOLD,
    SPAM_THRESHOLD,
    Limits,
    Ruling,
    check_ham_loss,
    check_thresholds,
)
from streamlearn.learner import MiniBatchClassifier, binary
from streamlearn.mail import Excerpt, Mail, read_mail
from streamlearn.mail.encoder import Encoding
from streamlearn.mail.gateways.ignored import header_names, phrases, without_ignored
from streamlearn.mail.messages import message_bytes
from streamlearn.mail.reading import read_excerpt
from streamlearn.models.builtin import BuiltinScorer
from streamlearn.models.encoded import EncodedScorer
from streamlearn.models.experience import UNTRAINED
from streamlearn.models.figures import LearnerFigures
from streamlearn.models.scorer import Scorer
from streamlearn.usernames import checked_user, user_key, user_of

TOP_CLUES = 15


class SpamFilter(MiniBatchClassifier):
    """An online spam filter. True is spam.

    A mail is bytes, str, an `EmailMessage`, an `Excerpt`, or a dict with `raw` or with any of
    `sender`, `recipients`, `subject`, `body` and `html`. A dict may have `features` and `user`
    too. A data frame has these keys as its columns.

    Parameters
    ----------
    spam_threshold
        A score above this is spam. While it is 0.93, a learner has 0.5 instead.
    ham_threshold
        A score up to this is ham. Between the two the filter is unsure.
    experts
        More models, as a dict by name or as a list of named learners such as `["hedge"]`. Each may
        overrule the filter where it has proved right.
    shadows
        More models, given likewise, that are taught and measured but have no say.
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
    caution
        Whether it blocks nothing on probation, and must be surer while it knows little. Without it,
        `spam_threshold` alone decides as soon as both spam and ham are learned.
    max_ham_loss
        Raise the limit until at most this share of ham is above it: see `ham_loss`. It counts the
        labels of `learn_one`, of batches, and those that `learn` is told are `sampled`.
    encoder
        A sentence encoder that adds its view to the scorer's: a `SentenceEncoder`, or the name or
        folder that one takes. It reads each mail but an `Excerpt`, which is taken as it is.

    Attributes
    ----------
    expert_names, shadow_names
        The voters, in the order of their vote bits. Any learner is first, and then the scorer's.
    ensemble
        The models, in their roles.
    encoding
        With an encoder: what runs it, and its `id`.
    scoreboard
        The mistakes of what was served, on the mail that `learn` has been given.
    users
        Each user's preferences, and which senders are well known.
    origin
        The journal that a loaded model was exported from. It is None if the file named none, and
        once the model has learned anything more.

    Examples
    --------
    It is a River classifier.

    >>> model = SpamFilter()
    >>> model.learn_one({"subject": "Claim your prize"}, True)
    >>> model.learn_one({"subject": "Minutes of the meeting"}, False)
    >>> model.predict_proba_one({"subject": "Your prize"})[True] > 0.5
    True
    >>> model.predict_one({"subject": "The meeting"})
    False

    When the label comes later, keep a receipt. A filter that knows so little blocks nothing.

    >>> receipt = model.serve({"subject": "Claim your prize"})
    >>> receipt.served.verdict, model.probation > 0
    ('unsure', True)
    >>> model.learn(receipt, True)

    After some training, it does.

    >>> from itertools import islice
    >>> from streamlearn.evaluation.generator import generated_mail
    >>> mails = generated_mail()
    >>> for example in islice(mails, 1000):
    ...     model.learn_one(example.mail, example.label)
    >>> spam = [example.mail for example in islice(mails, 100) if example.label]
    >>> verdicts = [served.verdict for served in model.serve_many(spam)]
    >>> model.probation, verdicts.count("spam") > len(spam) / 2
    (0, True)
    """

    def __init__(
        self,
        spam_threshold: float = SPAM_THRESHOLD,
        ham_threshold: float = HAM_THRESHOLD,
        experts: Added = None,
        shadows: Added = None,
        scorer: type[Scorer] = BuiltinScorer,
        ignored_headers: Iterable[str] = (),
        ignored_texts: Iterable[str] = (),
        learner: Any = None,
        caution: bool = True,
        max_ham_loss: float | None = None,
        encoder: Any = None,
    ) -> None:
        check_thresholds(ham_threshold, spam_threshold)
        _check_caution(caution)
        check_ham_loss(max_ham_loss)
        self.spam_threshold = spam_threshold
        self.ham_threshold = ham_threshold
        self.experts = experts
        self.shadows = shadows
        self.scorer = scorer
        self.ignored_headers = header_names(ignored_headers)
        self.ignored_texts = phrases(ignored_texts)
        self.learner = learner
        self.caution = caution
        self.max_ham_loss = max_ham_loss
        self.encoder = encoder
        self.encoding = None if encoder is None else Encoding(encoder)
        self.origin: str | None = None
        own = EncodedScorer(scorer(), self.encoding.id) if self.encoding else scorer()
        self.ensemble = Ensemble(own, learner, experts, shadows)
        self.ensemble.limit.bound_loss(max_ham_loss)
        lineup = self.ensemble.lineup
        self.expert_names, self.shadow_names = lineup.own + lineup.experts, lineup.shadows
        self._predicted: tuple[bytes | str, Receipt] | None = None  # spares `learn_one` a parse
        self.continue_from(Scoreboard(), UserState())

    def continue_from(self, scoreboard: Scoreboard, users: UserState, epoch: int = 0) -> None:
        """Take over the scoreboard and the users of the filter that served until this epoch."""
        scoreboard.enter(self.ensemble.lineup, epoch)
        self.scoreboard, self.users = scoreboard, users

    @property
    def aggregator(self) -> Aggregator:
        """Weighs the experts by their mistakes, and bounds the regret of their weighted vote."""
        return self.scoreboard.aggregator

    @property
    def set_aside(self) -> dict[str, str]:
        """The added experts and shadows that failed and are no longer called, and why."""
        return {name: one.failure for name, one in self.ensemble.added.items() if one.failure}

    @property
    def learner_figures(self) -> LearnerFigures | None:
        """The learner's mistakes or regret and its bound, which holds however late labels are."""
        return self.ensemble.learner.figures() if self.ensemble.learner else None

    @property
    def added_figures(self) -> dict[str, LearnerFigures]:
        """The same for each added expert and shadow."""
        found = {name: model.figures() for name, model in self.ensemble.added.items()}
        return {name: figures for name, figures in found.items() if figures}

    @property
    def untrained(self) -> str | None:
        """Why every verdict is `unsure`, until it has learned from both spam and ham."""
        learner = self.ensemble.learner
        reason = learner.experience.untrained() if learner and not learner.failure else None
        return reason or self.ensemble.scorer.experience.untrained()

    @property
    def probation(self) -> int:
        """How many more reviews it needs before it blocks mail. It is 0 once probation is over."""
        applies = self.caution and self.ensemble.scorer.cautious
        return self.ensemble.limit.reviews_needed if applies else 0

    @property
    def ham_loss(self) -> HamLoss | None:
        """With `max_ham_loss`: how much sampled ham was above the limit, and the bound on that."""
        return self.ensemble.limit.ham_loss

    @property
    def learned(self) -> int:
        """How many labels it has learned. A correction adds none, and a retraction takes one."""
        experience = self.ensemble.scorer.experience
        return experience.ham + experience.spam

    # Serving

    def serve(self, mail: Any, user: str | None = None) -> Receipt:
        """Score a mail whose label will come later, and keep the receipt for `learn`.

        With a `user`, here or in the mail's dict, that user's preferences apply to the verdict.
        """
        user = user_of(mail) if user is None else checked_user(user)
        mail = self.read(mail)
        [served] = self._serve([self._excerpt(mail.excerpt)], [user], [None])
        self.scoreboard.standings.count_served(served)
        return Receipt(mail, served, None, user)

    def serve_many(
        self,
        excerpts: Iterable[Any],
        users: Sequence[str | Envelope | None] | None = None,
        rules: Sequence[Ruling | None] | None = None,
    ) -> list[Served]:
        """Score a batch of mails, each an `Excerpt` or in any other form. Nothing is learned.

        `users` says whom each is for, and `rules` gives the verdict and reason that any must get.
        """
        mails = _listed(excerpts)
        nothing = [None] * len(mails)
        users = users or (list(map(user_of, mails)) if self.users.preferences.stored else nothing)
        return self._serve(list(map(self._excerpt, mails)), users, rules or nothing)

    def frozen(self) -> FrozenFilter:
        """A copy for `blocks` and `serve_beside`, which later lessons leave as it is."""
        return self.ensemble.frozen()

    def blocks(self, mails: Sequence[Any], frozen: FrozenFilter) -> list[bool]:
        """Whether a frozen copy would block each mail, under the present thresholds."""
        excerpts = list(map(self._excerpt, _listed(mails)))
        return frozen.blocks(excerpts, frozen.scorer.chances(excerpts), self._limits)

    def _serve(
        self,
        excerpts: Sequence[Excerpt],
        users: Sequence[str | Envelope | None],
        rules: Sequence[Ruling | None],
    ) -> list[Served]:
        ensemble, limits, board, served = self.ensemble, self._limits, self.scoreboard, []
        scored, seen = ensemble.scorer.score(excerpts), ensemble.scorer.experience
        mails = zip(excerpts, scored, ensemble.poll(excerpts), users, rules, strict=True)
        for excerpt, own, rest, to, rule in mails:
            wish = self.users.wish(excerpt, to, ensemble.scorer) if to else None
            is_reply = isinstance(to, Envelope) and to.is_reply
            served.append(ensemble.serve(own, seen, rest, limits, board, wish, rule, is_reply))
        return served

    # Learning

    def learn(
        self, receipt: Receipt, y: bool | None, *, reviewed: bool = False, sampled: bool = False
    ) -> None:
        """Learn a served mail's label, and count the mistakes of the votes on its receipt.

        It is the label of the receipt's user. Their second corrects it, and None retracts it.
        `reviewed` says that somebody was asked about the mail, which counts toward the end of
        probation. `sampled` says that it would have been labelled whatever its verdict.
        """
        label, served, excerpt = _label(y), receipt.served, receipt.mail.excerpt
        vote = Vote(label, False, receipt.user, None, reviewed, sampled)
        if receipt.user is None and receipt.heard is None:
            self._teach(excerpt, vote, receipt.label, served)
        else:
            receipt.heard = self.hear(excerpt, vote, receipt.heard or Heard(), served)
            label = receipt.heard.votes.effective
        self.scoreboard.charge(served, label, receipt.label)
        receipt.label = label

    def serve_and_learn(self, mails: Sequence[Any], labels: Sequence[Any]) -> list[Served]:
        """Score each mail and learn its label at once, as `serve` and `learn` would, but faster."""
        return self.serve_beside(None, mails, labels)[0]

    def serve_beside(
        self, frozen: FrozenFilter | None, mails: Sequence[Any], labels: Sequence[Any]
    ) -> tuple[list[Served], list[bool]]:
        """`serve_and_learn`, and `blocks` for any frozen copy. The two share their hashing."""
        mails, truths, all_served = _listed(mails), list(map(binary, labels)), []
        require(len(mails) == len(truths), f"{len(mails)} mails were given {len(truths)} labels")
        ensemble, limits, board = self.ensemble, self._limits, self.scoreboard
        if ensemble.others or any(map(user_of, mails)):  # these learn one mail at a time
            for mail, y in zip(mails, truths, strict=True):
                self.learn(receipt := self.serve(mail), y, sampled=True)
                all_served.append(receipt.served)
            return all_served, self.blocks(mails, frozen) if frozen else []
        excerpts = list(map(self._excerpt, mails))
        self._predicted = self.origin = None
        all_served, chances = ensemble.serve_and_teach(
            excerpts, truths, limits, board, frozen and frozen.scorer
        )
        self.users.count(excerpts)
        return all_served, frozen.blocks(excerpts, chances, limits) if frozen else []

    def hear(self, excerpt: Any, vote: Vote, heard: Heard, served: Served | None = None) -> Heard:
        """Take one author's label, given what was heard of the mail so far. No mistake is counted.

        It updates that user's preferences, and teaches the label that the votes add up to.
        """
        excerpt, scorer = self._excerpt(excerpt), self.ensemble.scorer
        self._predicted = self.origin = None
        now = self.users.hear(excerpt, vote, heard, scorer)
        self._teach(excerpt, vote._replace(value=now.taught), heard.taught, served)
        return now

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
        self._teach(excerpt, Vote(_label(y)), _label(previous), served)

    def learn_unlabelled(self, receipt: Receipt) -> None:
        """Learn from a served mail that nobody has reported, now that there has been time to.

        No mistake is counted, and a label that comes later is still the mail's first.
        """
        if receipt.label is None:
            self.teach_unlabelled([receipt.mail.excerpt], [receipt.user])

    def teach_unlabelled(self, excerpts: Iterable[Any], users: Iterable[str | None] = ()) -> int:
        """Learn from many mails that nobody has reported. Say how many moved its weights.

        `users` are those whom the mails were for, which shows whether the site has several.
        """
        self._predicted = self.origin = None
        batch = [self._excerpt(mail) for mail in _listed(excerpts)]
        self.users.count_silent(batch, users)
        return self.ensemble.teach_unlabelled(batch)

    def forget(self, user: str) -> None:
        """Erase a user's preferences. What their labels taught the shared model stays."""
        self.users.replace_user(user_key(checked_user(user) or ""), UserState())

    def ignore(self, headers: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        """Add to `ignored_headers` and `ignored_texts`."""
        self.ignored_headers |= header_names(headers)
        self.ignored_texts |= phrases(texts)
        self._predicted = None

    def _teach(self, mail: Any, vote: Vote, previous: bool | None, served: Served | None) -> None:
        if vote.value is not previous:
            excerpt = self._excerpt(mail)
            self._predicted = self.origin = None
            self.ensemble.teach(excerpt, vote, previous, served)
            if previous is None:
                self.users.count([excerpt], is_training=served is None)

    # Explaining

    def explain(self, x: Any, top: int = TOP_CLUES) -> list[Clue]:
        """The words and headers that weighed most on the score, the heaviest first."""
        return find_clues(*self._focus(x))[:top]

    def shares(self, x: Any) -> dict[str, float]:
        """The log odds of spam in parts that add up to them: each view's, and the rest."""
        excerpt = self._excerpt(x)
        return self._live(excerpt).shares(excerpt)

    def explain_guarded(self, x: Any, lock: AbstractContextManager[object]) -> list[Clue]:
        """`explain`, while other threads use the filter. It holds their lock a step at a time."""
        steps = count()

        def log_odds(excerpt: Excerpt) -> float:
            if next(steps) % 10 == 0:  # locks are not fair, so a verdict needs a pause to get in
                time.sleep(0.0001)
            with lock:
                return unguarded(excerpt)

        with lock:
            excerpt, unguarded = self._focus(x)
        return find_clues(excerpt, log_odds)[:TOP_CLUES]

    def debug_one(self, x: Any, top: int = TOP_CLUES) -> str:
        """The verdict, the votes, `shares` and `explain`'s clues, as text that is safe to print."""
        receipt = self.serve(x)
        mail, voters = receipt.mail, self.ensemble.lineup.names
        return describe(receipt.served, voters, self.shares(mail), self.explain(mail, top))

    def _focus(self, x: Any) -> tuple[Excerpt, Callable[[Excerpt], float]]:
        """The part of a mail that decided its score, and the function that gave the score."""
        live = self._live(excerpt := self._excerpt(x))
        return live.focus(excerpt), live.log_odds

    def _live(self, excerpt: Excerpt) -> Scorer:
        learner = self.ensemble.learner
        has_answer = learner and not math.isnan(learner.log_odds(excerpt))
        return learner if learner and has_answer else self.ensemble.scorer

    # Saving

    def digest(self) -> str:
        """A checksum of the scorer, the named learners, the limit and the users' preferences."""
        return self.users.digest(self.ensemble.digest())

    def to_bytes(self, origin: str | None = None, users: bool = True) -> bytes:
        """A model file of the scorer and the named learners. It can leave out the `users`."""
        named, lineup = self.ensemble.named, self.ensemble.lineup
        header = Header(
            self.ensemble.scorer.name,
            float(self.spam_threshold),
            float(self.ham_threshold),
            self.expert_names,
            origin,
            tuple(sorted(self.ignored_headers)),
            tuple(sorted(self.ignored_texts)),
            learner=next(
                (one.name for one in named.values() if one is self.ensemble.learner), None
            ),
            named_experts={name: named[name].name for name in lineup.experts if name in named},
            named_shadows={name: named[name].name for name in lineup.shadows if name in named},
            caution=self.caution,
            max_ham_loss=self.max_ham_loss,
            encoder=self.encoding.id if self.encoding else None,
        )
        arrays = {**self.ensemble.dump(), "aggregator": self.aggregator.state}
        return model_file.encode(header, arrays | self.users.dump() if users else arrays)

    @classmethod
    def from_bytes(cls, data: bytes, **params: Any) -> Self:
        """Restore a filter. `params` go to the constructor, and override the saved ones.

        `scorer` must be the one that wrote the model. A named learner keeps what it has learned in
        any role. The aggregator starts afresh unless the experts have the same names as before.
        """
        saved, arrays = model_file.decode(data)
        model = cls(**saved.parameters() | params)
        if saved.scorer != (own := model.ensemble.scorer.name):
            raise ModelFileError(
                f"the model was written by the scorer {saved.scorer!r:.60}, "
                f"and this filter uses {own!r}"
            )
        try:
            model.ensemble.load(arrays, saved.learners)
            model.users.load(arrays)
            if saved.experts == model.expert_names:
                model.aggregator.state = arrays["aggregator"]
        except KeyError as error:
            raise ModelFileError(f"the model is damaged: it has no array {error}") from None
        except ValueError as error:
            raise ModelFileError(f"the model is damaged: {error}") from None
        model.origin = saved.origin
        return model

    def save(self, path: str | PathLike[str], origin: str | None = None) -> None:
        """Write the model in one step. A file that this filter could not load is left alone.

        `origin` names the journal that the model is exported from.
        """
        path = Path(path)
        try:
            if path.exists() and not path.is_file():
                raise ModelFileError("it is not an ordinary file")
            if path.exists() and (old := model_file.read(path)):
                SpamFilter.from_bytes(old, scorer=self.scorer)
            model_file.write(path, self.to_bytes(origin))
        except ModelFileError as error:
            raise ModelFileError(f"{path} was not written: {error}") from None

    @classmethod
    def load(cls, path: str | PathLike[str], **params: Any) -> Self:
        """Read a file that `save` wrote, in this or an older release. See `from_bytes`."""
        try:
            return cls.from_bytes(model_file.read(Path(path)), **params)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_predicted": None}  # a pickle must not hold the last mail

    # River's interface

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The chances that a mail is ham (False) and spam (True)."""
        score = self._predict(x).score
        return {False: 1 - score, True: score}

    def predict_one(self, x: Any, **kwargs: Any) -> bool:
        """Whether the verdict is spam, or would be but for probation and caution."""
        served = self._predict(x)
        if served.reason in UNTRAINED and self.learner is None:
            return served.score > self.spam_threshold
        if served.reason in (PROBATION, TOO_LITTLE_HAM, ATYPICAL):
            return not (self.ham_loss and served.score <= self.ham_loss.limit)
        return served.verdict == "spam"

    def _predict(self, x: Any) -> Served:
        receipt = self._own_receipt(x := _fixed(x))
        if isinstance(x, (bytes, str)):  # a dict can change before `learn_one`
            self._predicted = x, receipt
        return receipt.served

    def learn_one(self, x: Any, y: Any) -> None:
        """Score a mail and learn its label at once."""
        last, x = self._predicted, _fixed(x)
        is_last = last is not None and type(last[0]) is type(x) and last[0] == x
        self.learn(last[1] if last and is_last else self._own_receipt(x), binary(y), sampled=True)

    def _own_receipt(self, x: Any) -> Receipt:
        """`serve`, for a receipt that nobody else sees, and that so needs no fingerprint."""
        is_plain = type(x) is bytes and not self.encoding
        return self.serve(read_excerpt(x, self.ignored_headers) if is_plain else x)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained filter with the same parameters. Added River models are cloned too."""
        added = {"experts": _clones(self.experts), "shadows": _clones(self.shadows)}
        params = ({} if include_attributes else added) | (new_params or {})
        return super().clone(params, include_attributes)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change a threshold, `caution` or `max_ham_loss`, and keep all that was learned."""
        ham = new_attrs.get("ham_threshold", self.ham_threshold)
        check_thresholds(ham, new_attrs.get("spam_threshold", self.spam_threshold))
        _check_caution(new_attrs.get("caution", self.caution))
        check_ham_loss(new_attrs.get("max_ham_loss"))
        fixed = sorted(new_attrs.keys() - self._mutable_attributes)
        require(
            not fixed, f"only the thresholds, caution and max_ham_loss are mutable, not {fixed}"
        )
        super().mutate(new_attrs)
        self.ensemble.limit.bound_loss(self.max_ham_loss)
        self._predicted = None

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"spam_threshold", "ham_threshold", "caution", "max_ham_loss"}

    def _rows_of(self, X: Any) -> list[Any]:
        """Each row of a frame as a mail, or each cell of a series. A missing cell is empty."""
        from streamlearn import frames  # slow to import

        rows = frames.rows_of(X)
        if frames.is_series(X):
            return [self.read(next(iter(row.values()), "")) for row in rows]
        names = [str(name).lower() for name in frames.columns_of(X)]
        if "features" not in names:
            read_mail(dict.fromkeys(names, ""))  # refuses a frame in which no column is a field
        read = [(fields := {"html": ""} | row, self.read(fields)) for row in rows]
        return [fields if user_of(fields) else mail for fields, mail in read]

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}

    def _unit_test_skips(self) -> set[str]:
        """River's checks that feed a classifier numeric features, which are not mail."""
        from river.checks import yield_checks

        fed = {check.__name__ for check in yield_checks(self) if isinstance(check, partial)}
        return fed | {"check_learn_one_constant"}

    # Reading

    def read(self, mail: Any) -> Mail:
        """Read and encode a mail once, for several calls. Plain bytes are always raw mail."""
        if isinstance(mail, Excerpt):
            return Mail(mail, None, 0, None)
        read = read_mail(mail, self.ignored_headers)
        return self.encoding.encoded(read, self._excerpt(read.excerpt)) if self.encoding else read

    def _excerpt(self, mail: Any) -> Excerpt:
        """The excerpt without what is ignored, which it may hold if it was read elsewhere."""
        if type(mail) is bytes and not self.encoding:
            mail = read_excerpt(mail, self.ignored_headers)
        elif not isinstance(mail, Excerpt):
            is_read = isinstance(mail, Mail) and not self.encoding
            mail = (mail if is_read else self.read(mail)).excerpt
        headers, texts = self.ignored_headers, self.ignored_texts
        return without_ignored(mail, headers, texts) if headers or texts else mail

    @property
    def _limits(self) -> Limits:
        return Limits(self.ham_threshold, self.spam_threshold, self.caution)


def _check_caution(caution: object) -> None:
    require(caution in (True, False), f"caution is True or False, not {caution!r:.20}")


def _listed(mails: Iterable[Any]) -> list[Any]:
    """Refuse one mail or a data frame, whose letters or keys would each be taken for a mail."""
    is_one = isinstance(mails, bytes | str | Mapping | Message | Mail) or hasattr(mails, "columns")
    require(not is_one, "this takes a list of mails, and not a single one or a data frame")
    return list(mails)


def _label(y: object) -> bool | None:
    return y if y is None or isinstance(y, bool) else binary(y)


def _fixed(mail: Any) -> Any:
    """An `EmailMessage` as bytes, which cannot change. Any other mail is left as it is."""
    return message_bytes(mail) if isinstance(mail, Message) else mail


def _clones(models: Added) -> Added:
    """The same models, with an untrained clone in place of each River estimator."""
    if not isinstance(models, Mapping):
        return models
    return {name: m.clone() if isinstance(m, base.Base) else m for name, m in models.items()}
