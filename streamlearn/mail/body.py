"""A mail's body, part by part, as a mail reader would show it."""

import re

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email, parse_email_tree

from streamlearn.mail.guards import SEALED_MESSAGE, Refused, guarded
from streamlearn.mail.headers import readable, split_headers
from streamlearn.mail.html import read_html

MAX_PARSED = 1 << 20
MAX_FORWARDS = 4
MARKUP_BUDGET = 512
MAX_FILE_NAME = 48

_UNENCODED_TEXT = re.compile(
    rb"(?i)Content-Type:text/(plain|html)\b([^\n]*+(?:\n[ \t][^\n]*+)*+)\n"
    rb"Content-Transfer-Encoding:(?:[78]bit)?\nContent-Disposition:(?:inline)?\n\n"
)
_CHARSET = re.compile(rb"""(?i)charset\s{0,8}=[\s"']{0,8}([\w.:-]{1,40})""")
_SEVEN_BIT_CHARSETS = (b"iso-2022", b"utf-7", b"utf-16", b"unicode", b"csiso2022")


class Body:
    """Gathers the text, links, markup and facts of a mail's parts."""

    __slots__ = ("disguises", "facts", "forwards", "links", "markup", "refused", "texts")

    def __init__(self) -> None:
        self.texts: list[bytes] = []
        self.facts: list[bytes] = []
        self.links = self.markup = b""
        self.disguises = self.forwards = 0
        self.refused: str | None = None

    def add(self, mime: bytes, content: bytes) -> None:
        """Read `content` as its MIME headers describe it, or else as raw bytes."""
        content = content[:MAX_PARSED]
        if not mime:
            self.texts.append(content)
        elif simple := _UNENCODED_TEXT.match(mime):  # the parser would hand it back unchanged
            self.add_text(_in_utf8(content, simple[2]), simple[1].lower() == b"html")
        else:
            try:
                self._add_part(parse_email_tree(guarded(mime + content), mode="lazy"))
            except (Refused, ParseError) as error:
                self.refused = str(error) if isinstance(error, Refused) else "malformed"
                self.add_text(content, b"</" in content)

    def add_text(self, text: bytes, is_html: bool) -> None:
        if is_html:
            text, links, markup, disguises = read_html(text, MARKUP_BUDGET - len(self.markup))
            self.links += links
            self.markup += markup
            self.disguises |= disguises
        self.texts.append(text)

    def _add_part(self, part: PyLazyMimePart) -> None:
        kind = part.content_type
        if kind.startswith("multipart/"):
            if not part.children:
                raise Refused("no-boundary")
            for child in part.children:
                self._add_part(child)
            return
        self.facts.append(b"part:" + _word(kind))
        if name := _word(part.filename):
            self.facts += b"file:" + name, b"extension:" + name.rpartition(b".")[2]
        if kind == SEALED_MESSAGE and self.forwards < MAX_FORWARDS:
            self.forwards += 1
            message = (part.content or b"").replace(b"\r", b"")
            sender, subject, _, _, mime, start = split_headers(message)
            self.texts += readable(sender), readable(subject)
            self.add(mime, message[start:])
        elif kind in ("text/plain", "text/html"):
            declared = next(
                (v[0] for k, v in part.headers.items() if k.lower() == "content-type"), ""
            )
            self.add_text(_in_utf8(part.content or b"", declared.encode()), kind == "text/html")


def _word(name: str) -> bytes:
    return "_".join(name[-MAX_FILE_NAME:].lower().split()).encode()


def _in_utf8(text: bytes, content_type: bytes) -> bytes:
    charset = _CHARSET.search(content_type)
    if not charset or (label := charset[1].lower()) in (b"utf-8", b"us-ascii"):
        return text
    if text.isascii() and not label.startswith(_SEVEN_BIT_CHARSETS):
        return text
    entity = b"Content-Type: text/plain; charset=%b\n\n%b" % (label, text)
    return parse_email(entity).text_plain[0].encode()
