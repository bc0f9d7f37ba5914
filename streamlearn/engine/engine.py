"""The engine: the one object that every front end calls."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import RLock

from streamlearn.engine.encoding import Encoder
from streamlearn.engine.fold import Fold, TakenLabel
from streamlearn.engine.follower import Follower
from streamlearn.engine.ledger import Ledger
from streamlearn.engine.live_model import Models, Scores
from streamlearn.engine.outbox import Outbox
from streamlearn.engine.receipts import label_entry
from streamlearn.engine.records import Email, Feedback
from streamlearn.engine.report import Report, report_of
from streamlearn.engine.restore import Pulse
from streamlearn.engine.rules import envelope_of, ruling_for, why_none_is_authenticated
from streamlearn.engine.snapshotter import Snapshotter
from streamlearn.engine.state_folder import StateFolder
from streamlearn.engine.verdicts import Verdict
from streamlearn.filter import SpamFilter
from streamlearn.filter.explain import Clue
from streamlearn.journal import release
from streamlearn.journal.base import Journal
from streamlearn.journal.entries import Configure, Entry, Gap, Sent
from streamlearn.journal.settings import SettingsChange

LAGGING_OFFSETS = 50
LAST_SNAPSHOT_SECONDS = 15
OUTCOME_SECONDS = 5

log = logging.getLogger(__name__)


class Engine:
    """Scores mail, takes labels, and folds a journal into a model and a ledger.

    Engines on one journal share one model. Call `start` once, `maintain` about twice a second, and
    `stop` at the end. Any thread may call any method.

    Parameters
    ----------
    journal
        Where receipts and labels are written, and read back from.
    folder
        Where the fold is kept. It must be new or belong to this journal.
    models
        The scorer and the added models. The default is the built-in filter alone.
    pulse
        Called often during long work, such as a restore. It may raise to end that work.
    watch
        Shown each journal entry once it is folded.

    Attributes
    ----------
    encoder
        Gives mail its vector, if the shared settings name an encoder.
    verdict_watchers, label_watchers
        Functions to show what `score` serves, and the labels that the fold takes. None may block.
    """

    def __init__(
        self,
        journal: Journal,
        folder: StateFolder,
        models: Models | None = None,
        pulse: Pulse = lambda: None,
        watch: Callable[[Entry], None] = lambda entry: None,
    ) -> None:
        if not folder.is_up_to_date:  # one that is can serve while its journal is out of reach
            folder.belong_to(journal.identity())
        self.journal, self._folder, self._models = journal, folder, models or Models()
        self._pulse, self._watcher = pulse, watch
        self._follower = Follower(journal, folder.db, self._models, pulse, self._watch)
        self.snapshotter = Snapshotter(journal, folder.path, self._follower)
        self._outbox = Outbox(journal)
        self.encoder = Encoder(lambda: self.ledger.settings)
        self._folding = RLock()  # held for all that reads or writes the fold, except scoring
        self.verdict_watchers: list[Callable[[Sequence[Email], list[Verdict]], None]] = []
        self.label_watchers: list[Callable[[list[TakenLabel]], None]] = []
        self.reloads = 0  # times that its state differed from a snapshot, which replaced it

    @property
    def ledger(self) -> Ledger:
        """The live ledger, with the shared settings. `report` gives a copy that stays still."""
        return self._follower.fold.ledger

    @property
    def filter(self) -> SpamFilter:
        """The filter that serves now, to look at. Only the fold may teach it."""
        return self._follower.fold.model.filter

    @property
    def lag(self) -> int:
        """About how many journal offsets were still to fold, when it last looked."""
        return self._follower.lag

    @property
    def labels_waiting(self) -> int:
        """How many labels wait for their mail."""
        return self._follower.fold.join.early.count

    @property
    def set_aside(self) -> dict[str, bool]:
        """For each added model and any learner, whether it has failed or is missing here."""
        return {name: bool(one.failure) for name, one in self.filter.ensemble.others.items()}

    def start(self, change: SettingsChange | None = None) -> None:
        """Catch up, take over the journal of an older release, and change the shared settings."""
        change = change or SettingsChange()
        with self._folding:
            self._folder.belong_to(self.journal.identity())
            self.catch_up()
            self._follower.fold.announcements.clear()
            settings = change.applied_to(self.ledger.settings)
            if settings.authserv_id and (problem := why_none_is_authenticated(settings)):
                log.warning("only unauthenticated allow rules can apply, since %s", problem)
            # What cannot be honoured must not get into the journal.
            self._models.build(None, settings)
            horizon = self.ledger.clock.ago(int(settings.rollback_horizon * 1000))
            self.journal.trim(settings.journal_retention, horizon)
            self._upgrade_if_older()
            if self.ledger.epoch == 0 or settings != self.ledger.settings:
                self._fold_through(self.journal.append([Configure.of(change)]))
                self._upgrade_if_older()  # an older worker may have begun the journal meanwhile
            if lost := self._folder.recall("unsent"):
                self._fold_through(self.journal.append([Gap("receipts", int(lost))]))
                self._folder.remember("unsent", "")
            times = [manifest.extent.time for manifest in self.journal.snapshots.newest_first()]
            self.snapshotter.saved_at = max(times, default=0)

    def score(self, emails: Sequence[Email], hurried: bool = False) -> list[Verdict]:
        """Give each mail its verdict from the model in memory. The receipts are written later.

        If it is `hurried`, it waits at most 50 ms for an encoder.
        """
        if self.filter.encoding:
            encode = self.encoder.encode_in_time if hurried else self.encoder.encode
            emails, unencoded = encode(emails)
            for entry in unencoded:
                self._outbox.note(entry)
        scores, source = self.score_only(emails), self._outbox.source
        numbers = self._outbox.add(emails, scores)
        verdicts = [
            Verdict(email.id, f"{source}/{number}", served, scores.voters, scores.epoch)
            for email, number, served in zip(emails, numbers, scores.served, strict=True)
        ]
        for watcher in self.verdict_watchers:
            watcher(emails, verdicts)
        return verdicts

    def score_only(self, emails: Sequence[Email]) -> Scores:
        """Score mail for a caller that encodes it and writes the receipts, as a worker does."""
        fold = self._follower.fold
        rules, settings = fold.ledger.rules, fold.ledger.settings
        return fold.model.score(
            [email.mail.excerpt for email in emails],
            [envelope_of(email, settings, self._is_reply(email)) for email in emails],
            [ruling_for(email, rules, settings) for email in emails],
        )

    def note_sent(self, sent: Sent) -> None:
        """Take note of a user's outgoing mail. It is written with the receipts."""
        self._outbox.note(sent)

    def explain(self, email: Email) -> list[Clue]:
        """The words and headers that weigh most on a mail's score, the heaviest first."""
        [email], _ = self.encoder.encode([email])
        return self._follower.fold.model.explain(email.mail.excerpt)

    def label(self, feedback: Sequence[Feedback]) -> list[str]:
        """Take labels, and give each one's outcome once they are durable.

        Besides the ledger's outcomes there are `learned` for a mail that was never served,
        `waiting` for one that has yet to come, and `accepted` if the fold is behind.

        It raises `JournalUnavailable` if they may not be durable, and a ValueError, with nothing
        written, if one of them names no mail.
        """
        if not feedback:
            return []
        offsets = self._outbox.send_labels(self.encoder.encode(feedback)[0])
        # They are durable now. Whatever holds up the fold, `sync` will report it.
        with suppress(Exception):
            self._await_fold(offsets[-1])
        folded = self._follower.fold.outcomes
        outcomes = [outcome for offset in offsets for outcome in folded.get(offset, ())]
        return outcomes if len(outcomes) == len(feedback) else ["accepted"] * len(feedback)

    def append(self, entries: Sequence[Entry]) -> None:
        """Write an operator's entries to the journal, and wait a little for them to be folded."""
        offset = self.journal.append(entries)
        with suppress(Exception):  # as in `label`
            self._await_fold(offset)

    @contextmanager
    def reading(self) -> Iterator[Fold]:
        """Hold the fold still, only to read it. Be brief: a Kafka worker waits meanwhile.

        It raises TimeoutError if the fold stays busy, as during a restore.
        """
        deadline = time.monotonic() + OUTCOME_SECONDS
        while (left := deadline - time.monotonic()) > 0 and self._folding.acquire(timeout=left):
            try:
                if not self._follower.is_saving:
                    yield self._follower.fold
                    return
            finally:
                self._folding.release()
            time.sleep(0.01)
        raise TimeoutError("the fold is busy")

    def is_correction(self, feedback: Feedback) -> bool:
        """Whether a label that comes with its mail would change what that mail is for its user."""
        self.sync()
        with self._folding:
            self._follower.finish_saving()
            return self._follower.fold.join.is_correction(label_entry(feedback))

    def flush(self) -> None:
        """Write the receipts that `score` has queued."""
        self._outbox.send_receipts()

    def sync(self) -> None:
        """Write the queued receipts, and fold all that the journal has."""
        self.flush()
        with self._folding:
            first, end = self.journal.bounds()
            if self.snapshotter.diverged or not first <= self.ledger.offset <= end:
                self.catch_up()
            self._fold_through(end - 1)

    def catch_up(self) -> None:
        """Fold all that the journal has, after a start or a break, from a snapshot if need be."""
        with self._folding:
            if self.snapshotter.diverged:
                log.error("this state differs from the published snapshot, which replaces it")
                self._follower.reload(self.journal.snapshots.newest_first()[:1])
                self.snapshotter.diverged = False
                self.reloads += 1
            self._follower.catch_up()

    def follow(self, wait: float = 0) -> bool:
        """Fold one page of the journal, waiting up to `wait` seconds. Says if many more follow."""
        with self._folding:
            return self._follower.step(wait) and self.lag > LAGGING_OFFSETS

    def maintain(self, leader: bool = True) -> Report:
        """Save the fold if that is due, and give a report.

        Exactly one of a journal's engines should be the leader, which writes ticks and snapshots.
        """
        with self._folding:
            report = self.report()
            outcomes = list(self._follower.fold.announcements)
            self._follower.fold.announcements.clear()
            if leader:
                if outcomes:
                    self.journal.append(outcomes)
                self.snapshotter.lead(report)
            self._follower.save_if_due(asked=self._folder.take_checkpoint_request())
            return report

    def report(self) -> Report:
        """The figures of the fold as it is now."""
        with self._folding:
            return report_of(self._follower.fold)

    def checkpoint(self) -> None:
        """Save the fold in the state folder now."""
        with self._folding:
            self._follower.checkpoint()

    def snapshot(self, timeout: float | None = None) -> None:
        """Catch up and save a snapshot now. Raises TimeoutError if it takes too long."""
        self.sync()
        with self._folding:
            saving = self.snapshotter.save_in_background()
        saving.result(timeout)

    def stop(self) -> None:
        """Save a last snapshot, so that a stop that outlasts the retention loses nothing."""
        try:
            self.snapshot(LAST_SNAPSHOT_SECONDS)
        except TimeoutError:
            log.warning("stopping without a last snapshot, since it took too long")

    def note_unsent(self) -> None:
        """At the very end, note the receipts that are lost. The next start counts them as a gap."""
        if unsent := self._outbox.unsent():
            log.error("stopping with the receipts of %d mails unwritten", unsent)
            self._folder.remember("unsent", str(unsent + int(self._folder.recall("unsent") or 0)))

    def halve_store(self, least: int) -> None:
        """Make room in the files: lower the cap to half of the stored mail, and trim at once.

        The cap stays at `least` bytes or more. No snapshot from before is kept, since each
        holds on to the journal's old mail.
        """
        with self._folding:
            cap = min(max(self.report().store_bytes // 2, least), self.ledger.settings.store_cap)
            self.checkpoint()
            change = Configure.of(SettingsChange({"store_cap": cap}))
            self._fold_through(self.journal.append([change]))
            log.error("the disk is nearly full, so --store-cap is now %d bytes", cap)
            while self.report().store_bytes > self.ledger.settings.store_cap:
                self.checkpoint()  # after each share, since that needs as much room as it frees
                self._fold_through(self.journal.append([self.report().as_tick()]))
                self._pulse()
            for _ in range(2):  # the fewest that are kept
                self.snapshotter.save_in_background(keep_earlier=False).result()

    def _is_reply(self, email: Email) -> bool:
        if reply := self._follower.fold.sent.recognize(email):
            self._outbox.note(reply)
        return reply is not None and not reply.through_list

    def _upgrade_if_older(self) -> None:
        if self.ledger.epoch and self.ledger.release != release.CURRENT:
            log.info("upgrading the journal; workers of the older release will stop")
            self._fold_through(self.journal.append(self._follower.fold.as_swap("upgrade")))

    def _await_fold(self, offset: int) -> None:
        deadline = time.monotonic() + OUTCOME_SECONDS
        if self._folding.acquire(timeout=OUTCOME_SECONDS):
            try:
                self._fold_through(offset, deadline)
            finally:
                self._folding.release()

    def _fold_through(self, offset: int, deadline: float = math.inf) -> None:
        while self.ledger.offset <= offset and time.monotonic() < deadline:
            self._follower.finish_saving()
            if not self._follower.step(0.1):
                self._pulse()

    def _watch(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.snapshotter.watch(entry)
            self._watcher(entry)
        if taken := self._follower.fold.taken:
            for watcher in self.label_watchers:
                watcher(taken)
