"""`streamlearn forget`."""

import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from streamlearn.cli.quantities import USER, utc
from streamlearn.cli.service_options import Service, service_options
from streamlearn.errors import StreamlearnError

if TYPE_CHECKING:
    from streamlearn.journal.settings import Settings

KAFKA_SEGMENT_SECONDS = 6 * 3600


def _what_remains(settings: "Settings", on_kafka: bool) -> Iterator[str]:
    now = time.time()
    journal_until = now + settings.journal_retention + on_kafka * KAFKA_SEGMENT_SECONDS
    snapshots_until = now + settings.rollback_horizon + 2 * settings.snapshot_interval
    yield "What remains, as long as the service keeps running:"
    yield f"  Until {utc(journal_until)}, their mail and name in the journal's old records."
    yield f"  Until {utc(snapshots_until)}, their name and preferences in older snapshots."
    yield (
        f"  Until {utc(now + settings.label_window)}, mail that had other recipients too, and "
        "their votes on it under a hash of their name."
    )
    yield (
        f"  Until {utc(now + settings.label_window)}, any mail of theirs that came only through "
        "`train` or a label, with no user's name. Nothing ties it to them, so it is not counted."
    )
    yield "  For good, that hash, and what the shared model has learned, which is hashed too."
    for model in filter(None, (settings.own_learner, *settings.own_added)):
        yield f"  Until a rollback rebuilds {model}, what it has kept, which may be plain text."
    inputs = ", and the input topics" if on_kafka else ""
    yield f"  Until you delete them, your backups and exported models{inputs}."


@click.command()
@click.argument("users", metavar="USER...", type=USER, nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do it without asking.")
@service_options()
def forget(service: Service, users: tuple[str, ...], yes: bool) -> None:
    """Erase these users' preferences and stored mail. No restore or rollback brings them back.

    Name each of a user's aliases too. It shows what it would erase, and asks. With no terminal and
    no --yes, it only shows.
    """
    from streamlearn.admin.inspection import current_fold
    from streamlearn.journal.entries import Forget
    from streamlearn.journal.release import require_upgraded
    from streamlearn.usernames import user_key

    journal = service.journal()
    with current_fold(journal, folder=service.nearby_folder()) as fold:
        if not fold.ledger.epoch:
            raise StreamlearnError("the service has not run yet: start it first")
        require_upgraded(fold.ledger.release)
        settings = fold.ledger.settings
        for user in users:
            mails = fold.join.mails.count_for(user_key(user))
            rows = fold.model.users.preferences.count(user_key(user))
            sent = fold.sent.count_for(user_key(user))
            ids = f", ids of outgoing mail {sent:,}" if sent else ""
            click.echo(f"{user}: stored mails {mails:,}, senders and lists {rows:,}{ids}")
    if yes or (sys.stdin.isatty() and click.confirm("Erase them?", err=True)):
        journal.append(map(Forget, users))
        click.echo(
            "Forgotten: each running worker erases them within a minute, any other at its start."
        )
        click.echo("\n".join(_what_remains(settings, on_kafka=bool(service.cluster))))
    else:
        click.echo("Nothing was changed. Add --yes to erase them.")
