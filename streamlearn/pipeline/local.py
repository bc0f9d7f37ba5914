"""The three stages connected in one process, with no broker."""

from collections.abc import Sequence
from typing import NamedTuple

from streamlearn.filter import Served
from streamlearn.pipeline.database import open_database
from streamlearn.pipeline.fold import Fold
from streamlearn.pipeline.journal import Block, Entry, Epoch
from streamlearn.pipeline.report import Report, report_of
from streamlearn.pipeline.score import Output, note_feedback, score_emails
from streamlearn.pipeline.settings import Settings

KeyAndValue = tuple[bytes | None, bytes | None]


class LocalRecord(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


class LocalPipeline:
    """Takes the records that the topics would carry, and folds each batch at once.

    >>> pipeline = LocalPipeline()
    >>> [served.verdict for served in pipeline.emails([(b"m1", b"Subject: Win\\n\\nA prize")])]
    ['unsure']
    >>> pipeline.feedback([(b"m1", b"spam")])
    >>> pipeline.report().mistakes
    {'ham_lost': 0, 'spam_missed': 1}
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.fold = Fold(open_database())
        self.now = 0.0  # in seconds; the caller moves it
        self._offsets = {"emails": 0, "feedback": 0}
        self._append([Epoch(settings or Settings())])

    def emails(self, batch: Sequence[KeyAndValue]) -> list[Served]:
        output, model, epoch = Output(), self.fold.learner.model, self.fold.ledger.epoch
        if batch:
            score_emails(self._records("emails", batch), model, epoch, "auto", output)
        self._append(output.entries)
        blocks = [entry for entry in output.entries if isinstance(entry, Block)]
        return [receipt.served for block in blocks for receipt in block.receipts if receipt.served]

    def feedback(self, batch: Sequence[KeyAndValue]) -> None:
        output = Output()
        if batch:
            note_feedback(self._records("feedback", batch), self.fold.ledger.epoch, output)
        self._append(output.entries)

    def report(self) -> Report:
        return report_of(self.fold)

    def _records(self, topic: str, batch: Sequence[KeyAndValue]) -> list[LocalRecord]:
        first = self._offsets[topic]
        self._offsets[topic] += len(batch)
        return [LocalRecord(topic, 0, offset, *pair) for offset, pair in enumerate(batch, first)]

    def _append(self, entries: list[Entry]) -> None:
        self.fold.apply(self.fold.ledger.offset, int(self.now * 1000), entries)


def warm_up() -> None:
    """Load or compile the kernels now, so that the first mail does not wait for that."""
    pipeline = LocalPipeline()
    html = "Content-Type: text/html; charset=utf-8\nFrom: a@example.com\n\n<p>Grüße &amp; 你好"
    pipeline.emails([(b"1", b"Subject: plain\n\ntext"), (b"2", html.encode())])
    pipeline.feedback([(b"1", b"ham"), (b"2", b"spam"), (b"2", b"ham")])
