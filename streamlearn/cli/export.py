"""`streamlearn export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamlearn.cli.kafka_options import kafka_options

if TYPE_CHECKING:
    from streamlearn.service.cluster import Cluster


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@kafka_options()
def export(cluster: "Cluster", file: Path) -> None:
    """Write the service's model to FILE, for `classify` or `SpamFilter.load`."""
    from streamlearn.service.rollback import current_model

    model = current_model(cluster)
    model.save(file)
    click.echo(f"Wrote the model with digest {model.digest()} to {file}")
