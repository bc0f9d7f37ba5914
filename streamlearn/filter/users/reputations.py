"""Which senders and lists are well known, so that one user's word does not turn the model."""

import struct
from collections.abc import Sequence
from functools import lru_cache

from streamlearn.filter.users.records import Records
from streamlearn.filter.users.sources import Source

MAX_SOURCES = 100_000  # of newcomers, and again of regulars
REGULAR = 3  # mails. Regulars are kept apart, so that throwaway addresses push none of them out
WELL_KNOWN = 5  # mails
MEMBER = 2  # mails, after which a list's sender is no stranger
MAX_LEAN = 10
DISPUTE_MAILS = 20  # a user's objection lapses once this many more mails have raised none
_SEVERAL = -1  # in place of the user who objects

# The mails seen; spam labels less ham labels; the mails for which an objection still stands,
# negative if it says ham; and who objects.
_RECORD = struct.Struct("<Bbbq")
_UNKNOWN = bytes(_RECORD.size)


class Reputations:
    """What the shared model has seen of each source, from labels and from unreported mail."""

    def __init__(self) -> None:
        self.newcomers = Records("newcomers", MAX_SOURCES, _RECORD.size)
        self.regulars = Records("regulars", MAX_SOURCES, _RECORD.size)

    def count(self, sources: Sequence[Source], label: bool | None, previous: bool | None) -> None:
        """Count a label that was taught in place of another. With neither, it is a silent mail."""
        for source in sources:
            old = self._record(source)
            # Writing a record that stays the same only keeps it from being pushed out.
            new = _counted(old, label, previous)
            if new != old or 2 * len(self.regulars.stored) > MAX_SOURCES:
                self._put(source, new)

    def is_stranger(self, source: Source) -> bool:
        """Whether a mail's first source is a new sender, one known for spam, or no sender."""
        seen, lean, _, _ = self._get(source)
        return seen < MEMBER or lean > 0 or source.kind != "sender"

    def resists(self, sources: Sequence[Source], label: bool, user: int) -> bool:
        """Whether this user is alone in objecting to a well-known source, which is noted."""
        side, alone = _sign(label), False
        for source in sources:
            seen, lean, dispute, objector = self._get(source)
            if seen >= WELL_KNOWN:
                seconded = dispute * side > 0 and objector != user
                objection = side * DISPUTE_MAILS, _SEVERAL if seconded else user
                self._put(source, _RECORD.pack(seen, lean, *objection))
                alone |= not seconded
        return alone

    def _record(self, source: Source) -> bytes:
        return self.regulars.get(source.key) or self.newcomers.get(source.key) or _UNKNOWN

    def _get(self, source: Source) -> tuple[int, int, int, int]:
        return _RECORD.unpack(self._record(source))

    def _put(self, source: Source, record: bytes) -> None:
        if (seen := record[0]) == REGULAR:
            self.newcomers.put(source.key, b"")
        (self.regulars if seen >= REGULAR else self.newcomers).put(source.key, record)


@lru_cache(maxsize=1024)  # most sources are in one of a few states
def _counted(record: bytes, label: bool | None, previous: bool | None) -> bytes:
    seen, lean, dispute, objector = _RECORD.unpack(record)
    lean = max(-MAX_LEAN, min(lean + _sign(label) - _sign(previous), MAX_LEAN))
    if previous is None:
        seen = min(seen + 1, WELL_KNOWN)
        if dispute and label != (dispute > 0):
            dispute -= _sign(dispute > 0)
    return _RECORD.pack(seen, lean, dispute, objector if dispute else 0)


def _sign(label: bool | None) -> int:
    return 0 if label is None else 1 if label else -1
