"""The hosts that a mail links to."""

import contextlib
import re
from urllib.parse import unquote

import numpy as np

from streamlearn.jit import step
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.scanning import Bytes, is_letter, lower
from streamlearn.mail.vectors import BLOCK, first_bit, mask_of, mask_of_three

SPACE, PERCENT, HYPHEN, DOT, SLASH, COLON, AT, LETTER_W = b" %-./:@w"
MAX_HOST = 64  # its end is kept: that names the owner
_PREFIX = tuple(b"link:")
# In Chinese and Japanese no space follows a link, so a last label in ASCII ends with its ASCII.
_HOST = re.compile(r"(?:[\w-]+[.。．])+(?:[a-z0-9-]+|\w+)(?::\d+)?|[a-z0-9.:-]*")


def link_facts(text: bytes, budget: int) -> bytes:
    """The fact "link:HOST " for each distinct host that `text` links to, within `budget` bytes.

    >>> link_facts("http://Bücher.example/a or www.%73hop.example".encode(), 99)
    b'link:xn--bcher-kva.example link:www.shop.example '
    """
    facts, is_encoded = host_facts(text, budget)
    if is_encoded:
        hosts = dict.fromkeys(_in_ascii(fact[len(_PREFIX) :]) for fact in facts.split())
        facts = b"".join(b"link:%b " % host for host in hosts if host)
        facts = facts[: facts.rfind(b" ", 0, budget) + 1]
    return facts


def _in_ascii(host: bytes) -> bytes:
    """The name that a browser would look up."""
    found = _HOST.match(unquote(host.decode(errors="ignore")).lower())
    name = found[0] if found else ""
    with contextlib.suppress(UnicodeError):  # no browser could follow it either
        return name.encode("idna")
    return name.encode("ascii", "ignore")


@step
def _host(text: Bytes, start: int) -> tuple[int, int]:
    """Where the host lies, past any "user@" that is there to mislead."""
    end = start
    while end < len(text):
        byte = text[end]
        if byte == AT:
            start = end + 1
        elif not (
            is_letter(byte) or 48 <= byte <= COLON or byte in (HYPHEN, DOT, PERCENT) or byte > 127
        ):
            break
        end += 1
    return max(start, end - MAX_HOST), end


@step
def _next_link(text: Bytes, at: int) -> int:
    """The place of the next "://" or "www." from `at` on, or else the text's end."""
    while at < len(text) - 3:
        www = mask_of_three(text, at, LETTER_W, LETTER_W, LETTER_W, 2, 32)
        starts = mask_of_three(text, at, COLON, SLASH, SLASH, 2, 0)
        starts |= www and www & mask_of(text, at + 3, DOT)
        if starts:
            return at + int(first_bit(starts))
        at += BLOCK
    return len(text)


@bytes_kernel
def host_facts(source: bytes, budget: int) -> tuple[bytes, bool]:
    """`link_facts` with each host as it is written, and whether any is not in plain ASCII."""
    text = as_array(source)
    out = np.empty(budget, np.uint8)
    seen = np.zeros(64, np.int64)
    n, is_encoded = 0, False
    at = _next_link(text, 0)
    while at < len(text):
        start, end = _host(text, at + 3 if text[at] == COLON else at)
        at, key = _next_link(text, max(at + 1, end)), 0
        while end > start and text[end - 1] in (DOT, COLON):
            end -= 1
        for place in range(start, end):
            key = key * 257 + (text[place] | 32)
        if end > start and seen[key & 63] != key and n + len(_PREFIX) + end - start < len(out):
            seen[key & 63] = key
            for byte in _PREFIX:
                out[n] = byte
                n += 1
            for place in range(start, end):
                out[n] = lower(text[place])
                is_encoded |= out[n] > 127 or out[n] == PERCENT
                n += 1
            out[n] = SPACE
            n += 1
    return as_bytes(out[:n]), is_encoded
