"""Mail that waits for its label: blocks as the journal has them, found by id or by delivery."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamlearn.engine.store.copy_owners import CopyOwners
from streamlearn.engine.store.database import read_state, write_state
from streamlearn.engine.store.mail_index import MailIndex
from streamlearn.engine.store.schema import share_of_cap
from streamlearn.journal.entries import (
    BY_ID,
    ERASED,
    Block,
    BlockMail,
    MailMatch,
    pack_excerpts,
)
from streamlearn.journal.ids import delivery_name, training_key
from streamlearn.journal.snapshot_format import offset_of
from streamlearn.mail import Excerpt
from streamlearn.usernames import user_key

_LAST_BLOCK = 2**62
_NO_TEXT = Excerpt.from_sections([b""] * 4)
_decode_block = msgspec.msgpack.Decoder(Block).decode


class StoredMail(msgspec.Struct, frozen=True, gc=False):
    """One mail in the store: its block, and its place in that block."""

    block_id: int
    time: int  # when it reached the journal
    block: Block
    slot: int

    @property
    def summary(self) -> BlockMail:
        """Its keys, and what was served for it."""
        return self.block.mails[self.slot]

    @property
    def name(self) -> tuple[int, int]:
        """Its key and fingerprint, which its copies share."""
        summary = self.block.mails[self.slot]
        return summary.key, summary.fingerprint

    @property
    def delivery(self) -> str:
        """The name by which a label or a command finds just this copy."""
        return delivery_name(self.block.source, self.summary.number)

    @property
    def excerpt(self) -> Excerpt:
        """Its text, which is unpacked on each call."""
        return self.block.excerpt(self.slot)


class OldBlock(NamedTuple):
    """A block that has to leave the store."""

    id: int
    mails: int
    size: int
    for_cap: bool  # it does not fit, though it is within the label window


class MailStore:
    """The waiting mail. `count` is the number of mails, and `size` their bytes on disk."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._index, self.owners = db, MailIndex(db), CopyOwners(db)
        totals = read_state(db, "mail_totals") or b"[0, 0]"
        self.count, self.size = msgspec.json.decode(totals, type=tuple[int, int])
        self._block = lru_cache(maxsize=64)(self._load_block)

    def save(self) -> None:
        """Write the totals, as part of a checkpoint."""
        write_state(self._db, "mail_totals", msgspec.json.encode([self.count, self.size]))
        self._index.save()

    def add(self, block_id: int, time: int, block: Block) -> None:
        """Keep a block that reached the journal at this time."""
        data, mails = msgspec.msgpack.encode(block), block.mails
        generation = block.generation_after(self._newest(block.source))
        row = (block_id, time, block.source, mails[-1].number, data, generation)
        self._db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", row)
        size = share_of_cap(block, data)
        summary = (block_id, time, len(mails), size, _users_of(mails))
        self._db.execute("INSERT INTO block_summaries VALUES (?, ?, ?, ?, ?)", summary)
        self._index.add(block_id, mails, self.count)
        self.count += len(mails)
        self.size += size

    def oldest(self) -> tuple[int, int] | None:
        """The id and time of the oldest block."""
        row = self._db.execute("SELECT id, time FROM blocks ORDER BY id LIMIT 1").fetchone()
        return (row[0], row[1]) if row else None

    def remove_between(self, start: int, end: int) -> None:
        """Remove the blocks from id `start` up to `end`."""
        query = "SELECT id, mails, size FROM block_summaries WHERE id >= ? AND id < ?"
        for block_id, mails, size in self._db.execute(query, (start, end)).fetchall():
            self._index.remove(block_id, self._block(block_id)[1].mails)
            self.remove([OldBlock(block_id, mails, size, for_cap=False)])

    def blocks_from(self, start: int, came_by: int, through: int, limit: int) -> list[int]:
        """The ids from `start` on, of blocks that had come by a time or lie `through` an id."""
        query = "SELECT id, time FROM block_summaries WHERE id >= ? ORDER BY id LIMIT ?"
        with closing(self._db.execute(query, (start, limit))) as rows:
            due = takewhile(lambda row: row[1] <= came_by or row[0] <= through, rows)
            return [block_id for block_id, _ in due]

    def block(self, block_id: int) -> Block | None:
        """A block, if it is still stored."""
        stored = self._db.execute("SELECT 1 FROM blocks WHERE id = ?", (block_id,)).fetchone()
        return self._block(block_id)[1] if stored else None

    def blocks_beside(self, block_id: int, newer: bool, limit: int) -> list[tuple[int, int, Block]]:
        """The id, time and content of the blocks after an id, or before it, the nearest first."""
        where = "id > ? ORDER BY id" if newer else "id < ? ORDER BY id DESC"
        query = f"SELECT id, time, data FROM blocks WHERE {where} LIMIT ?"
        rows = self._db.execute(query, (block_id, limit)).fetchall()
        return [(found, time, _decode_block(data)) for found, time, data in rows]

    def overdue(self, window_start: int, cap: int, about: int) -> list[OldBlock]:
        """The oldest blocks that came before a time or do not fit, up to about so many mails."""
        found: list[OldBlock] = []
        size = self.size
        query = "SELECT id, time, mails, size FROM block_summaries ORDER BY id"
        with closing(self._db.execute(query)) as rows:
            for block_id, time, mails, its_size in rows:
                if about <= 0 or (time >= window_start and size <= cap):
                    break
                found.append(OldBlock(block_id, mails, its_size, for_cap=time >= window_start))
                size, about = size - its_size, about - mails
        return found

    def remove(self, blocks: Sequence[OldBlock]) -> None:
        """Remove the oldest blocks, if any are given, and tidy the index."""
        for table in ("blocks", "block_summaries") if blocks else ():
            query = f"DELETE FROM {table} WHERE id BETWEEN ? AND ?"
            self._db.execute(query, (blocks[0].id, blocks[-1].id))
        if blocks:
            self.owners.release(offset_of((self.oldest() or (_LAST_BLOCK,))[0]))
        self._index.sweep(blocks_have_left=bool(blocks))
        self.count -= sum(old.mails for old in blocks)
        self.size -= sum(old.size for old in blocks)

    def copied_mail_of(self, user: int) -> set[int]:
        """The fingerprints of the mails that name this user, and have also come with a label."""
        blocks = (self._block(block_id)[1] for block_id in self._blocks_of(user))
        marks = {mail.fingerprint for one in blocks for mail in one.mails if _is_for(mail, user)}
        return {mark for mark in marks if self._index.latest_blocks(training_key(mark), 1)}

    def _blocks_with(self, user: int, copies: set[int], before: int) -> list[int]:
        """The blocks before an id with a user's mail, or a copy that has such a fingerprint."""
        found = set(self._blocks_of(user))
        for fingerprint in copies:
            found.update(self._index.latest_blocks(training_key(fingerprint), limit=-1))
        return sorted(block_id for block_id in found if block_id < before)

    def count_for(self, user: int) -> int:
        """How many mails `forget` would erase for the user with this key."""
        copies = self.owners.copies_of(user) | self.copied_mail_of(user)
        blocks = (self._block(one)[1] for one in self._blocks_with(user, copies, _LAST_BLOCK))
        return sum(_is_theirs(mail, user, copies) for block in blocks for mail in block.mails)

    def erase(self, user: int, before: int) -> list[int]:
        """Blank a user's mails and copies in the blocks before an id, and give those blocks' ids.

        The other mails keep their places, and a block keeps its share of the cap.
        """
        copies = self.owners.copies_of(user, through=offset_of(before))
        found = self._blocks_with(user, copies, before)
        for block_id in found:
            self._erase_in(block_id, user, copies)
        self._block.cache_clear()
        return found

    def _blocks_of(self, user: int) -> list[int]:
        query = "SELECT id FROM block_summaries WHERE instr(users, ?)"
        return [block_id for (block_id,) in self._db.execute(query, (user.to_bytes(8),))]

    def _erase_in(self, block_id: int, user: int, copies: set[int]) -> None:
        _, block = self._load_block(block_id)
        mails, excerpts, erased = list(block.mails), block.excerpts(), []
        for slot, mail in enumerate(block.mails):
            if _is_theirs(mail, user, copies):
                mails[slot], excerpts[slot] = BlockMail(0, 0, mail.number, None, ERASED), _NO_TEXT
                erased.append(mail)
        block = replace(block, mails=mails, packed_excerpts=pack_excerpts(excerpts))
        data = msgspec.msgpack.encode(block)
        self._db.execute("UPDATE blocks SET data = ? WHERE id = ?", (data, block_id))
        self._db.execute(
            "UPDATE block_summaries SET mails = mails - ?, users = ? WHERE id = ?",
            (len(erased), _users_of(mails), block_id),
        )
        kept = {(mail.key, mail.fingerprint) for mail in mails}  # another user may have a copy
        self._index.remove(block_id, [m for m in erased if (m.key, m.fingerprint) not in kept])
        self.count -= len(erased)

    def named_by(self, key: int, number: int) -> list[StoredMail]:
        """The mail with an id or delivery: none, one (its first copy), or two if ambiguous."""
        if number != BY_ID:
            return list(islice(self._delivered(key, number), 2))
        return [self.copy_in(block, key, mark) for mark, block in self._index.with_key(key)]

    def only_copy(self, key: int, fingerprint: int) -> StoredMail | None:
        """The mail with this key and fingerprint, if no other block or key has a copy of it."""
        found = self._index.only_copy(fingerprint)
        return self.copy_in(*found, fingerprint) if found and found[1] == key else None

    def copy_named_by(self, match: MailMatch) -> StoredMail | None:
        """The copy with this fingerprint that the stamp, or else the id, points to."""
        for mail in self._delivered(*match.stamp) if match.stamp else ():
            if mail.summary.fingerprint == match.fingerprint:
                return mail
        block = self._index.first_block(match.id_key, match.fingerprint)
        return None if block is None else self.copy_in(block, match.id_key or 0, match.fingerprint)

    def any_copy(self, fingerprint: int, except_key: int) -> StoredMail | None:
        """The oldest mail with this fingerprint, under any id but one."""
        found = self._index.first_copy(fingerprint, except_key)
        return self.copy_in(*found, fingerprint) if found else None

    def with_id(self, key: int, limit: int) -> Iterator[StoredMail]:
        """The latest mails with this key as their id."""
        near = self._newest_first(self._index.latest_blocks(key, limit))
        return islice((mail for mail in near if mail.summary.key == key), limit)

    def search(self, key: int, limit: int) -> list[StoredMail]:
        """The latest mails with this key as their id, or else, by a scan, as an alias."""
        blocks = self._index.latest_blocks(key, limit)
        near = self._newest_first(blocks) if blocks else self.mentioning(key)
        return list(islice((m for m in near if key in (m.summary.key, *m.summary.aliases)), limit))

    def mentioning(self, value: int | str) -> Iterator[StoredMail]:
        """The mails of the blocks whose stored bytes hold this value, the newest first."""
        query = "SELECT id FROM blocks WHERE instr(data, ?) ORDER BY id DESC"
        rows = self._db.execute(query, (msgspec.msgpack.encode(value),))
        return self._newest_first(block_id for (block_id,) in rows)

    def _newest_first(self, block_ids: Iterable[int]) -> Iterator[StoredMail]:
        for block_id in block_ids:
            time, block = self._block(block_id)
            for slot in reversed(range(len(block.mails))):
                yield StoredMail(block_id, time, block, slot)

    def at(self, block_id: int, slot: int) -> StoredMail:
        """The mail in this place of a stored block."""
        return StoredMail(block_id, *self._block(block_id), slot)

    def copy_in(self, block_id: int, key: int, fingerprint: int) -> StoredMail:
        """The copy of a mail that this block holds."""
        time, block = self._block(block_id)
        for slot, mail in enumerate(block.mails):
            if mail.key == key and mail.fingerprint == fingerprint:
                return StoredMail(block_id, time, block, slot)
        raise LookupError(f"block {block_id} lacks a mail that the index gives it")

    def _newest(self, source: int, before_generation: int = 2**62) -> tuple[int, int] | None:
        row = self._db.execute(
            "SELECT generation, last_number FROM blocks WHERE source = ? AND generation < ? "
            "ORDER BY generation DESC, last_number DESC LIMIT 1",
            (source, before_generation),
        ).fetchone()
        return (row[0], row[1]) if row else None

    def _delivered(self, source: int, number: int) -> Iterator[StoredMail]:
        newest = self._newest(source)
        while newest:
            for (block_id,) in self._db.execute(
                "SELECT id FROM blocks WHERE source = ? AND generation = ? AND last_number >= ? "
                "ORDER BY last_number LIMIT 1",
                (source, newest[0], number),
            ).fetchall():
                time, block = self._block(block_id)
                for slot, mail in enumerate(block.mails):
                    if mail.number == number and not mail.is_erased:
                        yield StoredMail(block_id, time, block, slot)
            newest = self._newest(source, before_generation=newest[0])

    def _load_block(self, block_id: int) -> tuple[int, Block]:
        query = "SELECT time, data FROM blocks WHERE id = ?"
        time, data = self._db.execute(query, (block_id,)).fetchone()
        return time, _decode_block(data)


def _is_for(mail: BlockMail, user: int) -> bool:
    return bool(mail.user and user_key(mail.user) == user)


def _is_theirs(mail: BlockMail, user: int, copies: set[int]) -> bool:
    """Whether it names the user, or is a copy of their mail that came with nobody's label."""
    return _is_for(mail, user) or (not (mail.user or mail.served) and mail.fingerprint in copies)


def _users_of(mails: Sequence[BlockMail]) -> bytes | None:
    return b"".join([user_key(mail.user).to_bytes(8) for mail in mails if mail.user]) or None
