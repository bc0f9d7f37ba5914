"""What a rescue vouches for: the words of the rescued mail, and nothing that a forger adds."""

import math
import string
import struct

from xxhash import xxh3_64_intdigest

from streamlearn.filter.users.records import Records
from streamlearn.mail import Excerpt
from streamlearn.models.scorer import Scorer

MAX_RESCUES = 20_000
MAX_WORDS = 1000  # of one user's rescues of one source, the latest first
# By which a mail's new words may multiply the odds of spam, without and with a link to a new host.
MOST_ODDS, MOST_ODDS_WITH_LINK = 5, 1

_NOT_LETTERS = (string.digits + string.punctuation).encode()  # invoices differ in their numbers


class RescuedWords(Records):
    """The words that a user has rescued from a source, as hashes of 16 bits.

    A record's key is the user's and the source's, joined by XOR.
    """

    def __init__(self) -> None:
        super().__init__("rescued_words", MAX_RESCUES, 2, MAX_WORDS)

    def add(self, key: int, excerpt: Excerpt) -> None:
        """Note the words of a mail that has been rescued."""
        new = map(_hash, b" ".join(_content(excerpt)).split())
        self.put(key, b"".join([*dict.fromkeys([*new, *self._hashes(key)])][:MAX_WORDS]))

    def cover(self, key: int, excerpt: Excerpt, scorer: Scorer) -> bool:
        """Whether what the mail adds to the rescued words says little for spam.

        A rescue from before format 3 has no words, so all of the mail is new to it.
        """
        known = set(self._hashes(key))
        subject, text, markup, links = (
            b" ".join(word for word in part.split() if _hash(word) not in known)
            for part in _content(excerpt)
        )
        odds = log_odds_alone(scorer, subject, text, markup, links) - log_odds_alone(scorer)
        return odds <= math.log(MOST_ODDS_WITH_LINK if links else MOST_ODDS)

    def _hashes(self, key: int) -> list[bytes]:
        return [one for (one,) in struct.iter_unpack("2s", self.get(key))]


def log_odds_alone(
    scorer: Scorer, subject: bytes = b"", text: bytes = b"", markup: bytes = b"", facts: bytes = b""
) -> float:
    """The log odds of spam for this content, with no word of who sent it."""
    headers = b"from: \nsubject: %b\n" % subject
    return scorer.log_odds(Excerpt.from_sections((headers, text, markup, facts)))


def _content(excerpt: Excerpt) -> tuple[bytes, ...]:
    """What a mail says. Its other headers are left out, since a forger copies them."""
    sections = excerpt.sections
    return excerpt.header(b"subject"), sections.text, sections.markup, sections.facts


def _hash(word: bytes) -> bytes:
    if not word.startswith(b"link:"):  # a host that differs by a digit is somebody else's
        word = word.lower().translate(None, _NOT_LETTERS)
    return (xxh3_64_intdigest(word) >> 48).to_bytes(2)
