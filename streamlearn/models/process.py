"""Runs a model of the operator's own in a separate process, so that it cannot stop the mail."""

import gc
import logging
import math
import multiprocessing
import pickle
import signal
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

from msgspec.structs import replace
from numpy.typing import NDArray

from streamlearn.errors import StreamlearnError
from streamlearn.mail import Excerpt
from streamlearn.models.adapter import Adapter, import_model
from streamlearn.models.experience import Experience
from streamlearn.models.figures import LearnerFigures
from streamlearn.models.named import compile_learners
from streamlearn.models.pickles import Pickles, Unusable
from streamlearn.models.scorer import NO_ANSWER, Arrays, Scored, Scorer

LOAD_SECONDS = 120  # to import it, and to write or read its file
CALL_SECONDS = 2.0
SECONDS_PER_MAIL = 0.01
PATIENCE_SECONDS = 0.5  # that a mail waits for a busy model, before it goes without its answer
LESSONS_PER_CALL = 100

Lesson = tuple[Excerpt, bool | None, bool | None, Scored | None]  # as for `learn_served`
_HUNG_UP = EOFError, ConnectionError, pickle.UnpicklingError

log = logging.getLogger(__name__)


class Position(Protocol):
    """How far a fold has read its journal."""

    offset: int


class Absent(Scorer):
    """Stands in for a model that this process does not have. It answers nothing."""

    voters = ("vote",)
    failure: str | None = "this process was not given it"

    def __init__(self, name: str) -> None:
        self.name, self.experience = name, Experience()

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """No answer for any mail."""
        return [NO_ANSWER] * len(excerpts)

    def learn(self, excerpt: Excerpt, y: bool | None, previous: bool | None) -> None:
        """Learn nothing. A model in a process takes its lessons through `learn_served`."""

    def dump(self) -> Arrays:
        """Nothing, since no model file holds such a model."""
        return {}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Do nothing."""

    def figures(self) -> LearnerFigures:
        """Its name, and why it does not answer."""
        return LearnerFigures(self.name, failure=self.failure)


class ModelProcess(Absent):
    """The model at an import path, in a process of its own, kept between runs in `file`.

    It is as good as absent until it follows a fold, and again once it has failed or stalled.
    `pulse` is called often while it catches up. The same model may have had another role, in which
    one of `other_files` kept it.
    """

    def __init__(
        self,
        import_path: str,
        file: Path,
        pulse: Callable[[], None] = lambda: None,
        other_files: Sequence[Path] = (),
    ) -> None:
        super().__init__(import_path)
        self.failure, self._file, self._pulse = None, file, pulse
        self._other_files = other_files
        self._lock = Lock()  # its file is written while other threads score
        self._fold: Position | None = None
        self._history = ""
        self._reached = 0  # its file had the labels before this journal offset
        self._lessons: list[Lesson] = []
        self._figures = LearnerFigures(import_path)
        self._unsaved = self._warned = False
        # Not a `Pool`, which can never be ended once its process has been killed while idle.
        context = multiprocessing.get_context("spawn")
        # Nor a `Pipe`, on which sending to a frozen process would wait for ever.
        self._socket, other_end = socket.socketpair()
        self._answers = self._socket.makefile("rb")
        self._process = context.Process(target=_answer, args=(other_end,), daemon=True)
        with other_end:
            self._process.start()
        try:
            loaded = self._exchange(import_path, LOAD_SECONDS)
        except (*_HUNG_UP, OSError) as error:
            loaded = repr(error)
        if isinstance(loaded, str):
            self.close()
            raise StreamlearnError(f"cannot load {import_path}: {loaded}")
        self.randomized, self.mistake_driven = loaded

    def close(self) -> None:
        """End the process."""
        self._process.kill()
        self._process.join(CALL_SECONDS)
        self._answers.close()
        self._socket.close()

    def follow(
        self,
        fold: Position,
        history: str,
        other_history: str,
        stored: Callable[[int], Iterable[Lesson]],
    ) -> None:
        """Catch up with a fold, from a file or else from the stored labels alone.

        Its own file will do if it has the same `history`, and another if it has `other_history`.
        `stored` gives the lessons from an offset on.
        """
        if self.failure or (fold is self._fold and history == self._history):
            return
        with self._lock:
            self._fold, self._history, self._lessons = None, history, []
        found = self._call("restore", self._file, history, seconds=LOAD_SECONDS)
        for file in self._other_files if isinstance(found, str) else ():
            offset = self._call("restore", file, other_history, seconds=LOAD_SECONDS)
            if isinstance(offset, int):
                found = offset
                self._call("save", self._file, history, offset, seconds=LOAD_SECONDS)
                break
        self._reached, count = found if isinstance(found, int) else 0, 0
        for lesson in stored(self._reached):
            count += 1
            self._queue(lesson)
            self._pulse()
        self._figures = self._call("figures") or self._figures
        if isinstance(found, int):
            log.info("%s goes on from its checkpoint, and %d later labels", self.name, count)
        elif found and count:
            log.warning("%s was rebuilt from %d stored labels, since %s", self.name, count, found)
        elif found:
            log.info("%s starts afresh, since %s", self.name, found)
        self._fold = fold

    def score(self, excerpts: Sequence[Excerpt]) -> list[Scored]:
        """Each mail's chance of being spam, or NaN where it has no answer, and its vote."""
        return self._ask("score", excerpts, mails=len(excerpts)) or super().score(excerpts)

    def learn_served(
        self, excerpt: Excerpt, y: bool | None, previous: bool | None, served: Scored | None
    ) -> None:
        """Queue a lesson, unless its file had it. Lessons cross to the process in batches."""
        if self._fold and self._fold.offset >= self._reached and not self.failure:
            self._queue((excerpt, y, previous, served))

    def log_odds(self, excerpt: Excerpt) -> float:
        """Its log odds of spam, or NaN if it has no answer."""
        found = self._ask("log_odds", excerpt)
        return math.nan if found is None else float(found)

    def figures(self) -> LearnerFigures:
        """Its figures, or the last ones while it is busy. A failed model promises nothing."""
        self._figures = self._ask("figures", patience=0.05) or self._figures
        failed = replace(self._figures, failure=self.failure, bound=None)
        return failed if self.failure else self._figures

    def save(self) -> None:
        """Write its file, if it has learned since the last time. The fold must stand still."""
        if self._fold and self._unsaved:
            place = self._file, self._history, max(self._fold.offset, self._reached)
            error = self._call("save", *place, seconds=LOAD_SECONDS)
            if error and not self._warned:
                log.error("the checkpoint of %s cannot be written (%s)", self.name, error)
            self._unsaved = self._warned = bool(error)

    def _queue(self, lesson: Lesson) -> None:
        with self._lock:
            self._lessons.append(lesson)
        self._unsaved = True
        if len(self._lessons) >= LESSONS_PER_CALL:
            self._call("score", [])

    def _ask(
        self, method: str, *arguments: Any, mails: int = 0, patience: float = PATIENCE_SECONDS
    ) -> Any:
        return self._fold and self._call(method, *arguments, mails=mails, patience=patience)

    def _call(
        self, method: str, *arguments: Any, mails: int = 0, seconds: float = 0, patience: float = -1
    ) -> Any:
        """Send the queued lessons, and then call a method. None: the model is busy or has failed.

        The call is given time for so many mails, and so many seconds more.
        """
        if self.failure or not self._lock.acquire(timeout=patience):
            return None
        try:
            lessons, self._lessons = self._lessons, []
            deadline = CALL_SECONDS + SECONDS_PER_MAIL * (mails + len(lessons)) + seconds
            answer = self._exchange((lessons, method, arguments), deadline)
            result, self.experience, self.failure = answer
        except _HUNG_UP:
            self.failure = "loss of its process"
        except Exception as error:
            self.failure = type(error).__name__
        finally:
            self._lock.release()
        if not self.failure:
            return result
        log.error("%s is set aside after a %s", self.name, self.failure)
        self.close()
        return None

    def _exchange(self, request: object, seconds: float) -> Any:
        self._socket.settimeout(seconds)
        self._socket.sendall(pickle.dumps(request))
        return pickle.load(self._answers)


class _Host:
    """The part that runs in the model's own process."""

    def __init__(self, import_path: str) -> None:
        self.model = Adapter(import_model(import_path), import_path)
        self._new = deepcopy(self.model)
        self._pickles = Pickles(import_path, self._new)

    def restore(self, file: Path, history: str) -> int | str:
        """Give the file's journal offset, or else start afresh and say why."""
        try:
            self.model, offset = self._pickles.read(file, history)
        except Unusable as why:
            self.model = deepcopy(self._new)
            return str(why)
        return offset

    def save(self, file: Path, history: str, offset: int) -> str | None:
        """Write the file, or else name the kind of error."""
        try:
            if not self.model.failure:
                self._pickles.write(file, self.model, history, offset)
        except Exception as error:
            return type(error).__name__
        return None

    def work(
        self, lessons: list[Lesson], method: str, arguments: tuple[Any, ...]
    ) -> tuple[Any, Experience, str | None]:
        """Teach the lessons, and then call a method of this host's or else of the model's."""
        try:
            for lesson in lessons:
                self.model.learn_served(*lesson)
            result = getattr(self if hasattr(self, method) else self.model, method)(*arguments)
        except Exception as error:  # only the kind, as a message may quote the mail
            return None, self.model.experience, type(error).__name__
        return result, self.model.experience, self.model.failure


def _answer(worker: socket.socket) -> None:
    """Load the model that the worker names, and answer its calls for as long as it is there."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker ends this process
    gc.set_threshold(100_000)  # as the commands do
    with suppress(*_HUNG_UP), worker.makefile("rb") as calls:
        import_path = pickle.load(calls)
        try:
            host = _Host(import_path)
        except Exception as error:
            worker.sendall(pickle.dumps(repr(error)))
            return
        compile_learners()  # here, and not against a call's deadline
        worker.sendall(pickle.dumps((host.model.randomized, host.model.mistake_driven)))
        while True:
            worker.sendall(pickle.dumps(host.work(*pickle.load(calls))))
