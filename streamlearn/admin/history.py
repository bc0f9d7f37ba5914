"""Searches the stored mail, for `streamlearn history` and the web page.

The store keeps mail compressed, and reading all of it takes seconds. So whoever searches builds an
index beside the fold, which does no work for it. The index is a scratch file with no name: nothing
of it outlasts its process.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext, suppress
from sqlite3 import connect
from threading import RLock
from typing import Any, NamedTuple

import msgspec

from streamlearn.admin.inspection import Reading
from streamlearn.admin.labellers import Labeller, users_labels
from streamlearn.engine.fold import Fold, TakenLabel
from streamlearn.engine.store.labels import CurrentLabel
from streamlearn.engine.store.mails import StoredMail
from streamlearn.journal.entries import Block, BlockMail
from streamlearn.journal.ids import clean_id, id_key, source_key, split_delivery, training_key
from streamlearn.journal.snapshot_format import block_id
from streamlearn.labels import LABEL_NAMES
from streamlearn.mail import Excerpt
from streamlearn.usernames import user_key, user_name

MAILS_AT_ONCE = 128  # indexed in one step, which holds the fold for about a millisecond
MAX_WORDS = 20  # in one field of a search

Place = tuple[int, int]  # a block's id, and a slot in it
Name = tuple[int, int]  # a mail's key and fingerprint, which its copies share

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -16000;
CREATE TABLE mails (
    block INTEGER, slot INTEGER, minute INTEGER, time REAL, verdict TEXT, score REAL, label INTEGER,
    key INTEGER, fingerprint INTEGER, user INTEGER, ids BLOB,
    sender BLOB, recipients BLOB, subject BLOB, PRIMARY KEY (block, slot)) WITHOUT ROWID;
CREATE INDEX mails_by_name ON mails (fingerprint, key);
CREATE INDEX mails_by_minute ON mails (minute, verdict, label);
CREATE TABLE votes (
    fingerprint INTEGER, key INTEGER, user INTEGER, name TEXT, value INTEGER, against INTEGER,
    PRIMARY KEY (fingerprint, key, user)) WITHOUT ROWID;
CREATE INDEX votes_by_user ON votes (user, value, against);
CREATE TRIGGER last_copy AFTER DELETE ON mails BEGIN
    DELETE FROM votes WHERE fingerprint = old.fingerprint AND key = old.key AND NOT EXISTS (
        SELECT 1 FROM mails WHERE fingerprint = old.fingerprint AND key = old.key);
END;
"""


class Query(NamedTuple):
    """What to look for. A field of text matches if it holds each of its words, in any case."""

    words: str = ""  # in the sender, the recipients or the subject; or else an id
    sender: str = ""
    recipient: str = ""  # To, Cc, or the user
    subject: str = ""
    verdict: str | None = None
    label: str | None = None  # spam, ham or none
    since: float = 0
    until: float = math.inf


class Found(msgspec.Struct):
    """A mail in a list. `why` and `label` know it by its delivery."""

    delivery: str
    time: float
    sender: str
    recipients: str
    user: str | None
    subject: str
    verdict: str
    reason: str | None
    score: float
    label: str | None


class Period(NamedTuple):
    """The verdicts in a stretch of time, and how many of them have been called wrong since."""

    start: int
    ham: int = 0
    unsure: int = 0
    spam: int = 0
    reports: int = 0  # delivered, and then labelled spam
    rescues: int = 0  # blocked, and then labelled ham


class MailHistory:
    """An index of the served mail that a fold stores. Any thread may call it.

    It is built from the newest mail backward, a `step` at a time, and answers for what it has so
    far. Beside a running engine, give it the engine's labels by `note_labels`. It leaves out the
    blocks that are not `wanted`.
    """

    def __init__(self, reading: Reading, wanted: Callable[[Block], bool] = lambda _: True) -> None:
        self._reading, self._wanted, self._lock = reading, wanted, RLock()
        self._db = connect("", check_same_thread=False, isolation_level=None)
        self._basis: object = None  # while this stays the same, what is indexed stays true
        self._relabelled: set[Name] = set()  # guarded by the hold on the fold
        self._oldest = self._newest = 0  # it has the blocks from the one id to the other
        self._forgotten_through = 0
        self._blocks_at_once = 8
        self.is_whole = False
        self.reaches_back_to = math.inf  # the time of the oldest block that it has read

    def close(self) -> None:
        """Discard the index."""
        with self._lock:
            self._db.close()

    def note_labels(self, taken: Iterable[TakenLabel]) -> None:
        """Note, from within the fold, that these mails' labels may have changed."""
        if self._basis:
            self._relabelled.update(one.mail.name for one in taken if one.mail)

    def step(self) -> bool:
        """Index a little more: the latest changes first, then older mail. Says if any is left."""
        return self.follow() or self._go_back()

    def follow(self) -> bool:
        """Take in some of what has changed in the fold. Says if more may have."""
        with self._lock:
            with self._reading() as fold:
                self._start_over_unless_valid(fold)
                erased = self._newly_forgotten(fold)
                first, _ = fold.join.mails.oldest() or (self._newest + 1, 0)
                count = min(len(self._relabelled), MAILS_AT_ONCE)
                names = [self._relabelled.pop() for _ in range(count)]
                labels = fold.join.labels.of_names(names)
            for user, place in erased:
                self._write("DELETE FROM mails WHERE user = ? AND block < ?", (user, place))
                self._write("DELETE FROM votes WHERE user = ?", (user,))
            self._write("DELETE FROM mails WHERE block < ?", (first,))
            self._relabel(names, labels)
            return self._add_blocks(newer=True) or count == MAILS_AT_ONCE

    def search(
        self, query: Query, limit: int, before: Place | None = None
    ) -> tuple[list[Found], Place | None]:
        """The newest mails that match, and the `before` that gives the next, if there are more."""
        condition, values = _condition(query)
        places = self._places(
            f"(block, slot) < (?, ?) AND {condition}", [*(before or (2**62, 0)), *values], limit + 1
        )
        with self._reading() as fold:  # the text comes from the store, where `forget` acts at once
            mails = stored_at(fold, places[:limit])
            labels = fold.join.labels.of_names([mail.name for mail in mails])
            times = [fold.ledger.clock.date_of(mail.time) / 1000 for mail in mails]
        found = [_found(m, time, labels.get(m.name)) for m, time in zip(mails, times, strict=True)]
        return found, places[limit - 1] if len(places) > limit else None

    def unsure(self, limit: int, above: float = -1) -> list[Place]:
        """The newest unsure mails that have no label and score above this, one copy of each."""
        waiting = "verdict = 'unsure' AND label IS NULL AND score > ?"
        later_copy = (
            "SELECT 1 FROM mails AS other WHERE (fingerprint, key) = (mails.fingerprint, mails.key)"
            " AND (block, slot) > (mails.block, mails.slot) AND verdict = 'unsure'"
        )
        return self._places(f"{waiting} AND NOT EXISTS ({later_copy})", [above], limit)

    def span(self) -> tuple[float, float] | None:
        """The times of the oldest and the newest mail."""
        ends = "SELECT (SELECT min(minute) FROM mails), (SELECT max(minute) FROM mails)"
        [(first, last)] = self._read(ends)
        return None if first is None else (60 * first, 60 * last)

    def periods(self, seconds: int) -> list[Period]:
        """The stretches of this length, in whole minutes, that have mail."""
        rows = self._read(
            "SELECT minute * 60 / ?1 * ?1 AS start, total(n * (verdict = 'ham')), "
            "total(n * (verdict = 'unsure')), total(n * (verdict = 'spam')), "
            "total(n * (verdict != 'spam' AND label)), total(n * (verdict = 'spam' AND NOT label)) "
            "FROM (SELECT minute, verdict, label, count(*) AS n FROM mails GROUP BY 1, 2, 3) "
            "WHERE minute NOT NULL GROUP BY start ORDER BY start",
            [seconds],
        )
        return [Period(*map(int, row)) for row in rows]

    def labellers(self, limit: int, first: Sequence[str] = ()) -> list[Labeller]:
        """These users, then those who have labelled, the most often against the others first."""
        marks = ",".join("?" * len(first))
        rows = self._read(
            "SELECT (SELECT name FROM votes WHERE user = counts.user), labels, spam, compared, "
            "opposed FROM (SELECT user, count(*) AS labels, sum(value) AS spam, count(against) AS "
            "compared, count(nullif(against, 0)) AS opposed FROM votes GROUP BY user "
            f"ORDER BY user IN ({marks}) DESC, opposed DESC, labels DESC LIMIT ?) AS counts",
            [*map(user_key, first), limit],
        )
        found = {name: Labeller(name) for name in first}  # their mail may have left the store
        return list((found | {row[0]: Labeller(*row) for row in rows}).values())

    def _places(self, condition: str, values: Sequence[object], limit: int) -> list[Place]:
        order = "ORDER BY block DESC, slot DESC LIMIT ?"
        query = f"SELECT block, slot FROM mails NOT INDEXED WHERE {condition} {order}"
        return self._read(query, [*values, limit])

    def _read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall() if self._basis else []

    def _write(self, statement: str, values: Sequence[object]) -> None:
        try:
            self._db.execute(statement, values)
        except BaseException:  # as on a full disk. With no journal, SQLite cannot undo it
            self._basis, self.is_whole = None, False
            raise

    def _write_rows(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """One statement for many rows, since each call waits for its turn beside a busy thread."""
        for start in range(0, len(rows), 1000):
            some = rows[start : start + 1000]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._write(statement.format(f"VALUES {marks}"), [cell for r in some for cell in r])

    def _start_over_unless_valid(self, fold: Fold) -> None:
        # A restore gives a new fold, and a clock that was set back gives all mail new dates.
        set_back = [step.offset for step in fold.ledger.clock.steps if step.size < 0]
        if self._basis != (basis := (fold, set_back)):
            self._db.close()
            self._db = connect("", check_same_thread=False, isolation_level=None)
            self._db.executescript(_SCHEMA)
            self._oldest = block_id(fold.ledger.offset, 0)
            self._newest = self._forgotten_through = self._oldest - 1
            self._basis, self.is_whole = basis, False

    def _newly_forgotten(self, fold: Fold) -> list[tuple[int, int]]:
        erased = []
        for user, place in reversed(fold.ledger.forgotten.items()):
            if place <= self._forgotten_through:
                break
            erased.append((user, place))
        if erased:
            self._forgotten_through = erased[0][1]
        return erased

    def _go_back(self) -> bool:
        with self._lock:
            self.is_whole = self.is_whole or not self._add_blocks(newer=False)
            return not self.is_whole

    def _add_blocks(self, newer: bool) -> bool:
        """Index the next blocks in one direction. Says if there may be more."""
        asked = self._blocks_at_once
        with self._reading() as fold:
            blocks = fold.join.mails.blocks_beside(
                self._newest if newer else self._oldest, newer, asked
            )
            mails = [
                StoredMail(place, time, block, slot)
                for place, time, block in blocks
                if self._wanted(block)
                for slot, summary in enumerate(block.mails)
                if summary.served or summary.user  # who has sent it with their label
            ]
            labels = fold.join.labels.of_names([mail.name for mail in mails])
            if newer:  # served mail takes over the label of a copy that came with one
                self._relabelled.update((training_key(mark), mark) for _, mark in labels)
            dates = {time: fold.ledger.clock.date_of(time) / 1000 for _, time, _ in blocks}
        if not blocks:
            return False
        rows = [_row(mail, dates[mail.time], labels.get(mail.name)) for mail in mails]
        self._write_rows("INSERT INTO mails {}", rows)
        self._add_votes(labels)
        self._oldest = min(self._oldest, blocks[-1][0])
        self.reaches_back_to = min(self.reaches_back_to, *dates.values())
        self._newest = max(self._newest, blocks[-1][0])
        in_each = sum(len(block.mails) for *_, block in blocks) // len(blocks)
        self._blocks_at_once = max(1, min(MAILS_AT_ONCE // in_each, 32))
        return len(blocks) == asked

    def _relabel(self, changed: list[Name], labels: dict[Name, CurrentLabel]) -> None:
        named = "(fingerprint, key) IN (SELECT column2, column1 FROM ({}))"
        for value, written in (True, "1"), (False, "0"), (None, "NULL"):
            names = [name for name, label in labels.items() if label.value == value]
            self._write_rows(f"UPDATE mails SET label = {written} WHERE {named}", names)
        self._write_rows(f"DELETE FROM votes WHERE {named}", changed)
        self._add_votes(labels)

    def _add_votes(self, labels: dict[Name, CurrentLabel]) -> None:
        rows = [
            (fingerprint, key, user_key(note.user or ""), note.user, note.value, against)
            for (key, fingerprint), label in labels.items()
            for note, against in users_labels(label)
        ]
        # Only beside a mail's row, since they leave the index when that does.
        known = "EXISTS (SELECT 1 FROM mails WHERE fingerprint = column1 AND key = column2)"
        self._write_rows(f"REPLACE INTO votes SELECT * FROM ({{}}) WHERE {known}", rows)


def search_once(fold: Fold, query: Query, limit: int) -> list[Found]:
    """Search a fold that stands still, and read no more of its mail than it takes."""
    with closing(MailHistory(lambda: nullcontext(fold), _may_match(query))) as history:
        steps = 1
        while True:
            more = all(history.step() for _ in range(steps))
            found, _ = history.search(query, limit)
            if not more or len(found) == limit or history.reaches_back_to < query.since:
                return found
            steps *= 2


def _may_match(query: Query) -> Callable[[Block], bool]:
    """A quick test that no block with a match fails."""
    fields = query.sender, query.recipient, query.subject, query.words
    words = [_spellings(word) for field in fields for word in field.split()[:MAX_WORDS]]
    named = _named_by(query.words)
    [last] = struct.unpack("<q", named[-8:]) if named else [None]  # a number, or an id's key

    def test(block: Block) -> bool:
        mails = block.mails
        if not words or any(last in (one.number, one.key, *one.aliases) for one in mails):
            return True
        users = " ".join([mail.user for mail in mails if mail.user])
        heads = b" ".join([excerpt[: excerpt.find(0)] for excerpt in block.excerpts()])
        text = _folded(f"{users} {heads.decode()}")
        return all(any(spelling in text for spelling in word) for word in words)

    return test


def stored_at(fold: Fold, places: Iterable[Place]) -> list[StoredMail]:
    """The mails in these places, but for those that have left the store or been erased."""
    mails = fold.join.mails
    found = [mails.at(block, slot) for block, slot in places if mails.block(block)]
    return [mail for mail in found if mail.summary.served]


def recipients_of(excerpt: Excerpt) -> str:
    """What To and Cc say."""
    return b", ".join(filter(None, (excerpt.header(b"to"), excerpt.header(b"cc")))).decode()


def _found(mail: StoredMail, time: float, label: CurrentLabel | None) -> Found:
    excerpt, served = mail.excerpt, mail.summary.served
    assert served
    return Found(
        delivery=mail.delivery,
        time=time,
        sender=excerpt.header(b"from").decode(),
        recipients=recipients_of(excerpt),
        user=mail.summary.user,
        subject=excerpt.header(b"subject").decode(),
        verdict=served.verdict,
        reason=served.reason,
        score=served.score,
        label=None if label is None or label.value is None else LABEL_NAMES[label.value],
    )


def _row(mail: StoredMail, time: float, label: CurrentLabel | None) -> tuple[object, ...]:
    summary, place = mail.summary, (mail.block_id, mail.slot)
    known = label and label.value, *mail.name, summary.user and user_key(summary.user)
    if not summary.served:  # with no time, so that no search finds it
        return *place, None, None, None, None, *known, None, None, None, None
    found = _found(mail, time, label)
    served = int(time // 60), time, found.verdict, found.score
    texts = found.sender, f"{found.user or ''} {found.recipients}", found.subject
    return *place, *served, *known, _ids(mail.block, summary), *map(_folded, texts)


def _ids(block: Block, mail: BlockMail) -> bytes:
    return _packed(block.source, mail.number, mail.key, *mail.aliases)


def _named_by(text: str) -> bytes | None:
    """What `_ids` holds, of a mail that has this delivery or id."""
    if not (name := clean_id(text.strip().removeprefix("id=").removesuffix(";"))):
        return None
    with suppress(ValueError):
        source, number = split_delivery(name)
        return _packed(source_key(source), number)
    return _packed(id_key(name))


def _spellings(word: str) -> list[bytes]:
    """The store knows sales+fair@example.com as the user sales@example.com."""
    return list(dict.fromkeys(map(_folded, (word, user_name(word) or word))))


def _packed(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def _folded(text: str) -> bytes:
    return text.casefold().encode(errors="replace")


def _condition(query: Query) -> tuple[str, list[object]]:
    """SQL that holds none of the query's text, and the values for its marks."""
    values: list[object] = [query.since, query.until]

    def holds(text: str, *columns: str) -> str:
        tests = []
        for word in text.split()[:MAX_WORDS]:
            either = [(column, one) for column in columns for one in _spellings(word)]
            values.extend(one for _, one in either)
            tests.append(f"({' OR '.join(f'instr({column}, ?)' for column, _ in either)})")
        return " AND ".join(tests) or "1"

    tests = ["time BETWEEN ? AND ?"]
    if query.verdict:
        tests.append("verdict = ?")
        values.append(query.verdict)
    if query.label:
        tests.append("label IS ?")
        values.append({"spam": True, "ham": False}.get(query.label))
    tests += holds(query.sender, "sender"), holds(query.recipient, "recipients")
    tests.append(holds(query.subject, "subject"))
    if named := _named_by(query.words):
        tests.append(f"({holds(query.words, 'subject', 'sender', 'recipients')} OR instr(ids, ?))")
        values.append(named)
    return " AND ".join(tests), values
