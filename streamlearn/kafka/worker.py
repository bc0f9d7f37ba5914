"""One worker's loop: poll, score, commit, fold."""

import logging
import math
import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from streamlearn.engine.background import in_background
from streamlearn.engine.engine import Engine
from streamlearn.engine.join import MAX_EARLY_LABELS
from streamlearn.errors import TryAgain
from streamlearn.journal.entries import Backlog, Block, Entry, Tick
from streamlearn.journal.settings import SettingsChange
from streamlearn.kafka.batch_size import BatchSize
from streamlearn.kafka.cluster import Cluster
from streamlearn.kafka.failures import TRANSIENT, Unreachable, raise_if_permanent
from streamlearn.kafka.hanging import watch_for_hanging
from streamlearn.kafka.inputs import Batch, Inputs
from streamlearn.kafka.journal import KafkaJournal
from streamlearn.kafka.logs import KafkaLogs
from streamlearn.kafka.output import Output
from streamlearn.kafka.pacing import Pacer
from streamlearn.kafka.routing import Route, routes_within
from streamlearn.kafka.topics import create_missing_topics, output_limits
from streamlearn.kafka.transactions import Transactions, abort_leftover, new_transactional_id
from streamlearn.kafka.unpacking import ValueReader
from streamlearn.kafka.waits import IdleClock
from streamlearn.kafka.watch import ClusterWatch
from streamlearn.monitoring.process import Process, start_engine

CHORE_SECONDS = 0.5
DECODER_PAUSE_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerOptions:
    """The shared settings that this worker changes, and the timeout of its transactions.

    The worker inside `serve` reads only feedback, since its mail comes from mail servers.
    """

    change: SettingsChange = field(default_factory=SettingsChange)
    transaction_timeout: float = 4
    reads_mail: bool = True


class _Stopping(Exception):
    """Ends long work early, between two journal records."""


class Worker:
    """The front end that connects an engine to Kafka's input and output topics."""

    def __init__(
        self,
        cluster: Cluster,
        options: WorkerOptions,
        process: Process,
        stop: Event,
    ) -> None:
        self._cluster, self._options, self._process, self._stop = cluster, options, process, stop
        self._folder, self._health = process.folder, process.health
        self._watch: ClusterWatch | None = None
        self._batch_size = BatchSize(cluster)
        self._logs = KafkaLogs(cluster, patience=0, interrupt=self._interrupt)
        self._journal = KafkaJournal(self._logs)
        self._idle = IdleClock()
        self.engine = Engine(self._journal, self._folder, process.models, self._pulse, self._see)
        self._pacer = Pacer()
        self._routes: dict[str, Route] = {}
        self._decoder_is_down = False
        # On a full disk a worker exits and others take its mail, but a server must go on scoring.
        self._passing = TRANSIENT if options.reads_mail else (*TRANSIENT, sqlite3.OperationalError)
        self._started = self._had_backlog = False

    def run(self) -> None:
        """Work until told to stop. After a failure, new clients resume from committed offsets."""
        figures, pause = self._health.figures, 0.1
        show, timeout = (
            partial(setattr, figures, "hanging_transactions"),
            self._options.transaction_timeout,
        )
        if not self._options.reads_mail:  # here, so that a server listens meanwhile
            with suppress(Unreachable):
                create_missing_topics(self._cluster)
        in_background(lambda: watch_for_hanging(self._cluster, timeout, show, self._stop))
        while not self._stop.is_set():
            try:
                with ExitStack() as clients:
                    self._connect_and_serve(clients)
            except _Stopping:
                break
            except self._passing as error:
                raise_if_permanent(error)
                self._batch_size.shrink_if_refused(error)
                log.warning("connecting anew after: %s", error)
                pause = 0.1 if figures.ready else min(2 * pause, 2)
                figures.ready = False
                figures.reconnects += 1
                self._health.pulse()
                self._stop.wait(pause)
        self.engine.note_unsent()
        self.engine.checkpoint()

    def _connect_and_serve(self, clients: ExitStack) -> None:
        cluster, engine = self._cluster, self.engine
        clients.callback(self._journal.close)
        self._logs.is_idle = False
        self._watch = watch = clients.enter_context(closing(ClusterWatch(cluster)))
        self._folder.belong_to(watch.view.topics[cluster.journal].id)
        if not self._started or cluster.routes:  # a route may have refused a record
            limits = output_limits(cluster)
            self._batch_size.fit_to(limits.values())
            self._routes = routes_within(cluster.routes, limits)
        transactions = self._open_transactions(clients)
        if self._started:
            engine.catch_up()
        else:
            start_engine(engine, self._options.change, self._process)
            self._started = True

        reader = ValueReader(
            cluster.emails_topic,
            lambda: engine.ledger.settings.id_source,
            self._health.pulse,
            lambda: engine.filter.ignored_headers,
            self._process.records,
            bool(self._routes),
            self._await_decoder,
        )
        consumed = engine.ledger.consumed
        inputs = Inputs(
            cluster, watch, reader, self._pacer, consumed, self._wait, self._options.reads_mail
        )
        with closing(inputs):
            fold_lags, chores_at = False, 0.0
            while not self._stop.is_set():
                self._health.pulse()
                watch.check()
                crowded = engine.labels_waiting > MAX_EARLY_LABELS // 2
                self._logs.is_idle = was_idle = self._idle.is_idle
                batch = inputs.poll(was_idle, fold_lags, crowded)
                if batch.offsets or self._had_backlog or self._pacer.holding() or not inputs.joined:
                    self._idle.note_work()
                if batch.offsets:
                    if was_idle:
                        self._logs.is_idle = False
                        engine.follow()  # for what other workers have taught during the wait
                    watch.confirm()
                    self._serve(batch, transactions)
                if not inputs.joined:
                    self._health.figures.ready = False
                    continue  # any other work could make kafka-python lose the join
                fold_lags = engine.follow(0.1 if fold_lags else 0)
                if engine.snapshotter.diverged:
                    self._health.figures.ready = False
                    return  # out of the group, since a restore can take long
                if time.monotonic() > chores_at:
                    self._do_chores(inputs)
                    chores_at = time.monotonic() + CHORE_SECONDS
            was_leader = inputs.is_leader
        engine.flush()
        if was_leader:
            engine.stop()

    def _open_transactions(self, clients: ExitStack) -> Transactions:
        cluster, folder = self._cluster, self._folder
        if earlier := folder.recall("transactional_id"):
            abort_leftover(cluster, earlier, self._interrupt)
        name = new_transactional_id(cluster, folder.name)
        clients.enter_context(self._batch_size.watching(name))
        timeout, size = self._options.transaction_timeout, self._batch_size.bytes
        transactions = Transactions(cluster, name, timeout, size, self._interrupt)
        clients.enter_context(closing(transactions)).start()
        folder.remember("transactional_id", name)
        return transactions

    def _serve(self, batch: Batch, transactions: Transactions) -> None:
        output, mail = Output(entries=batch.entries), []
        for partition, records in batch.records.items():
            if partition.topic == self._cluster.emails_topic:
                output.add_emails(records, self.engine, self._routes)
                mail += records
            else:
                output.add_feedback(records, self.engine)
        transactions.commit(batch, output)
        self._health.note_served(record.timestamp for record in mail)

    def _do_chores(self, inputs: Inputs) -> None:
        engine, figures = self.engine, self._health.figures
        engine.flush()
        self._health.show(engine, engine.maintain(inputs.is_leader))
        figures.ready, self._decoder_is_down = True, False
        figures.lag = inputs.lag() | {"journal": engine.lag}
        if not figures.lag.get("emails"):
            self._health.note_no_mail_waits()
        oldest = [self._pacer.oldest_unread(is_mail) for is_mail in (True, False)]
        times = [None if at == math.inf else int(max(at, 0)) for at in oldest]
        has_backlog = times != [None, None]
        if has_backlog or self._had_backlog:
            self._journal.append([Backlog(self._folder.name, *times)])
        self._had_backlog = has_backlog

    def _await_decoder(self, fault: TryAgain) -> None:
        """Pause before a decoder's next try. A server goes on scoring its own mail meanwhile."""
        if not self._decoder_is_down:
            log.warning("waiting for the decoder: %s", fault)
        self._decoder_is_down = True
        if self._options.reads_mail:
            self._health.figures.ready = False
        self.engine.flush()
        self._stop.wait(0 if self.engine.follow() else DECODER_PAUSE_SECONDS)
        self._wait()

    def _see(self, entry: Entry) -> None:
        if not isinstance(entry, Tick):
            self._idle.note_work()
        match entry:
            case Block() if self._started:
                self._health.watch_scores(entry)
            case Backlog() if self._started and entry.worker != self._folder.name:
                self._pacer.hear(entry.worker, entry.emails, entry.feedback)

    def _interrupt(self) -> None:
        self._batch_size.check()
        if self._watch:
            self._watch.check()

    def _wait(self) -> None:
        self._interrupt()
        self._pulse()

    def _pulse(self) -> None:
        self._health.pulse()
        if self._stop.is_set():
            raise _Stopping
