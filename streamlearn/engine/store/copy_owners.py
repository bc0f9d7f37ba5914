"""Whose mail the copies are that came with an operator's or an automatic label.

Such a copy names no user, and outlives the served mail that does. So the tie is noted while both
are stored, for `forget`. It is part of each snapshot, since a restore reads the copy back whole.
"""

import sqlite3
from collections.abc import Iterable


class CopyOwners:
    """Fingerprints by the key of their user, each with the journal offset where it was noted."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def note(self, offset: int, user: int, fingerprints: Iterable[int]) -> None:
        """Note that the copies so far with these fingerprints are of this user's mail."""
        rows = [(offset, user.to_bytes(8), fingerprint) for fingerprint in fingerprints]
        self._db.executemany("INSERT OR IGNORE INTO copy_owners VALUES (?, ?, ?)", rows)

    def copies_of(self, user: int, through: int = 2**62) -> set[int]:
        """The fingerprints that were noted for a user up to a journal offset."""
        query = "SELECT fingerprint FROM copy_owners WHERE user = ? AND journal_offset <= ?"
        return {mark for (mark,) in self._db.execute(query, (user.to_bytes(8), through))}

    def release(self, before: int) -> None:
        """Drop the notes from before a journal offset, whose copies have all left the store."""
        self._db.execute("DELETE FROM copy_owners WHERE journal_offset < ?", (before,))
