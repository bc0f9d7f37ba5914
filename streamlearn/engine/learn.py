"""The learn stage: each change of label is counted against what was served, and then taught."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

from streamlearn.engine.join import Join, LabelChange
from streamlearn.engine.learner_process import AbsentLearner, LearnerProcess, Lesson
from streamlearn.engine.ledger import Account, Ledger
from streamlearn.engine.model_process import STORED_LESSONS
from streamlearn.engine.settings import BUILTIN, Settings
from streamlearn.engine.store.labels import CurrentLabel
from streamlearn.experts import Aggregator
from streamlearn.filter import BuiltinScorer, Scorer, Served, SpamFilter
from streamlearn.filter.added_models import AddedModel
from streamlearn.filter.explain import Clue
from streamlearn.filter.named_learners import NamedLearner
from streamlearn.filter.users.state import UserState
from streamlearn.filter.users.votes import Heard
from streamlearn.mail import Excerpt
from streamlearn.mail.ignored import without_ignored


class _AbsentModel:
    """Stands in for an added model that this process does not have. It fails, and is set aside."""

    def predict(self, excerpts: object) -> list[float]:
        raise LookupError

    def teach(self, excerpt: object, y: bool) -> None:
        raise LookupError


@dataclass(frozen=True)
class Models:
    """The code that an engine learns with: its scorer, and the operator's models that it has."""

    scorer: Callable[[], Scorer] = BuiltinScorer
    added: Mapping[str, AddedModel] = field(default_factory=dict)
    learner: LearnerProcess | None = None

    def learner_for(self, settings: Settings) -> Any:
        """The `learner` of a filter. An import path is never imported for being in the settings."""
        if path := settings.own_learner:
            given = self.learner and self.learner.import_path == path
            return self.learner if given else AbsentLearner(path)
        return None if settings.learner == BUILTIN else settings.learner


def build_model(saved: bytes | None, settings: Settings, models: Models) -> SpamFilter:
    """A filter under the shared settings: a new one, or the one in a model file's bytes."""
    arguments: dict[str, Any] = {
        "spam_threshold": settings.spam_threshold,
        "ham_threshold": settings.ham_threshold,
        "experts": {name: models.added.get(name, _AbsentModel()) for name in settings.experts},
        "shadows": {name: models.added.get(name, _AbsentModel()) for name in settings.shadows},
        "scorer": models.scorer,
        "learner": models.learner_for(settings),
        "ignored_headers": settings.ignored_headers,
        "ignored_texts": settings.ignored_texts,
    }
    return SpamFilter.from_bytes(saved, **arguments) if saved else SpamFilter(**arguments)


class Scores(NamedTuple):
    """What was served for a batch, with the epoch and the voters that served it."""

    served: list[Served]
    epoch: int
    voters: tuple[str, ...]


class LiveModel:
    """The filter that serves, and one aggregator for each of the ledger's accounts.

    Any thread may call `score` and `explain`. All else belongs to the thread that folds.
    """

    def __init__(
        self,
        ledger: Ledger,
        join: Join,
        saved: bytes | None,
        weights: list[list[float]],
        models: Models,
        users: UserState,
    ) -> None:
        self._ledger, self._join, self._models = ledger, join, models
        self._lock = Lock()
        self.users = users  # saved apart from the model, and given to each filter that is loaded
        self.aggregators = [Aggregator(len(account.experts)) for account in ledger.accounts]
        for aggregator, state in zip(self.aggregators, weights, strict=True):
            aggregator.state = state
        self.load(saved)

    def score(self, excerpts: Sequence[Excerpt]) -> Scores:
        """Score a batch. It waits for at most one batch of lessons, and never for a disk."""
        with self._lock:
            model = self.filter
            voters = model.expert_names + model.shadow_names
            return Scores(model.serve_many(excerpts), self._epoch, voters)

    def personal(self, served: Served, excerpt: Excerpt, user: str) -> Served:
        """What a user is served, given what all are."""
        with self._lock:
            return self.filter.users.personal(served, excerpt, user)

    def explain(self, excerpt: Excerpt) -> list[Clue]:
        """The words and headers that weigh most on a mail."""
        return self.filter.explain_guarded(excerpt, self._lock)

    def load(self, saved: bytes | None) -> None:
        """Serve with this model from now on, under the ledger's settings and epoch."""
        ledger = self._ledger
        model = build_model(saved, ledger.settings, self._models)
        voters = (model.expert_names, model.shadow_names)
        if voters not in [(last.experts, last.shadows) for last in ledger.accounts[-1:]]:
            ledger.accounts.append(Account(*voters, first_epoch=ledger.epoch))
            self.aggregators.append(Aggregator(len(model.expert_names)))
        model.aggregator, model.users = self.aggregators[-1], self.users
        learner = model.ensemble.learner
        if isinstance(learner, LearnerProcess):
            learner.follow(ledger, partial(self.stored_lessons, model))
        elif isinstance(learner, NamedLearner) and not learner.was_loaded:
            for lesson in self.stored_lessons(model):
                learner.teach(*lesson)
        with self._lock:
            ledger.says.keep_only(model.ensemble.added_names)
            model.ensemble.says = ledger.says
            self.filter, self._epoch = model, ledger.epoch
        self._digest: str | None = None
        self.unsaved = True  # whether the next checkpoint has to write the model

    def charge(self, change: LabelChange) -> None:
        """Count what was served against a new label, and take back the count for the old one."""
        label, ledger = change.label, self._ledger
        if (served := label.served) is None:
            return
        index, labels = ledger.account_at(label.epoch), (label.value, change.charged)
        account, weighed = ledger.accounts[index], (served.votes, served.spam_weight, served.clock)
        with self._lock:
            account.charge(served, *labels)
            self.aggregators[index].charge(*weighed, *labels)
            ledger.says.charge(served, account.experts + account.shadows, *labels)

    def hear(self, changes: Sequence[LabelChange]) -> list[Heard]:
        """Let the filter hear votes on different mails, and give what it then knows of each."""
        votes = [(c.excerpt, c.vote, c.heard, self._own(c.label)) for c in changes if c.vote]
        with self._lock:
            all_heard = [self.filter.hear(*vote) for vote in votes]
            self._digest = None
        if any(now.taught != c.heard.taught for c, now in zip(changes, all_heard, strict=True)):
            self._ledger.last_lesson, self.unsaved = self._ledger.time, True
        return all_heard

    def forget(self, user: str) -> None:
        """Erase a user's preferences."""
        with self._lock:
            self.filter.forget(user)
            self._digest = None

    def learn_unlabelled(self, excerpts: Sequence[Excerpt]) -> int:
        """Teach mails that nobody has labelled. Says how many of them moved the weights."""
        with self._lock:
            taught = self.filter.teach_unlabelled(excerpts)
            # Even a mail that teaches nothing counts toward its sender's ration.
            if taught or (excerpts and self.filter.learned):
                self._digest, self.unsaved = None, True
        return taught

    def stored_lessons(self, model: SpamFilter, from_offset: int = 0) -> Iterator[Lesson]:
        """The latest labels that are still stored and in force, oldest first, for a new learner."""
        for mail, stored in self._join.recent(STORED_LESSONS, from_offset):
            if (taught := stored.heard.taught) is not None:
                excerpt = without_ignored(mail.excerpt, model.ignored_headers, model.ignored_texts)
                served = self._own(stored.current)
                yield excerpt, taught, None, served.learner_chance if served else None

    def save_learner(self) -> None:
        """Write the checkpoint of the operator's own learner, if that is the live one."""
        if isinstance(learner := self.filter.ensemble.learner, LearnerProcess):
            learner.save()

    def _own(self, label: CurrentLabel) -> Served | None:
        """What was served for a label's mail, unless that was before the present learner's time."""
        return label.served if label.epoch >= self._ledger.learner_epoch else None

    @property
    def digest(self) -> str:
        """A checksum of what the filter has learned."""
        self._digest = self._digest or self.filter.digest()
        return self._digest
