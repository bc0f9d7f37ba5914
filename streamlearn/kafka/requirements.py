"""What the service needs of a cluster: its topics, their settings, and a worker's rights."""

from typing import NamedTuple

from streamlearn.kafka.cluster import MAX_INPUT_BYTES, Cluster

# Kafka deletes whole segments, so text outlives the retention by up to this long.
SEGMENT_SECONDS = 6 * 3600
LEAST_OWN_RECORD_BYTES = 1_000_000
LEAST_OUTPUT_RECORD_BYTES = 4096  # holds any one verdict


class TopicNeeds(NamedTuple):
    """A topic, the settings that it must have, and those that the service also sets if it may."""

    name: str
    partitions: int
    required: dict[str, str]
    preferred: dict[str, str]


class Right(NamedTuple):
    """One line of ACLs, in the words of Kafka's own tools."""

    resource: str  # topic, group or transactional-id
    name: str
    pattern: str  # literal or prefixed
    operations: tuple[str, ...]


def topic_needs(cluster: Cluster, journal_retention: float | None = None) -> list[TopicNeeds]:
    """All the topics. Without a retention, in seconds, the journal is kept for ever."""
    inputs = {"max.message.bytes": str(MAX_INPUT_BYTES)}
    outputs = {"max.message.bytes": str(LEAST_OUTPUT_RECORD_BYTES)}
    kept = {
        "cleanup.policy": "delete",
        "retention.ms": "-1",
        "retention.bytes": "-1",
        "max.message.bytes": str(LEAST_OWN_RECORD_BYTES),
    }
    journal = kept | {"message.timestamp.type": "LogAppendTime"}
    if journal_retention:
        journal["retention.ms"] = str(int(journal_retention * 1000))
    own = {"segment.ms": str(SEGMENT_SECONDS * 1000), "max.message.bytes": str(2**21)}
    roomy = {"max.message.bytes": str(2**20)}
    return [
        TopicNeeds(cluster.emails_topic, cluster.partitions, {}, inputs),
        TopicNeeds(cluster.feedback_topic, cluster.partitions, {}, inputs),
        TopicNeeds(cluster.verdicts_topic, cluster.partitions, outputs, roomy),
        TopicNeeds(cluster.dead_letters_topic, 1, outputs, roomy),
        *(TopicNeeds(name, cluster.partitions, outputs, inputs) for name in cluster.routed_topics),
        TopicNeeds(cluster.journal, 1, journal, own),
        TopicNeeds(cluster.snapshots, 1, kept, own),
        TopicNeeds(cluster.snapshot_data, 1, kept, own),
    ]


def meets(setting: str, held: str, required: str) -> bool:
    """Whether a topic's value does for a required one. More room or a longer retention does."""
    if setting in ("max.message.bytes", "retention.ms") and required != "-1":
        return held == "-1" or int(held) >= int(required)
    return held == required


def worker_rights(cluster: Cluster) -> list[Right]:
    """The ACLs for workers, and for `status`, `rollback`, `export` and `import`."""
    output = ("Write", "Read", "DescribeConfigs")
    own = f"{cluster.instance}."
    return [
        Right("topic", cluster.emails_topic, "literal", ("Read",)),
        Right("topic", cluster.feedback_topic, "literal", ("Read",)),
        Right("topic", cluster.verdicts_topic, "literal", output),
        Right("topic", cluster.dead_letters_topic, "literal", output),
        *(Right("topic", name, "literal", output) for name in cluster.routed_topics),
        Right("topic", own, "prefixed", ("Read", "Write", "Delete", "DescribeConfigs")),
        Right("group", cluster.instance, "literal", ("Read",)),
        Right("transactional-id", own, "prefixed", ("Write",)),
    ]
