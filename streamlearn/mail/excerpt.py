"""The excerpt: all of a mail that the filter sees and the journal keeps.

It is four UTF-8 sections joined by NUL: header lines, the reader's text, markup words and facts.
"""

import re

from streamlearn.mail import html, text
from streamlearn.mail.body import MARKUP_BUDGET, Body
from streamlearn.mail.headers import MAX_LINES
from streamlearn.mail.links import link_facts
from streamlearn.mail.text import shown, whole_characters

FIELD_BUDGET = 320  # each of From and Subject
TEXT_BUDGET = 2560
PARTS_BUDGET = 320
LINKS_BUDGET = 320
_NOTES_BUDGET = 160  # every disguise and the longest refusal
_MAX_HEADERS = 2 * (FIELD_BUDGET + len("subject: \n")) + MAX_LINES
MAX_EXCERPT = (
    _MAX_HEADERS + TEXT_BUDGET + MARKUP_BUDGET + PARTS_BUDGET + LINKS_BUDGET + _NOTES_BUDGET
)

_DISGUISES = text.DISGUISES | html.DISGUISES
_DISGUISE_FACTS = [
    b"".join(b"disguise:%b " % name for flag, name in _DISGUISES.items() if flags & flag)
    for flags in range(2 * max(_DISGUISES))
]
_ADDRESS = re.compile(rb"""[^\s<>()",;:@]{1,64}@[^\s<>()",;:@]+""")


def write_excerpt(sender: bytes, subject: bytes, lines: bytes, body: Body) -> bytes:
    """Put the pieces of a mail together, each within its budget."""
    disguises = body.disguises
    lines = whole_characters(lines)
    for line, value in ((b"subject: %b\n%b", subject), (b"from: %b\n%b", sender)):
        if len(value) > FIELD_BUDGET or not value.isascii():
            value, saw = shown(value, FIELD_BUDGET)
            value = value.replace(b"\n", b" ")
            disguises |= saw
        if value:
            lines = line % (value, lines)

    words, saw = shown(b"\n".join(body.texts), TEXT_BUDGET)
    facts = _DISGUISE_FACTS[disguises | saw]
    if body.refused:
        facts += b"refused:%b " % body.refused.encode()
    if body.facts:
        parts = b" ".join(dict.fromkeys(body.facts))
        facts += whole_characters(parts[:PARTS_BUDGET]) + b" "
    facts += link_facts(body.links + words, LINKS_BUDGET)
    return b"\0".join((lines, words, body.markup[:-1], facts[:-1]))


def fields(excerpt: bytes) -> dict[str, str]:
    """Sender, recipients, subject and body as text, for a River pipeline of one's own."""
    lines, body, _ = excerpt.split(b"\0", 2)
    recipients = filter(None, (_header(lines, b"to"), _header(lines, b"cc")))
    return {
        "sender": _header(lines, b"from").decode(),
        "recipients": b", ".join(recipients).decode(),
        "subject": _header(lines, b"subject").decode(),
        "body": body.decode(),
    }


def sender(excerpt: bytes) -> bytes:
    """The lower-case address in From, or b"" if there is none."""
    if not excerpt.startswith(b"from: "):
        return b""
    end = excerpt.find(b"\n")
    # The last angle bracket, since a display name may pose as an address.
    address = _ADDRESS.search(excerpt, max(excerpt.rfind(b"<", 0, end), 6), end)
    return address[0].lower() if address else b""


def _header(lines: bytes, name: bytes) -> bytes:
    return (b"\n" + lines).partition(b"\n%b: " % name)[2].partition(b"\n")[0]
