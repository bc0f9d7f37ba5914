"""A mail's body, part by part, as a mail reader would show it."""

import re
from functools import lru_cache

import msgspec

from streamlearn.mail.gateways.banner_box import without_banner_box
from streamlearn.mail.html import read_html
from streamlearn.mail.mime import attachments, transfer
from streamlearn.mail.mime.attachments import Kind
from streamlearn.mail.mime.charsets import declared_charset, in_utf8
from streamlearn.mail.mime.encoded_words import decode_header
from streamlearn.mail.mime.headers import split_headers
from streamlearn.mail.mime.limits import MAX_FORWARD_DEPTH, Allowance, Refused, both_ends
from streamlearn.mail.mime.part_headers import PartHeaders, parse_part_headers
from streamlearn.mail.mime.pdf import MAX_PDF, MAX_PDFS, pdf_links
from streamlearn.mail.mime.storage import as_sent
from streamlearn.mail.mime.tree import Part, find_parts
from streamlearn.mail.text.cleaning import is_blank, visible_text

MARKUP_BUDGET = 512
MAX_NAME = 48  # of a file or a type
MAX_SHORT = 65_536  # bytes of plain text that are read without being counted
SNIFFED = 1024  # bytes that are decoded to tell what a file is

# Where a part's text goes: None for an alternative that no reader is shown.
Texts = list[bytes] | None

_PLAIN, _PAGE, _MESSAGE = b"text/plain", b"text/html", b"message/rfc822"
_NEVER_TEXT = (b"image/", b"audio/", b"video/", b"message/", b"application/pgp-")
_SOFT_BREAK = re.compile(rb" \n(?<!\n-- \n)>* ?")


class Body(msgspec.Struct, gc=False):
    """Collects the text, links, markup and facts of a mail's MIME parts, for its excerpt."""

    texts: list[bytes] = []  # what a reader sees on opening the mail
    attached: list[bytes] = []  # what takes another click
    facts: list[bytes] = []
    links: bytes = b""
    markup: bytes = b""
    charset: bytes = b""  # of the first text that names one
    disguises: int = 0
    refused: str | None = None
    _pdfs: int = 0
    _forward_depth: int = 0
    _allowance: Allowance = msgspec.field(default_factory=Allowance)

    def add(self, mime: bytes, raw: bytes, start: int, end: int) -> None:
        """Read the body `raw[start:end]`, which the MIME headers in `mime` describe."""
        headers = parse_part_headers(mime)
        if headers.is_bare_text and end - start <= MAX_SHORT:  # most mail, which needs no more
            self.charset = headers.charset
            self.texts.append(in_utf8(raw[start:end], headers.charset))
        else:
            self._add_body(Part(headers, start, end), raw, self.texts)

    def _add_body(self, root: Part, raw: bytes, texts: list[bytes]) -> None:
        try:
            if root.headers.boundary:
                find_parts(raw, root, self._allowance)
        except Refused as refusal:
            self._add_raw(root, raw, texts, str(refusal))
        else:
            self._add_part(root, raw, texts, root.headers.media_type or _PLAIN)

    def _add_raw(self, part: Part, raw: bytes, texts: list[bytes], reason: str) -> None:
        self.refused = reason
        content = self._allowance.take_text(raw, part.start, part.end)
        self._add_text(content, b"</" in content, texts)

    def _add_part(self, part: Part, raw: bytes, texts: Texts, media_type: bytes) -> None:
        headers = part.headers
        if media_type.startswith(b"multipart/"):
            if part.children:
                self._add_children(part, raw, texts)
            elif texts is not None:
                self._add_raw(part, raw, texts, "malformed")
            return
        if headers.file_name:
            name = _word(headers.file_name)
            self.facts += b"file:" + name, b"extension:" + name.rpartition(b".")[2]
        if texts is None:
            return
        kind = attachments.declared_kind(media_type, headers.file_name)
        if headers.is_attachment or media_type not in (_PLAIN, _PAGE, _MESSAGE):
            texts = self.attached
        if kind is None and not media_type.startswith(_NEVER_TEXT):
            start = raw[part.start : min(part.end, part.start + SNIFFED)]
            kind = attachments.sniffed_kind(transfer.decode(start, headers.encoding))
        if kind is Kind.PDF:
            self._add_pdf(part, raw)
        elif kind is Kind.MESSAGE or kind is Kind.SIGNED:
            self._add_message(part, raw, texts, is_signed=kind is Kind.SIGNED)
        elif kind:
            content = self._allowance.take_text(raw, part.start, part.end)
            self._add_document(content, headers, kind, texts)

    def _add_children(self, parent: Part, raw: bytes, texts: Texts) -> None:
        kind = parent.headers.media_type
        default = _MESSAGE if kind == b"multipart/digest" else _PLAIN
        children = [(part, part.headers.media_type or default) for part in parent.children]
        if kind == b"multipart/alternative" and texts is not None:
            self._add_alternatives(children, raw, texts)
            return
        for part, media_type in children:
            self._add_child(part, raw, texts, media_type)
            if kind == b"multipart/related" and texts:  # the rest only serves the first text
                texts = self.attached

    def _add_alternatives(
        self, children: list[tuple[Part, bytes]], raw: bytes, texts: list[bytes]
    ) -> None:
        """A reader sees the last HTML that shows any text, so spam fills the rest with decoys."""
        is_rich = [kind == _PAGE or kind.startswith(b"multipart/") for _, kind in children]
        first_rich = is_rich.index(True) if any(is_rich) else len(children)
        shown = False
        for number, (part, media_type) in reversed(list(enumerate(children))):
            before = len(texts)
            # Some readers prefer plain text that comes after the HTML. All show an invitation.
            if (number > first_rich and not is_rich[number]) or media_type == b"text/calendar":
                self._add_child(part, raw, self.attached, media_type)
            else:
                self._add_child(part, raw, None if shown else texts, media_type)
                shown = shown or not all(map(is_blank, texts[before:]))

    def _add_child(self, part: Part, raw: bytes, texts: Texts, media_type: bytes) -> None:
        if not media_type.startswith(b"multipart/"):
            # Models have learned an attached message under this name.
            name = b"message/sealed" if media_type == _MESSAGE else _word(media_type)
            self.facts.append(b"part:" + name)
        self._add_part(part, raw, texts, media_type)

    def _add_document(
        self, content: bytes, headers: PartHeaders, kind: Kind, texts: list[bytes]
    ) -> None:
        content, as_declared = transfer.decode_text(content, headers.encoding)
        if not as_declared:
            self.refused = "malformed"
        charset = headers.charset or (declared_charset(content) if kind is Kind.HTML else b"")
        self.charset = self.charset or charset
        cut = self._allowance.take_to_recode
        if kind is Kind.CALENDAR:
            calendar = in_utf8(attachments.unfold_calendar(content), charset, cut)
            text, page, links = attachments.read_calendar(calendar)
            self.links += links + b" "
            self._add_text(text, False, texts)
            if page:
                self._add_text(page, True, texts)
            return
        text = in_utf8(content, charset, cut)
        if headers.splits_words:
            text = _SOFT_BREAK.sub(b"", text.replace(b"\r", b""))
        self._add_text(text, kind is Kind.HTML, texts)

    def _add_text(self, text: bytes, is_html: bool, texts: list[bytes]) -> None:
        if is_html and not texts:  # the first page only, which bounds the cost
            text = without_banner_box(text)
        if is_html:
            page = read_html(text, MARKUP_BUDGET - len(self.markup))
            text = page.text
            self.links += page.links
            self.markup += page.markup
            self.disguises |= page.disguises
            if page.too_costly:
                self.refused = "costly-styles"
        texts.append(text)

    def _add_pdf(self, part: Part, raw: bytes) -> None:
        self._pdfs += 1
        if self._pdfs <= MAX_PDFS:
            content = both_ends(raw, part.start, part.end, MAX_PDF)
            self.links += pdf_links(transfer.decode(content, part.headers.encoding))

    def _add_message(self, part: Part, raw: bytes, texts: list[bytes], is_signed: bool) -> None:
        if self._forward_depth == MAX_FORWARD_DEPTH:
            self._add_raw(part, raw, texts, "too-many-forwards")
            return
        content = self._allowance.take_message(raw, part.start, part.end)
        message = transfer.decode(content, part.headers.encoding)
        message = as_sent(attachments.signed_content(message) if is_signed else message)
        (sender, subject, _, mime, *_), start, end = split_headers(message)
        try:
            self._allowance.count_part(sender + subject + mime)
        except Refused as refusal:
            self._add_raw(part, raw, texts, str(refusal))
            return
        if is_signed and not self._forward_depth:  # it is the body, though it has a file's name
            texts = self.texts
        texts.append(b"%b\n%b" % (decode_header(sender), decode_header(subject)))
        self._forward_depth += 1
        self._add_body(Part(parse_part_headers(mime), start, end), message, texts)
        self._forward_depth -= 1


@lru_cache(maxsize=256)
def _word(name: bytes) -> bytes:
    """The end of a file's or a type's name, as one word in lower case."""
    text = name.decode(errors="replace")[-MAX_NAME:].lower()
    # With a right-to-left override undone, the name would show a false extension.
    word = text.replace("\u202e", "").encode()
    if not (text.isascii() and text.isprintable()):
        word = visible_text(word, 4 * MAX_NAME)[0]
    return b"_".join(word.split())
