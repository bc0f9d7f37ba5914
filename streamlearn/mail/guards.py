"""The limits that are checked before the native parser, which some input would crash or stall."""

import re

import numpy as np

from streamlearn.jit import kernel

MAX_TYPES = 100  # every level of nesting needs a Content-Type, and each takes stack
MAX_ENCODED_WORDS = 400  # a header costs the square of its unclosed "=?"
MAX_BOUNDARIES = 2000

_DISGUISED_TYPE = re.compile(rb"(?i)content-type\s*+:(?:[^;\n=]|=(?!\?)|\n[ \t])*+=\?")
_OPENED_TYPES = re.compile(rb"(?i)(?<=message/)rfc822|(?<=multipart/)digest")
SEALED_MESSAGE = "message/sealed"


class Refused(Exception):
    """The mail is past a limit, or the parser cannot read it. The argument is one fixed word."""


def guarded(entity: bytes) -> bytes:
    """`entity` made safe for the parser.

    The parser would decode and open an attached message, whose structure no count here has seen.
    So that type is renamed, and the caller brings the message back through this guard.
    """
    types, words, boundaries, messages = _count(entity)
    if types > MAX_TYPES or boundaries > MAX_BOUNDARIES:
        raise Refused("too-many-parts")
    if words > MAX_ENCODED_WORDS:
        raise Refused("too-many-encoded-words")
    if words and _DISGUISED_TYPE.search(entity):
        raise Refused("encoded-type")
    return _OPENED_TYPES.sub(b"sealed", entity) if messages else entity


@kernel
def _count(entity: bytes) -> tuple[int, int, int, int]:
    """Upper bounds, from a few bytes of each pattern: without branches the loop is vectorized."""
    types = words = boundaries = messages = np.int32(0)
    for at in range(len(entity) - 5):
        a, b, c = entity[at], entity[at + 1], entity[at + 2]
        d, e, f = entity[at + 3] | 32, entity[at + 4] | 32, entity[at + 5] | 32
        types += (a | 32 == 116) & (b == 45) & (c | 32 == 116) & (d == 121) & (e == 112)  # t-typ
        words += (a == 61) & (b == 63)  # =?
        boundaries += (a == 10) & (b == 45) & (c == 45)  # a line that starts with --
        messages += (b == 47) & (((d == 102) & (f == 56)) | ((c | 32 == 100) & (e == 103)))
    return int(types), int(words), int(boundaries), int(messages)
