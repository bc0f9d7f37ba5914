"""How far each user may contradict the shared model before it stops learning from them.

An honest user contradicts it only where it is badly wrong, which is seldom. So such a label is a
debt. Labels that the model agrees with pay it off, and so does the site's mail as it passes.
"""

import struct

from streamlearn.filter.users.preferences import MAX_USERS
from streamlearn.filter.users.records import Records

# Debts, in contradictions: labels to which the model gave no chance.
TRUSTED = 5
STANDS_OUT = 25
MOST_DEBT = 100
# The clock's ticks, of which a silent mail is one.
CONTRADICTION, LABEL = 100, 10

_NUMBER = struct.Struct("<q")
_CLOCK, _ONLY_USER = range(2)
_SEVERAL = -1  # in place of the only user


class Debts:
    """For each user in debt, the time by which it is paid off, on a clock that mail moves."""

    def __init__(self) -> None:
        self.due = Records("debts", MAX_USERS, _NUMBER.size)
        self.site = Records("debt_clock", 2, _NUMBER.size)

    def trusts(self, user: int) -> bool:
        """Whether this user's word alone may change what others get."""
        return self._of(user) <= TRUSTED

    def stands_out(self, user: int) -> bool:
        """Whether this user has contradicted the shared model far more than honest users do."""
        return self._of(user) > STANDS_OUT

    def count_label(self, user: int, chance: float) -> None:
        """Count a user's label, given the chance that the shared model gave it."""
        now = self.advance(LABEL, {user})
        debt = max(_read(self.due, user) - now, 0) + round((1 - 2 * chance) * CONTRADICTION)
        due = _NUMBER.pack(now + min(debt, MOST_DEBT * CONTRADICTION))
        self.due.put(user, due if debt > 0 else b"")

    def advance(self, ticks: int, users: set[int]) -> int:
        """Move the clock for the mail or the labels of these users, and give its time."""
        only = _read(self.site, _ONLY_USER)
        if only != _SEVERAL and (users := (users | {only}) - {0}) - {only}:
            self.site.put(_ONLY_USER, _NUMBER.pack(_SEVERAL if len(users) > 1 else users.pop()))
        self.site.put(_CLOCK, _NUMBER.pack(now := _read(self.site, _CLOCK) + ticks))
        return now

    def _of(self, user: int) -> float:
        if _read(self.site, _ONLY_USER) != _SEVERAL:
            return 0  # a site's only user has nobody to harm
        return (_read(self.due, user) - _read(self.site, _CLOCK)) / CONTRADICTION


def _read(records: Records, key: int) -> int:
    return int.from_bytes(records.get(key), "little", signed=True)
