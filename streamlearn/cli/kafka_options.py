"""The options that say where Kafka is, shared by the commands that use it."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from streamlearn.cli.options import option
from streamlearn.errors import StreamlearnError

Command = Callable[..., Any]


def _matching(pattern: str, what: str) -> Callable[..., str | None]:
    def check(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(pattern, value, re.ASCII):
            raise click.BadParameter(f"{value!r} is not {what}")
        return value

    return check


_SERVER = r"\s*([\w.-]+|\[[\da-fA-F:]+\])(:([0-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-3]\d))?\s*"
_servers = _matching(f"{_SERVER}(,{_SERVER})*", "HOST:PORT, or several with commas between")
_name = _matching(r"[\w.-]{1,200}", "made of letters, digits, '.', '_' and '-'")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PROTOCOLS = click.Choice(["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"])
_MECHANISMS = click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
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
    option("--tls-ca-file", type=_FILE, help="Trust this authority, and not the system's."),
    option("--tls-cert-file", type=_FILE, help="This client's certificate."),
    option("--tls-key-file", type=_FILE, help="Its key, unless the certificate's file has it."),
]


def kafka_options(default_servers: str | None = "localhost:9092") -> Callable[[Command], Command]:
    """Add the options of a `Cluster` to a command, and pass it one argument, `cluster`.

    That is None if there are no default servers and none are given.
    """
    servers = option(
        "--bootstrap-servers",
        default=default_servers,
        callback=_servers,
        metavar="HOST:PORT",
        help="Kafka brokers, with commas between.",
    )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_cluster(**arguments: Any) -> Any:
            from kafka.errors import KafkaError

            from streamlearn.service.cluster import Cluster

            given = {field.name: arguments.pop(field.name) for field in fields(Cluster)}
            cluster = Cluster(**given) if given["bootstrap_servers"] else None
            try:
                return command(cluster=cluster, **arguments)
            except KafkaError as error:
                raise StreamlearnError(f"Kafka failed: {error}") from error

        decorated: Command = with_cluster
        for add in reversed([servers, *_OPTIONS]):
            decorated = add(decorated)
        return decorated

    return decorate
