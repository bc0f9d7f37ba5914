"""The options that `run` and `serve` share, and the process that they set up."""

import gc
import logging
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from streamlearn.cli.encoder_option import chosen_encoder, encoder_option
from streamlearn.cli.model_options import LEARNERS, MODEL_OPTIONS, own_learner
from streamlearn.cli.options import option, option_group
from streamlearn.cli.record_options import RECORD_OPTIONS, record_format
from streamlearn.cli.shared_options import SHARED_OPTIONS, given_settings
from streamlearn.cli.threshold_options import THRESHOLD_OPTIONS
from streamlearn.cli.web_options import WEB_OPTIONS, WebOptions

if TYPE_CHECKING:
    from streamlearn.journal.settings import Role, SettingsChange
    from streamlearn.mail.mapping import RecordFormat
    from streamlearn.monitoring.process import Process
    from streamlearn.network.addresses import Address


class Launch(NamedTuple):
    """A process's own options, the shared settings that it changes, and its signal to stop."""

    state_dir: Path
    metrics_host: str
    metrics_port: int
    import_paths: Mapping[str, str]  # of its own models, by the names of their votes
    change: "SettingsChange"
    stop: Event
    web: WebOptions
    records: "RecordFormat"

    @contextmanager
    def process(self) -> Iterator["Process"]:
        """Serve the metrics and health checks, take the folder, and load the models and kernels."""
        from streamlearn.engine.live_model import own_models
        from streamlearn.engine.state_folder import state_folder
        from streamlearn.filter import compile_kernels
        from streamlearn.monitoring.health import Health
        from streamlearn.monitoring.http import monitoring_app, serving
        from streamlearn.monitoring.metrics import registry_for
        from streamlearn.monitoring.process import Process
        from streamlearn.network.connections import raise_file_limit

        raise_file_limit()
        health = Health()
        registry = registry_for(lambda: health.report, health.figures)
        app = monitoring_app(registry, {"/healthz": health.not_alive, "/readyz": health.not_ready})
        with ExitStack() as stack:
            port = stack.enter_context(serving(app, self.metrics_host, self.metrics_port))
            health.url = f"http://{self.metrics_host}:{port}/metrics"
            folder = stack.enter_context(state_folder(self.state_dir))
            models = stack.enter_context(own_models(self.import_paths, folder.path, health.pulse))
            process = Process(folder, models, health, records=self.records)
            if page := self.web.start(stack, folder.path, health):
                process = process._replace(on_start=page.attach)
            with health.compiling():
                compile_kernels()
            gc.collect()  # the trial model, before the real one takes its memory
            yield process


def _launch(
    state_dir: Path,
    metrics_host: str,
    metrics_port: int,
    experts: dict[str, str],
    shadows: dict[str, str],
    dropped: tuple[str, ...],
    web: "Address | None",
    web_token: str | None,
    web_hosts: tuple[str, ...],
    fields: tuple[str, ...],
    decoder: str | None,
    feedback_decoder: str | None,
    encoder: str | None,
    **shared: Any,
) -> Launch:
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streamlearn").setLevel(logging.INFO)

    from streamlearn.journal.settings import SettingsChange

    roles: dict[str, Role | None] = dict.fromkeys(dropped)
    named: list[tuple[str, Role]] = [(name, "expert") for name in experts]
    for name, role in named + [(name, "shadow") for name in shadows]:
        if name in roles:
            raise click.UsageError(f"give {name} to one of --expert, --shadow and --drop-model")
        roles[name] = role
    sources = experts | shadows
    own = {name: source for name, source in sources.items() if source not in LEARNERS}
    values = given_settings(**shared) | chosen_encoder(encoder)
    change = SettingsChange(values, roles, named=sorted(sources.keys() - own))
    own |= own_learner(shared["learner"])
    page = WebOptions(web, web_token, web_hosts)
    records = record_format(fields, decoder, feedback_decoder)
    return Launch(state_dir, metrics_host, metrics_port, own, change, stop, page, records)


process_options = option_group(
    "launch",
    _launch,
    option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default="streamlearn-state",
        help="This process's own folder. Without Kafka, it is the only copy of what is learned.",
    ),
    option("--metrics-host", default="127.0.0.1", help="For /metrics, /healthz and /readyz."),
    option(
        "--metrics-port", type=click.IntRange(0, 65535), default=9464, help="0 takes a free one."
    ),
    *WEB_OPTIONS,
    *RECORD_OPTIONS,
    *SHARED_OPTIONS,
    *THRESHOLD_OPTIONS,
    encoder_option,
    *MODEL_OPTIONS,
    option("--drop-model", "dropped", multiple=True, metavar="NAME", help="Remove an added model."),
)
