"""What a mail is called: its id, which senders choose, and its delivery, which is unique."""

import hashlib
from typing import Literal

from xxhash import xxh3_64_intdigest

IdSource = Literal["auto", "json", "key", "message-id", "hash"]

MAX_ID_BYTES = 256


def hashed(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def clean_id(name: object) -> str | None:
    """The id that a record key or JSON value spells, if any; a long one is hashed."""
    if isinstance(name, str) or type(name) is int:
        name = str(name).encode(errors="backslashreplace")
    if not isinstance(name, bytes) or not name.strip():
        return None
    text = name.decode(errors="backslashreplace")
    return text if len(text.encode()) <= MAX_ID_BYTES else hashed(name)


def key_of(name: str) -> int:
    """The signed 64 bits under which an id is stored. A Message-ID's brackets are optional."""
    return xxh3_64_intdigest(name.strip(" \t\r\n<>").encode()) - 2**63


def partition_key(topic: str, partition: int) -> int:
    """The part of a delivery that all mail of one partition shares. No id can spell it."""
    return xxh3_64_intdigest(f"<{topic}/{partition}>".encode()) - 2**63
