"""`streamlearn train`: learn from labelled mail, into a model file or a running service."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.encoder_option import encoder_options
from streamlearn.cli.options import option, source_of
from streamlearn.cli.progress import compile_once, progress
from streamlearn.cli.service_options import Service, service_options
from streamlearn.cli.source_options import SourceCommand, for_service, source_options
from streamlearn.cli.threshold_options import threshold_options
from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.mailboxes import Example, LabelledMail

LONG_RUN = 500  # of one label; an online learner needs both kinds side by side

model_option = option(
    "--model",
    type=click.Path(dir_okay=False, path_type=Path),
    default="streamlearn.model",
    help="The model file.",
)


@click.command(cls=SourceCommand)
@source_options
@model_option
@option("--new", is_flag=True, help="Forget what the model file has learned so far.")
@threshold_options
@encoder_options
@service_options(default_servers=None)
def train(
    examples: LabelledMail,
    model: Path,
    new: bool,
    thresholds: dict[str, float],
    encoder: dict[str, Any],
    service: Service,
) -> None:
    """Learn from labelled mail, such as your Inbox and Junk folders.

    An existing model file goes on learning, and keeps its thresholds, encoder and what it ignores.
    With --bootstrap-servers or --state-dir the mail teaches a running service instead.
    """
    compile_once()
    tally = _Tally()
    with progress(examples, "Training") as mails:
        if any(service) and _service_is_meant():
            lessons = for_service(examples, tally.passing(mails))
            outcome = _teach_service(lessons, service, examples, encoder)
        else:
            outcome = _train_file(tally.passing(mails), model, new, thresholds | encoder, examples)
    click.echo(f"{outcome}: {tally.counts['spam']:,} spam and {tally.counts['ham']:,} ham.")
    if min(tally.counts.values()) == 0 and max(tally.counts.values()) >= LONG_RUN:
        click.echo("Spam and ham teach better together: give both in one call.", err=True)


def _service_is_meant() -> bool:
    """Choose between a model file and servers: a flag beats a variable, which beats the file."""
    model, servers = source_of("model"), min(map(source_of, ("bootstrap_servers", "state_dir")))
    if model < servers:
        return False
    if model == servers:
        raise StreamlearnError(
            "give either --model, or --bootstrap-servers or --state-dir, as a flag"
        )
    for name in "new", "spam_threshold", "ham_threshold", "caution", "max_ham_loss":
        if source_of(name) == click.ParameterSource.COMMANDLINE:
            raise StreamlearnError(f"--{name.replace('_', '-')} is for a model file, not a service")
    return True


def _train_file(
    examples: Iterable[Example],
    path: Path,
    new: bool,
    thresholds: dict[str, Any],
    source: LabelledMail,
) -> str:
    from streamlearn.filter.training import train_file

    model, continued = train_file(
        path, examples, new, thresholds, source.ignored_headers, source.ignored_texts
    )
    if model.untrained:
        click.echo(f"Every verdict will be unsure for now: {model.untrained}.", err=True)
    elif model.probation:
        click.echo(
            f"It blocks nothing yet: teach it {model.probation} more mails, with ham.", err=True
        )
    return f"{'Updated' if continued else 'Wrote'} {printable(str(path))}"


def _teach_service(
    examples: Iterable[Example], service: Service, source: LabelledMail, encoder: dict[str, Any]
) -> str:
    from streamlearn.admin.backup import change_settings
    from streamlearn.kafka.publish import Publisher
    from streamlearn.mailboxes.whole_mailboxes import listed

    if source.owners:
        click.echo(f"Owners, as `forget` will know them: {listed(source.owners)}.", err=True)
    if (cluster := service.cluster) is None:
        from streamlearn.engine.outbox import send_training

        journal = service.journal(create=True)
        send_training(journal, examples, source.owner_of, change_settings(journal, encoder))
        return f"Taught the server of {printable(str(service.folder))}"
    if encoder:  # the workers encode what is published
        change_settings(service.journal(create=True), encoder)
    with Publisher(cluster) as publisher:
        for example in examples:
            publisher.lesson(example.mail, bool(example.label), source.owner_of(example))
    return f"Published to the topic {cluster.feedback_topic}"


class _Tally:
    """Counts the labels of a stream."""

    def __init__(self) -> None:
        self.counts = {"spam": 0, "ham": 0}

    def passing(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            self.counts[LABEL_NAMES[bool(example.label)]] += 1
            yield example
