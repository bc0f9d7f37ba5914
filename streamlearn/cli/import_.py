"""`streamlearn import`."""

from pathlib import Path

import click

from streamlearn.cli.service_options import Service, service_options
from streamlearn.printable import printable


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@service_options()
def import_(service: Service, file: Path) -> None:
    """Make every worker take the model in FILE, which `export` or `train` wrote.

    The counts and the settings stay, thresholds included. A plain `rollback` undoes it. The service
    need not have run yet.
    """
    from streamlearn.admin.backup import import_model
    from streamlearn.filter import SpamFilter

    model = SpamFilter.load(file)
    import_model(service.journal(create=True), model)
    click.echo(
        f"Imported the model with digest {model.digest()}, which has learned {model.learned:,} "
        "labels. Each worker takes it as it reads the journal."
    )
    if model.encoding:
        click.echo(f"Each worker needs its encoder, {printable(model.encoding.id.source)}.")
    if model.learner:
        click.echo(f"Its learner, {model.learner}, is now the live model.")
