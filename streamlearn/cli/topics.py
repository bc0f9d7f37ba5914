"""`streamlearn topics`."""

import json
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.kafka_options import kafka_options
from streamlearn.cli.options import option
from streamlearn.cli.shared_options import retention_options

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster
    from streamlearn.kafka.requirements import Right, TopicNeeds

_NOTES = """\
# Use three replicas with min.insync.replicas=2. A max.message.bytes or retention.ms may be larger.
# The two input topics take records up to their own max.message.bytes; 50 MB holds any mail."""


def _commands(
    cluster: "Cluster", topics: "list[TopicNeeds]", rights: "list[Right]"
) -> Iterator[str]:
    servers = ["--bootstrap-server", cluster.bootstrap_servers]
    yield _NOTES
    for topic in topics:
        words = ["--create", "--topic", topic.name, "--partitions", str(topic.partitions)]
        for name, value in _settings(topic).items():
            words += ["--config", f"{name}={value}"]
        yield shlex.join(["kafka-topics.sh", *servers, *words])
    yield "# The rights of workers, and of status, rollback, export and import."
    yield "# Whoever runs label, train or replay also needs Write on the input topics."
    for right in rights:
        user = f"User:{cluster.security.sasl_username or 'NAME'}"
        words = ["--add", "--allow-principal", user, f"--{right.resource}", right.name]
        words += ["--resource-pattern-type", right.pattern]
        for operation in right.operations:
            words += ["--operation", operation]
        yield shlex.join(["kafka-acls.sh", *servers, *words])


def _settings(topic: "TopicNeeds") -> dict[str, str]:
    """Those that it must have, with the roomier value where the service prefers one."""
    return {name: topic.preferred.get(name, value) for name, value in topic.required.items()}


@click.command()
@retention_options
@option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@kafka_options(routes=True)
def topics(cluster: "Cluster", shared: dict[str, Any], as_json: bool) -> None:
    """Print the topics, settings and ACLs that the service needs, as commands for Kafka's tools.

    It is for clusters where others make the topics. It connects to nothing. Give it the options
    that the workers get.
    """
    from streamlearn.journal.settings import Settings
    from streamlearn.kafka.requirements import topic_needs, worker_rights

    needs = topic_needs(cluster, Settings(**shared).journal_retention)
    rights = worker_rights(cluster)
    if as_json:
        listed = [
            {"name": topic.name, "partitions": topic.partitions, "settings": _settings(topic)}
            for topic in needs
        ]
        click.echo(json.dumps({"topics": listed, "acls": [right._asdict() for right in rights]}))
    else:
        click.echo("\n".join(_commands(cluster, needs, rights)))
