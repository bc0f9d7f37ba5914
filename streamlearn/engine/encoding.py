"""Gives mail its vector before it is scored and journalled, so that no fold runs the encoder."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from streamlearn.engine.records import Email, Feedback
from streamlearn.errors import StreamlearnError
from streamlearn.journal.entries import Unencoded, UnencodedReason
from streamlearn.journal.settings import Settings
from streamlearn.mail.encoder_id import EncoderId
from streamlearn.mail.gateways.ignored import without_ignored

if TYPE_CHECKING:  # `label` must not wait for River
    from streamlearn.mail.encoder import SentenceEncoder

VERDICT_SECONDS = 0.045  # that a mail server's verdict waits, with time to wake up within 50 ms
MOST_WAITING = 8  # such verdicts
RETRY_SECONDS = 60  # after which an encoder that was missing is looked for again

Record = TypeVar("Record", Email, Feedback)
Encoded = tuple[list[Record], list[Unencoded]]  # all the records, and how many got no vector

log = logging.getLogger(__name__)


class Encoder:
    """Runs the encoder that the shared settings name now. It never raises, and any thread may call.

    A mail goes on without a vector if the encoder is `missing`, has `failed` on it, or is `late`.
    """

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._loaded: tuple[EncoderId, SentenceEncoder | None, float] | None = None  # and when
        self._loading, self._queueing = Lock(), Lock()
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._waiting, self._pace = 0, 0.0  # jobs of that thread, and the seconds that one takes
        self._has_warned = False

    def load(self) -> "SentenceEncoder | None":
        """The encoder, unless there is none or this machine lacks it."""
        if not (wanted := self._settings().encoder):
            self._loaded = None
            return None
        with self._loading:
            known, encoder, when = self._loaded or (None, None, 0.0)
            if encoder and encoder.id.digest == wanted.digest:
                return encoder
            if known == wanted and time.monotonic() < when + RETRY_SECONDS:
                return None
            encoder = None
            try:
                from streamlearn.mail.encoder import SentenceEncoder

                encoder = SentenceEncoder.recorded(wanted)
            except StreamlearnError as error:
                if known != wanted:
                    log.warning("mail is judged without the encoder: %s", error)
            self._loaded = wanted, encoder, time.monotonic()
            return encoder

    def encode(self, records: Sequence[Record], seconds: float = math.inf) -> Encoded[Record]:
        """Encode mails in order and on this thread, until so many seconds have passed."""
        if not self._settings().encoder:
            return list(records), []
        deadline, encoder = time.monotonic() + seconds, self.load()
        done, missed = [], Counter[UnencodedReason]()
        for record in records:
            if not record.mail:
                pass
            elif not encoder or time.monotonic() >= deadline:
                missed["late" if encoder else "missing"] += 1
            elif encoded := self._with_vector(encoder, record):
                record = encoded
            else:
                missed["failed"] += 1
            done.append(record)
        return done, [Unencoded(reason, count) for reason, count in missed.items()]

    def encode_in_time(self, emails: Sequence[Email]) -> Encoded[Email]:
        """Encode on the encoder's own thread, and wait no longer than a mail server should.

        Mail that would not get its turn in time is not queued, so the rest is still encoded.
        """
        late = list(emails), [Unencoded("late", len(emails))]
        with self._queueing:
            pace = max(self._pace, VERDICT_SECONDS / MOST_WAITING)
            if self._waiting and (self._waiting + 1) * pace > VERDICT_SECONDS:
                return late
            self._waiting += 1
        job = self._thread.submit(self._timed, emails)
        job.add_done_callback(self._leave_queue)
        try:
            return job.result(VERDICT_SECONDS)
        except TimeoutError:
            job.cancel()
            return late

    def _timed(self, emails: Sequence[Email]) -> Encoded[Email]:
        began, encoded = time.monotonic(), self.encode(emails)
        self._pace += (min(time.monotonic() - began, VERDICT_SECONDS) - self._pace) / 8
        return encoded

    def _leave_queue(self, job: Future[Encoded[Email]]) -> None:
        with self._queueing:
            self._waiting -= 1

    def _with_vector(self, encoder: "SentenceEncoder", record: Record) -> Record | None:
        mail, texts = record.mail, frozenset(self._settings().ignored_texts)
        assert mail
        try:
            seen = without_ignored(mail.excerpt, frozenset(), texts)
            return record._replace(mail=replace(mail, excerpt=encoder.encoded(mail.excerpt, seen)))
        except StreamlearnError as error:
            if not self._has_warned:
                log.warning("a mail is judged without the encoder: %s", error)
            self._has_warned = True
            return None
