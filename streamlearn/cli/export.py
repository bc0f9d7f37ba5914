"""`streamlearn export`."""

from pathlib import Path

import click

from streamlearn.cli.service_options import Service, service_options
from streamlearn.journal.log import JOURNAL_FILE


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE even if it has learned more.")
@service_options()
def export(service: Service, file: Path, force: bool) -> None:
    """Write the service's model to FILE, for `import`, `classify` or `SpamFilter.load`.

    A FILE that has learned more is replaced only if it is an earlier export of this same service.
    Here --state-dir may also be the folder of a worker whose Kafka is lost.
    """
    from streamlearn.admin.backup import export_from_folder, export_from_journal

    if service.folder and not (service.folder / JOURNAL_FILE).exists():
        exported = export_from_folder(service.folder)
    else:
        exported = export_from_journal(service.journal())
    exported.save(file, force)
    click.echo(f"Wrote the model with digest {exported.model.digest()} to {file}")
    if exported.left_out:
        click.echo(f"It is the built-in filter: no model file holds {exported.left_out}.", err=True)
