"""`streamlearn repair`."""

from typing import TYPE_CHECKING

import click

from streamlearn.cli.kafka_options import kafka_options

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster


@click.command()
@kafka_options(routes=True)
def repair(cluster: "Cluster") -> int:
    """Finish the transactions that a broker has left hanging. Stop all workers first.

    Each gets the outcome that Kafka logged for it. The user needs the right to alter the cluster
    and to read __consumer_offsets. The exit code is 1 if anything is left to do.
    """
    from streamlearn.kafka.repair import repair_transactions
    from streamlearn.kafka.topics import require_service

    require_service(cluster)
    done, left = repair_transactions(cluster)
    for line in done:
        click.echo(f"Repaired: {line}.")
    for line in left:
        click.echo(f"Not repaired: {line}.")
    if not done and not left:
        click.echo("No transaction hangs.")
    return 1 if left else 0
