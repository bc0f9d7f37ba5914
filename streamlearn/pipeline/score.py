"""The score stage: a batch of input records becomes verdicts and journal entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamlearn.filter import SpamFilter
from streamlearn.mail import Mail
from streamlearn.pipeline.ids import IdSource, key_of, partition_key
from streamlearn.pipeline.journal import Block, Entry, Invalid, Receipt, pack_excerpts
from streamlearn.pipeline.records import Record, read_emails, read_feedback
from streamlearn.pipeline.verdicts import dead_letter_json, verdict_json

# More mails to a block compress better; fewer are quicker to unpack for one label.
BLOCK_MAILS = 16


@dataclass
class Output:
    """What one batch must write, all of it or none."""

    verdicts: list[tuple[int, bytes, bytes]] = field(default_factory=list)  # partition, key, value
    dead_letters: list[bytes] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)

    def reject(self, kind: str, record: Record, problem: str) -> None:
        letter = dead_letter_json(record.topic, record.partition, record.offset, problem)
        self.dead_letters.append(letter)
        self.entries.append(Invalid(kind))


def _blocks(
    record: Record, epoch: int, receipts: list[Receipt], mails: list[Mail]
) -> Iterator[Block]:
    partition = partition_key(record.topic, record.partition)
    for start in range(0, len(mails), BLOCK_MAILS):
        some = slice(start, start + BLOCK_MAILS)
        excerpts = pack_excerpts([mail.excerpt for mail in mails[some]])
        yield Block(partition, epoch, receipts[some], excerpts)


def score_emails(
    records: Sequence[Record], model: SpamFilter, epoch: int, id_source: IdSource, output: Output
) -> None:
    """Add a verdict and a receipt for each of one partition's email records."""
    emails = read_emails([(record.key, record.value) for record in records], id_source)
    mails = [email.mail for email in emails]
    voters = model.expert_names + model.shadow_names
    receipts = []
    for record, (name, mail, problem), served in zip(
        records, emails, model.serve_many([mail.excerpt for mail in mails]), strict=True
    ):
        delivery = f"{record.topic}/{record.partition}/{record.offset}"
        verdict = verdict_json(name, delivery, served, voters, epoch)
        output.verdicts.append((record.partition, name.encode(), verdict))
        receipts.append(
            Receipt(key_of(name), mail.fingerprint, record.offset, served, mail.refused)
        )
        if problem:
            output.reject("emails", record, problem)
    output.entries += _blocks(records[0], epoch, receipts, mails)


def note_feedback(records: Sequence[Record], epoch: int, output: Output) -> None:
    """Add an entry for each of one partition's feedback records."""
    labels, receipts, lessons = [], [], []
    for record in records:
        try:
            label, lesson = read_feedback(record.key, record.value)
        except ValueError as error:
            output.reject("feedback", record, str(error))
            continue
        labels.append(label)
        if lesson is not None:
            receipts.append(Receipt(label.key, lesson.fingerprint, record.offset, None, None))
            lessons.append(lesson)
    output.entries += _blocks(records[0], epoch, receipts, lessons)
    output.entries += labels
