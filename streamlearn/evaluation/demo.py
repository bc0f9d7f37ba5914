"""The demo's run: generated mail and late labels through the stages that the service runs."""

from collections import deque
from itertools import islice
from typing import cast

from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.history import History
from streamlearn.evaluation.sources import Example
from streamlearn.filter import Served
from streamlearn.pipeline.local import LocalPipeline

BATCH = 20
LATEST = 12


class Demo:
    """A stream of `mails` generated mails. A new campaign of spam begins halfway."""

    def __init__(self, mails: int, seed: int) -> None:
        self.mails = mails
        self.campaign_at = mails // 2
        self._pipeline = LocalPipeline()
        self._stream = generated_mail(seed, self.campaign_at)
        regime = Regime(delay=100, random_delay=True, seed=seed)
        self.waiting = LabelQueue[bytes](regime)
        self.history = History(self._pipeline.fold.learner.model, regime)
        self.report = self._pipeline.report()  # replaced whole, so /metrics may read it at any time
        self.latest: deque[tuple[Example, Served]] = deque(maxlen=LATEST)

    @property
    def finished(self) -> bool:
        return self.history.mails == self.mails

    def step(self) -> None:
        """Score one batch, then hand over the labels that are due."""
        examples = list(islice(self._stream, min(BATCH, self.mails - self.history.mails)))
        records = [(example.name.encode(), cast(bytes, example.mail)) for example in examples]
        truths = [bool(example.label) for example in examples]
        served = self._pipeline.emails(records)
        self.latest.extend(zip(examples, served, strict=True))
        self.history.record(served, truths)
        if self.report.untrained:
            self.history.untrained += len(served)
        due = []
        for (key, _), is_spam in zip(records, truths, strict=True):
            due += self.waiting.step(key, is_spam)
        if self.finished:
            due += self.waiting.drain()
        self._pipeline.feedback([(key, b"spam" if label else b"ham") for key, label in due])
        self.history.labels += len(due)
        self.report = self._pipeline.report()
