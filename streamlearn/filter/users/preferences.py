"""Each user's own wishes about senders and lists, where they differ from the shared model."""

from collections.abc import Iterator, Sequence

from streamlearn.filter.users.records import Records
from streamlearn.filter.users.sources import Source

MAX_USERS = 200_000
MAX_ROWS = 128  # for each user
IN_A_ROW = 2  # labels make a preference, though one rescue is enough for a sender
LONGEST_STREAK = 3
_KEY, _ROW = 7, 8  # a row is a source's key, then its streak: positive for spam, negative for ham


class Preferences(Records):
    """One record for each user, with a row for each source, the oldest first."""

    def __init__(self) -> None:
        super().__init__("preferences", MAX_USERS, _ROW, MAX_ROWS)

    def count(self, user: int) -> int:
        """How many senders and lists this user has a row for."""
        return len(self.get(user)) // _ROW

    def rescued(self, user: int) -> set[int]:
        """The keys of the sources whose mail this user last rescued."""
        rows = self.get(user)
        starts = range(0, len(rows), _ROW)
        return {int.from_bytes(rows[at : at + _KEY]) for at in starts if rows[at + _KEY] > 127}

    def wishes(self, user: int, sources: Sequence[Source]) -> Iterator[tuple[bool, Source]]:
        """For each source for which this user has a preference, whether it is for junk."""
        rows = self.get(user)
        for source in sources:
            streak = _find(rows, source)[1]
            if abs(streak) >= IN_A_ROW or (streak < 0 and source.kind != "list"):
                yield streak > 0, source

    def learn(
        self, user: int, source: Source, label: bool | None, previous: bool | None, counts: bool
    ) -> None:
        """Take a user's label in place of their previous one.

        It ends a streak of the opposite label, and adds to its own if it `counts`. A sender's
        streak, once begun, grows with any label.
        """
        rows = self.get(user)
        at, old = _find(rows, source)
        streak = old
        if previous is not None and streak and previous == (streak > 0):
            streak -= 1 if previous else -1
        if label is not None:
            side = 1 if label else -1
            length = max(side * streak, 0)
            length += counts or (length > 0 and source.kind == "sender")
            streak = side * min(length, LONGEST_STREAK)
        if streak != old:
            rows = rows[:at] + rows[at + _ROW :] if old else _with_room(rows)
            if streak:
                rows += source.key.to_bytes(_KEY) + streak.to_bytes(signed=True)
            self.put(user, rows)


def _find(rows: bytes, source: Source) -> tuple[int, int]:
    """Where a source's row is and its streak, which is 0 if it has none."""
    at = rows.find(source.key.to_bytes(_KEY))
    return at, 0 if at % _ROW else int.from_bytes(rows[at + _KEY : at + _ROW], signed=True)


def _with_room(rows: bytes) -> bytes:
    """Make room for a row. Single reports of spam go first, so that they push out no wish."""
    if len(rows) < MAX_ROWS * _ROW:
        return rows
    at = _ROW * max(rows[_KEY::_ROW].find(1), 0)
    return rows[:at] + rows[at + _ROW :]
