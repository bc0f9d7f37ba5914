"""The demo's run: generated mail through an embedded engine, from a filter that knows nothing."""

import random
import time
from collections import deque
from itertools import islice

from streamlearn.admin.inspection import current_fold
from streamlearn.admin.review import answer_entries, review_queue
from streamlearn.engine.engine import Engine
from streamlearn.engine.records import Email, Feedback
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.history import History
from streamlearn.evaluation.sources import Example
from streamlearn.filter import Served
from streamlearn.mail import read_mail

BATCH = 20
LATEST = 12
SHADOWS = ("winnow", "perceptron", "hedge")
REPORTED, REVIEWS = 0.3, 100  # of the spam on probation; at one sitting
MAIL_SECONDS, SILENCE_SECONDS = 1, 200  # of the demo's own clock


class Clock:
    """The demo's time. It moves with the mail, so that silence teaches the same at any speed."""

    def __init__(self) -> None:
        self.now = float(int(time.time()))

    def __call__(self) -> float:
        """The time, in seconds since 1970."""
        return self.now


class Demo:
    """A stream of `mails` generated mails, at a site that has no mail to train on.

    At first users only report some spam. After a quarter of the mail an operator answers what
    `streamlearn review` offers, until probation is over. From then on every mail gets a late
    label, and a new campaign of spam begins halfway.
    """

    def __init__(self, engine: Engine, mails: int, seed: int, clock: Clock) -> None:
        self.mails = mails
        self.review_at, self.campaign_at = mails // 4, mails // 2
        self.reviews = 0
        self._engine, self._clock, self._luck = engine, clock, random.Random(seed)
        self._stream = generated_mail(seed, self.campaign_at)
        self._unlabelled: dict[int, bool] = {}  # the truth, by fingerprint, for the reviewer
        regime = Regime(delay=100, random_delay=True, seed=seed)
        self.waiting = LabelQueue[str](regime)
        self.history = History(engine.filter, regime, engine.ledger.settings.ham_cost)
        self.report = engine.report()  # replaced whole, so /metrics may read it at any time
        self.latest: deque[tuple[Example, Served]] = deque(maxlen=LATEST)

    @property
    def finished(self) -> bool:
        """Whether every mail has been scored and labelled."""
        return self.history.mails == self.mails

    def start_in_words(self) -> str:
        """How far the start has come."""
        if self.history.mails + BATCH <= self.review_at:
            return "Only spam is reported so far" + ": on probation" * bool(self.report.probation)
        return f"{self.review_at:,} mails had only reports; then {self.reviews} were reviewed."

    def step(self) -> None:
        """Score one batch, then hand over the labels that are due."""
        examples = list(islice(self._stream, min(BATCH, self.mails - self.history.mails)))
        emails = [Email(example.name, read_mail(example.mail)) for example in examples]
        truths = [bool(example.label) for example in examples]
        served = [verdict.served for verdict in self._engine.score(emails)]
        self.latest.extend(zip(examples, served, strict=True))
        self.history.record(served, truths)
        if self.report.untrained:
            self.history.untrained += len(served)
        due, is_start = [], self.history.mails <= self.review_at
        for email, is_spam in zip(emails, truths, strict=True):
            if not is_start:
                due += self.waiting.step(email.id, is_spam)
            elif is_spam and self._luck.random() < REPORTED:
                due.append((email.id, True))
            else:
                self._unlabelled[email.mail.fingerprint] = is_spam
        if self.finished:
            due += self.waiting.drain()
        self._clock.now += MAIL_SECONDS * len(emails)
        self._engine.label([Feedback(label, mail_id) for mail_id, label in due])
        self._engine.sync()
        self.history.labels += len(due)
        if is_start and self.history.mails + BATCH > self.review_at:
            self._review()
        self.report = self._engine.report()
        self.history.silent_lessons = self.report.silent_lessons

    def _review(self) -> None:
        engine, unlabelled = self._engine, self._unlabelled
        while engine.filter.probation:
            with current_fold(engine.journal) as fold:
                if not (items := review_queue(fold, REVIEWS)):
                    return
            for mail, drawn, _ in items:
                engine.journal.append(
                    answer_entries(mail, drawn, unlabelled[mail.summary.fingerprint])
                )
            engine.sync()
            self.reviews += len(items)
            self.history.labels += len(items)
