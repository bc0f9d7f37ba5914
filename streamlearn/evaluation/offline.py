"""Run a filter over labelled mail as if the mail were arriving now."""

from collections.abc import Callable, Iterable

from streamlearn.evaluation.batches import read_batches
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.evaluation.history import History
from streamlearn.evaluation.sources import Example
from streamlearn.filter import Receipt, SpamFilter
from streamlearn.pipeline.ids import clean_id
from streamlearn.pipeline.verdicts import verdict_json


def run_offline(
    model: SpamFilter,
    examples: Iterable[Example],
    regime: Regime,
    write_verdict: Callable[[bytes], object] | None = None,
) -> History:
    """Score each mail, and only then let the labels that are due reach the model.

    A label belongs to the mail at its position, so copies and shared ids need no care.
    """
    history = History(model, regime)
    queue = LabelQueue[Receipt](regime)
    needs_verdicts = regime.needs_verdicts
    for batch, mails in read_batches(examples):
        for example, mail in zip(batch, mails, strict=True):
            receipt, is_spam = model.serve(mail), bool(example.label)
            history.record(receipt.served, is_spam)
            history.unparsed += mail.refused is not None
            if write_verdict:
                write_verdict(verdict_line(model, example.name, receipt))
            blocked = None
            if needs_verdicts and not model.untrained:
                blocked = receipt.served.verdict == "spam"
            for earlier, label in queue.step(receipt, is_spam, blocked):
                model.learn(earlier, label)
                history.labels += 1
    for earlier, label in queue.drain():
        model.learn(earlier, label)
        history.labels += 1
    return history


def verdict_line(model: SpamFilter, name: str, receipt: Receipt) -> bytes:
    """A line in the service's verdict format. Its `delivery` says where on disk the mail is."""
    place = name.encode(errors="backslashreplace").decode()  # a file name need not be UTF-8
    mail_id = clean_id(receipt.mail.message_id) or place
    voters = model.expert_names + model.shadow_names
    return verdict_json(mail_id, place, receipt.served, voters) + b"\n"
