"""Finds unknown `X-` headers that give the label away, as an earlier filter's verdict does."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamlearn.mail.mime.headers import split_headers

FEWEST = 10  # mails of each label; with fewer, a header could tell them apart by chance
NEARLY_ALL = 0.9
NUMBERS = 6  # of a value that are each tried as a score

_HEADER = re.compile(rb"\n(x-[a-z0-9_.+-]{1,70}) *:(.*(?:\n[ \t].*)*)")
_WORD = re.compile(rb"[a-z]+|\d+|[^\sa-z\d]")
_NUMBER = re.compile(rb"(?<![\w.])-?\d{1,15}(?:\.\d{1,15})?")
_ABSENT = b"\0"

Values = Sequence[bytes]


def giveaway_headers(spam: Values, ham: Values) -> list[str]:
    """Return the names of such headers, given the header blocks of some spam and some ham.

    Such a header is on nearly all the mail of one label at least. Its words, its numbers or its
    absence give the right label to nearly all mail.
    """
    if min(len(spam), len(ham)) < FEWEST:
        return []
    of_spam, of_ham = ([_x_headers(block) for block in blocks] for blocks in (spam, ham))
    found = []
    for name in sorted(_usual_names(of_spam) | _usual_names(of_ham)):
        values = [[mail.get(name, _ABSENT) for mail in mails] for mails in (of_spam, of_ham)]
        if _is_read(name) and max(_by_words(*values), _by_numbers(*values)) >= NEARLY_ALL:
            found.append(name.decode())
    return found


def _x_headers(block: bytes) -> dict[bytes, bytes]:
    headers: dict[bytes, bytes] = {}
    for name, value in _HEADER.findall(b"\n" + block.lower()):
        headers[name] = (headers.get(name, b"") + value)[:1000]
    return headers


def _usual_names(mails: Sequence[dict[bytes, bytes]]) -> set[bytes]:
    counts = Counter(name for mail in mails for name in mail)
    # A gateway may mark only the spam that it caught, while people moved the rest by hand.
    return {name for name, count in counts.items() if count >= (2 * NEARLY_ALL - 1) * len(mails)}


def _is_read(name: bytes) -> bool:
    """Whether the filter reads this header at all. X-Mailer is the sender's, and fair evidence."""
    return name != b"x-mailer" and name in split_headers(b"To: x\n%b: x\n\n" % name)[0][4]


def _by_words(spam: Values, ham: Values) -> float:
    """The balanced accuracy of judging each value by its most telling word in the other values."""
    words = [[set(_WORD.findall(value)) for value in values] for values in (spam, ham)]
    counts = [Counter(word for value in values for word in value) for values in words]
    shares = []
    for own, other in (0, 1), (1, 0):
        own_size, other_size = len(words[own]) - 1, len(words[other])
        leads = {
            word: (count - 1) / own_size - counts[other][word] / other_size
            for word, count in counts[own].items()
        }
        verdicts = [max(map(leads.__getitem__, value), key=abs, default=0) for value in words[own]]
        shares.append(np.mean(np.sign(verdicts) + 1) / 2)  # a tie counts half
    return float(np.mean(shares))


def _by_numbers(spam: Values, ham: Values) -> float:
    """The balanced accuracy of the best threshold on a value's length, or on one of its numbers."""
    of_spam, of_ham = (np.sort([_numbers(v) for v in values], axis=0).T for values in (spam, ham))
    best = 0.0
    for one, other in zip(of_spam, of_ham, strict=True):
        cuts = np.concatenate((one, other))
        gaps = np.searchsorted(one, cuts) / len(one) - np.searchsorted(other, cuts) / len(other)
        best = max(best, float(np.abs(gaps).max()))
    return (1 + best) / 2


def _numbers(value: bytes) -> list[float]:
    """The length is one, since some gateways write a score as a row of stars."""
    found = [float(number) for number in _NUMBER.findall(value)[:NUMBERS]]
    return [len(value), *found, *[-np.inf] * (NUMBERS - len(found))]
