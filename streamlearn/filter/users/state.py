"""All that a filter keeps about users and senders beside its scorer, and what it does with it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from streamlearn.filter.users.debts import Debts
from streamlearn.filter.users.preferences import MAX_USERS, Preferences
from streamlearn.filter.users.records import Records
from streamlearn.filter.users.reputations import Reputations
from streamlearn.filter.users.rescues import RescuedWords, log_odds_alone
from streamlearn.filter.users.sources import Source, sources_of, with_route
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.mail import Excerpt, sender
from streamlearn.models.scorer import Arrays, Scorer
from streamlearn.usernames import user_key

# Below this chance, a label counts toward a preference. No writer speaks for a relay.
COUNTS_BELOW = {"sender": 0.9, "list": 0.1, "relay": 0}
GOOD_TEXT = 0.01  # the odds of spam below which a text is surely good
MOST_RECIPIENTS = 10  # of a mail that one of them can have delivered to all
MOST_READERS = 8  # that are known of one alias

# The reason of a verdict, by whether it is spam and whether it rests on a list.
REASONS = {
    (True, False): "this user junks this sender",
    (True, True): "this user junks this list",
    (False, False): "this user wants this sender",
    (False, True): "this user wants this list",
}


class Envelope(NamedTuple):
    """What the mail server knows of a mail, which no sender can forge."""

    recipients: tuple[str, ...]
    authenticated: bool = False  # whether it has vouched for the address in From
    is_reply: bool = False  # to mail that one of the recipients sent


class UserState:
    """Users' preferences and debts, and senders' reputations. It works beside any scorer."""

    def __init__(self) -> None:
        self.preferences, self.rescued = Preferences(), RescuedWords()
        self.readers = Records("readers", MAX_USERS, 8, MOST_READERS)  # their keys, by alias
        self.reputations, self.debts = Reputations(), Debts()

    @property
    def parts(self) -> tuple[Records, ...]:
        """All that it has to save."""
        known, debts = self.reputations, self.debts
        wishes = self.preferences, self.rescued, self.readers
        return *wishes, known.newcomers, known.regulars, debts.due, debts.site

    # Serving

    def wish(self, excerpt: Excerpt, to: str | Envelope, scorer: Scorer) -> tuple[str, str] | None:
        """The verdict that the recipients' labels ask for on this mail and the reason, if they do.

        It is ham if any who gets the mail wants it, and spam if all its recipients junk it.
        """
        names, authenticated, _ = Envelope((to,)) if isinstance(to, str) else to
        if not self.preferences.stored or len(names) > MOST_RECIPIENTS:
            return None
        keys = list(map(user_key, names))
        users = [*keys, *(reader for key in keys for reader in self._readers_of(key))]
        if self.preferences.stored.keys().isdisjoint(users):
            return None
        sources, junked = with_route(sources_of(excerpt), excerpt), {}
        for user in users:
            for is_spam, source in self.preferences.wishes(user, sources):
                reason = REASONS[is_spam, source.kind == "list"]
                if is_spam:
                    junked[user] = reason
                    break
                is_own = sender(excerpt).decode() in names  # the address that spam forges most
                if (keys == [user] or self.debts.trusts(user)) and (
                    (authenticated and source.kind == "sender")
                    or (not is_own and self.rescued.cover(user ^ source.key, excerpt, scorer))
                ):
                    return "ham", reason
        return ("spam", junked[keys[0]]) if junked.keys() >= set(keys) else None

    def _readers_of(self, alias: int) -> list[int]:
        record = self.readers.get(alias)
        return [int.from_bytes(record[at : at + 8]) for at in range(0, len(record), 8)]

    # Learning

    def hear(self, excerpt: Excerpt, vote: Vote, heard: Heard, scorer: Scorer) -> Heard:
        """Take a vote, and say which label the scorer should now have for the mail."""
        votes, outcome = heard.votes.cast(vote)
        label, lone = votes.effective, votes.lone_voter
        if vote.user is None and lone is None:
            return Heard(votes, label)
        [score] = scorer.chances([excerpt])
        if vote.user is not None and outcome != "duplicate":
            chance = score if vote.value else 1 - score
            if vote.value is not None:
                self.debts.count_label(user_key(vote.user), chance)
            if (voter := vote.voter) is not None:
                self._prefer(excerpt, vote, heard.votes.users.get(voter), chance, scorer)
        if lone is None or label is None or label == heard.taught:
            return Heard(votes, label)
        if self._believes(lone, excerpt, vote._replace(value=label), score, scorer):
            return Heard(votes, label)
        return Heard(votes, heard.taught if votes.include(heard.taught) else None)

    def _believes(
        self, user: int, excerpt: Excerpt, vote: Vote, score: float, scorer: Scorer
    ) -> bool:
        """Whether the shared model learns a label that rests on one user alone."""
        # 1. A user in debt teaches nothing. Any other may agree with the model.
        if not self.debts.trusts(user):
            return False
        if (is_spam := bool(vote.value)) == (score > 0.5):
            return True
        # 2. To contradict it about a well-known source takes a second user.
        if known := list(filter(self.reputations.is_well_known, _meant(excerpt, is_spam, scorer))):
            seconded = [self.reputations.object_to(source, is_spam, user) for source in known]
            return all(seconded)
        # 3. Of any other source, a report teaches at once, and a rescue if it follows others.
        return is_spam or vote.reviewed or vote.sampled or self.debts.believes_rescue(user, score)

    def _prefer(
        self, excerpt: Excerpt, vote: Vote, previous: bool | None, chance: float, scorer: Scorer
    ) -> None:
        user, *aliases = (user_key(name) for name in (vote.user, vote.alias) if name is not None)
        if not self.debts.trusts(user):
            aliases = []  # others may read them too
        for alias in aliases:
            readers = [*dict.fromkeys([user, *self._readers_of(alias)])][:MOST_READERS]
            self.readers.put(alias, b"".join(reader.to_bytes(8) for reader in readers))
        sources = with_route(sources_of(excerpt), excerpt)
        meant = with_route(_meant(excerpt, vote.value, scorer), excerpt)
        for key in user, *aliases:
            before = self.preferences.rescued(key)
            for source in sources:
                counts = source in meant and chance < COUNTS_BELOW[source.kind]
                self.preferences.learn(key, source, vote.value, previous, counts)
            after = self.preferences.rescued(key)
            for ended in sorted(before - after):
                self.rescued.put(key ^ ended, b"")
            for source in sources:
                if vote.value is False and source.key in after:
                    self.rescued.add(key ^ source.key, excerpt)

    def count(self, excerpts: Iterable[Excerpt], is_training: bool = False) -> None:
        """Count mails toward their sources' reputations, which a site with no users has no use for.

        Training counts even so, since it comes before a site's first users.
        """
        if is_training or self.debts.has_users:
            for excerpt in excerpts:
                self.reputations.count(sources_of(excerpt))

    def count_silent(self, excerpts: list[Excerpt], users: Iterable[str | None]) -> None:
        """Note mails that nobody has reported, and any users whom they were for."""
        keys = {user_key(user) for user in users if user}
        if excerpts and (keys or self.debts.has_users):
            self.debts.advance(len(excerpts), keys)
            self.count(excerpts)

    # Keeping

    def replace_user(self, user: int, other: "UserState") -> None:
        """Give a user what they have in another state. With an empty one, that forgets them."""
        for key in sorted(self.preferences.rescued(user) | other.preferences.rescued(user)):
            self.rescued.copy(user ^ key, other.rescued)
        self.preferences.copy(user, other.preferences)
        self.readers.copy(user, other.readers)
        self.debts.due.copy(user, other.debts.due)

    def take_users(self, other: "UserState") -> None:
        """Take over all that another state knows of users, and keep the reputations."""
        self.preferences, self.rescued = other.preferences, other.rescued
        self.readers, self.debts = other.readers, other.debts

    def digest(self, of_model: str) -> str:
        """A model's digest, with the preferences if there are any."""
        checksum = self.preferences.checksum ^ self.rescued.checksum ^ self.readers.checksum
        return xxh3_128_hexdigest(of_model.encode(), checksum) if checksum else of_model

    def dump(self) -> Arrays:
        """Arrays for a model file. Their names begin with `users/`, as no scorer's do."""
        return {f"users/{name}": array for one in self.parts for name, array in one.dump().items()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take what `dump` gave, from among other arrays."""
        own = {name[6:]: array for name, array in arrays.items() if name.startswith("users/")}
        for part in self.parts:
            part.load(own)


def _meant(excerpt: Excerpt, label: bool | None, scorer: Scorer) -> list[Source]:
    """The sources that a label is about. Spam that comes through a list or a relay is not theirs.

    So a report is about those only if the mail's text is surely good: its user is tired of them.
    """
    sources = sources_of(excerpt)
    senders = [one for one in sources if one.kind == "sender"]
    if not label or senders == sources:
        return sources
    is_good = log_odds_alone(scorer, b"", *excerpt.sections[1:4]) < math.log(GOOD_TEXT)
    return sources if is_good else senders
