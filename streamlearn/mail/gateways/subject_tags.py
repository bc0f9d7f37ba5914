"""The tags that filters and gateways put before a subject, such as ***SPAM*** and [EXTERNAL]."""

import re

import numpy as np

from streamlearn.jit import step
from streamlearn.mail.scanning import Bytes

_VERDICT = rb"(?:(?:possible|possibly|probable|probably|suspected|likely)[ _-])?(?:spam|junk)\b"
_WARNING = (
    rb"(?:(?:caution|warning|attention)[ :!-]{1,3})?(?:ext|extern(?:al|e|o|a|t)?|outside)"
    rb"(?:[ _-](?:e-?mail|mail|message|msg|sender|source))?(?:[ :,-]{1,3}(?:use )?caution)?"
    rb"|(?:(?:possible|suspected) )?(?:phish(?:ing)?|suspicious(?: (?:message|url))?)"
    rb"|bulk|graymail|greymail|marketing|caution|unverified sender|spam[ -]?verdacht"
)
_TAGS = re.compile(
    # A reply from outside is tagged again, so a warning may also follow "Re:".
    rb"(?:(?:\*{2,9}|[\[{(]) ?%b[ ?:(]{0,2}[\d./]{0,12}\)? ?(?:\*{2,9}|[\]})]):? ?"
    rb"|(?:[*#!]{1,9}|[\[{(<]{1,2}) ?(?:%b|%b)[!?]? ?(?:[*#!]{1,9}|[\]})>]{1,2})[ :-]{0,3}"
    rb"|(?-i:EXTERNAL|External|EXT|EXTERN|SPAM)(?: e-?mail)?(?::| -) )++"
    % (_VERDICT, _VERDICT, _WARNING),
    re.IGNORECASE,
)
_REPLY = re.compile(rb"(?i:re|fwd?|aw|wg): ?")
_OPENS_TAG = np.array([byte in b"*#![{(<" for byte in range(256)])
LETTER_E, LETTER_P, LETTER_S, LETTER_X = b"EPSx"
MAX_REPLIES = 8


def untagged(subject: bytes) -> bytes:
    """Return the subject without tags, at its start or after a "Re:" or "Fwd:" there.

    >>> untagged(b"***SPAM*** [EXTERNAL] Re: [EXT] Lunch")
    b'Re: Lunch'
    """
    at = 0
    for _ in range(MAX_REPLIES):
        if tags := _TAGS.match(subject, at):
            subject = subject[:at] + subject[tags.end() :]
        if not (reply := _REPLY.match(subject, at)):
            break
        at = reply.end()
    return subject


@step
def may_have_tag(subject: Bytes) -> bool:
    """Whether the subject holds anything with which a tag starts. Most hold nothing."""
    before = 0
    for byte in subject:
        starts_word = (before == LETTER_E and byte | 32 == LETTER_X) or (
            before == LETTER_S and byte == LETTER_P
        )
        if _OPENS_TAG[byte] or starts_word:
            return True
        before = byte
    return False
