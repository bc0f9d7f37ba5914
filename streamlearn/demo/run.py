"""The demo's run: generated mail and late labels through an embedded engine."""

from collections import deque
from itertools import islice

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


class Demo:
    """A stream of `mails` generated mails. A new campaign of spam begins halfway."""

    def __init__(self, engine: Engine, mails: int, seed: int) -> None:
        self.mails = mails
        self.campaign_at = mails // 2
        self._engine = engine
        self._stream = generated_mail(seed, self.campaign_at)
        regime = Regime(delay=100, random_delay=True, seed=seed)
        self.waiting = LabelQueue[str](regime)
        self.history = History(engine.filter, regime, engine.ledger.settings.ham_cost)
        self.report = engine.report()  # replaced whole, so /metrics may read it at any time
        self.latest: deque[tuple[Example, Served]] = deque(maxlen=LATEST)

    @property
    def finished(self) -> bool:
        """Whether every mail has been scored and labelled."""
        return self.history.mails == self.mails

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
        due = []
        for email, is_spam in zip(emails, truths, strict=True):
            due += self.waiting.step(email.id, is_spam)
        if self.finished:
            due += self.waiting.drain()
        self._engine.label([Feedback(label, mail_id) for mail_id, label in due])
        self._engine.sync()
        self.history.labels += len(due)
        self.report = self._engine.report()
