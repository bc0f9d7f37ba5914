"""Turns a batch of input records into all that its transaction must write."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
from streamlearn.kafka.routing import Route, Routed, verdict_headers
from streamlearn.kafka.unpacking import Unreadable

# The time that an encoder gets for one batch. The rest of its records go without vectors.
MAIL_SECONDS, TRAINING_SECONDS = 0.5, 15


@dataclass
class Output:
    """What one batch must write, all of it or none. Records are as `ValueReader` gives them."""

    verdicts: list[tuple[int, bytes, bytes]] = field(default_factory=list)  # partition, key, value
    dead_letters: list[tuple[bytes, bytes]] = field(default_factory=list)  # key and value
    entries: list[Entry] = field(default_factory=list)
    # By the route's topic and the input's partition
    routed: dict[tuple[str, int], list[Routed]] = field(default_factory=lambda: defaultdict(list))
    began: float = field(default_factory=time.monotonic)

    def add_emails(
        self, records: Sequence[Any], engine: Engine, routes: Mapping[str, Route] = {}
    ) -> None:
        """Add a verdict and a receipt for each of one partition's email records, and route it."""
        source, mails = _source(records[0]), []
        emails = [record.value.email if routes else record.value for record in records]
        emails, unencoded = engine.encoder.encode(emails, self._left_of(MAIL_SECONDS))
        self.entries += unencoded
        scores = engine.score_only(emails)
        for record, email, served in zip(records, emails, scores.served, strict=True):
            name = email.id_given(record.key)
            delivery = f"{source}/{record.offset}"
            verdict = verdict_json(name, delivery, served, scores.voters, scores.epoch)
            self.verdicts.append((record.partition, name.encode(), verdict))
            if email.not_understood is not None:
                self._reject("not understood", record, email.problem, email.not_understood)
            else:
                mails.append(served_mail(record.offset, name, email, served))
                if email.problem:
                    self._reject("emails", record, email.problem)
            if route := routes.get(served.verdict):
                _, key, value, headers, size = record.value
                if size > route.room:
                    problem = f"its {size:,} bytes are too many for the topic {route.topic}"
                    self._reject("not routed", record, problem)
                else:
                    headers = headers + verdict_headers(served, delivery)
                    self.routed[route.topic, record.partition].append((key, value, headers))
        self.entries += blocks_of(source, scores.epoch, mails)

    def add_feedback(self, records: Sequence[Any], engine: Engine) -> None:
        """Add an entry for each of one partition's feedback records."""
        labels, training = [], []
        for record in records:
            if isinstance(feedback := record.value, Unreadable):
                self._reject("feedback", record, *feedback)
                continue
            if feedback.mail:
                [feedback], _ = engine.encoder.encode([feedback], self._left_of(TRAINING_SECONDS))
            try:
                labels.append(label_entry(feedback.with_key(record.key)))
            except ValueError as error:
                self._reject("feedback", record, str(error))
            if mail := feedback.mail:
                owner = feedback.user or feedback.owner
                training.append(training_mail(record.offset, mail, owner))
        self.entries += blocks_of(_source(records[0]), TRAINING_EPOCH, training)
        self.entries += labels

    def _left_of(self, seconds: float) -> float:
        return self.began + seconds - time.monotonic()

    def _reject(self, kind: str, record: Any, problem: str, keys: Sequence[str] = ()) -> None:
        letter = dead_letter_json(record.topic, record.partition, record.offset, problem, keys)
        # A compacted topic refuses a record that has no key.
        self.dead_letters.append((f"{_source(record)}/{record.offset}".encode(), letter))
        self.entries.append(Invalid(kind))


def _source(record: Any) -> str:
    return f"{record.topic}/{record.partition}"
