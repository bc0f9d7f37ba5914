"""`streamlearn backup`."""

from pathlib import Path

import click

from streamlearn.cli.options import option
from streamlearn.cli.service_options import Service


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="streamlearn-state",
    help="The state folder of a server that uses no Kafka, running or not.",
)
def backup(folder: Path, state_dir: Path) -> None:
    """Copy all that an embedded server knows to FOLDER, as of one moment.

    To restore it, start the server on a copy of FOLDER. It holds mail text. An earlier backup of
    the same server is replaced, once the new one is verified.
    """
    from streamlearn.admin.backup import copy_journal
    from streamlearn.journal.sqlite_journal import SqliteJournal

    journal = Service(state_dir, None).journal()
    assert isinstance(journal, SqliteJournal)
    copy_journal(journal, folder)
    click.echo(f"Wrote a backup to {folder}")
