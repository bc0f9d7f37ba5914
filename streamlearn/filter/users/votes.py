"""The labels that stand on one mail, one for each author, and the label that they add up to."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamlearn.usernames import user_key

MAX_VOTES = 100  # of users, on one mail


class Vote(NamedTuple):
    """A label and its author. With no user it is the operator's, unless it is automatic."""

    value: bool | None  # None retracts
    automatic: bool = False
    user: str | None = None
    alias: str | None = None  # another address at which this user got the mail
    reviewed: bool = False  # whether its author was asked, and did not report a mistake
    sampled: bool = False  # whether the mail would have had a label whatever its verdict

    @property
    def voter(self) -> int | None:
        """The key of the user whose vote this is."""
        return None if self.automatic or self.user is None else user_key(self.user)


class Votes(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """The site's label, which is the operator's or an automatic one, and the users' labels.

    >>> votes, _ = Votes().cast(Vote(True, automatic=True))
    >>> votes, outcome = votes.cast(Vote(False, user="sales"))
    >>> votes.effective, outcome
    (False, 'joined')
    """

    site: bool | None = None
    automatic: bool = True  # whether the site's label is not the operator's
    users: dict[int, bool] = {}
    flagger: int | None = None  # the one user from whose mail program the automatic label came

    @property
    def effective(self) -> bool | None:
        """The operator's label, else the users' majority (a tie is ham), else the automatic one."""
        if not self.users or self._operator_has_spoken:
            return self.site
        return 2 * sum(self.users.values()) > len(self.users)

    @property
    def lone_voter(self) -> int | None:
        """The user on whose word alone the effective label rests, if it does."""
        label = self.effective
        voters: set[int | None] = {user for user, value in self.users.items() if value == label}
        if label == self.site:
            voters.add(self.flagger)
        return voters.pop() if len(voters) == 1 else None

    def include(self, label: bool | None) -> bool:
        """Whether anybody's label is this one."""
        return label == self.site or label in self.users.values()

    def cast(self, vote: Vote) -> tuple["Votes", str]:
        """The votes after this one, and its outcome."""
        if (voter := vote.voter) is None:
            return self._cast_for_site(vote)
        outcome = _outcome(self.users.get(voter), vote.value)
        if outcome == "joined" and len(self.users) >= MAX_VOTES:
            return self, "overruled"
        users = {**self.users, voter: vote.value}.items()
        return replace(self, users={key: said for key, said in users if said is not None}), outcome

    @property
    def _operator_has_spoken(self) -> bool:
        return self.site is not None and not self.automatic

    def _cast_for_site(self, vote: Vote) -> tuple["Votes", str]:
        outcome = _outcome(self.site, vote.value)
        if not vote.automatic:
            return Votes(vote.value, False, self.users), outcome
        flagger = None if vote.user is None else user_key(vote.user)
        if outcome == "duplicate":
            return self if flagger == self.flagger else replace(self, flagger=None), outcome
        if self._operator_has_spoken:
            return self, "overruled"
        votes = Votes(vote.value, True, self.users, flagger)
        return votes, outcome if votes.effective == vote.value else "overruled"


class Heard(msgspec.Struct, frozen=True):
    """The votes on a mail that a filter has heard, and the label that its scorer was taught."""

    votes: Votes = Votes()
    taught: bool | None = None


def _outcome(old: bool | None, new: bool | None) -> str:
    if new == old:
        return "duplicate"
    return "joined" if old is None else "retracted" if new is None else "corrected"
