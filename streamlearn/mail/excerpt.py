"""The excerpt: all of a mail that the filter sees and the journal keeps.

It is four UTF-8 sections joined by NUL: header lines, the reader's text, markup words and facts.
Two more may follow, which no raw mail can give: the message's `features`, and an encoder's vector.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, Self

import msgspec

from streamlearn.mail import given_features

ATTACHED = b"\f"  # stands between the body's text and the attachments'

_ADDRESS = re.compile(rb"""[^\s<>()",;:@]{1,64}@[^\s<>()",;:@]+""")


class Sections(NamedTuple):
    """The sections of an excerpt. Each is UTF-8 with no NUL."""

    headers: bytes  # lines of "name: value", with From first and Subject second
    text: bytes  # what a reader sees of the body; then, after a form feed, of the attachments
    markup: bytes  # HTML's tags and attributes, as words
    facts: bytes  # words such as "link:example.org" and "disguise:hidden"
    features: bytes = b""  # a line for each: see `given_features`
    vector: bytes = b""  # one word: see `EncoderId`. It is as private as the text


class Excerpt(bytes):
    """The bounded part of a mail that the filter scores and the journal keeps.

    It is bytes, and `Excerpt(data)` wraps stored bytes again. msgspec encodes no subclass of bytes
    by itself, so give its encoder `enc_hook=memoryview`.

    >>> excerpt = Excerpt.from_sections(Sections(b"subject: Lunch\\n", b"At noon?", b"", b""))
    >>> excerpt.header(b"subject"), excerpt.sections.text
    (b'Lunch', b'At noon?')
    """

    __slots__ = ()

    @classmethod
    def from_sections(cls, sections: Iterable[bytes]) -> Self:
        """Join headers, text, markup, facts and any features and vector into an excerpt."""
        headers, text, markup, facts, *optional = sections
        while optional and not optional[-1]:
            optional.pop()
        return cls(b"\0".join((headers, text, markup, facts, *optional)))

    @property
    def sections(self) -> Sections:
        """The excerpt taken apart."""
        return Sections(*self.split(b"\0"))

    def with_features(self, section: bytes) -> Self:
        """The same mail with the section that `given_features` made."""
        return self.from_sections(self.sections._replace(features=section))

    def with_vector(self, section: bytes) -> Self:
        """The same mail with the section that `EncoderId.packed` made."""
        return self.from_sections(self.sections._replace(vector=section))

    def header(self, name: bytes) -> bytes:
        """The first value of the header with this lower-case name, or b"" if there is none."""
        return (b"\n" + self.sections.headers).partition(b"\n%b: " % name)[2].partition(b"\n")[0]


class Mail(msgspec.Struct, frozen=True):
    """A mail that has been read: its excerpt, and what identifies it.

    It is the same whether the mail came off the wire or out of a mailbox.
    """

    excerpt: Excerpt
    message_id: str | None
    fingerprint: int  # signed 64 bits; equal for copies with the same sender, subject and body
    refused: str | None  # the limit or fault that made some of it be read as raw bytes


def fields(excerpt: bytes) -> dict[str, Any]:
    """An excerpt as one flat dict: `sender`, `recipients`, `subject`, `body` and each feature."""
    parsed = Excerpt(excerpt)
    recipients = filter(None, (parsed.header(b"to"), parsed.header(b"cc")))
    return {
        "sender": parsed.header(b"from").decode(),
        "recipients": b", ".join(recipients).decode(),
        "subject": parsed.header(b"subject").decode(),
        "body": parsed.sections.text.decode(),
        **given_features.read_features(parsed.sections.features),
    }


def sender(excerpt: bytes) -> bytes:
    """The lower-case address in From, or b"" if there is none."""
    return _address(excerpt[6 : excerpt.find(b"\n")]) if excerpt.startswith(b"from: ") else b""


def addresses(value: bytes) -> list[bytes]:
    """All that looks like an address in a header's value."""
    return _ADDRESS.findall(value)


@lru_cache(maxsize=512)  # the scorer, the rules and the users' state each ask for a mail's
def _address(value: bytes) -> bytes:
    # The last angle bracket, since a display name may pose as an address.
    address = _ADDRESS.search(value, max(value.rfind(b"<"), 0))
    return address[0].lower() if address else b""
