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
SITTING = 100  # after a rescue of sure spam, in which that user's other rescues teach nothing
LONGEST_GAP = 500  # after such a rescue, in which the next follows it
SURE_SPAM = 0.99, 0.999  # the scores above which a rescue has to follow one, and two

_NUMBER = struct.Struct("<q")
_CLOCK, _ONLY_USER, _RESCUER, _RESCUED_AT, _RUN, _SITE_RECORDS = range(6)
_SEVERAL = -1  # in place of the only user


class Debts:
    """For each user in debt, the time by which it is paid off, on a clock that mail moves."""

    def __init__(self) -> None:
        self.due = Records("debts", MAX_USERS, _NUMBER.size)
        self.site = Records("debt_clock", _SITE_RECORDS, _NUMBER.size)

    @property
    def has_users(self) -> bool:
        """Whether any label or silent mail has named a user."""
        return bool(self.site.stored)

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
        _write(self.due, user, now + min(debt, MOST_DEBT * CONTRADICTION) if debt > 0 else 0)

    def believes_rescue(self, user: int, score: float) -> bool:
        """Count a rescue. One of sure spam is believed only if it follows others on the site.

        One wrong lesson of ham costs everybody points of spam, while the user of a right one has
        their preference. Where the model does lose a kind of ham, rescues keep coming.
        """
        now, only, rescuer, at, run = (_read(self.site, key) for key in range(_SITE_RECORDS))
        if only != _SEVERAL:
            return True
        if user == rescuer and now - at < SITTING:
            return False
        earlier = run if now - at <= LONGEST_GAP else 0
        if needed := sum(score > sure for sure in SURE_SPAM):
            for key, number in (_RESCUER, user), (_RESCUED_AT, now), (_RUN, earlier + 1):
                _write(self.site, key, number)
        return earlier >= needed

    def advance(self, ticks: int, users: set[int]) -> int:
        """Move the clock for the mail or the labels of these users, and give its time."""
        only = _read(self.site, _ONLY_USER)
        if only != _SEVERAL and (users := (users | {only}) - {0}) - {only}:
            _write(self.site, _ONLY_USER, _SEVERAL if len(users) > 1 else users.pop())
        _write(self.site, _CLOCK, now := _read(self.site, _CLOCK) + ticks)
        return now

    def _of(self, user: int) -> float:
        if _read(self.site, _ONLY_USER) != _SEVERAL:
            return 0  # a site's only user has nobody to harm
        return (_read(self.due, user) - _read(self.site, _CLOCK)) / CONTRADICTION


def _read(records: Records, key: int) -> int:
    return int.from_bytes(records.get(key), "little", signed=True)


def _write(records: Records, key: int, number: int) -> None:
    records.put(key, _NUMBER.pack(number) if number else b"")
