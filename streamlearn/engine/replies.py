"""Remembers the ids of users' outgoing mail, so that replies to it are not junked."""

import sqlite3
from collections.abc import Iterable
from threading import Lock

import msgspec
from xxhash import xxh3_64_digest

from streamlearn.engine import headers
from streamlearn.engine.ledger import Ledger
from streamlearn.engine.records import Email
from streamlearn.journal.entries import Reply, Sent
from streamlearn.journal.ids import clean_id, id_key
from streamlearn.journal.settings import DAY
from streamlearn.mail import sender
from streamlearn.usernames import user_key, user_name

REMEMBERED_MS = int(30 * DAY * 1000)
MAX_REPLIES = 5  # to one mail
MAX_IDS, MAX_IDS_OF_ACCOUNT = 200_000, 3000  # so that no account pushes the others' out
MAX_RECIPIENTS = 50  # that are remembered of an outgoing mail
MAX_REPLY_RECIPIENTS = 10  # or a reply to one user could carry spam to all
_DIGEST = 4  # bytes for each recipient


def sent_entry(
    raw: bytes, account: str | None, from_address: str | None, recipients: Iterable[str]
) -> Sent | None:
    """All that is kept of an outgoing mail, or None if no person sent it.

    The addresses are the envelope's. `account` is the login, if there was one.
    """
    head, user = headers.header_block(raw), user_name(from_address)
    if not user or headers.is_automatic(head):
        return None
    own, answered = (headers.message_ids(head, name) for name in (b"message-id", b"in-reply-to"))
    key = _sent_key(own[0] if own else "", user)
    return Sent(
        key,
        user_key(user),
        user_key(account or user),
        b"".join(recipient_digest(key, one) for one in sorted(recipients)[:MAX_RECIPIENTS]),
        id_key(clean_id(answered[0]) or "") if answered and not headers.is_forward(head) else None,
    )


def recipient_digest(key: int, address: str | bytes) -> bytes:
    """A hash of an address, which differs from one outgoing mail to the next."""
    return xxh3_64_digest((user_name(address) or "").encode(), key)[:_DIGEST]


def digests_in(recipients: bytes) -> list[bytes]:
    """`Sent.recipients` taken apart."""
    return [recipients[at : at + _DIGEST] for at in range(0, len(recipients), _DIGEST)]


def _sent_key(message_id: str, user: str) -> int:
    return user_key(f"{message_id} {user}")


class _Remembered(msgspec.Struct, gc=False):
    time: int
    recipients: bytes
    replies: int
    served: int = 0  # as `replies`, with those of this process that the fold has yet to read


class SentMail:
    """The hashed ids of outgoing mail: in the state database, and in memory for scoring.

    Any thread may call `recognize`. All else belongs to the thread that folds.
    """

    def __init__(self, db: sqlite3.Connection, ledger: Ledger) -> None:
        self._db, self._ledger, self._counting = db, ledger, Lock()
        rows = db.execute("SELECT key, time, recipients, replies FROM sent")
        self._mails = {key: _Remembered(*rest) for key, *rest in rows}

    def __len__(self) -> int:
        return len(self._mails)

    def recognize(self, email: Email) -> Reply | None:
        """The entry to journal if a mail names a remembered id. It uses up one of its replies."""
        users = email.recipients or ([email.user] if email.user else [])
        if not (self._mails and email.head and 0 < len(users) <= MAX_REPLY_RECIPIENTS):
            return None
        keys = (_sent_key(name, user) for name in headers.thread_ids(email.head) for user in users)
        named = [(key, mail) for key in keys if (mail := self._mails.get(key))]
        if not named:
            return None
        if headers.is_from_list(email.head):
            return Reply(named[0][0], through_list=True)
        address, ledger = sender(email.mail.excerpt), self._ledger
        trusted = ledger.settings.trusted_authserv(email.cleaned)
        if trusted and headers.fails_authentication(email.head, address, trusted):
            return None
        with self._counting:
            for key, mail in named:
                if (
                    (used := max(mail.replies, mail.served)) < MAX_REPLIES
                    and recipient_digest(key, address) in digests_in(mail.recipients)
                    and ledger.clock.age_of(mail.time) <= REMEMBERED_MS
                ):
                    mail.served = used + 1
                    return Reply(key)
        return None

    def add(self, sent: Sent, place: int) -> None:
        """Remember an outgoing mail. `place` orders the entries of the journal."""
        db, time = self._db, self._ledger.time
        if mail := self._mails.get(sent.key):  # a long list of recipients is sent in parts
            together = dict.fromkeys(digests_in(mail.recipients + sent.recipients))
            mail.recipients = b"".join(together)[: MAX_RECIPIENTS * _DIGEST]
            db.execute("UPDATE sent SET recipients = ? WHERE key = ?", (mail.recipients, sent.key))
            return
        row = (place, sent.key, sent.user, sent.account, time, sent.recipients)
        db.execute("INSERT INTO sent VALUES (?, ?, ?, ?, ?, ?, 0)", row)
        self._mails[sent.key] = _Remembered(time, sent.recipients, 0)
        oldest_of_account = "WHERE account = ? ORDER BY time DESC, place DESC LIMIT 1 OFFSET ?"
        self._drop(oldest_of_account, sent.account, MAX_IDS_OF_ACCOUNT)
        if len(self._mails) > MAX_IDS:
            self._drop("ORDER BY place LIMIT 1")

    def count(self, reply: Reply) -> None:
        """Count a reply. A list has published the id, so that then protects nothing more."""
        if mail := self._mails.get(reply.key):
            mail.replies = MAX_REPLIES if reply.through_list else mail.replies + 1
            self._db.execute("UPDATE sent SET replies = ? WHERE key = ?", (mail.replies, reply.key))

    def expire(self) -> None:
        """Let go of the ids that are too old."""
        if self._mails:
            self._drop("WHERE time < ?", self._ledger.clock.ago(REMEMBERED_MS))

    def is_flooding(self, account: int, most: int) -> bool:
        """Whether an account has written to more than so many recipients within a day."""
        today = "SELECT recipients FROM sent WHERE account = ? AND time > ? LIMIT ?"
        values = account, self._ledger.clock.ago(int(DAY * 1000)), most + 1
        [(size,)] = self._db.execute(f"SELECT total(length(recipients)) FROM ({today})", values)
        return bool(size > most * _DIGEST)

    def count_for(self, user: int) -> int:
        """How many ids `forget` would erase for the user with this key."""
        query = "SELECT count(*) FROM sent WHERE ? IN (user, account)"
        return int(self._db.execute(query, (user,)).fetchone()[0])

    def forget(self, user: int) -> None:
        """Erase the ids of the user with this key."""
        self._drop("WHERE ? IN (user, account)", user)

    def _drop(self, which: str, *values: int) -> None:
        for (key,) in self._db.execute(f"SELECT key FROM sent {which}", values).fetchall():
            self._db.execute("DELETE FROM sent WHERE key = ?", (key,))
            del self._mails[key]
