"""The records that go out: verdicts and dead letters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from streamlearn.filter.receipt import Served, by_name

VERSION = 1


class Verdict(NamedTuple):
    """The engine's answer for one mail. A label can name the mail by `id` or by `delivery`."""

    id: str
    delivery: str
    served: Served
    voters: tuple[str, ...]  # the names of the bits of the votes
    epoch: int


class _VerdictJson(msgspec.Struct, omit_defaults=True, kw_only=True):
    version: int
    id: str
    delivery: str
    verdict: str
    reason: str | None = None
    score: float
    spam_weight: float
    votes: msgspec.Raw
    epoch: int


@lru_cache(maxsize=4096)
def _votes_json(voters: tuple[str, ...], votes: int, abstained: int) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(by_name(voters, votes, abstained)))


def verdict_json(
    mail_id: str, delivery: str, served: Served, voters: Sequence[str], epoch: int = 1
) -> bytes:
    """A verdict as JSON. It takes the fields of a `Verdict`, in their order."""
    return msgspec.json.encode(
        _VerdictJson(
            version=VERSION,
            id=mail_id,
            delivery=delivery,
            verdict=served.verdict,
            reason=served.reason,
            score=served.score,
            spam_weight=served.spam_weight,
            votes=_votes_json(tuple(voters), served.votes, served.abstained),
            epoch=epoch,
        )
    )


def dead_letter_json(
    topic: str, partition: int, offset: int, problem: str, keys: Sequence[str] = ()
) -> bytes:
    """Says which input record could not be handled and why, and repeats none of its values."""
    place = {"topic": topic, "partition": partition, "offset": offset}
    listed = {"keys": keys} if keys else {}
    return msgspec.json.encode({"version": VERSION, **place, "problem": problem, **listed})
