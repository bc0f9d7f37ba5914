"""The join stage: labels meet their mail, and each label gets exactly one outcome."""

import sqlite3
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from streamlearn.engine.ledger import Ledger
from streamlearn.engine.store.labels import (
    FORGOTTEN,
    CurrentLabel,
    EarlyLabels,
    LabelNote,
    LabelStore,
    StoredLabel,
)
from streamlearn.engine.store.mails import MailStore, OldBlock, StoredMail
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.journal.entries import Block, Label, MailMatch
from streamlearn.journal.ids import training_key
from streamlearn.mail import Excerpt
from streamlearn.usernames import user_key

MAX_EARLY_LABELS = 2_000_000
# More than a journal record brings, yet few enough that the loop goes on after a long stop.
EXPIRED_AT_ONCE = 5000
MAX_HISTORY = 100  # labels remembered for one mail


class LabelChange(msgspec.Struct, frozen=True):
    """A mail's label as it stands now, for the ledger, and the vote that the model has to hear."""

    mail: StoredMail
    excerpt: Excerpt
    label: CurrentLabel
    charged: bool | None  # the label that the ledger has counted so far
    vote: Vote | None = None
    heard: Heard = Heard()  # what the model knew of the mail before


class Join:
    """Keeps mail and labels until they meet, and gives the changes of label that result."""

    def __init__(self, db: sqlite3.Connection, ledger: Ledger) -> None:
        self.mails = MailStore(db)
        self.labels = LabelStore(db)
        self.early = EarlyLabels(db)
        self._ledger = ledger

    def add_block(self, block_id: int, block: Block) -> list[LabelChange]:
        """Keep the block's mail, and give the labels that it takes over from training copies."""
        self.mails.add(block_id, self._ledger.time, block)
        return list(self._adopt_labels(block_id, block)) if block.mails[0].served else []

    def mail_for(self, label: Label) -> StoredMail | str:
        """The mail to `apply` a label to, or else the outcome: `waiting` or `ambiguous`."""
        copy = self._copy_for(label.match, label.key) if label.match else None
        match [copy] if copy else self.mails.named_by(label.key, label.number):
            case []:
                self.early.add(label, self._ledger.running_time)
                return "waiting"
            case [mail]:
                return mail
            case _:
                self._ledger.labels["ambiguous"] += 1
                return "ambiguous"

    def is_correction(self, label: Label) -> bool:
        """Whether a label contradicts its user's last word on a stored mail, or else its verdict.

        A report of spam also counts where only the user's mail program had said so.
        """
        if not label.match or not (mail := self._copy_for(label.match, label.key)):
            return False
        history = stored.current.history if (stored := self.labels.get(mail)) else ()
        own = [note for note in history if note.user == label.user]
        if own and (last := own[-1]).value is not None:
            return last.value != label.value or (last.automatic and bool(label.value))
        # Another copy of the same mail may have had another verdict.
        is_this_copy = label.match.stamp == (mail.block.source, mail.summary.number)
        served = mail.summary.served
        return bool(is_this_copy and served and (served.verdict == "spam") != label.value)

    def _copy_for(self, match: MailMatch, own_key: int) -> StoredMail | None:
        """A copy that has a label goes before any other, so that a repeat is a duplicate."""
        if only := self.mails.only_copy(own_key, match.fingerprint):
            return only  # as in training, where this spares the searches below
        if named := self.mails.copy_named_by(match):
            return named
        if labelled := self.labels.labelled_copy(match.fingerprint):
            return self.mails.copy_in(*labelled)
        return self.mails.any_copy(match.fingerprint, except_key=own_key)

    def _adopt_labels(self, block_id: int, block: Block) -> Iterator[LabelChange]:
        """Count served mail against labels that came with it earlier, and so are learned."""
        fingerprints = [summary.fingerprint for summary in block.mails]
        if not (earlier := self.labels.of_training_copies(fingerprints)):
            return
        for slot, summary in enumerate(block.mails):
            mail = StoredMail(block_id, self._ledger.time, block, slot)
            label = earlier.pop(summary.fingerprint, None)
            if label and label.adoptable and not self.labels.get(mail):
                label = replace(label, epoch=block.epoch, served=summary.served, adoptable=False)
                self.labels.replace(training_key(summary.fingerprint), mail, label)
                yield LabelChange(mail, mail.excerpt, label, None)

    def apply(
        self, label: Label, mail: StoredMail, sampled: bool = False
    ) -> tuple[str, LabelChange | None]:
        """Store a label, and count and give its outcome. To retract nothing is no change."""
        ledger, stored, served = self._ledger, self.labels.get(mail), mail.summary.served
        old, heard = stored or (CurrentLabel(None, True, mail.block.epoch, served), Heard())
        alias = _alias(label, mail)
        vote = Vote(label.value, label.automatic, label.user, alias, label.reviewed, sampled)
        votes, outcome = old.votes.cast(vote)
        ledger.labels[outcome] += 1
        if label.match and served and not label.user and (owner := mail.summary.user):
            self.mails.owners.note(ledger.offset, user_key(owner), [mail.summary.fingerprint])
        answer = "learned" if outcome == "joined" and not served else outcome
        if stored is None and label.value is None:
            return answer, None
        # Training mail comes with its label, so it has no delay. Ledgers of format 1 count it.
        if stored is None and (served or (ledger.epoch and ledger.release.format == 1)):
            ledger.label_delays.observe(ledger.clock.age_of(mail.time) / 1000)
        turn = sum(ledger.labels.values())
        note = LabelNote(ledger.time, *vote[:3], outcome, ledger.offset, turn, *vote[3:])
        history = (*old.history, note)[-MAX_HISTORY:]
        adoptable = bool(label.match and not old.served)
        new = replace(old.with_votes(votes), history=history, adoptable=adoptable)
        self.labels.put(mail, new)
        return answer, LabelChange(mail, mail.excerpt, new, old.value, vote, heard)

    def overdue(self) -> list[OldBlock]:
        """The oldest mail that has waited too long or does not fit, a share at a time."""
        settings = self._ledger.settings
        window_start = self._ledger.clock.ago(int(settings.label_window * 1000))
        return self.mails.overdue(window_start, settings.store_cap, EXPIRED_AT_ONCE)

    def expire(self, overdue: list[OldBlock]) -> None:
        """Let go of that mail, and of the labels that have waited too long or do not fit."""
        ledger, settings = self._ledger, self._ledger.settings
        self.mails.remove(overdue)
        if overdue:
            self.labels.release(before_block=overdue[-1].id + 1)
            ledger.evicted_by_cap += sum(old.mails for old in overdue if old.for_cap)
        waited_enough = ledger.running_time - int(settings.label_wait * 1000)
        dropped = self.early.drop(waited_enough, MAX_EARLY_LABELS, limit=EXPIRED_AT_ONCE)
        ledger.labels["unmatched"] += dropped

    def recent(self, limit: int, from_offset: int = 0) -> Iterator[tuple[StoredMail, StoredLabel]]:
        """The stored mails that were last labelled, in that order. A limit of -1 gives all."""
        for name in self.labels.latest(from_offset, limit):
            mail = self.mails.copy_in(*name)
            if stored := self.labels.get(mail):
                yield mail, stored

    def votes_since(self, offset: int) -> list[tuple[LabelNote, StoredMail]]:
        """The labels from this journal offset on, in order, for a model that has not heard them."""
        found = []
        for mail, (label, _) in self.recent(-1, offset):
            # Format 1 kept no notes.
            notes = label.history or [LabelNote(0, label.value, label.automatic, None, "", offset)]
            found += [(n, mail) for n in notes if n.offset >= offset and n.user != FORGOTTEN]
        return sorted(found, key=lambda pair: pair[0].turn)

    def again(self, vote: Vote, mail: StoredMail) -> LabelChange | None:
        """A vote that the ledger has counted already, if the mail still has a label."""
        if (stored := self.labels.get(mail)) is None:
            return None
        return LabelChange(
            mail, mail.excerpt, stored.current, stored.current.value, vote, stored.heard
        )


def _alias(label: Label, mail: StoredMail) -> str | None:
    """The other address that a user's mail was sent to, if its stamp shows that they got it."""
    address, delivery = mail.summary.user or "", (mail.block.source, mail.summary.number)
    got_it = label.user and label.match and label.match.stamp == delivery
    # A name with no domain may be the account under which a mail server checks everyone's mail.
    return address if got_it and "@" in address and address != label.user else None
