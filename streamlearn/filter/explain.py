"""Which words and headers weighed most on a mail's score."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from streamlearn.filter.receipt import Served, by_name
from streamlearn.mail import Excerpt
from streamlearn.mail.given_features import read_features
from streamlearn.printable import printable

MAX_SHOWN = 60  # characters of a word or header


class Clue(msgspec.Struct, frozen=True):
    """A piece of a mail, and by how much the log odds of spam would fall without it."""

    view: str  # header, word, markup, fact or feature
    text: str  # the mail's own: escape it before showing it
    weight: float


def find_clues(excerpt: Excerpt, log_odds: Callable[[Excerpt], float]) -> list[Clue]:
    """Score the mail without each header and distinct word in turn. The heaviest comes first."""
    whole = log_odds(excerpt)
    found = [
        Clue(view, piece.decode(errors="replace")[:MAX_SHOWN], whole - log_odds(rest))
        for view, piece, rest in _omissions(excerpt)
    ]
    # A rule may have no answer for a mail that lacks a feature.
    found = [clue for clue in found if not math.isnan(clue.weight)]
    return sorted(found, key=lambda clue: -abs(clue.weight))


def shares_in_words(shares: Mapping[str, float]) -> str:
    """The log odds as the sum of their shares, rounded so that the sum is still right.

    >>> shares_in_words({"words": 2.004, "pairs": -0.496, "the rest": 0.004})
    'log odds +1.51 = words +2.00, pairs -0.50, the rest +0.01'
    """
    whole = round(sum(shares.values()), 2)
    *views, rest = shares
    shown = {view: round(shares[view], 2) for view in views}
    shown[rest] = round(whole - sum(shown.values()), 2) + 0.0
    return f"log odds {whole:+.2f} = " + ", ".join(f"{n} {one:+.2f}" for n, one in shown.items())


def describe(
    served: Served, voters: Sequence[str], shares: Mapping[str, float], found: Sequence[Clue]
) -> str:
    """A verdict, its votes and its clues as lines of text, with control characters spelled out."""
    votes = by_name(voters, served.votes, served.abstained)
    for_spam = [name for name, vote in votes.items() if vote]
    because = f" ({served.reason})" if served.reason else ""
    lines = [
        f"{served.verdict}{because}, score {served.score:.6f}",
        f"voting spam: {', '.join(for_spam) or 'none'}",
        shares_in_words(shares),
        *(f"{clue.weight:+6.2f}  {clue.view:6}  {clue.text}" for clue in found),
    ]
    return "\n".join(map(printable, lines))


def _omissions(excerpt: Excerpt) -> Iterator[tuple[str, bytes, Excerpt]]:
    """Each piece of an excerpt with its view, and the excerpt without that piece."""
    sections = excerpt.sections
    for i, view in enumerate(("header", "word", "markup", "fact")):
        starts: dict[bytes, list[int]] = {}
        for found in re.finditer(rb"[^\n]+" if view == "header" else rb"\S+", sections[i]):
            starts.setdefault(found[0], []).append(found.start())
        for piece, places in starts.items():
            # Blanks keep the rest of the text in its place, and so in or out of the 5-grams.
            blank = b"" if view == "header" else b" " * len(piece)
            between = zip([0, *(at + len(piece) for at in places)], [*places, None], strict=True)
            rest = blank.join([sections[i][start:end] for start, end in between])
            yield view, piece, Excerpt.from_sections([*sections[:i], rest, *sections[i + 1 :]])
    for line in (lines := sections.features.splitlines(keepends=True)):
        [(name, value)] = read_features(line).items()
        others = b"".join(other for other in lines if other != line)
        yield "feature", f"{name}: {value}".encode(), excerpt.with_features(others)
