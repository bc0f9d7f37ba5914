"""Waits for the outcomes of labels. It imports nothing heavy, since mail clients call `label`."""

import secrets
import time
from collections.abc import Collection
from typing import Any

import msgspec

from streamlearn.journal.log import Log


def new_request() -> int:
    """A number by which a label asks for its outcome."""
    return 1 + secrets.randbelow(2**53)


def await_outcomes(
    log: Log, offset: int, requests: Collection[int], seconds: float
) -> dict[int, str]:
    """The outcomes of these requests that reach the journal in time, from an offset on."""
    deadline, found = time.monotonic() + seconds, dict[int, str]()
    while len(found) < len(requests) and time.monotonic() < deadline:
        page = log.fetch(offset, wait=0.05)
        for record in page.records:
            entries = msgspec.msgpack.decode((record.value or b"")[1:], type=list[list[Any]])
            found |= {e[1]: e[2] for e in entries if e[0] == "Outcome" and e[1] in requests}
        offset = page.next_offset
    return found
