"""What `run` and `serve` both set up before they start an engine."""

import gc
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from streamlearn.engine.engine import Engine
from streamlearn.engine.live_model import Models, own_models, remove_dropped_models
from streamlearn.engine.settings import SettingsChange
from streamlearn.engine.state_folder import StateFolder, state_folder
from streamlearn.filter import compile_kernels
from streamlearn.models.process import Absent
from streamlearn.monitoring.health import Health
from streamlearn.monitoring.http import monitoring_app, serving
from streamlearn.monitoring.metrics import registry_for
from streamlearn.network.connections import raise_file_limit

log = logging.getLogger(__name__)


class ProcessOptions(NamedTuple):
    """One process's own options. `import_paths` says where its own models are, by vote."""

    state_dir: Path
    metrics_host: str
    metrics_port: int
    import_paths: Mapping[str, str]


class Process(NamedTuple):
    """A held state folder, the added models, and the health that /metrics shows."""

    folder: StateFolder
    models: Models
    health: Health


@contextmanager
def monitored_process(options: ProcessOptions) -> Iterator[Process]:
    """Serve the metrics and health checks, take the folder, and load the models and kernels."""
    raise_file_limit()
    health = Health()
    registry = registry_for(lambda: health.report, health.figures)
    app = monitoring_app(registry, {"/healthz": health.not_alive, "/readyz": health.not_ready})
    with ExitStack() as stack:
        port = stack.enter_context(serving(app, options.metrics_host, options.metrics_port))
        health.url = f"http://{options.metrics_host}:{port}/metrics"
        folder = stack.enter_context(state_folder(options.state_dir))
        models = stack.enter_context(own_models(options.import_paths, folder.path, health.pulse))
        with health.compiling():
            compile_kernels()
        gc.collect()  # the trial model, before the real one takes its memory
        yield Process(folder, models, health)


def start_engine(engine: Engine, change: SettingsChange, process: Process) -> None:
    """Start the engine, say which models it lacks, and show its figures."""
    engine.start(change)
    remove_dropped_models(process.folder.path, engine.ledger.settings)
    ensemble = engine.filter.ensemble
    for name in (name for name, model in ensemble.added.items() if type(model) is Absent):
        log.warning("going on without %s: give this worker that model, or --drop-model", name)
    if type(learner := ensemble.learner) is Absent:
        path = learner.name
        log.warning("the built-in filter serves: give this worker --learner %s, or builtin", path)
    process.health.show(engine, engine.report())
    log.info("caught up with epoch %d; metrics are at %s", engine.ledger.epoch, process.health.url)
