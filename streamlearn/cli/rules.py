"""`streamlearn allow` and `streamlearn deny`."""

from typing import Literal

import click

from streamlearn.cli.service_options import Service, service_options

_senders = click.argument("senders", nargs=-1)
_remove = click.option("--remove", is_flag=True, help="Remove the rules for these senders.")


def _edit(
    service: Service,
    action: Literal["allow", "deny"],
    senders: tuple[str, ...],
    remove: bool,
    unauthenticated: bool = False,
) -> None:
    from streamlearn.admin.rules import add_rules, allow_notice, list_rules, remove_rules
    from streamlearn.journal.entries import Rule

    if remove and not senders:
        raise click.UsageError("name the senders whose rules are to be removed")
    journal, folder = service.journal(), service.nearby_folder()
    shown: list[Rule] = []
    if remove:
        removed = remove_rules(journal, senders, action, folder)
        lines = [f"Removed: {action} {name}" for name in removed]
    elif senders:
        shown = [Rule(action, unauthenticated)]
        added = add_rules(journal, senders, shown[0])
        lines = [f"Added: {action} {name}" for name in added]
    else:
        rules = list_rules(journal, action, folder).items()
        shown = [rule for _, rule in rules]
        lines = [name + " (unauthenticated)" * rule.unauthenticated for name, rule in rules]
    click.echo("\n".join(lines) or f"No rule says {action}.", err=not lines)
    if Rule("allow") in shown and (notice := allow_notice(journal)):
        click.echo(notice, err=True)


@click.command()
@_senders
@_remove
@click.option("--unauthenticated", is_flag=True, help="Believe From, which anyone can forge.")
@service_options()
def allow(service: Service, senders: tuple[str, ...], remove: bool, unauthenticated: bool) -> None:
    """Always deliver mail from these addresses or domains. With none, list the rules.

    A domain includes those under it. The mail must have passed DMARC or DKIM for its From domain,
    by the word of the server that the service's --authserv-id names. That word counts only with
    the service's --first-pass or --authserv-cleaned.
    """
    _edit(service, "allow", senders, remove, unauthenticated)


@click.command()
@_senders
@_remove
@service_options()
def deny(service: Service, senders: tuple[str, ...], remove: bool) -> None:
    """Always call mail from these addresses or domains spam. With none, list the rules.

    A domain includes those under it. Of several rules, the most specific one decides.
    """
    _edit(service, "deny", senders, remove)
