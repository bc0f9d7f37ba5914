"""Starts a worker with all that it needs."""

import gc
import logging
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from streamlearn.pipeline.local import warm_up
from streamlearn.service.cluster import Cluster
from streamlearn.service.guests import GuestProcess
from streamlearn.service.health import Health
from streamlearn.service.http import serve_metrics
from streamlearn.service.metrics import registry_for
from streamlearn.service.state_folder import state_folder
from streamlearn.service.topics import create_all_topics, topic_ids
from streamlearn.service.worker import Worker, WorkerOptions

log = logging.getLogger(__name__)


def run_worker(
    cluster: Cluster,
    options: WorkerOptions,
    state_dir: Path,
    metrics_address: tuple[str, int],
    guest_paths: Mapping[str, str],
    stop: Event,
) -> None:
    health = Health()
    registry = registry_for(lambda: health.report, health.figures)
    checks = {"/healthz": health.not_alive, "/readyz": health.not_ready}
    with ExitStack() as stack:
        port = stack.enter_context(serve_metrics(registry, *metrics_address, checks))
        folder = stack.enter_context(state_folder(state_dir))
        guests = {
            name: stack.enter_context(closing(GuestProcess(name, path)))
            for name, path in guest_paths.items()
        }
        create_all_topics(cluster)
        folder.belong_to(topic_ids(cluster, cluster.journal)[cluster.journal])
        warm_up()
        gc.collect()  # the trial model, before the real one takes its memory
        health.url = f"http://{metrics_address[0]}:{port}/metrics"
        Worker(cluster, options, folder, guests, health, stop).run()
    log.info("stopped")
