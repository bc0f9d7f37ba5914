"""`streamlearn rollback`."""

import sys
import time

import click

from streamlearn.cli.options import option
from streamlearn.cli.quantities import MOMENT, USER, utc
from streamlearn.cli.service_options import Service, service_options


@click.command()
@option(
    "--before",
    type=MOMENT,
    required=True,
    help="Return to the model of this time: 2026-11-30T09:00Z, or 3h for so long ago.",
)
@option(
    "--relearn",
    is_flag=True,
    help="Then learn the labels, answers and silence since. Any --except implies it.",
)
@option(
    "--except-source",
    type=click.Choice(["user", "auto", "answer", "silence"]),
    help="Not the lessons from this source.",
)
@option(
    "--except-period",
    "except_periods",
    type=(MOMENT, MOMENT),
    multiple=True,
    metavar="FROM TO",
    help="Not those that came in this period. Different --except options narrow each other.",
)
@option("--except-user", "except_users", type=USER, multiple=True, help="Not this user's lessons.")
@click.option("--yes", is_flag=True, help="Do it without asking.")
@service_options()
def rollback(
    service: Service,
    before: float,
    relearn: bool,
    except_source: str | None,
    except_periods: tuple[tuple[float, float], ...],
    except_users: tuple[str, ...],
    yes: bool,
) -> None:
    """Return the service's model to an earlier time, while verdicts go on.

    It shows what it would do, and asks. With no terminal and no --yes, it only shows.
    """
    from streamlearn.admin.rollback import RollbackRequest, rebuilt

    if before > time.time():
        raise click.UsageError(f"--before {utc(before)} lies in the future")
    if any(not before - 1 <= start < end for start, end in except_periods):
        raise click.UsageError("a period must begin at or after --before, and end after it begins")
    if except_users and except_source == "silence":
        raise click.UsageError("silent lessons have no user")
    relearn = relearn or bool(except_source or except_periods or except_users)
    request = RollbackRequest(before, relearn, except_source, except_periods, except_users)
    with rebuilt(service.journal(), request) as rebuild:
        start = "the journal's beginning"
        if rebuild.snapshot:
            start = f"the snapshot of {utc(rebuild.date_of(rebuild.snapshot))}"
        counts = rebuild.counts
        click.echo(f"The model returns to {utc(before)}, rebuilt from {start}.")
        click.echo(
            f"Labels since then: {counts['relearned']:,} relearned, {counts['skipped']:,} skipped."
        )
        if counts["answers"]:
            click.echo(f"Users' answers that are skipped: {counts['answers']:,}.")
        if not relearn or except_source == "silence":
            when = "in those periods" if except_periods else "since then"
            click.echo(f"Silent lessons {when} are skipped.")
        for kind in ("rollback", "import"):
            if counts[kind]:
                click.echo(f"{kind.title()}s since then, which this one undoes: {counts[kind]}.")
        if rebuild.approximate:
            click.echo(
                "That time lies before an upgrade, so the model is approximate: this release's "
                "rule relearns the older labels."
            )
        if rebuild.lacks_mail:
            click.echo("Some mail of that time has left the journal, so its labels teach nothing.")
        click.echo("Verdicts already given and the counts of mistakes stay as they are.")
        if yes or (sys.stdin.isatty() and click.confirm("Roll back?", err=True)):
            rebuild.publish()
            click.echo("Rolled back: each worker takes the model as it reads the journal.")
        else:
            click.echo("Nothing was changed. Add --yes to roll back.")
