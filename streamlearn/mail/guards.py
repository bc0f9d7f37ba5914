"""The limits that are checked before the native parser, which some input would crash or stall."""

import re

import numpy as np

from streamlearn.jit import kernel

MAX_TYPES = 100  # every level of nesting needs a Content-Type, and each takes stack
MAX_ENCODED_WORDS = 400  # a header costs the square of its unclosed "=?"
MAX_BOUNDARIES = 2000

_DISGUISED_TYPE = re.compile(rb"-(?i:type)\s*+:(?:[^;\n=]++|=(?!\?)|\n[ \t])*+=\?")
_OPENED_TYPES = re.compile(rb"/(?i:(?<=message/)rfc822|(?<=multipart/)digest)")
NEWLINE, HYPHEN, SLASH, EQUALS, QUERY = b"\n-/=?"
ONE, TWO, THREE = np.uint64([1, 2, 3])  # unsigned, so that no index is checked for a sign
SEALED_MESSAGE = "message/sealed"


class Refused(Exception):
    """The mail is past a limit, or the parser cannot read it. The argument is one fixed word."""


def guarded(mime: bytes, content: bytes) -> bytes:
    """MIME headers and their content as one entity that is safe for the parser.

    The parser would decode and open an attached message, whose structure no count here has seen.
    So that type is renamed, and the caller brings the message back through this guard.
    """
    types, words, boundaries, messages = _count(content)
    if types > MAX_TYPES or boundaries > MAX_BOUNDARIES:
        raise Refused("too-many-parts")
    if words + mime.count(b"=?") > MAX_ENCODED_WORDS:
        raise Refused("too-many-encoded-words")
    if _DISGUISED_TYPE.search(mime) or (words and _DISGUISED_TYPE.search(content)):
        raise Refused("encoded-type")
    if messages:
        content = _OPENED_TYPES.sub(b"/sealed", content)
    return b"%b\n%b" % (_OPENED_TYPES.sub(b"/sealed", mime), content)


@kernel
def _count(content: bytes) -> tuple[int, int, int, int]:
    """Upper bounds on each pattern's count. With no branch and narrow sums, the loop vectorizes."""
    types = words = boundaries = messages = 0
    places = len(content) - 4
    for block in range(0, places, 128):
        t = w = b = m = np.uint8(0)
        for at in range(np.uint64(block), np.uint64(min(block + 128, places))):
            first, second, third = content[at], content[at + ONE], content[at + TWO]
            fourth = np.uint8(content[at + THREE] | 32)
            letter = np.uint8(second | 32)
            t = np.uint8(
                t
                + (
                    (first == HYPHEN)
                    & (letter == 116)
                    & (np.uint8(third | 32) == 121)
                    & (fourth == 112)
                )
            )
            w = np.uint8(w + ((first == EQUALS) & (second == QUERY)))
            b = np.uint8(b + ((first == NEWLINE) & (second == HYPHEN) & (third == HYPHEN)))
            rfc, digest = (letter == 114) & (fourth == 99), (letter == 100) & (fourth == 103)
            m = np.uint8(m + ((first == SLASH) & (rfc | digest)))
        types, words, boundaries, messages = types + t, words + w, boundaries + b, messages + m
    return types, words, boundaries, messages
