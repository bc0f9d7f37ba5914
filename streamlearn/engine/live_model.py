"""The filter that serves: built from the shared settings, and taught while other threads score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamlearn.engine.join import Join, LabelChange
from streamlearn.engine.ledger import Ledger
from streamlearn.engine.store.labels import CurrentLabel
from streamlearn.filter import Served, SpamFilter
from streamlearn.filter.ensemble import answer_of
from streamlearn.filter.explain import Clue
from streamlearn.filter.scoreboard import LEARNER, Scoreboard
from streamlearn.filter.users.state import Envelope, UserState
from streamlearn.filter.users.votes import Heard
from streamlearn.filter.verdict import Ruling
from streamlearn.journal.settings import BUILTIN, Settings
from streamlearn.mail import Excerpt
from streamlearn.mail.gateways.ignored import without_ignored
from streamlearn.models.builtin import BuiltinScorer
from streamlearn.models.named import as_scorer, compile_learners
from streamlearn.models.process import Absent, Lesson, ModelProcess
from streamlearn.models.scorer import Scorer
from streamlearn.usernames import user_key

STORED_LESSONS = 10_000  # the most that a new model is taught from the store
MOST_NAMED = 100  # users who stand out


class Models:
    """The code that an engine learns with: its scorer, and the operator's own models that it has.

    `own` has those by the names of their votes, and so a learner under `learner`.
    """

    def __init__(
        self, scorer: Callable[[], Scorer] = BuiltinScorer, own: Mapping[str, Any] = {}
    ) -> None:
        self.scorer = scorer
        self.own = {name: as_scorer(model) for name, model in own.items()}

    def build(self, saved: bytes | None, settings: Settings) -> SpamFilter:
        """A filter under the shared settings: a new one, or the one in a model file's bytes.

        An import path is never imported for being in the settings.
        """

        def added(name: str) -> Scorer | str:
            return name if name in settings.named else self.own.get(name) or Absent(name)

        learner: Any = None if settings.learner == BUILTIN else settings.learner
        if path := settings.own_learner:
            given = self.own.get(LEARNER)
            learner = given if given and given.name == path else Absent(path)
        alike = "spam_threshold ham_threshold caution max_ham_loss ignored_headers ignored_texts"
        arguments: dict[str, Any] = {name: getattr(settings, name) for name in alike.split()} | {
            "experts": {name: added(name) for name in settings.experts},
            "shadows": {name: added(name) for name in settings.shadows},
            "scorer": self.scorer,
            "learner": learner,
            "encoder": settings.encoder,
        }
        return SpamFilter.from_bytes(saved, **arguments) if saved else SpamFilter(**arguments)


@contextmanager
def own_models(
    import_paths: Mapping[str, str], folder: Path, pulse: Callable[[], None] = lambda: None
) -> Iterator[Models]:
    """Run each of the operator's own models in a process, with its file in the state folder."""
    with ExitStack() as stack:
        own = {}
        for name, path in import_paths.items():
            promoted_from = _added_files(folder) if name == LEARNER else []
            model = ModelProcess(path, _file(folder, name), pulse, promoted_from)
            own[name] = stack.enter_context(closing(model))
        yield Models(own=own)


def remove_dropped_models(folder: Path, settings: Settings) -> None:
    """Delete the files of own models that the service no longer has, since they may hold mail."""
    names = settings.own_added + [LEARNER] * bool(settings.own_learner)
    kept = {_file(folder, name) for name in names}
    for file in {_file(folder, LEARNER), *_added_files(folder)} - kept:
        file.unlink(missing_ok=True)


def _file(folder: Path, name: str) -> Path:
    return folder / ("learner.pickle" if name == LEARNER else f"added-{name}.pickle")


def _added_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(_file(folder, "*").name))


class Scores(NamedTuple):
    """What was served for a batch, with the epoch and the voters that served it."""

    served: list[Served]
    epoch: int
    voters: tuple[str, ...]


class LiveModel:
    """The filter that serves. Its scoreboard and its users outlast each change of model.

    Any thread may call `score`, `explain` and `shares`. All else belongs to the thread that folds.
    """

    def __init__(
        self,
        ledger: Ledger,
        join: Join,
        models: Models,
        saved: bytes | None,
        scoreboard: Scoreboard,
        users: UserState,
    ) -> None:
        self._ledger, self._join, self._models = ledger, join, models
        self._lock = Lock()
        self._digest: str | None = None
        self.scoreboard, self.users = scoreboard, users
        self._build(saved)

    def score(
        self,
        excerpts: Sequence[Excerpt],
        users: Sequence[str | Envelope | None] | None = None,
        rules: Sequence[Ruling | None] | None = None,
    ) -> Scores:
        """Score a batch. It waits for at most one batch of lessons, and never for a disk."""
        with self._lock:
            model = self.filter
            served = model.serve_many(excerpts, users, rules)
            return Scores(served, self._epoch, model.ensemble.lineup.names)

    def explain(self, excerpt: Excerpt) -> list[Clue]:
        """The words and headers that weigh most on a mail."""
        return self.filter.explain_guarded(excerpt, self._lock)

    def wish(self, excerpt: Excerpt, user: str) -> Ruling | None:
        """What this user's labels ask for on such mail, if anything."""
        with self._lock:
            return self.users.wish(excerpt, user, self.filter.ensemble.scorer)

    def shares(self, excerpt: Excerpt) -> dict[str, float]:
        """The parts of a mail's log odds."""
        with self._lock:
            return self.filter.shares(excerpt)

    def load(self, saved: bytes) -> None:
        """Serve with this model from now on, under the ledger's settings and epoch."""
        self._build(saved)
        self.catch_up_own_models()

    def catch_up_own_models(self) -> None:
        """Bring the operator's own models to where the fold is. Until then they give no answers."""
        ledger = self._ledger
        as_learner, as_added = (
            f"{ledger.name}/{chosen}/{ledger.rollbacks}" for chosen in (ledger.learner_epoch, 0)
        )
        for name, model in self._processes():
            stored = partial(self._stored_lessons, self.filter, name)
            model.follow(ledger, as_learner if name == LEARNER else as_added, as_added, stored)

    def save_own_models(self) -> None:
        """Write the files of the operator's own models."""
        for _, model in self._processes():
            model.save()

    def charge(self, change: LabelChange, earlier_differs: bool) -> None:
        """Count what was served against a new label, and take back the count for the old one."""
        label = change.label
        assert label.served
        with self._lock:
            labels = label.value, change.charged
            self.scoreboard.charge(label.served, *labels, label.epoch, earlier_differs)

    def hear(self, changes: Sequence[LabelChange]) -> list[Heard]:
        """Let the filter hear votes on different mails, and give what it then knows of each."""
        votes = [(c.excerpt, c.vote, c.heard, self._served(c.label)) for c in changes if c.vote]
        with self._lock:
            all_heard = [self.filter.hear(*vote) for vote in votes]
            self._digest = None
        if voters := [c.vote.user for c in changes if c.vote and c.vote.user]:
            self._ledger.standing_out = self._those_standing_out(voters)
        if any(now.taught != c.heard.taught for c, now in zip(changes, all_heard, strict=True)):
            self._ledger.last_lesson, self.unsaved = self._ledger.time, True
        return all_heard

    def forget(self, user: str) -> None:
        """Erase a user's preferences."""
        with self._lock:
            self.filter.forget(user)
            self._digest = None
        self._ledger.standing_out = self.standing_out

    @property
    def standing_out(self) -> list[str]:
        """The users who contradict the shared model far more than honest users do."""
        return self._those_standing_out([])

    def _those_standing_out(self, more: list[str]) -> list[str]:
        names = sorted({*self._ledger.standing_out, *more})
        return [name for name in names if self.users.debts.stands_out(user_key(name))][:MOST_NAMED]

    def learn_unlabelled(self, excerpts: Sequence[Excerpt], users: Sequence[str | None]) -> int:
        """Teach mails that nobody has labelled. Says how many of them moved the weights."""
        with self._lock:
            taught = self.filter.teach_unlabelled(excerpts, users)
            # Even a mail that teaches nothing is counted, by the rule and by the limit.
            if taught or (excerpts and self.filter.learned):
                self._digest, self.unsaved = None, True
        return taught

    def chance(self, excerpt: Excerpt) -> float:
        """The scorer's chance that a mail is spam, which is the same on every worker."""
        with self._lock:
            return self.filter.ensemble.scorer.chances([self._seen(excerpt)])[0]

    def learn_answer(self, excerpt: Excerpt, chance: float, vouches: bool) -> bool:
        """Teach a mail that its user has answered, and say whether it taught."""
        with self._lock:
            self._digest, self.unsaved = None, True
            return self.filter.ensemble.teach_answer(self._seen(excerpt), chance, vouches)

    def unlearn_answer(self, excerpt: Excerpt) -> None:
        """Take back the lesson of an answer."""
        with self._lock:
            self._digest, self.unsaved = None, True
            self.filter.ensemble.withdraw_answer(self._seen(excerpt))

    @property
    def digest(self) -> str:
        """A checksum of what the filter has learned."""
        self._digest = self._digest or self.filter.digest()
        return self._digest

    def _build(self, saved: bytes | None) -> None:
        model = self._models.build(saved, self._ledger.settings)
        for name, learner in model.ensemble.named.items():
            compile_learners()
            for lesson in () if learner.was_loaded else self._stored_lessons(model, name):
                learner.learn_served(*lesson)
        with self._lock:
            model.continue_from(self.scoreboard, self.users, self._ledger.epoch)
            self.filter, self._epoch = model, self._ledger.epoch
        self._digest = None
        self.unsaved = True  # whether the next checkpoint has to write the model

    def _seen(self, excerpt: Excerpt) -> Excerpt:
        return without_ignored(excerpt, self.filter.ignored_headers, self.filter.ignored_texts)

    def _processes(self) -> list[tuple[str, ModelProcess]]:
        others = self.filter.ensemble.others.items()
        return [(name, model) for name, model in others if isinstance(model, ModelProcess)]

    def _stored_lessons(self, model: SpamFilter, name: str, offset: int = 0) -> Iterator[Lesson]:
        """The latest labels that are still stored and in force, oldest first, for a new model."""
        for mail, stored in self._join.recent(STORED_LESSONS, offset):
            if (taught := stored.heard.taught) is not None:
                excerpt = without_ignored(mail.excerpt, model.ignored_headers, model.ignored_texts)
                yield excerpt, taught, None, answer_of(name, self._served(stored.current))

    def _served(self, label: CurrentLabel) -> Served | None:
        """What was served for a label's mail, without the answer of any earlier learner."""
        if not (served := label.served) or label.epoch >= self._ledger.learner_epoch:
            return served
        answers = {name: one for name, one in (served.answers or {}).items() if name != LEARNER}
        return replace(served, answers=answers)
