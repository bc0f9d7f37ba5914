"""Creates the topics that are missing, and keeps the service's own ones set up right."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import NoError, TopicAlreadyExistsError, for_code

from streamlearn.errors import StreamlearnError
from streamlearn.service.cluster import MAX_INPUT_BYTES, Cluster

# Kafka deletes whole segments, so text outlives the retention by up to this long.
SEGMENT_SECONDS = 6 * 3600

Configs = Mapping[str, object]
_KEPT: Configs = {
    "cleanup.policy": "delete",
    "retention.ms": -1,
    "retention.bytes": -1,
    "segment.ms": SEGMENT_SECONDS * 1000,
    "max.message.bytes": 2**21,
    "message.timestamp.type": "LogAppendTime",
}


def _create(admin: Any, wanted: Mapping[str, tuple[int, Configs]]) -> None:
    missing = wanted.keys() - set(admin.list_topics())
    if not missing:
        return
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    durable = {"min.insync.replicas": max(1, replicas - 1)}
    requests = {
        name: {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {key: str(value) for key, value in {**durable, **configs}.items()},
        }
        for name, (partitions, configs) in wanted.items()
        if name in missing
    }
    for topic in admin.create_topics(requests, raise_errors=False)["topics"]:
        if for_code(topic["error_code"]) not in (NoError, TopicAlreadyExistsError):
            raise StreamlearnError(f"cannot create {topic['name']}: {topic['error_message']}")
    admin.wait_for_topics(list(missing), timeout_ms=30_000)


def _configure(admin: Any, topic: str, configs: Configs) -> None:
    held = admin.describe_configs([ConfigResource("topic", topic)])["topic"][topic]
    wanted = {key: str(value) for key, value in configs.items()}
    if any(held.get(key, {}).get("value") != value for key, value in wanted.items()):
        answer = admin.alter_configs([ConfigResource("topic", topic, wanted)])["topic"][topic]
        if answer != "OK":
            raise StreamlearnError(f"cannot set up {topic}: {answer}")


def _public_topics(cluster: Cluster) -> dict[str, tuple[int, Configs]]:
    large = {"max.message.bytes": MAX_INPUT_BYTES}
    return {
        cluster.emails_topic: (cluster.partitions, large),
        cluster.feedback_topic: (cluster.partitions, large),
        cluster.verdicts_topic: (cluster.partitions, {}),
        cluster.dead_letters_topic: (1, {}),
    }


def create_public_topics(cluster: Cluster) -> None:
    with closing(cluster.admin()) as admin:
        _create(admin, _public_topics(cluster))


def create_all_topics(cluster: Cluster) -> None:
    own = dict.fromkeys((cluster.journal, cluster.snapshots, cluster.snapshot_data), (1, _KEPT))
    with closing(cluster.admin()) as admin:
        _create(admin, _public_topics(cluster) | own)
        # Made by someone else, they would have the broker's retention and lose the model.
        _configure(admin, cluster.snapshots, _KEPT)
        _configure(admin, cluster.snapshot_data, _KEPT)


def topic_ids(cluster: Cluster, *names: str) -> dict[str, str]:
    """An id tells a topic from an earlier one of the same name."""
    with closing(cluster.admin()) as admin:
        return {topic["name"]: str(topic["topic_id"]) for topic in admin.describe_topics([*names])}


def set_journal_retention(cluster: Cluster, seconds: float) -> None:
    retention = {"retention.ms": int(seconds * 1000)}
    with closing(cluster.admin()) as admin:
        _configure(admin, cluster.journal, {**_KEPT, **retention})


def require_service(cluster: Cluster) -> None:
    with closing(cluster.admin()) as admin:
        if cluster.journal not in admin.list_topics():
            raise StreamlearnError(
                f"no service named {cluster.instance!r} has run on {cluster.bootstrap_servers}"
            )
