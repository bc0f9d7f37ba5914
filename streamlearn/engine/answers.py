"""Takes a user's answer to a mail as a sign that it was ham.

An answer is no label: the ledger counts no mistake by it, and no preference comes of it. It
teaches the scorer until a label for that mail comes, which first takes its lesson back.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from streamlearn.engine.join import Join
from streamlearn.engine.ledger import Ledger
from streamlearn.engine.live_model import LiveModel
from streamlearn.engine.replies import SentMail, digests_in, recipient_digest
from streamlearn.engine.store.mails import StoredMail
from streamlearn.filter.verdict import HAM_THRESHOLD
from streamlearn.journal.entries import Sent
from streamlearn.journal.settings import DAY
from streamlearn.mail.excerpt import Excerpt, addresses
from streamlearn.usernames import user_key, user_name

# The rations of one account
ANSWERS_A_DAY = 10
SURPRISES_A_WEEK = 5  # answers to mail that does not score as ham, which move the model most
PLAIN_PER_SURPRISE = 2  # other answers, which earn one of those
LEAST_HAM = 20  # that the scorer has learned. Until then all mail is a surprise to it
MOST_RECIPIENTS_A_DAY = 200  # an account that writes to more has no ration
MAX_COPIES = 100  # of an id, that are searched for the user's own
_DAY_MS, _WEEK_MS = int(DAY * 1000), int(7 * DAY * 1000)

# What the model has made of an answer. All but the first use up some of the ration.
IGNORED, COUNTED, TAUGHT = range(3)


class Answer(NamedTuple):
    """An answer to a stored mail."""

    place: int  # in the journal
    fingerprint: int
    block: int
    slot: int
    user: int
    account: int
    time: int
    state: int = IGNORED
    surprised: int = False


class Answers:
    """The answered mail, for as long as it is stored, and which of it the model has learned."""

    def __init__(
        self, db: sqlite3.Connection, ledger: Ledger, join: Join, model: LiveModel, sent: SentMail
    ) -> None:
        self._db, self._ledger, self._join, self._model = db, ledger, join, model
        self._sent = sent

    def take(self, sent: Sent, place: int) -> bool:
        """Learn from an outgoing mail if it is an answer, and say whether it taught."""
        if sent.answers is None or self._sent.is_flooding(sent.account, MOST_RECIPIENTS_A_DAY):
            return False
        copies = self._join.mails.with_id(sent.answers, MAX_COPIES)
        if not (mail := next((one for one in copies if _is_answered(one, sent)), None)):
            return False
        where = mail.summary.fingerprint, mail.block_id, mail.slot
        answer = Answer(place, *where, sent.user, sent.account, self._ledger.time)
        self._put([answer])
        return self.teach(answer)

    def teach(self, answer: Answer) -> bool:
        """Give the model an answer, within its account's rations. Say whether it taught."""
        query = "account = ? AND state > 0 AND time > ?"
        week = self._select(query, answer.account, answer.time - _WEEK_MS)
        if sum(one.time > answer.time - _DAY_MS for one in week) >= ANSWERS_A_DAY:
            return False
        if (excerpt := self._new_mail_of(answer)) is None:
            return False
        chance = self._model.chance(excerpt)
        if (surprised := chance > HAM_THRESHOLD) and not self._may_surprise(week):
            self._put([answer._replace(state=COUNTED, surprised=True)])
            return False
        # Accounts take turns to vouch for the filter, so that a hijacked one cannot do it alone.
        query = "SELECT account FROM answers WHERE state > 0 ORDER BY place DESC LIMIT 1"
        vouches = self._db.execute(query).fetchone() not in (None, (answer.account,))
        taught = self._model.learn_answer(excerpt, chance, vouches)
        self._put([answer._replace(state=TAUGHT if taught else COUNTED, surprised=surprised)])
        return taught

    def _may_surprise(self, week: Sequence[Answer]) -> bool:
        """Whether an account with these answers may teach a mail that does not score as ham.

        People mostly answer mail that does. An account that mostly answers the rest answers spam.
        """
        surprises = [one.state for one in week if one.surprised]
        is_earned = PLAIN_PER_SURPRISE * len(surprises) < len(week) - len(surprises)
        is_young = self._model.filter.ensemble.scorer.experience.ham < LEAST_HAM
        return (is_earned or is_young) and surprises.count(TAUGHT) < SURPRISES_A_WEEK

    def _new_mail_of(self, answer: Answer) -> Excerpt | None:
        """The answered mail, unless it is gone, or the model knows of a label or answer for it."""
        mails, mark = self._join.mails, answer.fingerprint
        if self._select("fingerprint = ? AND state > 0", mark) or not mails.block(answer.block):
            return None
        mail = mails.at(answer.block, answer.slot)
        is_new = not (mail.summary.is_erased or self._join.labels.labelled_among([mark]))
        return mail.excerpt if is_new else None

    def taught_among(self, fingerprints: Sequence[int]) -> set[int]:
        """Those of the fingerprints that the model has learned as ham from an answer."""
        marks = ",".join("?" * len(fingerprints))
        counted = self._select(f"fingerprint IN ({marks}) AND state > 0", *fingerprints)
        return {one.fingerprint for one in counted if one.state == TAUGHT}

    def withdraw(self, mail: StoredMail) -> None:
        """Take back the lesson of a mail that is among the taught ones."""
        self._model.unlearn_answer(mail.excerpt)
        query = "UPDATE answers SET state = ? WHERE fingerprint = ? AND state > 0"
        self._db.execute(query, (COUNTED, mail.summary.fingerprint))

    def expire(self) -> None:
        """Let go of the answers whose mail has left the store, and whose ration has come back."""
        kept = max(int(self._ledger.settings.label_window * 1000), _WEEK_MS)
        self._db.execute("DELETE FROM answers WHERE time < ?", (self._ledger.clock.ago(kept),))

    def forget(self, user: int) -> None:
        """Erase the answers of the user with this key. What they taught stays."""
        self._db.execute("DELETE FROM answers WHERE ? IN (user, account)", (user,))

    def counted(self) -> list[Answer]:
        """The answers that the model knows of, for `replace_counted`."""
        return self._select("state > 0")

    def replace_counted(self, answers: Sequence[Answer], forgotten: Mapping[int, int]) -> None:
        """Record that a new model knows of these answers, and no others."""
        self._db.execute("UPDATE answers SET state = ?", (IGNORED,))
        kept = [
            one
            for one in answers
            if one.place > max(forgotten.get(one.user, 0), forgotten.get(one.account, 0))
        ]
        self._put(kept)

    def since(self, place: int) -> list[Answer]:
        """The answers from a place of the journal on, for a model that has not met them."""
        return self._select("place >= ?", place)

    def _select(self, condition: str, *values: int) -> list[Answer]:
        rows = self._db.execute(f"SELECT * FROM answers WHERE {condition}", values)
        return sorted(map(Answer._make, rows))

    def _put(self, answers: Sequence[Answer]) -> None:
        self._db.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", answers)


def _is_answered(mail: StoredMail, sent: Sent) -> bool:
    """Whether the mail was delivered to this user, who now writes back to its author."""
    served, user = mail.summary.served, mail.summary.user or ""
    if not served or served.verdict == "spam":
        return False
    if "@" in user and user_key(user) != sent.user:
        return False
    excerpt = mail.excerpt
    # Mail for several recipients is stored under no address.
    if "@" not in user and sent.user not in map(user_key, _addresses(excerpt, b"to", b"cc")):
        return False
    authors = {recipient_digest(sent.key, one) for one in _addresses(excerpt, b"from", b"reply-to")}
    return not authors.isdisjoint(digests_in(sent.recipients))


def _addresses(excerpt: Excerpt, *headers: bytes) -> list[str]:
    found = (one for name in headers for one in addresses(excerpt.header(name)))
    return [name for address in found if (name := user_name(address))]
