"""Run a filter over labelled mail as if the mail were arriving now."""

from collections.abc import Callable, Iterable

from streamlearn.engine.verdicts import verdict_json
from streamlearn.evaluation.feedback import SILENCE, LabelQueue, Regime
from streamlearn.evaluation.history import History
from streamlearn.filter import Receipt, Served, SpamFilter
from streamlearn.filter.regret import HAM_COST
from streamlearn.journal.ids import clean_id
from streamlearn.mail import Mail
from streamlearn.mailboxes import Example
from streamlearn.mailboxes.batches import read_batches
from streamlearn.models.experience import UNTRAINED


def run_offline(
    model: SpamFilter,
    examples: Iterable[Example],
    regime: Regime,
    write_verdict: Callable[[bytes], object] | None = None,
    ham_cost: float = HAM_COST,
    silence: int | None = SILENCE,
) -> History:
    """Score each mail, and only then let the labels that are due reach the model.

    A label belongs to the mail at its position, so copies and shared ids need no care.
    A mail that has no label after `silence` more mails is learned as unlabelled.

    Examples
    --------
    >>> from itertools import islice
    >>> from streamlearn.evaluation.figures import figures_of
    >>> from streamlearn.evaluation.generator import generated_mail
    >>> history = run_offline(SpamFilter(), islice(generated_mail(), 300), Regime(delay=10))
    >>> figures = figures_of(history)
    >>> figures.mails, figures.score_mistakes < 50
    (300, True)
    """
    own = model.scoreboard.standings.tally
    is_whole = regime.is_perfect and not any(own.mails)  # so it will hold just what the run needs
    history = History(model, regime, ham_cost, own if is_whole else None)
    queue = LabelQueue[Receipt](regime, silence)
    for batch, mails in read_batches(examples, model.ignored_headers):
        served = _run_batch(history, queue, mails, [bool(example.label) for example in batch])
        if write_verdict:
            for example, receipt in zip(batch, map(Receipt, mails, served), strict=True):
                write_verdict(verdict_line(model, example.name, receipt))
    for earlier, label in queue.drain():
        model.learn(earlier, label, sampled=not regime.needs_verdicts)
    history.labels = queue.labels
    return history


def _run_batch(
    history: History, queue: LabelQueue[Receipt], mails: list[Mail], truths: list[bool]
) -> list[Served]:
    model, frozen = history.model, history.earlier_model()
    if history.regime.is_perfect:
        was_untrained = model.untrained
        served, earlier_blocks = model.serve_beside(frozen, mails, truths)
        queue.labels += len(mails)
        if was_untrained:
            history.untrained += sum(one.reason in UNTRAINED for one in served)
    else:
        served = _with_feedback(history, queue, mails, truths)
        earlier_blocks = model.blocks(mails, frozen) if frozen else []
    history.record(served, truths, earlier_blocks)
    history.unparsed += len([mail for mail in mails if mail.refused])
    return served


def _with_feedback(
    history: History, queue: LabelQueue[Receipt], mails: list[Mail], truths: list[bool]
) -> list[Served]:
    """Serve each mail, and then teach the labels and the silence that have fallen due."""
    model, served = history.model, []
    for mail, is_spam in zip(mails, truths, strict=True):
        served.append((receipt := model.serve(mail)).served)
        untrained = model.untrained is not None
        history.untrained += untrained
        blocked = None if untrained or model.probation else receipt.served.verdict == "spam"
        for earlier, label in queue.step(receipt, is_spam, blocked):
            model.learn(earlier, label, sampled=not history.regime.needs_verdicts)
        if queue.silent:
            history.silent_lessons += model.teach_unlabelled([queue.silent.mail])
    return served


def verdict_line(model: SpamFilter, name: str, receipt: Receipt) -> bytes:
    """Format a verdict as the service does, with the mail's place on disk as `delivery`."""
    place = name.encode(errors="backslashreplace").decode()  # a file name need not be UTF-8
    mail_id = clean_id(receipt.mail.message_id) or place
    return verdict_json(mail_id, place, receipt.served, model.ensemble.lineup.names) + b"\n"
