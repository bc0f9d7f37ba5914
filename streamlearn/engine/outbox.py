"""Holds the receipts of served mail until the journal has them, so that no verdict has to wait."""

import secrets
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count, groupby
from operator import itemgetter
from threading import Lock
from typing import TYPE_CHECKING

from streamlearn.engine.encoding import Encoder
from streamlearn.engine.receipts import (
    TRAINING_EPOCH,
    PendingMail,
    blocks_of,
    label_entry,
    served_mail,
    training_mail,
)
from streamlearn.engine.records import Email, Feedback
from streamlearn.journal.base import Journal
from streamlearn.journal.codec import batches, decode_record, encode_record, encode_records
from streamlearn.journal.entries import Block, Entry, Gap, Invalid, Origin
from streamlearn.journal.settings import Settings

if TYPE_CHECKING:  # `label` must not wait for numba
    from streamlearn.engine.live_model import Scores
    from streamlearn.mailboxes import Example

MAX_UNSENT = 10_000  # mails, of a few KB each


class Outbox:
    """Numbers an engine's deliveries, and writes them and its labels to the journal in order."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._writer = journal, uuid.uuid4().hex
        self.source = f"local/{secrets.token_hex(8)}"  # which spells its own key
        self._numbers, self._training_numbers, self._sequences = count(), count(), count()
        self._unsent: list[tuple[int, PendingMail]] = []  # each with its epoch
        self._dropped = 0
        self._notes: list[Entry] = []
        self._records: deque[bytes] = deque()  # encoded, but not known to have arrived
        self._adding, self._sending = Lock(), Lock()

    def add(self, emails: Sequence[Email], scores: "Scores") -> list[int]:
        """Queue the receipts of these mails, and give the numbers of their deliveries.

        Receipts that do not fit are dropped, and counted as a gap.
        """
        with self._adding:
            mails = [
                served_mail(next(self._numbers), email.id, email, served)
                for email, served in zip(emails, scores.served, strict=True)
            ]
            read = [m for m, e in zip(mails, emails, strict=True) if e.not_understood is None]
            kept = read[: MAX_UNSENT - len(self._unsent)]
            self._unsent += [(scores.epoch, mail) for mail in kept]
            self._dropped += len(read) - len(kept)
        for _ in range(len(mails) - len(read)):
            self.note(Invalid("not understood"))
        return [mail.summary.number for mail in mails]

    def note(self, entry: Entry) -> None:
        """Queue a small entry to follow the receipts so far. One that does not fit is dropped."""
        with self._adding:
            if len(self._notes) < MAX_UNSENT:
                self._notes.append(entry)

    def send_receipts(self) -> None:
        """Write the queued receipts. After a failure, the next call sends the same again."""
        with self._sending:
            self._send_records()
            with self._adding:
                unsent, self._unsent = self._unsent, []
                dropped, self._dropped = self._dropped, 0
                notes, self._notes = self._notes, []
            entries: list[Entry] = [Gap("receipts", dropped)] if dropped else []
            for epoch, some in groupby(unsent, itemgetter(0)):
                entries += blocks_of(self.source, epoch, [mail for _, mail in some])
            for batch in batches(entries + notes):
                origin = Origin(self._writer, next(self._sequences))
                self._records.append(encode_record([origin, *batch]))
            self._send_records()

    def send_labels(self, feedback: Sequence[Feedback]) -> list[int]:
        """Write at least one label, after all queued receipts, and give its records' offsets.

        A label that fails is not sent again.
        """
        labels = [label_entry(one) for one in feedback]
        self.send_receipts()
        with self._sending:
            training = [
                training_mail(next(self._training_numbers), one.mail, one.user or one.owner)
                for one in feedback
                if one.mail
            ]
            blocks = blocks_of(f"training/{self._writer}", TRAINING_EPOCH, training)
            return list(map(self._journal.log.append, encode_records([*blocks, *labels])))

    def unsent(self) -> int:
        """How many served mails the journal may know nothing of."""
        entries = [entry for record in list(self._records) for entry in decode_record(0, record)]
        mails = sum(len(entry.mails) for entry in entries if isinstance(entry, Block))
        gaps = sum(entry.count for entry in entries if isinstance(entry, Gap))
        return mails + gaps + len(self._unsent) + self._dropped

    def _send_records(self) -> None:
        while self._records:
            self._journal.log.append(self._records[0])
            self._records.popleft()


def send_training(
    journal: Journal,
    examples: Iterable["Example"],
    owner_of: Callable[["Example"], str | None] = lambda example: None,
    settings: Settings | None = None,
) -> None:
    """Write labelled mail to a journal from outside its engines, which then learn it in order.

    If the `settings` name an encoder, the mail gets its vectors here.
    """
    from streamlearn.mailboxes.batches import read_batches

    outbox, encoder = Outbox(journal), Encoder(lambda: settings or Settings())
    for batch, mails in read_batches(examples):
        pairs = zip(batch, mails, strict=True)
        labels = [Feedback(bool(one.label), mail=mail, owner=owner_of(one)) for one, mail in pairs]
        outbox.send_labels(encoder.encode(labels)[0])
