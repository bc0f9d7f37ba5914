"""Keeps a server's engine going on the embedded journal."""

import logging
import math
import shutil
import sqlite3
import time
from contextlib import suppress
from threading import Event

from streamlearn.engine.background import in_background
from streamlearn.engine.engine import Engine
from streamlearn.engine.state_folder import STATE_FILE
from streamlearn.journal.entries import Block, Entry
from streamlearn.journal.log import DAMAGE_FILE, JOURNAL_FILE, JournalDamaged, JournalUnavailable
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.monitoring.process import Process, start_engine

TURN_SECONDS = 0.25
RETRY_SECONDS = 2
VERIFY_SECONDS = 600
RESERVE_BYTES = 500 * 10**6  # or a quarter of a small disk: room for two snapshots, and the logs
HALVE_SECONDS = 10
LEAST_CAP = 5 * 10**6

log = logging.getLogger(__name__)


class EmbeddedLoop:
    """Writes receipts, folds and takes snapshots. A full disk stops that, but not the scoring."""

    def __init__(
        self, journal: SqliteJournal, change: SettingsChange, process: Process, stop: Event
    ) -> None:
        self._change, self._process, self._stop = change, process, stop
        models, self._health = process.models, process.health
        self.engine = Engine(journal, process.folder, models, self._health.pulse, self._see)
        self._journal, self._started, self._halved_at = journal, False, -math.inf

    def run(self) -> None:
        """Work until told to stop."""
        health = self._health
        in_background(self._keep_verifying)
        while not self._stop.is_set():
            health.pulse()
            try:
                self._turn()
            except (JournalUnavailable, sqlite3.OperationalError) as error:
                if health.trouble != (trouble := f"nothing can be stored: {error}"):
                    log.error("%s", trouble)
                health.figures.journal_damaged |= isinstance(error, JournalDamaged)
                health.trouble, health.figures.ready = trouble, False
            self._stop.wait(TURN_SECONDS if health.figures.ready else RETRY_SECONDS)
        try:
            if self._started:
                self.engine.stop()
        finally:
            self.engine.note_unsent()

    def _keep_verifying(self) -> None:
        """Old records are otherwise read only by a restore, when it is too late."""
        pause, note = 0.0, self._process.folder.path / DAMAGE_FILE
        while not self._stop.wait(pause):
            began = time.monotonic()
            try:
                self._journal.verify()
                with suppress(OSError):
                    note.unlink()
                self._health.figures.journal_damaged = False
            except JournalDamaged as error:
                log.error("%s", error)
                with suppress(OSError):  # as on a full disk
                    note.touch(mode=0o600)
                    note.write_text(str(error))
                self._health.figures.journal_damaged = True
            except JournalUnavailable as error:
                log.error("%s", error)
            pause = max(VERIFY_SECONDS, 100 * (time.monotonic() - began))

    def _is_filling_the_disk(self) -> bool:
        """Whether little room is left, and this server's files are most of what takes it."""
        folder = self._process.folder.path
        total, used, free = shutil.disk_usage(folder)
        journal, state = ((folder / name).stat().st_size for name in (JOURNAL_FILE, STATE_FILE))
        report = self._health.report
        unsaved = max(report.store_bytes - state, 0) if report else 0
        room = free + self._journal.unused_bytes() - 2 * unsaved  # a checkpoint writes it twice
        return room < min(RESERVE_BYTES, total // 4) and journal + state + unsaved > used / 2

    def _turn(self) -> None:
        engine, health = self.engine, self._health
        if not self._started:
            start_engine(engine, self._change, self._process)
            self._started = True
        elif not health.figures.ready:
            engine.catch_up()
        if time.monotonic() > self._halved_at + HALVE_SECONDS and self._is_filling_the_disk():
            self._halved_at = time.monotonic()
            engine.halve_store(LEAST_CAP)
        engine.sync()
        health.show(engine, engine.maintain())
        health.note_no_mail_waits()
        health.trouble, health.figures.ready = "", True

    def _see(self, entry: Entry) -> None:
        if self._started and isinstance(entry, Block):
            self._health.watch_scores(entry)
