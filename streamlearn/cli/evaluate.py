"""`streamlearn evaluate`: measure the filter on labelled mail."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.encoder_option import encoder_options
from streamlearn.cli.feedback_options import feedback_options, silence_option
from streamlearn.cli.model_options import model_options
from streamlearn.cli.options import option
from streamlearn.cli.outputs import OUTPUT_FILE, REPORT, SCORES, output_file
from streamlearn.cli.progress import compile_once, progress
from streamlearn.cli.source_options import SourceCommand, source_options
from streamlearn.cli.threshold_options import ham_cost_option, threshold_options
from streamlearn.errors import StreamlearnError
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.evaluation.feedback import Regime
    from streamlearn.mailboxes import LabelledMail


@click.command(cls=SourceCommand)
@source_options
@feedback_options()
@silence_option
@threshold_options
@ham_cost_option
@model_options
@encoder_options
@option("--scores", type=OUTPUT_FILE, help="Write each mail's verdict here, as a line of JSON.")
@option("--report", type=OUTPUT_FILE, help="Write an HTML page of plots here.")
@option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(
    examples: LabelledMail,
    regime: Regime,
    silence: int | None,
    thresholds: dict[str, Any],
    ham_cost: float | None,
    models: dict[str, Any],
    encoder: dict[str, Any],
    scores: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Measure the filter on your own labelled mail.

    A new filter meets the mail in order, and scores each one before it may learn its label.
    The figures are against the true labels of all mails, even where the options below keep
    labels from the filter or flip them.
    """
    import msgspec

    from streamlearn.evaluation.figures import figures_of
    from streamlearn.evaluation.offline import run_offline
    from streamlearn.evaluation.summary import as_text
    from streamlearn.filter import SpamFilter
    from streamlearn.filter.regret import HAM_COST

    if scores and report and scores.resolve() == report.resolve():
        raise StreamlearnError(f"--scores and --report both name {report}")
    compile_once()
    model = SpamFilter(**thresholds, **models, **encoder)
    model.ignore(examples.ignored_headers, examples.ignored_texts)
    with output_file(scores, SCORES) as lines, output_file(report, REPORT) as page:
        with progress(examples, "Evaluating") as mails:
            write = lines.write if lines else None
            history = run_offline(model, mails, regime, write, ham_cost or HAM_COST, silence)
        figures = figures_of(history)
        if page:
            from streamlearn.evaluation.report import report_html

            page.write(report_html(history, figures, _title()))
    click.echo(msgspec.json.format(msgspec.json.encode(figures)) if as_json else as_text(figures))


def _title() -> str:
    """The names of the sources, without the folders above them: a report gets passed around."""
    given = click.get_current_context().params
    paths = filter(None, [given["source"], *given["spam"], *given["ham"]])
    return printable(", ".join("/".join(path.parts[-2:]) for path in paths))
