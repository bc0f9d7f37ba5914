"""All state is this fold over the journal: the same records give the same model and ledger."""

import logging
import sqlite3
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from operator import itemgetter
from typing import NamedTuple

import msgspec

from streamlearn.engine.answers import Answer, Answers
from streamlearn.engine.audit import Audit
from streamlearn.engine.earlier_model import EarlierModel
from streamlearn.engine.forgetting import erase_user, users_after
from streamlearn.engine.join import Join, LabelChange
from streamlearn.engine.ledger import Ledger, read_ledger
from streamlearn.engine.live_model import LiveModel, Models
from streamlearn.engine.replies import SentMail
from streamlearn.engine.silence import Silence
from streamlearn.engine.store.database import clear, read_state, write_state
from streamlearn.engine.store.labels import HeardRows
from streamlearn.engine.store.mails import StoredMail
from streamlearn.engine.store.user_state import read_user_state, write_user_state
from streamlearn.errors import InvalidArgumentError
from streamlearn.filter.regret import TRUSTED_COVERAGE
from streamlearn.filter.scoreboard import Scoreboard
from streamlearn.filter.users.votes import Vote
from streamlearn.journal import release
from streamlearn.journal.codec import chunks
from streamlearn.journal.entries import (
    Backlog,
    Block,
    Configure,
    Consumed,
    Entry,
    Forget,
    Gap,
    Invalid,
    Label,
    ModelPart,
    ModelSwap,
    Origin,
    Outcome,
    Reply,
    Review,
    RuleChange,
    Sent,
    SwapReason,
    Unencoded,
)
from streamlearn.journal.settings import DAY
from streamlearn.journal.snapshot_format import block_id, offset_of
from streamlearn.usernames import user_key

VOTES_AT_ONCE = 32  # that the model hears in one batch. Scoring waits about a millisecond for it
REMEMBERED_RECORDS = 1000  # whose labels' outcomes are kept for those who wrote them
MAX_ANNOUNCED = 10_000

log = logging.getLogger(__name__)


class _Carried(msgspec.Struct, array_like=True):
    """What the parts of a swap add up to."""

    model: bytes
    taught: bytes
    heard: HeardRows = []
    answers: list[Answer] = []


class TakenLabel(NamedTuple):
    """A label that the fold has taken, the mail that it found if any, and its outcome."""

    label: Label
    mail: StoredMail | None
    outcome: str


def swap_entries(
    reason: SwapReason,
    model: bytes,
    taught: bytes = b"",
    through: int | None = None,
    heard: HeardRows | None = None,
    answers: Sequence[Answer] = (),
) -> Iterator[Entry]:
    """The entries that make every fold take a model.

    `taught` says which stored labels it has learned, `heard` and `answers` which votes and answers
    it knows, and `through` how much of the journal.
    """
    carried = _Carried(model, taught, heard or [], list(answers))
    name, parts = uuid.uuid4().hex, chunks(msgspec.msgpack.encode(carried))
    for number, part in enumerate(parts):
        yield ModelPart(name, number, part)
    yield ModelSwap(name, len(parts), through, reason, release.CURRENT)


class Fold:
    """The ledger, the waiting mail and the model, as the journal's records have made them.

    It resumes from the database's last checkpoint, or from nothing if there is none.

    Attributes
    ----------
    outcomes
        By the offset of a recent record, the outcome of each of its labels.
    taken
        The labels that the latest record has brought, or has brought the mail for.
    announcements
        The outcomes that commands have asked for, until the leader writes them to the journal.
    """

    def __init__(self, db: sqlite3.Connection, models: Models) -> None:
        self.db, self._models = db, models
        if read_state(db, "ledger") is None:
            clear(db)  # of what a restore that was cut short has left
        self.ledger: Ledger = read_ledger(db)
        release.require_foldable(self.ledger.release)
        *_, weights = msgspec.json.decode(read_state(db, "aggregators") or b"[[]]")
        scoreboard, users = Scoreboard(self.ledger.standings, weights), read_user_state(db)
        self.join = Join(db, self.ledger)
        saved = read_state(db, "model")
        self.model = LiveModel(self.ledger, self.join, models, saved, scoreboard, users)
        self._has_erased = False
        self.model.unsaved = saved is None
        self.outcomes: dict[int, list[str]] = {}
        self.taken: list[TakenLabel] = []
        self.announcements: deque[Outcome] = deque(maxlen=MAX_ANNOUNCED)
        self._unheard: dict[int, LabelChange] = {}  # the votes of the next batch, by fingerprint
        self._earlier = EarlierModel(db, self.ledger, self.model, models.scorer)
        self._audit = Audit(db, self.ledger, self._earlier)
        self.sent = SentMail(db, self.ledger)
        self._answers = Answers(db, self.ledger, self.join, self.model, self.sent)
        self._silence = Silence(self.ledger, self.join, self._answers)

    def apply(
        self, offset: int, stamp: int, entries: Sequence[Entry], silence: bool = True
    ) -> None:
        """Fold one journal record, which was appended when the wall clock showed `stamp`.

        Without `silence`, the silent lessons that fall due with it are left out.
        """
        ledger, earlier, outcomes = self.ledger, self.ledger.time, []
        self.taken = []
        ledger.advance(offset, stamp)
        self._silence.advance(earlier)
        self._earlier.freeze_if_due()
        for index, entry in enumerate(entries):
            if isinstance(entry, Label):
                outcomes.append(self._take_label(entry))
                continue
            self._teach()
            match entry:
                case Block():
                    ledger.count(entry)
                    self._audit.draw(block_id(offset, index), entry)
                    for change in self.join.add_block(block_id(offset, index), entry):
                        self._charge(change)
                    for label in self.join.early.take_for(entry):
                        self._take_label(label)
                case Sent():
                    self.sent.add(entry, block_id(offset, index))
                    ledger.outgoing_emails += 1
                    ledger.answer_lessons += self._answers.take(entry, block_id(offset, index))
                case Reply():
                    self.sent.count(entry)
                    ledger.replies += not entry.through_list
                case Review():
                    self._audit.review(entry)
                case Origin() if not ledger.accept(entry):
                    break
                case Invalid():
                    ledger.count_invalid(entry.kind)
                case Gap():
                    ledger.gaps[entry.kind] = ledger.gaps.get(entry.kind, 0) + entry.count
                case Unencoded():
                    ledger.unencoded[entry.reason] += entry.count
                case Consumed():
                    ledger.consumed |= entry.offsets
                case Backlog():
                    ledger.note_backlog(entry)
                case Configure():
                    self._configure(entry)
                case RuleChange():
                    ledger.change_rule(entry)
                case Forget():
                    self.model.forget(entry.user)
                    blocks = erase_user(ledger, self.join, entry.user, block_id(offset, index))
                    self._audit.expire_erased(self.join.mails, blocks)
                    self.sent.forget(user_key(entry.user))
                    self._answers.forget(user_key(entry.user))
                    self._has_erased = True
                case ModelPart():
                    row = (entry.swap, entry.number, ledger.time, entry.data)
                    self.db.execute("INSERT INTO model_parts VALUES (?, ?, ?, ?)", row)
                case ModelSwap():
                    self._swap(entry)
        self._teach()
        overdue = self.join.overdue()
        due = self._silence.take_due(leaving=overdue[-1].id if overdue else -1)
        if silence:
            ledger.silence.lessons += sum(map(self._learn_silence, due))
        self.join.expire(overdue)
        self._audit.expire()
        if ledger.outgoing_emails:
            self.sent.expire()
            self._answers.expire()
        if outcomes:
            self.outcomes[offset] = outcomes
            if len(self.outcomes) > REMEMBERED_RECORDS:
                del self.outcomes[next(iter(self.outcomes))]
        ledger.offset = offset + 1

    def checkpoint(self) -> None:
        """Commit, in one step, all that was folded and the offset that it reaches."""
        weights = [self.model.scoreboard.aggregator.state.tolist()]
        write_state(self.db, "aggregators", msgspec.json.encode(weights))
        write_state(self.db, "ledger", msgspec.json.encode(self.ledger))
        if self.model.unsaved:
            write_state(self.db, "model", self.model.filter.to_bytes(users=False))
            write_state(self.db, "model_digest", self.model.digest.encode())
        write_user_state(self.db, self.model.users)
        self.join.mails.save()
        self.db.commit()
        if self._has_erased:  # the old pages stay in the two files until the log is emptied
            self._has_erased = bool(
                self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            )
        self.model.unsaved = False
        self.model.save_own_models()

    def as_swap(self, reason: SwapReason) -> Iterator[Entry]:
        """The entries that make every other fold take this one's model."""
        model, taught = self.model.filter.to_bytes(), self.join.labels.taught()
        heard, answers = self.join.labels.heard(), self._answers.counted()
        return swap_entries(reason, model, taught, self.ledger.offset, heard, answers)

    def _take_label(self, label: Label) -> str:
        """Take a label to its mail, to the scoreboard and to the model, and give its outcome."""
        if isinstance(mail := self.join.mail_for(label), str):
            outcome = mail
        else:
            self._make_room_for(mail)
            outcome, change = self.join.apply(label, mail, self._is_sampled(label, mail))
            if change:
                self._charge(change)
                self._queue(change)
        self.taken.append(TakenLabel(label, None if isinstance(mail, str) else mail, outcome))
        if label.request:
            self.announcements.append(Outcome(label.request, outcome))
        return outcome

    def _is_sampled(self, label: Label, mail: StoredMail) -> bool:
        """Whether the mail would have had a label whatever its verdict. Only `max_ham_loss` asks.

        Any first label on a drawn mail counts, since a review would find a rescued one learned.
        """
        if self.ledger.settings.max_ham_loss is None:
            return False
        is_training = not (mail.summary.served or label.user)
        return is_training or self.ledger.coverage > TRUSTED_COVERAGE or self._audit.has_drawn(mail)

    def _charge(self, change: LabelChange) -> None:
        label, mail = change.label, change.mail
        if label.served is None or label.value == change.charged:
            return
        differs = label.earlier_differs
        if change.charged is None:
            differs = self._earlier.differs(mail.block_id, change.excerpt, label.served)
            if differs != label.earlier_differs:  # a correction may outlast the frozen model
                noted = msgspec.structs.replace(label, earlier_differs=differs)
                self.join.labels.replace(mail.summary.key, mail, noted)
        self.model.charge(change, differs)

    def _make_room_for(self, mail: StoredMail) -> None:
        # A learner or an added model may take far longer over each vote.
        most = 1 if self.model.filter.ensemble.others else VOTES_AT_ONCE
        # A mail's next vote starts from what was heard of its last.
        if len(self._unheard) >= most or mail.summary.fingerprint in self._unheard:
            self._teach()

    def _queue(self, change: LabelChange) -> None:
        """Add a vote to the next batch. A label takes the place of any answer to its mail."""
        fingerprint = change.mail.summary.fingerprint
        is_label = change.vote and change.vote.value is not None
        if is_label and self.ledger.outgoing_emails and self._answers.taught_among([fingerprint]):
            self._teach()
            self._answers.withdraw(change.mail)
        self._unheard[fingerprint] = change

    def _teach(self) -> None:
        """Let the model hear the votes that wait, with the same result as one by one.

        This must come before anything else reads the model, or what it has heard.
        """
        if changes := list(self._unheard.values()):
            self._unheard.clear()
            pairs = zip(changes, self.model.hear(changes), strict=True)
            self.join.labels.set_heard([(c.mail, now) for c, now in pairs if now != c.heard])

    def _learn_silence(self, block: int) -> int:
        self._teach()
        return self.model.learn_unlabelled(*self._silence.unlabelled_in(block))

    def _configure(self, entry: Configure) -> None:
        ledger = self.ledger
        release.require_foldable(entry.release)
        settings = entry.change.applied_to(ledger.settings)
        if ledger.epoch and settings == ledger.settings:
            return  # engines that start together each send the same change
        try:
            self._models.build(None, settings)
        except InvalidArgumentError as error:  # two changes that are each right may clash
            log.error("a change of settings is ignored: %s", error)
            return
        if ledger.epoch == 0:
            ledger.release, ledger.name = entry.release, entry.name
        ledger.epoch += 1
        if settings.learner != ledger.settings.learner:
            ledger.learner_epoch, ledger.learner_offset = ledger.epoch, ledger.offset
        ledger.settings = settings
        self.model.load(self.model.filter.to_bytes(users=False))

    def _swap(self, swap: ModelSwap) -> None:
        ledger, parts = self.ledger, self._take_parts(swap.name)
        release.require_foldable(swap.release)
        if len(parts) != swap.parts:
            return
        if swap.reason == "upgrade":
            if not swap.release.newer_than(ledger.release):
                return  # another engine was first
            ledger.release, ledger.name = swap.release, ledger.name or swap.name
        ledger.epoch += 1
        if swap.reason == "upgrade":  # engines may have reached these counts under different rules
            self.model.scoreboard.restart_regret(ledger.epoch)
            self._audit.restart_regret()
            self._earlier.start_afresh()
            ledger.silence.lessons = 0
        ledger.rollbacks += swap.reason == "rollback"
        carried = msgspec.msgpack.decode(b"".join(parts), type=_Carried)
        self.model.users = users_after(swap, carried.model, self.model.users, ledger)
        # A learner that the model lacks is taught the stored labels, which an import then disowns.
        if swap.reason != "import":
            self.join.labels.set_taught(carried.taught)
        self.model.load(carried.model)
        if swap.reason == "import":
            self.join.labels.set_taught(carried.taught)
        self._answers.replace_counted(carried.answers, ledger.forgotten)
        if swap.through is not None:
            self.join.labels.replace_heard(carried.heard)
            self._repeat_lessons(swap.through)

    def _repeat_lessons(self, start: int) -> None:
        """Teach a new model what came from this offset on, while it was on its way."""
        # Within a record, labels come first, then answers, and silent lessons last.
        votes = [(note.offset, (note.vote, mail)) for note, mail in self.join.votes_since(start)]
        answers = [(offset_of(one.place), one) for one in self._answers.since(block_id(start, 0))]
        silent = [lesson for lesson in self.ledger.silence.recent if lesson[0] >= start]
        lessons: Iterable[tuple[int, tuple[Vote, StoredMail] | Answer | int]]
        lessons = merge(votes, answers, silent, key=itemgetter(0))
        for _, lesson in lessons:
            match lesson:
                case Answer():
                    self._teach()
                    self._answers.teach(lesson)
                case int(block):
                    self._learn_silence(block)
                case vote, mail:
                    self._make_room_for(mail)
                    if change := self.join.again(vote, mail):
                        self._queue(change)

    def _take_parts(self, swap: str) -> list[bytes]:
        # Grouped, since a part whose sending was tried again may be there twice.
        query = "SELECT data FROM model_parts WHERE swap = ? GROUP BY number ORDER BY number"
        parts = [data for (data,) in self.db.execute(query, (swap,))]
        self.db.execute(
            "DELETE FROM model_parts WHERE swap = ? OR time < ?",  # also those left unfinished
            (swap, self.ledger.time - DAY * 1000),
        )
        return parts
