"""`streamlearn train`: learn from labelled mail, into a model file or a running service."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.progress import progress
from streamlearn.cli.source_options import source_options
from streamlearn.cli.threshold_options import threshold_options
from streamlearn.errors import StreamlearnError
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.evaluation.sources import Example
    from streamlearn.service.cluster import Cluster

model_option = option(
    "--model",
    type=click.Path(dir_okay=False, path_type=Path),
    default="streamlearn.model",
    help="The model file.",
)


@click.command()
@source_options
@model_option
@option("--new", is_flag=True, help="Forget what the model file has learned so far.")
@threshold_options
@kafka_options(default_servers=None)
def train(
    examples: Iterable[Example],
    model: Path,
    new: bool,
    thresholds: dict[str, float],
    cluster: Cluster | None,
) -> None:
    """Learn from labelled mail, such as your Inbox and Junk folders.

    An existing model file goes on learning, and keeps any thresholds given here. With
    --bootstrap-servers the mail teaches a running service instead.
    """
    if cluster and _service_is_meant():
        _teach_service(examples, cluster)
    else:
        _train_file(examples, model, new, thresholds)


def _service_is_meant() -> bool:
    """Servers are named, and a model may be too. A flag beats a variable, and that the file."""
    source = click.get_current_context().get_parameter_source
    model, servers = (source(name) or 0 for name in ("model", "bootstrap_servers"))
    if model < servers:
        return False
    if model == servers:
        raise StreamlearnError("give either --model or --bootstrap-servers, as a flag")
    for name in "new", "spam_threshold", "ham_threshold":
        if source(name) == click.ParameterSource.COMMANDLINE:
            raise StreamlearnError(f"--{name.replace('_', '-')} is for a model file, not a service")
    return True


def _train_file(
    examples: Iterable[Example], path: Path, new: bool, thresholds: dict[str, float]
) -> None:
    from streamlearn.evaluation.training import train_file

    with progress(examples, "Training") as mails:
        model, taught, continued = train_file(path, mails, new, thresholds)
    click.echo(f"{'Updated' if continued else 'Wrote'} {printable(str(path))}: {_count(taught)}.")
    if model.untrained:
        click.echo(f"Every verdict will be unsure for now: {model.untrained}.", err=True)


def _teach_service(examples: Iterable[Example], cluster: Cluster) -> None:
    from streamlearn.service.publish import Publisher

    taught: Counter[bool] = Counter()
    with Publisher(cluster) as publisher, progress(examples, "Publishing") as mails:
        for example in mails:
            publisher.lesson(example.mail, bool(example.label))
            taught[bool(example.label)] += 1
    if not taught:
        raise StreamlearnError("there is no mail to learn from")
    click.echo(f"Published {_count(taught)} to the topic {cluster.feedback_topic}.")


def _count(taught: Counter[bool]) -> str:
    return f"{taught[True]:,} spam and {taught[False]:,} ham"
