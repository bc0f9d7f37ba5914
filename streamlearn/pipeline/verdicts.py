"""The records that go out: verdicts and dead letters."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

from streamlearn.filter import Served

VERSION = 1


class Verdict(msgspec.Struct, omit_defaults=True, kw_only=True):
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
def _votes_json(voters: tuple[str, ...], votes: int) -> msgspec.Raw:
    named = {name: bool(votes >> bit & 1) for bit, name in enumerate(voters)}
    return msgspec.Raw(msgspec.json.encode(named))


def verdict_json(
    mail_id: str, delivery: str, served: Served, voters: Sequence[str], epoch: int = 1
) -> bytes:
    """`voters` names the bits of the votes: the experts, then the shadows."""
    return msgspec.json.encode(
        Verdict(
            version=VERSION,
            id=mail_id,
            delivery=delivery,
            verdict=served.verdict,
            reason=served.reason,
            score=served.score,
            spam_weight=served.spam_weight,
            votes=_votes_json(tuple(voters), served.votes),
            epoch=epoch,
        )
    )


def dead_letter_json(topic: str, partition: int, offset: int, problem: str) -> bytes:
    place = {"topic": topic, "partition": partition, "offset": offset}
    return msgspec.json.encode({"version": VERSION, **place, "problem": problem})
