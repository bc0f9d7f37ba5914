"""Who a mail is from, as preferences and reputations know it: its sender, and its mailing list.

Anyone can write these headers. They tell one source from another, and prove nothing.
"""

import re
from typing import Literal

import msgspec
from xxhash import xxh3_64_intdigest

from streamlearn.mail import Excerpt, sender

_SIGNER = re.compile(rb"\b(?:dkim|dmarc)=pass\b[^;]*?\bheader\.(?:d|i|from)=([^\s;]*)")


class Source(msgspec.Struct, frozen=True, gc=False):
    """A sender, a list, or a relay: an address that sends for many, as a contact form's does."""

    key: int  # 56 bits, of which a route changes only the last 24
    kind: Literal["sender", "relay", "list"] = "sender"


def sources_of(excerpt: Excerpt) -> list[Source]:
    """The mail's sender, its relay and its list, as far as it has them. A bounce has none."""
    address, sources = sender(excerpt), []
    if address.startswith(b"mailer-daemon@") or _is_report(excerpt):
        return []
    list_id = _in_brackets(_header(excerpt, b"\nlist-id: "))
    if address and (writer := _writer(excerpt, address, list_id)):
        sources = [Source(_key(address + b" " + writer)), Source(_key(address), "relay")]
    elif address:
        sources = [Source(_key(address))]
    if list_id:
        sources.append(Source(_key(list_id, 1), "list"))
    return sources


def with_route(sources: list[Source], excerpt: Excerpt) -> list[Source]:
    """The same sources, with the mail's route as part of its address.

    The route is the domain that is said to have signed it, or else that of its Message-ID. So
    reports of a careless forgery do not junk the real sender.
    """
    signed = _SIGNER.search(_header(excerpt, b"\nauthentication-results: "))
    host = signed[1] if signed else _header(excerpt, b"\nmessage-id: ")
    route = xxh3_64_intdigest(_domain(host), bool(signed)) >> 40
    return [one if one.kind == "list" else Source(one.key ^ route, one.kind) for one in sources]


def _is_report(excerpt: Excerpt) -> bool:
    return _header(excerpt, b"\ncontent-type: ").startswith(b"multipart/report")


def _writer(excerpt: Excerpt, address: bytes, list_id: bytes) -> bytes:
    """For whom the address sends: a Reply-To elsewhere, or the Name in "Name via List"."""
    reply_to = _in_brackets(_header(excerpt, b"\nreply-to: "))
    if reply_to and _domain(reply_to) not in (_domain(address), _domain(list_id)):
        return reply_to
    return excerpt[: excerpt.find(b"\n")].rpartition(b" via ")[0]


def _key(name: bytes, seed: int = 0) -> int:
    return xxh3_64_intdigest(name, seed) >> 8


def _in_brackets(value: bytes) -> bytes:
    return value.rpartition(b"<")[2].partition(b">")[0]


def _header(excerpt: Excerpt, start: bytes) -> bytes:
    """As `Excerpt.header` gives it, but in lower case and without taking the excerpt apart."""
    at = excerpt.find(start, 0, excerpt.find(0))
    return b"" if at < 0 else excerpt[at + len(start) : excerpt.find(b"\n", at + 1)].lower()


def _domain(name: bytes) -> bytes:
    """The last two labels of a host's name. A bare host or an IP address varies too much."""
    labels = name.rpartition(b"@")[2].partition(b">")[0].rsplit(b".", 2)
    return b".".join(labels[-2:]) if len(labels) > 1 and labels[-1].isalpha() else b""
