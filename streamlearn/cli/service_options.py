"""The options that say which service a command is for. A command gets it as `service`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from streamlearn.cli.kafka_options import DEFAULT_SERVERS, cluster_from, cluster_options
from streamlearn.cli.options import Decorator, option, option_group, source_of
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import JOURNAL_FILE

if TYPE_CHECKING:
    from streamlearn.journal.base import Journal
    from streamlearn.kafka.cluster import Cluster


class Service(NamedTuple):
    """Either the state folder of an embedded server, or a service on Kafka."""

    folder: Path | None
    cluster: "Cluster | None"

    def journal(self, create: bool = False) -> "Journal":
        """Open its journal, for as long as the command runs. It must exist, unless `create`."""
        journal = self._kafka(self.cluster, create) if self.cluster else self._embedded(create)
        return click.get_current_context().with_resource(closing(journal))

    def nearby_folder(self) -> Path | None:
        """The folder that --state-dir names, even for a service on Kafka. It may be a worker's."""
        folder: Path | None = click.get_current_context().params["state_dir"]
        return folder

    def _embedded(self, create: bool) -> "Journal":
        from streamlearn.engine.state_folder import state_folder
        from streamlearn.journal.sqlite_journal import SqliteJournal

        assert self.folder
        if (self.folder / JOURNAL_FILE).exists():
            return SqliteJournal(self.folder / JOURNAL_FILE)
        if not create:
            raise StreamlearnError(
                f"{self.folder} has no {JOURNAL_FILE}: name the state folder of `streamlearn "
                "serve`, or give --bootstrap-servers if the service uses Kafka"
            )
        from streamlearn.engine.embedded import journal_in

        with state_folder(self.folder) as folder:
            journal = journal_in(folder)
        click.echo(f"No server has used {self.folder}, so it is a new state folder.", err=True)
        return journal

    def _kafka(self, cluster: "Cluster", create: bool) -> "Journal":
        from streamlearn.kafka.journal import KafkaJournal
        from streamlearn.kafka.logs import KafkaLogs
        from streamlearn.kafka.topics import create_missing_topics, require_service

        (create_missing_topics if create else require_service)(cluster)
        return KafkaJournal(KafkaLogs(cluster))


def _service(state_dir: Path | None, **kafka: Any) -> Service:
    """A flag beats a variable, which beats the settings file. In a tie the servers win."""
    if state_dir and source_of("state_dir") < source_of("bootstrap_servers"):
        # A variable or a settings file may name the folder of a worker on Kafka.
        by_flag = source_of("state_dir") == click.ParameterSource.COMMANDLINE
        if by_flag or (state_dir / JOURNAL_FILE).exists():
            return Service(state_dir, None)
    return Service(None, cluster_from(**kafka))


def service_options(default_servers: str | None = DEFAULT_SERVERS) -> Decorator:
    """Add --state-dir and Kafka's options. With no default servers, both fields may be None."""
    folder = option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="The state folder of a server that uses no Kafka, running or not.",
    )
    return option_group("service", _service, folder, *cluster_options(default_servers))
