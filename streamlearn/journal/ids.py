"""The two names of a mail: its id, which a sender may choose, and its delivery, which is unique.

A delivery is a source and a number, such as `emails/0` and 17 in `emails/0/17`. Whoever scores the
mail names the source, and numbers its mail upward. The engine reads nothing more into it.
"""

import hashlib
import re
from typing import Literal
from uuid import UUID

from xxhash import xxh3_64_intdigest

IdSource = Literal["auto", "json", "key", "message-id", "hash"]

MAX_ID_BYTES = 256
_DELIVERY = re.compile(r"([\w.-]+/\w{1,32})/(\d{1,18})", re.ASCII)
_SPELLED_KEY = re.compile(r"local/([0-9a-f]{16})")


def hash_id(data: bytes) -> str:
    """The id of a mail that has none of its own, or whose own is too long."""
    return "sha256:" + hashlib.sha256(data).hexdigest()


def clean_id(name: object) -> str | None:
    """The id that a record key or JSON value spells, if any. A long one is hashed."""
    if isinstance(name, str | UUID) or type(name) is int:
        name = str(name).encode(errors="backslashreplace")
    if not isinstance(name, bytes) or not name.strip():
        return None
    text = name.decode(errors="backslashreplace")
    return text if len(text.encode()) <= MAX_ID_BYTES else hash_id(name)


def id_key(name: str) -> int:
    """The signed 64 bits under which an id is stored. A Message-ID's brackets are optional."""
    return xxh3_64_intdigest(name.strip(" \t\r\n<>").encode()) - 2**63


def source_key(source: str) -> int:
    """The signed 64 bits under which a source is stored. The brackets keep it apart from ids."""
    if spelled := _SPELLED_KEY.fullmatch(source):
        return int(spelled[1], 16) - 2**63
    return xxh3_64_intdigest(f"<{source}>".encode()) - 2**63


def delivery_name(key: int, number: int) -> str:
    """A name for a stored delivery, of whose source only the key is kept.

    It is the verdict's own if `serve` gave that. For any other it works as well as the verdict's.

    >>> source, number = split_delivery(delivery_name(source_key("emails/0"), 17))
    >>> source_key(source) == source_key("emails/0"), number
    (True, 17)
    """
    return f"local/{key + 2**63:016x}/{number}"


def split_delivery(delivery: str) -> tuple[str, int]:
    """A delivery's source and number, or a ValueError."""
    if not (parts := _DELIVERY.fullmatch(delivery)):
        raise ValueError("the delivery is not as a verdict gives it, such as emails/0/17")
    return parts[1], int(parts[2])


def training_key(fingerprint: int) -> int:
    """The key of a mail that came with its label. The same mail sent again gets the same one."""
    return id_key(f"lesson:{fingerprint}")
