"""The headers that carry a verdict: writing ours, and recognising forged ones."""

import re
from typing import TYPE_CHECKING

from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.servers.gateway import Decision

OWN_HEADER = b"X-Streamlearn"
WRITTEN = (b"x-spam-flag", b"x-spam-status", OWN_HEADER.lower())
REQUIRED_POINTS = 5.0  # SpamAssassin's threshold, which existing rules assume
MAX_VALUE = 900  # a line of mail has at most 998 bytes
MAX_FORGED = 1000  # headers that a milter removes: the mail server searches the mail for each
MAX_HEADERS = 2**20  # bytes in a mail, which is also Exim's limit

_NAME = rb"(?:%b|x-spam-[!-9;-~]{0,64})" % OWN_HEADER
_VERDICT_NAME = re.compile(_NAME, re.IGNORECASE)
_VERDICT_FIELD = re.compile(rb"^%b[ \t]*:.*\n?(?:[ \t].*\n?)*+" % _NAME, re.I | re.M)
# An mbox separator stays first. Indented lines after our headers would become part of them.
_PREAMBLE = re.compile(rb"(?:From .*\n)?(?:[ \t].*\n)*+")
_EMPTY_LINE = re.compile(rb"^\r?\n", re.MULTILINE)


def one_line(text: str) -> bytes:
    r"""Text as one bounded line of printable ASCII, fit for a header or a reply.

    >>> print(one_line("café\r\nBcc: x").decode())
    caf\xe9\r\nBcc: x
    """
    return printable(text).encode("ascii", "backslashreplace")[:MAX_VALUE]


def symbols(decision: "Decision") -> bytes:
    """The verdict as names of SpamAssassin tests, such as STREAMLEARN_SPAM."""
    name = one_line(f"STREAMLEARN_{decision.verdict.upper()}")
    return name + b",GTUBE" if decision.reason == "GTUBE" else name


def verdict_headers(
    decision: "Decision | None", own_header_only: bool = False
) -> list[tuple[bytes, bytes]]:
    """The names and values of the headers to add: none if scoring failed."""
    if decision is None:
        return []
    own = (OWN_HEADER, one_line(decision.stamp))
    if own_header_only:
        return [own]
    spam = decision.verdict == "spam"
    figures = (b"Yes" if spam else b"No", decision.points, REQUIRED_POINTS, symbols(decision))
    status = (b"X-Spam-Status", b"%b, score=%.1f required=%.1f tests=%b" % figures)
    # Ham has no flag, as with SpamAssassin: many rules only test that the header exists.
    return [(b"X-Spam-Flag", b"YES"), status, own] if spam else [status, own]


def is_forged(name: bytes, own_header_only: bool = False) -> bool:
    """Whether a header of this name must be removed from an arriving mail."""
    if own_header_only:
        return name.lower() == OWN_HEADER.lower()
    return bool(_VERDICT_NAME.fullmatch(name))


def marked(raw: bytes, decision: "Decision | None") -> bytes:
    """The mail with our headers on top, in its own line ends, and without forged ones.

    Headers beyond `MAX_HEADERS` become part of the body: searching them all would hold up every
    other client, and passing them on would let forged ones through.
    """
    empty_line = _EMPTY_LINE.search(raw, 0, MAX_HEADERS)
    if not empty_line and len(raw) > MAX_HEADERS:
        end = raw.rfind(b"\n", 0, MAX_HEADERS - 2) + 1
        ending = b"\r\n" if raw.endswith(b"\r\n", 0, end) else b"\n"
        return b"".join([marked(raw[:end] + ending, decision), memoryview(raw)[end:]])
    end = empty_line.start() if empty_line else len(raw)
    head = _VERDICT_FIELD.sub(b"", raw[:end])
    top = next(_PREAMBLE.finditer(head)).end()
    first_line = head[top : head.find(b"\n", top) + 1] or raw[: raw.find(b"\n") + 1]
    newline = b"\r\n" if first_line.endswith(b"\r\n") else b"\n"
    ours = [b"%b: %b%b" % (name, value, newline) for name, value in verdict_headers(decision)]
    return b"".join([head[:top], *ours, head[top:], memoryview(raw)[end:]])
