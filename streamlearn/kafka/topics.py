"""Creates the topics that are missing, and checks the settings of those that others made."""

import logging
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import cache

from kafka.admin import ConfigResource
from kafka.errors import (
    InvalidReplicationFactorError,
    NoError,
    RetriableError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    for_code,
)

from streamlearn.errors import StreamlearnError
from streamlearn.kafka.admin import Admin
from streamlearn.kafka.cluster import Cluster
from streamlearn.kafka.requirements import TopicNeeds, meets, topic_needs

_SEE = "`streamlearn topics` prints the topics, settings and rights that are needed"

log = logging.getLogger(__name__)


def create_missing_topics(cluster: Cluster, names: Collection[str] | None = None) -> None:
    """Create these topics, by default all, with up to three replicas."""
    wanted = [topic for topic in topic_needs(cluster) if names is None or topic.name in names]

    def create() -> None:
        with closing(Admin(cluster)) as admin:
            found = admin.metadata(topic.name for topic in wanted).topics
            if missing := [topic for topic in wanted if topic.name not in found]:
                _create(admin, missing)
                admin.client.wait_for_topics([topic.name for topic in missing], timeout_ms=15_000)

    cluster.connector.retrying(create)


def _create(admin: Admin, topics: Sequence[TopicNeeds]) -> None:
    # Asked for and not counted, since the list of brokers leaves out one that is down just now.
    for replicas in (3, 2, 1):
        durable = {"min.insync.replicas": str(max(1, replicas - 1))}
        requests = {
            topic.name: {
                "num_partitions": topic.partitions,
                "replication_factor": replicas,
                "configs": durable | topic.required | topic.preferred,
            }
            for topic in topics
        }
        answers = admin.client.create_topics(requests, raise_errors=False)["topics"]
        failed = [
            (error, f"cannot create {answer['name']}: {answer['error_message'] or error.message}")
            for answer in answers
            if (error := for_code(answer["error_code"])) not in (NoError, TopicAlreadyExistsError)
        ]
        if not failed:
            return
        error, problem = failed[0]
        if issubclass(error, RetriableError):
            raise error(problem)
        if error is not InvalidReplicationFactorError:
            break
    raise StreamlearnError(f"{problem.rstrip('.')}; {_SEE}")


def check_own_topics(cluster: Cluster, journal_retention: float) -> None:
    """Give the service's own topics their settings, or refuse one that would lose the model."""

    def check() -> None:
        with closing(Admin(cluster)) as admin:
            for topic in topic_needs(cluster, journal_retention):
                if "cleanup.policy" in topic.required:
                    _set_up(admin, topic)

    cluster.connector.retrying(check)


def _set_up(admin: Admin, topic: TopicNeeds) -> None:
    if not (held := _settings(admin, topic.name)):
        admin.metadata([topic.name]).require(topic.name)
        raise StreamlearnError(f"the settings of {topic.name} cannot be read; {_SEE}")
    # These two bound how long mail text is kept, so they are set exactly where that is allowed.
    exact = ("retention.ms", "segment.ms")
    for setting, value in (topic.required | topic.preferred).items():
        required = topic.required.get(setting)
        enough = required is None or meets(setting, held[setting], required)
        if held.get(setting) == value or (enough and setting not in exact):
            continue
        change = ConfigResource("topic", topic.name, {setting: value})
        answer = admin.client.alter_configs([change], raise_on_unknown=False)["topic"][topic.name]
        if answer != "OK" and not enough:
            raise _refusal(topic, setting, held[setting])
        if answer != "OK" and setting == "retention.ms":
            _warn_once(f"{topic.name} keeps mail text for longer than the {value} ms needed")


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def output_limits(cluster: Cluster) -> dict[str, int]:
    """The most bytes that each output topic takes at once, for those that may be asked.

    A route must be among them, since only its limit tells which records it cannot take.
    """
    outputs = (cluster.verdicts_topic, cluster.dead_letters_topic, *cluster.routed_topics)

    def limits() -> dict[str, int]:
        found = {}
        with closing(Admin(cluster)) as admin:
            for topic in (topic for topic in topic_needs(cluster) if topic.name in outputs):
                if held := _settings(admin, topic.name).get(setting := "max.message.bytes"):
                    if not meets(setting, held, topic.required[setting]):
                        raise _refusal(topic, setting, held)
                    found[topic.name] = int(held)
                elif topic.name in cluster.routed_topics:
                    admin.metadata([topic.name]).require(topic.name)
                    raise StreamlearnError(f"the settings of {topic.name} cannot be read; {_SEE}")
        return found

    return cluster.connector.retrying(limits)


def _settings(admin: Admin, topic: str) -> dict[str, str]:
    """Empty if this user may not read them."""
    answer = admin.client.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return {name: held["value"] for name, held in answer["topic"][topic].items()}


def _refusal(topic: TopicNeeds, setting: str, held: str) -> StreamlearnError:
    needed = topic.required[setting]
    return StreamlearnError(f"{topic.name} has {setting}={held}, and needs {needed}; {_SEE}")


def require_service(cluster: Cluster) -> None:
    """Refuse a command for a service that has never run."""

    def problem() -> object:
        with closing(Admin(cluster)) as admin:
            return admin.metadata([cluster.journal]).problems.get(cluster.journal)

    if (error := cluster.connector.retrying(problem)) is TopicAuthorizationFailedError:
        raise StreamlearnError(f"Kafka denies this user access to {cluster.journal}; {_SEE}")
    if error:
        raise StreamlearnError(
            f"no service named {cluster.instance!r} has run on {cluster.bootstrap_servers}"
        )
