"""`streamlearn run`."""

import logging
import re
import signal
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.quantities import DURATION, SIZE
from streamlearn.cli.threshold_options import threshold_options

if TYPE_CHECKING:
    from streamlearn.pipeline.ids import IdSource
    from streamlearn.service.cluster import Cluster

id_source_option = option(
    "--id-source",
    type=click.Choice(["auto", "json", "key", "message-id", "hash"]),
    default="auto",
    help="Where a mail's id comes from; auto takes the first of the others that it has.",
)


def _import_paths(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    paths = {}
    for text in given:
        if not (parts := re.fullmatch(r"([\w-]{1,40})=([\w.]+[:.][\w.]+)", text, re.ASCII)):
            raise click.BadParameter(f"{text!r} is not NAME=MODULE:ATTRIBUTE")
        if parts[1] in paths:
            raise click.BadParameter(f"two models are named {parts[1]}")
        paths[parts[1]] = parts[2]
    return paths


_GUEST: dict[str, Any] = {
    "multiple": True,
    "callback": _import_paths,
    "metavar": "NAME=MODULE:ATTR",
}


@click.command()
@option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="streamlearn-state",
    help="This worker's cache. It can be rebuilt from Kafka.",
)
@option("--metrics-host", default="127.0.0.1", help="For /metrics, /healthz and /readyz.")
@option("--metrics-port", type=click.IntRange(0, 65535), default=9464, help="0 takes any free one.")
@option("--label-window", type=DURATION, help="How long a mail waits for its label; at first 7d.")
@option("--label-wait", type=DURATION, help="How long a label waits for its mail; at first 1h.")
@option("--store-cap", type=SIZE, help="Disk for waiting mail; at first 10GB.")
@option("--rollback-horizon", type=DURATION, help="How far back a rollback can go; at first 2d.")
@option("--snapshot-interval", type=DURATION, help="Time between snapshots; at first 1h.")
@threshold_options
@option("--expert", "experts", help="Add a River classifier as an expert.", **_GUEST)
@option("--shadow", "shadows", help="Add one that is measured but has no say.", **_GUEST)
@id_source_option
@option(
    "--transaction-timeout",
    type=DURATION,
    default="4s",
    help="A killed worker stalls the others for up to 10 s more than this.",
)
@kafka_options()
def run(
    cluster: "Cluster",
    state_dir: Path,
    metrics_host: str,
    metrics_port: int,
    experts: dict[str, str],
    shadows: dict[str, str],
    id_source: "IdSource",
    transaction_timeout: float,
    thresholds: dict[str, float],
    **shared: float | None,
) -> None:
    """Run a worker: verdicts for mail, learning from labels.

    Start as many as there are partitions, each with its own state folder. The settings from
    --label-window to the thresholds are kept in Kafka: given to one worker they hold for all, and
    left out they stay as they are.
    """
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamlearn").setLevel(logging.INFO)

    from streamlearn.service.run import run_worker
    from streamlearn.service.worker import WorkerOptions

    settings: dict[str, Any] = {name: value for name, value in shared.items() if value is not None}
    if "store_cap" in settings:
        settings["store_cap"] = int(settings["store_cap"])
    settings |= thresholds
    settings |= {"experts": tuple(sorted(experts)), "shadows": tuple(sorted(shadows))}
    options = WorkerOptions(settings, id_source, transaction_timeout)
    run_worker(cluster, options, state_dir, (metrics_host, metrics_port), experts | shadows, stop)
