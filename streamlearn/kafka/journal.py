"""The journal in Kafka."""

import time
from contextlib import closing

from streamlearn.journal.base import Journal
from streamlearn.journal.log import read_range
from streamlearn.kafka.admin import Admin
from streamlearn.kafka.logs import KafkaLogs
from streamlearn.kafka.requirements import SEGMENT_SECONDS
from streamlearn.kafka.topics import check_own_topics


class KafkaJournal(Journal):
    """The journal that all workers and servers of one instance share."""

    def __init__(self, logs: KafkaLogs) -> None:
        self._logs, self.cluster = logs, logs.cluster
        super().__init__(logs.entries, logs.manifests, logs.chunks)

    def identity(self) -> str:
        """The id of the journal's topic."""

        def ask() -> str:
            with closing(Admin(self.cluster)) as admin:
                view = admin.metadata([self.cluster.journal])
            view.require(self.cluster.journal)
            return view.topics[self.cluster.journal].id

        return self.cluster.connector.retrying(ask)

    def trim(self, retention: float, horizon: int) -> None:
        """Leave it to Kafka's retention, which is set or else checked here.

        That retention waits for a record that a wrong clock has stamped ahead, and keeps all later
        ones too. So once the oldest record is overdue, the unneeded ones are deleted from here.
        """
        check_own_topics(self.cluster, retention)
        oldest = next(read_range(self.log, *self.bounds()), None)
        if oldest and abs(time.time() - oldest.timestamp / 1000) > retention + SEGMENT_SECONDS:
            self._delete_unneeded()

    def close(self) -> None:
        """Drop all clients. The next call makes new ones."""
        self._logs.close()
