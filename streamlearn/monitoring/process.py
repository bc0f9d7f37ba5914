"""What the loops of `run` and `serve` are given, and how each starts its engine."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from streamlearn.engine.engine import Engine
from streamlearn.engine.live_model import Models, remove_dropped_models
from streamlearn.engine.state_folder import StateFolder
from streamlearn.journal.settings import SettingsChange
from streamlearn.mail.mapping import PLAIN, RecordFormat
from streamlearn.models.process import Absent
from streamlearn.monitoring.health import Health

log = logging.getLogger(__name__)


class Process(NamedTuple):
    """A held state folder, the models, the health that /metrics shows, and its records' format."""

    folder: StateFolder
    models: Models
    health: Health
    on_start: Callable[[Engine], None] = lambda engine: None  # once it has caught up
    records: RecordFormat = PLAIN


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
    engine.encoder.load()
    process.health.show(engine, engine.report())
    process.on_start(engine)
    log.info("caught up with epoch %d; metrics are at %s", engine.ledger.epoch, process.health.url)
