"""When an added expert may overrule the filter.

People report mostly mistakes, so on labelled mail any model that disagrees with the filter looks
better than it. Here every served disagreement counts, and one that nobody has labelled is presumed
to be the expert's error, unless the filter's right answers get labelled often enough to tell.
"""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import field

from streamlearn.filter.receipt import Served

MOST_WRONG = 1 / 3  # an expert has no say where more of its disagreements may be wrong
# Of the verdicts that an expert changed and nobody labelled. Without it, one that had gone bad
# would keep its say for good where nobody looks at blocked mail.
PRESUMED_WRONG = 0.02


class Record(msgspec.Struct, array_like=True):
    """An expert's record on the mail to which the filter alone gave one verdict.

    A mail counts as much as its turn, so that recent mail counts more, and a label can still be
    taken back exactly. All but the last three leave out the mail whose verdict experts changed.
    """

    mails: int = 0
    confirmed: int = 0  # a label showed that the filter was right
    refuted: int = 0  # or that it was wrong
    disputed: int = 0  # the expert disagreed
    won: int = 0
    lost: int = 0
    overruled: int = 0  # it disagreed, and was followed
    overruled_labelled: int = 0
    overruled_lost: int = 0

    def wrong_share(self, turn: int) -> float:
        """A cautious estimate of the share of its disagreements in which the expert is wrong."""
        doubt = turn / 2  # one imagined loss, of average weight
        wrong = self.disputed - self.won + doubt
        if self.confirmed > 0:
            mails_per_label = max((self.mails - self.refuted) / self.confirmed, 1)
            # Without the second, a run of disagreements that no label had met would look right.
            per_loss = max(mails_per_label, self.disputed / (self.won + self.lost + doubt))
            wrong = min(wrong, (self.lost + doubt) * per_loss)
        presumed = PRESUMED_WRONG * (self.overruled - self.overruled_labelled)
        total = self.disputed + doubt + self.overruled_labelled + presumed
        return min(max((wrong + self.overruled_lost + presumed) / total, 0), 1) if total > 0 else 1


class Trust(msgspec.Struct):
    """The records of a filter's added models, by name and by the filter's own verdict."""

    turn: int = 1  # of the next mail
    records: dict[str, dict[str, Record]] = field(default_factory=dict)

    def keep_only(self, names: Sequence[str]) -> None:
        """Begin a record for each of these models that has none, and drop all others."""
        self.records = {
            name: self.records.get(name) or {one: Record() for one in ("ham", "unsure", "spam")}
            for name in names
        }

    def say(self, name: str) -> float:
        """The estimated share of an expert's disagreements that are right, where it is highest."""
        return 1 - min(record.wrong_share(self.turn) for record in self.records[name].values())

    def score(self, score: float, verdict: str, dissenters: Sequence[str]) -> float:
        """The score once the most reliable of the experts that disagree has had its say."""
        shares = (self.records[name][verdict].wrong_share(self.turn) for name in dissenters)
        if (wrong := min(shares, default=1)) >= MOST_WRONG:
            return score
        return min(score, wrong) if verdict == "spam" else max(score, 1 - wrong)

    def count(self, served: Served, votes: Mapping[str, bool]) -> None:
        """Count a served mail, for each added model that cast one of these votes."""
        self.turn += 1
        for record, weight, disagrees, changed in self._records(served, votes, 1):
            if changed:
                record.overruled += weight * disagrees
            else:
                record.mails += weight
                record.disputed += weight * disagrees

    def charge(self, served: Served, votes: Mapping[str, bool], is_spam: bool, step: int) -> None:
        """Count a served mail's label. A step of -1 takes that count back."""
        was_right = served.unaided is not None and is_spam == (served.unaided[0] == "spam")
        for record, weight, disagrees, changed in self._records(served, votes, step):
            if changed:
                record.overruled_labelled += weight * disagrees
                record.overruled_lost += weight * disagrees * was_right
            elif was_right:
                record.confirmed += weight
                record.lost += weight * disagrees
            else:
                record.refuted += weight
                record.won += weight * disagrees

    def _records(
        self, served: Served, votes: Mapping[str, bool], step: int
    ) -> Iterator[tuple[Record, int, bool, bool]]:
        """Each record, the mail's weight, if the model disagreed, and if the verdict changed."""
        if served.unaided is not None:
            verdict, turn = served.unaided
            blocked = verdict == "spam"
            changed = blocked != (served.verdict == "spam")
            for name, vote in votes.items():
                if name in self.records:
                    yield self.records[name][verdict], step * turn, blocked != vote, changed
