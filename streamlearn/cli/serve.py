"""`streamlearn serve`."""

import logging
from ipaddress import ip_network
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.process_options import Launch, process_options
from streamlearn.cli.web_options import ADDRESS, address

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster

DEFAULT_LISTENERS = {"milter": "127.0.0.1:7830", "spamd": "127.0.0.1:7831"}


def _network(text: str) -> Any:
    return ip_network(text, strict=False)


@click.command()
@option("--milter", help="Answer Postfix or Sendmail here.", **ADDRESS)
@option(
    "--first-pass",
    help="A second milter, to list before all others. It removes forged Authentication-Results.",
    **ADDRESS,
)
@option(
    "--outgoing",
    help="A milter for users' outgoing mail alone. --milter knows such mail by its SASL login.",
    **ADDRESS,
)
@option("--spamd", help="Answer spamc and Exim here.", **ADDRESS)
@option("--http", help="Answer programs here, in JSON.", **ADDRESS)
@option(
    "--teach-from",
    type=_network,
    multiple=True,
    metavar="NETWORK",
    help="Over TCP, spamd takes labels only from here, and the milter trusts any account here. "
    "Repeatable.",
)
@option(
    "--reject-above",
    type=click.FloatRange(min=5),
    metavar="POINTS",
    help="Have the milter reject mail above this score, on which 5.0 is spam.",
)
@option("--own-header-only", is_flag=True, help="Have the milter leave the X-Spam headers alone.")
@option(
    "--http-token",
    show_default=False,
    help="Better given as STREAMLEARN_HTTP_TOKEN. Without it, one is made in the state folder.",
)
@process_options
@kafka_options(default_servers=None)
def serve(cluster: "Cluster | None", launch: Launch, **listening: Any) -> None:
    """Filter mail for a mail server, and learn from its users.

    An ADDRESS is HOST:PORT or the path of a Unix socket. With none given, the milter listens on
    127.0.0.1:7830 and spamd on 127.0.0.1:7831.

    It needs nothing but its state folder. With --bootstrap-servers it shares one model with other
    servers and with `run` workers. The settings from --label-window to --drop-model are remembered.
    """
    from streamlearn.servers.memory import return_large_blocks_when_freed
    from streamlearn.servers.run import Listeners, run_server

    return_large_blocks_when_freed()
    if not any(listening[name] for name in ("milter", "spamd", "http")):
        listening |= {name: address(text) for name, text in DEFAULT_LISTENERS.items()}
    if listening["first_pass"] and not listening["milter"]:
        raise click.UsageError("--first-pass serves only the milter, so it needs --milter")
    if launch.web.token and launch.web.token == listening["http_token"]:
        raise click.UsageError("the page's password must differ from the HTTP token")
    if listening["milter"] or not cluster:  # on Kafka, another server may have the milter
        launch.change.values["first_pass"] = bool(listening["first_pass"])
    with launch.process() as process:
        run_server(Listeners(**listening), launch.change, process, cluster, launch.stop)
    logging.getLogger(__name__).info("stopped")
