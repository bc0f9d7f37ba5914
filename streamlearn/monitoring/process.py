"""What `run` and `serve` both set up before they start an engine."""

import gc
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from streamlearn.engine import learner_checkpoint
from streamlearn.engine.added_models import ModelProcess
from streamlearn.engine.engine import Engine
from streamlearn.engine.learn import Models
from streamlearn.engine.learner_process import LearnerProcess, learner_process
from streamlearn.engine.settings import SettingsChange
from streamlearn.engine.state_folder import StateFolder, state_folder
from streamlearn.filter import compile_kernels
from streamlearn.monitoring.health import Health
from streamlearn.monitoring.http import monitoring_app, serving
from streamlearn.monitoring.metrics import registry_for
from streamlearn.network.connections import raise_file_limit

log = logging.getLogger(__name__)


class ProcessOptions(NamedTuple):
    """One process's own options. `import_paths` says where to find each added model, by name."""

    state_dir: Path
    metrics_host: str
    metrics_port: int
    import_paths: Mapping[str, str]
    learner: str | None = None  # a name, or an import path


class Process(NamedTuple):
    """A held state folder, the added models, and the health that /metrics shows."""

    folder: StateFolder
    added: Mapping[str, ModelProcess]
    health: Health
    learner: LearnerProcess | None = None

    @property
    def models(self) -> Models:
        """The code for this process's engine to learn with."""
        return Models(added=self.added, learner=self.learner)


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
        added = {
            name: stack.enter_context(closing(ModelProcess(name, path)))
            for name, path in options.import_paths.items()
        }
        learner = stack.enter_context(learner_process(options.learner, folder.path))
        with health.compiling():
            compile_kernels()
        gc.collect()  # the trial model, before the real one takes its memory
        yield Process(folder, added, health, learner)


def start_engine(engine: Engine, change: SettingsChange, process: Process) -> None:
    """Start the engine, teach the added models from the stored labels, and show its figures."""
    engine.start(change)
    for model in process.added.values():
        model.rebuild(engine.stored_lessons())
    for name in engine.filter.ensemble.added_names - process.added.keys():
        log.warning("going on without %s: give this worker that model, or --drop-model", name)
    if not (path := engine.ledger.settings.own_learner):
        (process.folder.path / learner_checkpoint.FILE).unlink(missing_ok=True)  # it may hold mail
    elif not process.learner:
        log.warning("the built-in filter serves: give this worker --learner %s, or builtin", path)
    process.health.show(engine, engine.report())
    log.info("caught up with epoch %d; metrics are at %s", engine.ledger.epoch, process.health.url)
