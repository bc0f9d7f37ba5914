"""One worker's loop: poll, score, commit, fold."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import msgspec
from kafka.errors import AuthorizationError, KafkaError

from streamlearn.errors import StreamlearnError
from streamlearn.pipeline.ids import IdSource
from streamlearn.pipeline.join import MAX_EARLY_LABELS
from streamlearn.pipeline.journal import (
    Backlog,
    Block,
    Entry,
    Epoch,
    SnapshotDue,
    SnapshotPublished,
)
from streamlearn.pipeline.learn import AbsentGuest, build_model
from streamlearn.pipeline.report import report_of
from streamlearn.pipeline.score import Output, note_feedback, score_emails
from streamlearn.service import snapshots
from streamlearn.service.cluster import Cluster, Unreachable
from streamlearn.service.follower import Follower
from streamlearn.service.guests import GuestProcess
from streamlearn.service.health import Health
from streamlearn.service.inputs import Batch, Inputs
from streamlearn.service.keeper import Keeper
from streamlearn.service.log_reader import LogReader
from streamlearn.service.pacing import Pacer
from streamlearn.service.state_folder import StateFolder
from streamlearn.service.topics import set_journal_retention
from streamlearn.service.writer import Notes, Transactions

CHORE_SECONDS = 0.5
GUEST_REBUILD_LABELS = 10_000
LAST_SNAPSHOT_SECONDS = 15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerOptions:
    settings: Mapping[str, Any] = field(default_factory=dict)  # those to change in the journal's
    id_source: IdSource = "auto"
    transaction_timeout: float = 4


class _Stopping(Exception):
    """Ends long work early, between two journal records."""


class Worker:
    def __init__(
        self,
        cluster: Cluster,
        options: WorkerOptions,
        folder: StateFolder,
        guests: Mapping[str, GuestProcess],
        health: Health,
        stop: Event,
    ) -> None:
        self._cluster, self._options, self._folder = cluster, options, folder
        self._guests, self._health, self._stop = guests, health, stop
        self._follower = Follower(cluster, folder.db, self._guest, self._pulse, self._watch)
        self._keeper = Keeper(cluster, folder, self._follower)
        self._pacer = Pacer()
        self._started = self._had_backlog = False

    def run(self) -> None:
        """Until told to stop. After any failure, new clients resume from the committed offsets."""
        while not self._stop.is_set():
            try:
                with ExitStack() as clients:
                    self._connect_and_serve(clients)
            except _Stopping:
                break
            except AuthorizationError as error:
                raise StreamlearnError(f"Kafka denies this user access: {error}") from error
            except (KafkaError, Unreachable) as error:
                log.warning("connecting anew after: %s", error)
                self._health.figures.ready = False
                self._health.figures.reconnects += 1
                self._health.pulse()
                time.sleep(0.2)
        self._follower.checkpoint()

    def _connect_and_serve(self, clients: ExitStack) -> None:
        cluster, follower, keeper = self._cluster, self._follower, self._keeper
        clients.callback(follower.finish_saving)
        name, timeout = self._folder.worker_name, self._options.transaction_timeout
        transactions = clients.enter_context(closing(Transactions(cluster, name, timeout)))
        transactions.start()
        notes = clients.enter_context(closing(Notes(cluster)))
        reader = clients.enter_context(closing(LogReader(cluster, cluster.journal)))
        follower.catch_up(reader)
        if not self._started:
            self._start(reader, notes)

        with closing(Inputs(cluster, self._pacer, follower.fold.ledger.consumed)) as inputs:
            fold_lags, chores_at = False, 0.0
            while not self._stop.is_set():
                self._health.pulse()
                crowded = follower.fold.join.early.count > MAX_EARLY_LABELS // 2
                batch = inputs.poll(0 if fold_lags else 50, fold_lags, crowded)
                if batch.offsets:
                    self._serve(batch, transactions)
                if not inputs.joined:
                    self._health.figures.ready = False
                    continue  # any other work could make kafka-python lose the join
                fold_lags = follower.step(reader, 100 if fold_lags else 0)
                if keeper.diverged:
                    return self._reload()
                if time.monotonic() > chores_at:
                    transactions.check()
                    self._do_chores(inputs, reader, notes)
                    follower.save_if_due()
                    chores_at = time.monotonic() + CHORE_SECONDS
            was_keeper = inputs.is_keeper
        if was_keeper:
            self._publish_last_snapshot(reader)
        return None

    def _serve(self, batch: Batch, transactions: Transactions) -> None:
        fold, output = self._follower.fold, Output(entries=batch.entries)
        model, epoch, mail = fold.learner.model, fold.ledger.epoch, []
        for partition, records in batch.records.items():
            if partition.topic == self._cluster.emails_topic:
                score_emails(records, model, epoch, self._options.id_source, output)
                mail += records
            else:
                note_feedback(records, epoch, output)
        transactions.commit(batch, output)
        self._health.served(mail)

    def _start(self, reader: LogReader, notes: Notes) -> None:
        """Put this worker's settings into the journal, if they are news, and ready its guests."""
        ledger = self._follower.fold.ledger
        settings = msgspec.structs.replace(ledger.settings, **self._options.settings)
        build_model(None, settings, AbsentGuest)  # what no worker could honour must not get in
        if ledger.epoch == 0 or settings != ledger.settings:
            offset = notes.send_and_wait(Epoch(settings))
            while self._follower.fold.ledger.offset <= offset:
                self._pulse()
                self._follower.step(reader, 100)
        fold = self._follower.fold
        set_journal_retention(self._cluster, fold.ledger.settings.journal_retention)
        times = [manifest.extent.time for manifest in snapshots.newest_first(self._cluster)]
        self._keeper.last_snapshot = max(times, default=0)
        for guest in self._guests.values():
            guest.rebuild(self._stored_lessons())
        self._started = True
        self._health.show(report_of(fold))
        log.info("caught up with epoch %d; metrics are at %s", fold.ledger.epoch, self._health.url)

    def _stored_lessons(self) -> Iterator[tuple[bytes, bool]]:
        for mail, held in self._follower.fold.join.recent(GUEST_REBUILD_LABELS):
            self._pulse()
            if held.taught is not None:
                yield mail.excerpt, held.taught

    def _do_chores(self, inputs: Inputs, reader: LogReader, notes: Notes) -> None:
        fold, keeper, figures = self._follower.fold, self._keeper, self._health.figures
        report = report_of(fold)
        self._health.show(report)
        figures.ready = True
        figures.lag = inputs.lag() | {"journal": max(0, reader.highwater - reader.position)}
        figures.last_snapshot = keeper.last_snapshot / 1000
        figures.snapshot_digest = keeper.mark.digest if keeper.mark else "0"
        added = (*fold.ledger.settings.experts, *fold.ledger.settings.shadows)
        figures.set_aside = {name: name in fold.learner.model.set_aside for name in added}
        if inputs.is_keeper:
            keeper.keep(notes, report)
        oldest = [self._pacer.oldest_unread(is_mail) for is_mail in (True, False)]
        times = [None if at == math.inf else int(max(at, 0)) for at in oldest]
        has_backlog = times != [None, None]
        if has_backlog or self._had_backlog:
            notes.send(Backlog(self._folder.worker_name, *times))
        self._had_backlog = has_backlog

    def _watch(self, entries: list[Entry]) -> None:
        for entry in entries:
            match entry:
                case Block() if self._started:
                    self._health.watch_scores(entry)
                case Backlog() if self._started and entry.worker != self._folder.worker_name:
                    self._pacer.hear(entry.worker, entry.emails, entry.feedback)
                case SnapshotDue():
                    self._keeper.snapshot_due()
                case SnapshotPublished():
                    self._keeper.snapshot_published(entry)

    def _reload(self) -> None:
        log.error("this worker's state differs from the published snapshot, which replaces it")
        self._health.figures.ready = False
        self._follower.reload(snapshots.newest_first(self._cluster)[:1])
        self._keeper.diverged = False
        self._health.figures.reloads += 1

    def _publish_last_snapshot(self, reader: LogReader) -> None:
        """So that a long stop, which may outlast the journal's retention, loses no learning."""
        self._follower.finish_saving()
        while self._follower.step(reader, 100):
            pass
        self._follower.fold.ledger.offset = reader.position
        try:
            self._keeper.publish_in_background().result(LAST_SNAPSHOT_SECONDS)
        except TimeoutError:
            log.warning("stopping without a last snapshot, since Kafka did not take it in time")

    def _guest(self, name: str) -> GuestProcess | AbsentGuest:
        return self._guests.get(name) or AbsentGuest(name)

    def _pulse(self) -> None:
        self._health.pulse()
        if self._stop.is_set():
            raise _Stopping
