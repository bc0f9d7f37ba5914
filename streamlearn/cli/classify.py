"""`streamlearn classify`: score mail with a model file."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any, cast

import click

from streamlearn.cli.encoder_option import encoder_options
from streamlearn.cli.ignore_options import ignore_header_option, ignore_text_option
from streamlearn.cli.options import option
from streamlearn.cli.progress import compile_once
from streamlearn.cli.threshold_options import threshold_options
from streamlearn.cli.train import model_option
from streamlearn.errors import StreamlearnError
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.filter import Receipt, SpamFilter
    from streamlearn.mailboxes import Example

EXIT_CODES = {"spam": 0, "ham": 1, "unsure": 2}


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, allow_dash=True))
@model_option
@threshold_options
@encoder_options
@ignore_header_option
@ignore_text_option
# Only a flag: a setting meant for `train` must not let a spammer choose what is scored.
@click.option("--attached", is_flag=True, help="Score the mail attached to a forwarded report.")
@option("--explain", is_flag=True, help="Show the words and headers that weighed most.")
@option("--json", "as_json", is_flag=True, help="Print each verdict as a line of JSON.")
def classify(
    paths: tuple[str, ...],
    model: Path,
    thresholds: dict[str, float],
    encoder: dict[str, Any],
    ignored_headers: tuple[str, ...],
    ignored_texts: tuple[str, ...],
    attached: bool,
    explain: bool,
    as_json: bool,
) -> int:
    """Score mail with a model file: one line of verdict, score and name for each mail.

    A path is a mail, an mbox, a Maildir or a folder. Without any, or as -, standard input is one
    mail.

    The exit code is 0 for spam, 1 for ham, 2 for unsure and 3 for an error. Several mails whose
    verdicts differ give 2.
    """
    if not model.exists():
        raise StreamlearnError(f"there is no model at {model}: make one with `streamlearn train`")
    from streamlearn.filter import SpamFilter

    spam_filter = SpamFilter.load(model, **thresholds, **encoder, shadows=None)
    spam_filter.ignore(ignored_headers, ignored_texts)
    compile_once()
    if spam_filter.untrained:
        click.echo(f"Every verdict is unsure: {spam_filter.untrained}.", err=True)
    show = _as_json if as_json else _as_text
    verdicts: set[str] = set()
    for batch in _scored(spam_filter, _examples(paths or ("-",)), attached):
        verdicts.update(receipt.served.verdict for _, receipt in batch)
        click.echo("\n".join(show(spam_filter, *named, explain) for named in batch))
    if not verdicts:
        raise StreamlearnError("there is no mail to classify")
    return EXIT_CODES[verdicts.pop() if len(verdicts) == 1 else "unsure"]


def _examples(paths: tuple[str, ...]) -> Iterator[Example]:
    from streamlearn.mailboxes import Example, mailbox
    from streamlearn.mailboxes.files import one_mail

    for path in paths:
        if path != "-":
            yield from mailbox(Path(path))
        elif not sys.stdin or sys.stdin.isatty() or not (raw := sys.stdin.buffer.read()):
            raise StreamlearnError("name a mail or a mailbox, or pass a mail on standard input")
        else:
            yield Example(one_mail("standard input", raw), None, "-")


def _scored(
    model: SpamFilter, examples: Iterator[Example], attached: bool
) -> Iterator[list[tuple[str, Receipt]]]:
    """Each mail's name and receipt, a batch at a time."""
    from streamlearn.filter import Receipt
    from streamlearn.mailboxes.attached import unwrapped, with_originals
    from streamlearn.mailboxes.batches import read_batches

    if attached:
        examples = with_originals(examples, attached=True)
    for batch, mails in read_batches(examples, model.ignored_headers):
        mails, named = list(map(model.read, mails)), []
        for example, mail, served in zip(batch, mails, model.serve_many(mails), strict=True):
            receipt = Receipt(mail, served)
            if (original := unwrapped(cast(bytes, example.mail))) is not example.mail:
                # A spammer can put a pitch in a forged wrapper, around an innocent mail.
                inner = model.serve(original)
                if inner.served.verdict == "spam" or served.verdict != "spam":
                    receipt = inner
            named.append((example.name, receipt))
        yield named


def _as_text(model: SpamFilter, name: str, receipt: Receipt, explain: bool) -> str:
    line = f"{receipt.served.verdict}\t{receipt.served.score:.6f}\t{printable(name)}"
    return f"{line}\n{indent(model.debug_one(receipt.mail), '    ')}" if explain else line


def _as_json(model: SpamFilter, name: str, receipt: Receipt, explain: bool) -> str:
    import msgspec

    from streamlearn.evaluation.offline import verdict_line

    verdict = json.loads(verdict_line(model, name, receipt))
    if explain:
        verdict["explanation"] = msgspec.to_builtins(model.explain(receipt.mail))
    return json.dumps(verdict)  # all in ASCII, so that no mail can drive a terminal
