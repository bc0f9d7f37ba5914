"""`streamlearn demo`: watch the filter learn, with no broker, network or data."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from streamlearn.cli.encoder_option import encoder_options
from streamlearn.cli.model_options import learner_option, own_learner
from streamlearn.cli.options import option
from streamlearn.cli.outputs import OUTPUT_FILE, REPORT, output_file
from streamlearn.cli.shared_options import given_settings
from streamlearn.cli.threshold_options import caution_option, ham_cost_option, ham_loss_option
from streamlearn.cli.web_options import WebOptions, address, web_host_option, web_token_option
from streamlearn.errors import StreamlearnError

if TYPE_CHECKING:
    from rich.console import Console

    from streamlearn.demo.run import Demo
    from streamlearn.network.addresses import Address

LOOPBACK = "127.0.0.1"
USUAL_PORT = 9464
LOG_LINES = 10


@click.command()
@option("--mails", type=click.IntRange(100, 100_000), default=6000, help="How many to generate.")
@option(
    "--seconds",
    type=click.IntRange(min=0),
    default=15,
    help="Spread the mail over about this long; 0 runs at full speed.",
)
@option("--seed", type=int, default=0, help="Fixes the mail and the delays of its labels.")
@option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    default=USUAL_PORT,
    help="Serve /metrics here, on loopback. If it is taken, any free port serves.",
)
@ham_cost_option
@caution_option
@ham_loss_option
@learner_option
@encoder_options
@option("--report", type=OUTPUT_FILE, default="streamlearn-demo.html", help="The page of plots.")
@click.option(
    "--web",
    is_flag=False,
    flag_value=f"{LOOPBACK}:7833",
    help="Instead, stay up with the operator's page, here or on 127.0.0.1:7833.",
    type=address,
    metavar="[ADDRESS]",
)
@web_token_option
@web_host_option
def demo(
    mails: int,
    seconds: int,
    seed: int,
    metrics_port: int,
    ham_cost: float | None,
    caution: bool | None,
    max_ham_loss: float | None,
    learner: str | None,
    encoder: dict[str, Any],
    report: Path,
    web: Address | None,
    web_token: str | None,
    web_hosts: tuple[str, ...],
) -> None:
    """Watch the filter learn on generated mail.

    The mail and its late labels pass through the service's own engine, in this process. The filter
    starts from nothing, on probation, with only reports of spam. After a quarter of the mail an
    operator reviews a hundred, and from then on all mail is labelled. A new campaign of spam begins
    halfway. Winnow, the Perceptron and Hedge run beside the filter as
    shadows, each under its bound. No broker, network or data is needed.
    """
    from rich.console import Console

    chosen: dict[str, Any] = {
        "ham_cost": ham_cost,
        "caution": caution,
        "max_ham_loss": max_ham_loss,
        "learner": learner,
        **encoder,
    }
    if web:
        _stay_up(WebOptions(web, web_token, web_hosts), mails, seed, chosen)
    start = time.monotonic()
    console = Console(stderr=True, highlight=False)
    with ExitStack() as stack:
        page = stack.enter_context(output_file(report, REPORT))
        console.print("[bold]streamlearn demo[/]: all mail is generated, and its labels come late.")
        with console.status("Loading the filter. Its first run compiles it, which takes longer."):
            from streamlearn.demo.run import SHADOWS, SILENCE_SECONDS, Clock, Demo
            from streamlearn.engine.embedded import embedded_engine
            from streamlearn.engine.live_model import own_models
            from streamlearn.filter import compile_kernels
            from streamlearn.journal.settings import SettingsChange

            compile_kernels()
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamlearn-")))
            given = given_settings(**chosen, silence=SILENCE_SECONDS)
            change = SettingsChange(given, dict.fromkeys(SHADOWS, "shadow"), named=list(SHADOWS))
            models = stack.enter_context(own_models(own_learner(learner), folder))
            engine = stack.enter_context(embedded_engine(folder, change, models, clock := Clock()))
            run = Demo(engine, mails, seed, clock)
            while not run.history.labels:  # by then every kernel is compiled
                run.step()
        port = _serve_metrics(stack, run, metrics_port)
        console.print(f"Metrics while it runs: http://{LOOPBACK}:{port}/metrics\n")
        loading = time.monotonic() - start
        _show(run, max(seconds - loading, seconds / 2), console)

        from streamlearn.evaluation.figures import figures_of
        from streamlearn.evaluation.report import report_html
        from streamlearn.evaluation.summary import as_text

        figures = figures_of(run.history)
        assert page is not None
        with console.status("Drawing the report."):
            page.write(report_html(run.history, figures, "Demo on generated mail", run.campaign_at))
    click.echo(f"\n{run.start_in_words()}")
    click.echo(f"{as_text(figures)}\n\nReport: {report.resolve().as_uri()}")
    click.echo("Next, try your own mail: streamlearn evaluate --spam JUNK --ham INBOX")


def _stay_up(web: WebOptions, mails: int, seed: int, chosen: dict[str, Any]) -> NoReturn:
    """Serve the page of a generated site, until the process is interrupted."""
    click.echo("Generating a day of mail. The first run also compiles the filter.", err=True)
    from streamlearn.demo.run import SHADOWS
    from streamlearn.demo.site import AUDIT, Site
    from streamlearn.engine.embedded import embedded_engine
    from streamlearn.engine.live_model import own_models
    from streamlearn.journal.settings import SettingsChange
    from streamlearn.monitoring.health import Health

    site, health, given = Site(mails, seed), Health(), given_settings(**chosen, audit=AUDIT)
    change = SettingsChange(given, dict.fromkeys(SHADOWS, "shadow"), named=list(SHADOWS))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamlearn-")))
        models = stack.enter_context(own_models(own_learner(chosen["learner"]), folder))
        engine = stack.enter_context(embedded_engine(folder, change, models, site.clock))
        page = web.start(stack, folder, health)
        assert page
        site.make_history(engine)
        site.turn(engine, health)
        page.attach(engine)
        password = "the password that you gave" if web.token else f"the password {page.password}"
        click.echo(f"Open {page.url} with {password}\nCtrl-C ends the demo, and deletes its mail.")
        while True:
            time.sleep(0.5)
            site.turn(engine, health)


def _serve_metrics(stack: ExitStack, run: Demo, port: int) -> int:
    from streamlearn.monitoring.http import monitoring_app, serving
    from streamlearn.monitoring.metrics import registry_for

    app = monitoring_app(registry_for(lambda: run.report))
    try:
        return stack.enter_context(serving(app, LOOPBACK, port))
    except StreamlearnError:
        return stack.enter_context(serving(app, LOOPBACK, 0))


def _paced(run: Demo, seconds: float) -> Iterator[float]:
    """Take the run to its end, and give the share that is done after each step."""
    start = time.monotonic()
    while not run.finished:
        run.step()
        done = run.history.mails / run.mails
        yield done
        time.sleep(max(0, start + done * seconds - time.monotonic()))


def _show(run: Demo, seconds: float, console: Console) -> None:
    from rich.live import Live

    from streamlearn.demo.view import status_line, view

    if not console.is_interactive:
        logged = 0
        for done in _paced(run, seconds):
            if int(done * LOG_LINES) > logged:
                logged = int(done * LOG_LINES)
                click.echo(status_line(run), err=True)
        return
    with Live(console=console, auto_refresh=False) as live:
        drawn = 0.0
        for _ in _paced(run, seconds):
            if time.monotonic() - drawn >= 0.1:
                drawn = time.monotonic()
                live.update(view(run, console.height), refresh=True)
        live.update(view(run, console.height))
