"""Which senders and lists are well known, so that one user's taste does not turn the model."""

import struct
from collections.abc import Sequence

from streamlearn.filter.users.records import Records
from streamlearn.filter.users.sources import Source

MAX_SOURCES = 100_000  # of newcomers, and again of regulars
REGULAR = 3  # mails. Regulars are kept apart, so that throwaway addresses push none of them out
WELL_KNOWN = 5  # mails
DISPUTE_MAILS = 20  # a user's objection lapses once this many more mails have raised none
_SEVERAL = -1  # in place of the user who objects

# The mails seen; a byte that only format 2 used; the mails for which an objection still stands,
# negative if it says ham; and who objects.
_RECORD = struct.Struct("<Bxbq")


class Reputations:
    """How many mails the shared model has seen of each source, and who has objected to it."""

    def __init__(self) -> None:
        self.newcomers = Records("newcomers", MAX_SOURCES, _RECORD.size)
        self.regulars = Records("regulars", MAX_SOURCES, _RECORD.size)

    def count(self, sources: Sequence[Source]) -> None:
        """Count a mail from these sources."""
        for source in sources:
            seen, dispute, objector = self._get(source)
            # Writing a record that stays the same only keeps it from being pushed out.
            if seen < WELL_KNOWN or dispute or 2 * len(self.regulars.stored) > MAX_SOURCES:
                dispute -= (dispute > 0) - (dispute < 0)
                self._put(source, min(seen + 1, WELL_KNOWN), dispute, objector if dispute else 0)

    def is_well_known(self, source: Source) -> bool:
        """Whether the model has seen enough of a source's mail."""
        return self._get(source)[0] >= WELL_KNOWN

    def object_to(self, source: Source, label: bool, user: int) -> bool:
        """Note a user's label against a source, and say whether another has lately said so too."""
        side, (seen, dispute, objector) = 1 if label else -1, self._get(source)
        is_seconded = dispute * side > 0 and objector != user
        self._put(source, seen, side * DISPUTE_MAILS, _SEVERAL if is_seconded else user)
        return is_seconded

    def _get(self, source: Source) -> tuple[int, int, int]:
        record = self.regulars.get(source.key) or self.newcomers.get(source.key)
        return _RECORD.unpack(record) if record else (0, 0, 0)

    def _put(self, source: Source, seen: int, dispute: int, objector: int) -> None:
        if seen == REGULAR:
            self.newcomers.put(source.key, b"")
        records = self.regulars if seen >= REGULAR else self.newcomers
        records.put(source.key, _RECORD.pack(seen, dispute, objector))
