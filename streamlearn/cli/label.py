"""`streamlearn label`."""

import sys
from typing import TYPE_CHECKING

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.run import id_source_option
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.pipeline.ids import IdSource
    from streamlearn.service.cluster import Cluster


def _id_of_piped_mail(id_source: "IdSource") -> str:
    from streamlearn.pipeline.records import read_emails
    from streamlearn.service.cluster import MAX_INPUT_BYTES

    if id_source == "key":
        raise click.UsageError("a mail does not hold its record's key: give the ID")
    mail = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_INPUT_BYTES)
    if not mail.strip():
        raise click.UsageError("give an ID, a --delivery, or the mail on standard input")
    return read_emails([(None, mail)], id_source)[0].id


@click.command()
@click.argument("label", type=click.Choice(["spam", "ham", "retract"], case_sensitive=False))
@click.argument("ids", nargs=-1)
@click.option("--id", "more_ids", multiple=True, metavar="ID", help="The same as giving IDS.")
@click.option("--delivery", "deliveries", multiple=True, metavar="TOPIC/PARTITION/OFFSET")
@option(
    "--source",
    type=click.Choice(["user", "auto"]),
    default="user",
    help="A person's label outranks an automatic one.",
)
@id_source_option
@kafka_options()
def label(
    cluster: "Cluster",
    label: str,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    deliveries: tuple[str, ...],
    source: str,
    id_source: "IdSource",
) -> None:
    """Tell the service that a mail is spam or ham, or take that back.

    Name the mail by its id or its delivery, as its verdict gives them, or pipe it in.
    """
    from streamlearn.pipeline.records import LABELS, delivery_parts
    from streamlearn.service.publish import Publisher

    for delivery in deliveries:
        if not delivery_parts(delivery):
            raise click.UsageError(f"{delivery!r} is not TOPIC/PARTITION/OFFSET")
    names = [("id", name) for name in ids + more_ids] + [("delivery", name) for name in deliveries]
    names = names or [("id", _id_of_piped_mail(id_source))]
    with Publisher(cluster) as publisher:
        for by, name in names:
            publisher.label(name, LABELS[label], source, by)
    for by, name in names:
        click.echo(f"Sent {label} for {by} {printable(name)}")
