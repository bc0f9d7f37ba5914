"""Turns a batch of input records into all that its transaction must write."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from streamlearn.engine.engine import Engine
from streamlearn.engine.receipts import (
    TRAINING_EPOCH,
    blocks_of,
    label_entry,
    served_mail,
    training_mail,
)
from streamlearn.engine.verdicts import dead_letter_json, verdict_json
from streamlearn.journal.entries import Entry, Invalid


@dataclass
class Output:
    """What one batch must write, all of it or none. Records are as `ValueReader` gives them."""

    verdicts: list[tuple[int, bytes, bytes]] = field(default_factory=list)  # partition, key, value
    dead_letters: list[tuple[bytes, bytes]] = field(default_factory=list)  # key and value
    entries: list[Entry] = field(default_factory=list)

    def add_emails(self, records: Sequence[Any], engine: Engine) -> None:
        """Add a verdict and a receipt for each of one partition's email records."""
        source, mails = _source(records[0]), []
        scores = engine.score_only([record.value for record in records])
        for record, served in zip(records, scores.served, strict=True):
            email = record.value
            name = email.id_given(record.key)
            delivery = f"{source}/{record.offset}"
            verdict = verdict_json(name, delivery, served, scores.voters, scores.epoch)
            self.verdicts.append((record.partition, name.encode(), verdict))
            mails.append(served_mail(record.offset, name, email, served))
            if email.problem:
                self._reject("emails", record, email.problem)
        self.entries += blocks_of(source, scores.epoch, mails)

    def add_feedback(self, records: Sequence[Any]) -> None:
        """Add an entry for each of one partition's feedback records."""
        labels, training = [], []
        for record in records:
            if isinstance(feedback := record.value, str):
                self._reject("feedback", record, feedback)
                continue
            try:
                labels.append(label_entry(feedback.with_key(record.key)))
            except ValueError as error:
                self._reject("feedback", record, str(error))
            if mail := feedback.mail:
                owner = feedback.user or feedback.owner
                training.append(training_mail(record.offset, mail, owner))
        self.entries += blocks_of(_source(records[0]), TRAINING_EPOCH, training)
        self.entries += labels

    def _reject(self, kind: str, record: Any, problem: str) -> None:
        letter = dead_letter_json(record.topic, record.partition, record.offset, problem)
        # A compacted topic refuses a record that has no key.
        self.dead_letters.append((f"{_source(record)}/{record.offset}".encode(), letter))
        self.entries.append(Invalid(kind))


def _source(record: Any) -> str:
    return f"{record.topic}/{record.partition}"
