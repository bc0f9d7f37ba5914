"""The options that say where Kafka is, shared by the commands that use it."""

import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.options import Decorator, option, option_group

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster

DEFAULT_SERVERS = "localhost:9092"


def _matching(pattern: str, what: str) -> Callable[..., Any]:
    def check(_: click.Context, parameter: click.Parameter, given: Any) -> Any:
        for value in given if parameter.multiple else [given]:
            if value is not None and not re.fullmatch(pattern, value, re.ASCII):
                raise click.BadParameter(f"{value!r} is not {what}")
        return given

    return check


_SERVER = r"\s*([\w.-]+|\[[\da-fA-F:]+\])(:([0-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-3]\d))?\s*"
_servers = _matching(f"{_SERVER}(,{_SERVER})*", "HOST:PORT, or several with commas between")
_name = _matching(r"[\w.-]{1,200}", "made of letters, digits, '.', '_' and '-'")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PROTOCOLS = click.Choice(["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"])
_MECHANISMS = click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
_OPTIONS = [
    option(
        "--instance",
        default="streamlearn",
        callback=_name,
        help="Names the service: its consumer group and its internal topics.",
    ),
    *(
        option(f"--{topic}-topic", default=topic, callback=_name, metavar="NAME")
        for topic in ("emails", "feedback", "verdicts", "dead-letters")
    ),
    option(
        "--partitions",
        type=click.IntRange(1, 1000),
        default=4,
        help="Of the topics that have to be created.",
    ),
    option("--security-protocol", type=_PROTOCOLS, default="PLAINTEXT"),
    option("--sasl-mechanism", type=_MECHANISMS, default="SCRAM-SHA-512"),
    option("--sasl-username"),
    option(
        "--sasl-password",
        show_default=False,
        help="Better given as STREAMLEARN_SASL_PASSWORD, since others can see a command line.",
    ),
    option(
        "--oauth-token-url",
        metavar="URL",
        help="For OAUTHBEARER: ask here for tokens, with the SASL user name and password as the "
        "client's id and secret.",
    ),
    option("--oauth-scope", help="The scope to ask for there."),
    option("--oauth-token-file", type=_FILE, help="Or read the token from here at each log-in."),
    option(
        "--oauth-extension",
        multiple=True,
        callback=_matching(r"[A-Za-z]+=[ -~]*", "KEY=VALUE"),
        metavar="KEY=VALUE",
        help="A SASL extension to send with the token.",
    ),
    option("--tls-ca-file", type=_FILE, help="Trust this authority, and not the system's."),
    option("--tls-cert-file", type=_FILE, help="This client's certificate."),
    option("--tls-key-file", type=_FILE, help="Its key, unless the certificate's file has it."),
]


def cluster_from(**given: Any) -> "Cluster | None":
    """The cluster that the options' values describe, or None if they name no servers."""
    if not given["bootstrap_servers"]:
        return None
    from streamlearn.kafka.cluster import Cluster
    from streamlearn.kafka.failures import errors_in_words
    from streamlearn.kafka.security import Security

    click.get_current_context().with_resource(errors_in_words())
    security = Security(**{field.name: given.pop(field.name) for field in fields(Security)})
    return Cluster(**given, security=security)


def cluster_options(default_servers: str | None) -> list[Decorator]:
    """The options whose values `cluster_from` takes."""
    servers: Decorator = option(
        "--bootstrap-servers",
        default=default_servers,
        callback=_servers,
        metavar="HOST:PORT",
        help="Kafka brokers, with commas between.",
    )
    return [servers, *_OPTIONS]


def _routes(context: click.Context, parameter: click.Parameter, given: Any) -> dict[str, str]:
    what = "spam=TOPIC, ham=TOPIC or unsure=TOPIC"
    _matching(r"(spam|ham|unsure)=[\w.-]{1,200}", what)(context, parameter, given)
    routes: dict[str, str] = {}
    for verdict, topic in (route.split("=") for route in given):
        if routes.setdefault(verdict, topic) != topic:
            raise click.BadParameter(f"{verdict} can have only one route")
    return routes


_ROUTE: Decorator = option(
    "--route",
    "routes",
    multiple=True,
    callback=_routes,
    metavar="VERDICT=TOPIC",
    help="Pass the records with this verdict on to a topic. Unless it has a route of its own, "
    "unsure follows ham. Repeatable.",
)


def kafka_options(default_servers: str | None = DEFAULT_SERVERS, routes: bool = False) -> Decorator:
    """Add the options of a `Cluster` to a command, and pass it one argument, `cluster`.

    That is None if there are no default servers and none are given.
    """
    options = cluster_options(default_servers) + [_ROUTE] * routes
    return option_group("cluster", cluster_from, *options)
