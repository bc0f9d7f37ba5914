"""`streamlearn run`."""

import logging
from typing import TYPE_CHECKING

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.process_options import Launch, process_options
from streamlearn.cli.quantities import DURATION

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster


@click.command()
@process_options
@option(
    "--transaction-timeout",
    type=DURATION,
    default="4s",
    help="A killed worker stalls the others for up to 10 s more than this.",
)
@kafka_options(routes=True)
def run(cluster: "Cluster", launch: Launch, transaction_timeout: float) -> None:
    """Run a worker: verdicts for mail, learning from labels.

    Start as many as there are partitions, each with its own state folder. The settings from
    --label-window to --drop-model are kept in Kafka: given to one worker they hold for all, and
    left out they stay as they are.
    """
    from streamlearn.kafka.topics import create_missing_topics
    from streamlearn.kafka.worker import Worker, WorkerOptions

    with launch.process() as process:
        create_missing_topics(cluster)
        Worker(
            cluster, WorkerOptions(launch.change, transaction_timeout), process, launch.stop
        ).run()
    logging.getLogger(__name__).info("stopped")
