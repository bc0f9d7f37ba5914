"""Passes records on to the topic of their verdict, as they came."""

from collections.abc import Mapping
from typing import NamedTuple

from streamlearn.engine.records import Email
from streamlearn.filter import Served
from streamlearn.kafka.cluster import HEADER_PREFIX, MAX_INPUT_BYTES

Headers = list[tuple[str, bytes]]
Routed = tuple[bytes | None, bytes | None, Headers]  # a key, a value and headers

# For a batch's and a record's framing, and for the headers that a route adds.
OVERHEAD_BYTES = 1024
HEADER_OVERHEAD_BYTES = 10
_VERDICT, _DELIVERY, _REASON = (HEADER_PREFIX + name for name in ("verdict", "delivery", "reason"))


class Original(NamedTuple):
    """A record that is kept whole for its route, beside the mail that was read from it."""

    email: Email
    key: bytes | None
    value: bytes | None
    headers: Headers
    size: int


def original(
    email: Email, key: bytes | None, value: bytes | None, headers: list[tuple[str, bytes | None]]
) -> Original:
    """Keep a record, without any verdict that it claims to have."""
    size, kept = len(key or b"") + len(value or b""), []
    for name, content in headers:
        if not name.lower().startswith(HEADER_PREFIX):
            kept.append((name, content or b""))  # kafka-python cannot write a null here
            size += len(name.encode()) + len(content or b"") + HEADER_OVERHEAD_BYTES
    if key is None and value is None:  # nor a record with neither
        value = b""
    return Original(email, key, value, kept, size)


def verdict_headers(served: Served, delivery: str) -> Headers:
    """The headers that a routed record gains. They are few, since each is slow to write."""
    headers = [(_VERDICT, served.verdict.encode()), (_DELIVERY, delivery.encode())]
    if served.reason:
        headers.append((_REASON, served.reason.encode()))
    return headers


class Route(NamedTuple):
    """A topic, and the size of the largest original that it is sure to take."""

    topic: str
    room: int


def routes_within(topics: Mapping[str, str], limits: Mapping[str, int]) -> dict[str, Route]:
    """Each verdict's route, given its topic and each topic's `max.message.bytes`."""
    routes = {}
    for verdict, topic in topics.items():
        limit = min(limits[topic], MAX_INPUT_BYTES)
        # A broker that compresses makes random bytes a little longer.
        routes[verdict] = Route(topic, limit - limit // 1000 - OVERHEAD_BYTES)
    if "ham" in routes:
        routes.setdefault("unsure", routes["ham"])
    return routes
