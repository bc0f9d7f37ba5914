"""A server's log: a line for each verdict and label, written so that nothing ever waits for it."""

import logging
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Thread

from streamlearn.engine.engine import Engine
from streamlearn.engine.fold import TakenLabel
from streamlearn.engine.records import Email
from streamlearn.engine.verdicts import Verdict
from streamlearn.labels import LABEL_NAMES

MAX_WAITING = 20_000  # lines. Further ones are dropped, and counted
WRITE_SECONDS = 0.2
LAST_WRITE_SECONDS = 2
STDERR = 2

_is_queue_id = re.compile(r"[\w-]{1,40}", re.ASCII).fullmatch  # a client can send anything as one


class BackgroundLog(logging.Handler):
    """Writes lines to a file descriptor from a thread of its own."""

    def __init__(self, descriptor: int = STDERR) -> None:
        super().__init__()
        self._descriptor, self._dropped, self._is_open = descriptor, 0, True
        self._lines: deque[tuple[float, str, str]] = deque()
        self._wake = Event()
        self._writer = Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def add(self, text: str, level: str = "INFO") -> None:
        """Queue a line. This is far quicker than a logger's record."""
        if len(self._lines) < MAX_WAITING:
            self._lines.append((time.time(), level, text))
        else:
            self._dropped += 1

    def emit(self, record: logging.LogRecord) -> None:
        self.add(self.format(record), record.levelname)
        self._wake.set()

    def close(self) -> None:
        """Write what is left, unless the log is blocked."""
        if self._is_open:
            self._is_open = False
            self._wake.set()
            self._writer.join(LAST_WRITE_SECONDS)
        super().close()

    def _keep_writing(self) -> None:
        while self._is_open or self._lines:
            self._wake.wait(WRITE_SECONDS)
            self._wake.clear()
            lines = [self._lines.popleft() for _ in range(len(self._lines))]
            if dropped := self._dropped:
                self._dropped -= dropped
                lines.append((time.time(), "WARNING", f"the log was blocked: {dropped} lines lost"))
            seconds = {int(at) for at, _, _ in lines}
            dates = {at: time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) for at in seconds}
            text = "".join(
                f"{dates[int(at)]},{int(at % 1 * 1000):03} {level} {line}\n"
                for at, level, line in lines
            )
            self._write(text.encode(errors="backslashreplace"))

    def _write(self, data: bytes) -> None:
        # Not through sys.stderr, whose lock a blocked write would hold as the process ends.
        with suppress(OSError):  # a full disk, or a reader that has gone
            while data:
                data = data[os.write(self._descriptor, data) :]


def verdict_line(email: Email, verdict: Verdict) -> str:
    """It leaves out the reason and the mail's own id, since either may hold an address."""
    served, queue_id = verdict.served, email.queue_id
    line = f"verdict={served.verdict} score={served.score:.4f} id={verdict.delivery}"
    return f"{line} queue_id={queue_id}" if queue_id and _is_queue_id(queue_id) else line


def label_line(taken: TakenLabel) -> str:
    """It says what kind of author gave the label, but not who."""
    label, mail, outcome = taken
    value = "retract" if label.value is None else LABEL_NAMES[label.value]
    by = "auto" if label.automatic else "user" if label.user else "operator"
    if not mail or not (served := mail.summary.served):
        return f"label={value} by={by} outcome={'learned' if outcome == 'joined' else outcome}"
    said = f"served={served.verdict} score={served.score:.4f} id={mail.delivery}"
    return f"label={value} by={by} outcome={outcome} {said}"


@contextmanager
def activity_log(engine: Engine, has_caught_up: Callable[[], bool]) -> Iterator[None]:
    """Log the engine's verdicts and new labels, and move all other logging to the background."""
    log, root = BackgroundLog(), logging.getLogger()

    def verdicts(emails: Sequence[Email], given: list[Verdict]) -> None:
        for email, verdict in zip(emails, given, strict=True):
            log.add(verdict_line(email, verdict))

    def labels(taken: list[TakenLabel]) -> None:
        for one in taken if has_caught_up() else ():  # a start folds old labels again
            log.add(label_line(one))

    engine.verdict_watchers.append(verdicts)
    engine.label_watchers.append(labels)
    others, root.handlers = root.handlers, [log]
    try:
        yield
    finally:
        log.close()
        root.handlers = others
