"""All that a filter keeps about users and senders beside its scorer, and what it does with it."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from streamlearn.filter.users.preferences import Preferences
from streamlearn.filter.users.records import Records
from streamlearn.filter.users.reputations import Reputations
from streamlearn.filter.users.sources import sources_of, with_route
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.mail import Excerpt, sender
from streamlearn.models.scorer import Arrays
from streamlearn.usernames import user_key

# The reason of a verdict, by whether it is spam and whether it rests on a list.
REASONS = {
    (True, False): "this user junks this sender",
    (True, True): "this user junks this list",
    (False, False): "this user wants this sender",
    (False, True): "this user wants this list",
}


class UserState:
    """Users' preferences and senders' reputations. It works beside any scorer."""

    def __init__(self) -> None:
        self.preferences, self.reputations = Preferences(), Reputations()

    @property
    def parts(self) -> tuple[Records, ...]:
        """All that it has to save."""
        return self.preferences, self.reputations.newcomers, self.reputations.regulars

    def wish(self, excerpt: Excerpt, user: str) -> tuple[str, str] | None:
        """The verdict that this user's labels ask for on such mail and the reason, if they do."""
        if (key := user_key(user)) not in self.preferences.stored:
            return None
        if not self.preferences.may_know(key, sources := sources_of(excerpt)):
            return None
        if (wish := self.preferences.wish(key, with_route(sources, excerpt))) is None:
            return None
        is_spam, source = wish
        if not is_spam and sender(excerpt) == user.encode():
            return None  # the recipient's own address is the one that spam forges most
        return "spam" if is_spam else "ham", REASONS[is_spam, source.is_list]

    def hear(self, excerpt: Excerpt, vote: Vote, heard: Heard, score: Callable[[], float]) -> Heard:
        """Take a vote, and say which label the scorer should now have for the mail.

        `score` gives the mail's shared score, and is called only if a user is involved.
        """
        votes, _ = heard.votes.cast(vote)
        label, lone, voter = votes.effective, votes.lone_voter, vote.voter
        if voter is None and lone is None:
            return Heard(votes, label)
        sources, chance = sources_of(excerpt), score()
        # Spam that a stranger sends to a list says nothing about the list.
        blamed = slice(-1 if self.reputations.is_strangers_post(sources) else None)
        if voter is not None and vote.value != (previous := heard.votes.users.get(voter)):
            routed = with_route(sources, excerpt)
            about = routed[blamed] if vote.value else routed
            for name in filter(None, (vote.user, vote.alias)):
                self.preferences.learn(user_key(name), about, vote.value, previous, chance)
        about = sources[blamed] if label else sources
        if (
            lone is not None
            and label != heard.taught
            and self.reputations.resists(about, bool(label), lone, chance)
        ):
            label = heard.taught if votes.include(heard.taught) else None
        return Heard(votes, label)

    def count(self, excerpt: Excerpt, label: bool | None, previous: bool | None) -> None:
        """Note a lesson of the scorer's. With neither label, it is a mail that nobody reported."""
        self.reputations.count(sources_of(excerpt), label, previous)

    def digest(self, of_model: str) -> str:
        """A model's digest, with the preferences if there are any."""
        checksum = self.preferences.checksum
        return xxh3_128_hexdigest(of_model.encode(), checksum) if checksum else of_model

    def dump(self) -> Arrays:
        """Arrays for a model file. Their names begin with `users/`, as no scorer's do."""
        return {f"users/{name}": array for one in self.parts for name, array in one.dump().items()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take what `dump` gave, from among other arrays."""
        own = {name[6:]: array for name, array in arrays.items() if name.startswith("users/")}
        for part in self.parts:
            part.load(own)
