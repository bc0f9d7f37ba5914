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
FEW = 0.2  # of a mail's words, which may be new whatever they say
MOST_ODDS = 3.0  # by which more new words may multiply the odds of spam

_NOT_LETTERS = (string.digits + string.punctuation).encode()  # invoices differ in their numbers
_BLANK = Excerpt.from_sections((b"from: \nsubject: \n", b"", b"", b""))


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
        """Whether the mail has few new words and no new link, or what is new says little for spam.

        A rescue from before format 3 has no words to compare with, and covers any mail.
        """
        if not (known := set(self._hashes(key))):
            return True
        parts = [part.split() for part in _content(excerpt)]
        hashes = {word: _hash(word) for part in parts for word in part}
        subject, text, markup, facts = (
            b" ".join(word for word in part if hashes[word] not in known) for part in parts
        )
        distinct = set(hashes.values())
        if len(distinct - known) <= FEW * len(distinct) and not facts:
            return True
        new = Excerpt.from_sections((b"from: \nsubject: %b\n" % subject, text, markup, facts))
        return scorer.log_odds(new) - scorer.log_odds(_BLANK) <= math.log(MOST_ODDS)

    def _hashes(self, key: int) -> list[bytes]:
        return [one for (one,) in struct.iter_unpack("2s", self.get(key))]


def _content(excerpt: Excerpt) -> tuple[bytes, ...]:
    """What a mail says. Its other headers are left out, since a forger copies them."""
    sections = excerpt.sections
    return excerpt.header(b"subject"), sections.text, sections.markup, sections.facts


def _hash(word: bytes) -> bytes:
    return (xxh3_64_intdigest(word.lower().translate(None, _NOT_LETTERS)) >> 48).to_bytes(2)
