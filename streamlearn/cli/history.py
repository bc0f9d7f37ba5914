"""`streamlearn history`."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.options import option
from streamlearn.cli.quantities import MOMENT, utc
from streamlearn.cli.service_options import Service, service_options
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.admin.history import Found


def _lines(mail: "Found") -> list[str]:
    said = f"{mail.verdict} {mail.score:.4f}" + (f", labelled {mail.label}" if mail.label else "")
    return [
        f"{utc(mail.time)}  {mail.delivery}  {said}",
        f"  From     {mail.sender}",
        f"  To       {mail.user or mail.recipients}",
        f"  Subject  {mail.subject}",
    ]


@click.command()
@click.argument("words", nargs=-1)
@click.option("--sender", "--from", default="", metavar="TEXT", help="From holds this.")
@click.option(
    "--recipient", "--to", "--user", default="", metavar="TEXT", help="To, Cc or the user does."
)
@click.option("--subject", default="", metavar="TEXT", help="The subject holds these words.")
@click.option("--verdict", type=click.Choice(["spam", "ham", "unsure"]), help="What was served.")
@click.option("--label", type=click.Choice(["spam", "ham", "none"]), help="The label that stands.")
@click.option("--since", type=MOMENT, help="Such as 2026-11-30T09:00Z, or 3h for so long ago.")
@click.option("--until", type=MOMENT, help="In the same form.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Mails to show."
)
@option("--json", "as_json", is_flag=True, help="Print a line of JSON for each mail.")
@service_options()
def history(
    service: Service,
    words: tuple[str, ...],
    since: float | None,
    until: float | None,
    limit: int,
    as_json: bool,
    **fields: Any,
) -> None:
    """Find stored mail, the newest first. `why` and `label --delivery` take the ids that it shows.

    Each of the WORDS must be in the sender, the recipients or the subject, in any letter case. One
    word may also be a mail's id, Message-ID or queue id.
    """
    import msgspec

    from streamlearn.admin.history import Query, search_once
    from streamlearn.admin.inspection import current_fold

    query = Query(" ".join(words), since=since or 0, until=until or math.inf, **fields)
    with current_fold(service.journal(), folder=service.nearby_folder()) as fold:
        found = search_once(fold, query, limit)
    if not found:
        click.echo("No mail within the label window matches.", err=True)
    for mail in found:
        if as_json:  # all in ASCII, so that no mail can drive a terminal
            click.echo(json.dumps(msgspec.to_builtins(mail)))
        else:
            click.echo("".join(f"{printable(line)}\n" for line in _lines(mail)))
