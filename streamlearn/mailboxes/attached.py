"""Mail inside other mail: the original in SpamAssassin's wrapper, and forwarded reports."""

import re
from collections.abc import Iterable, Iterator
from email import message_from_bytes
from email.message import Message
from typing import cast

from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.mail import read_mail
from streamlearn.mail.keywords import holds_keyword, keywords
from streamlearn.mail.mime.storage import as_sent
from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import HEAD
from streamlearn.mailboxes.mbox import header_block
from streamlearn.mailboxes.warnings import Warnings, log

MAX_WRAPPERS = 4  # around one mail; each server that it passes may add one
MAX_DEPTH = 4  # of multiparts in which an attached mail is sought; the parser's time grows with it
FEWEST_FORWARDS = 5  # that tell a folder of reports from a few mails that happen to be forwards

_ORIGINAL = "original message before SpamAssassin"
_MAIL_TYPES = ("message/rfc822", "message/global")
_BAD_PARAMETER = (ValueError, TypeError)  # what the library raises on some malformed ones
_SIGNS_OF_WRAPPER = keywords("x-spam-type=", "before SpamAssassin")
_SIGNS_OF_MAIL = keywords("/rfc822", "/global", "/digest", ".eml", "name*")
_forward_subject = re.compile(
    rb"(?im)^subject: *(?:\[[^]\n]*\] *)*\[?(?:fwd?|wg|tr|rv|enc) ?:"
).search
_quotes_headers = re.compile(
    rb"(?im)(?:forwarded|original) message|^[> *]*(?:from|von|de|van|da) ?:.*@"
).search


class ForwardedReports(StreamlearnError):
    """A mailbox is mostly reports, which must not be learned as they are."""

    problem = "mostly forwarded reports; give --attached or --no-attached"


class _Part(Message):
    """A MIME part whose attached mail the parser leaves as it is, byte for byte."""

    depth = 0

    def attach(self, payload: "Message | str") -> None:
        cast(_Part, payload).depth = self.depth + 1
        super().attach(payload)

    def get_content_maintype(self) -> str:
        is_opened = self.get_content_type().startswith("multipart/") and self.depth < MAX_DEPTH
        return "multipart" if is_opened else "application"


def _parsed(mail: bytes) -> Message:
    try:
        return message_from_bytes(as_sent(mail), _Part)
    except _BAD_PARAMETER:
        return _Part()


def _content(part: Message) -> bytes:
    return cast(bytes, part.get_payload(decode=True) or b"").lstrip(b"\n")


def may_be_wrapped(head: bytes) -> bool:
    """Tell quickly, from a mail's first HEAD bytes, whether `unwrapped` might change it."""
    return holds_keyword(head, 0, HEAD, _SIGNS_OF_WRAPPER)


def unwrapped(mail: bytes) -> bytes:
    """Return the original if SpamAssassin has wrapped it in a report, and else the mail itself."""
    for _ in range(MAX_WRAPPERS):
        if not may_be_wrapped(mail) or not (wrapper := _parsed(mail)).is_multipart():
            break
        originals = [
            _content(part)
            for part in cast(list[Message], wrapper.get_payload())
            if "x-spam-type=original" in str(part["content-type"]).replace('"', "")
            or part["content-description"] == _ORIGINAL
        ]
        if not any(originals):
            break
        mail = max(originals, key=len)
    return mail


def attached_mails(mail: bytes) -> list[bytes]:
    """Return the mails that are attached to a mail. A bounce has none: it is no one's report."""
    if not holds_keyword(mail, 0, len(mail), _SIGNS_OF_MAIL):
        return []
    parts = list(_parsed(mail).walk())
    if any("delivery-status" in part.get_content_subtype() for part in parts):
        return []
    found = (_content(part) for part in parts if _is_mail(part))
    return [unwrapped(content) for content in found if content.strip()]


def _is_mail(part: Message) -> bool:
    if part.get_content_type() in _MAIL_TYPES:
        return True
    try:
        return (part.get_filename() or "").lower().endswith(".eml")
    except _BAD_PARAMETER:
        return False


def is_inline_forward(mail: bytes) -> bool:
    """Tell whether a mail forwards another in a form from which it cannot be taken out."""
    if not _forward_subject(header_block(mail)):
        return False
    sections = read_mail(mail).excerpt.sections
    return bool(_quotes_headers(sections.text)) or b"extension:msg" in sections.facts


def originals(example: Example, attached: bool | None, warnings: Warnings) -> list[Example]:
    """Return the mail that an example's label is meant for.

    That is the example itself without any wrapper or, with `attached`, each mail attached to it.
    """
    if not isinstance(example.mail, bytes):
        return [example]
    mail = unwrapped(example.mail)
    if attached and (found := attached_mails(mail)):
        return [example._replace(mail=one) for one in found]
    if attached and example.label and is_inline_forward(mail):
        warnings.add(example.name, "skipped: forwarded inline or as .msg, not as an attached mail")
        return []
    return [example if mail is example.mail else example._replace(mail=mail)]


def with_originals(examples: Iterable[Example], attached: bool | None) -> Iterator[Example]:
    """Replace each example by its `originals`."""
    with Warnings() as warnings:
        for example in examples:
            if attached or (isinstance(example.mail, bytes) and may_be_wrapped(example.mail)):
                yield from originals(example, attached, warnings)
            else:
                yield example


def check_for_reports(place: str, is_spam: bool, sample: Iterable[Example]) -> None:
    """Refuse a mailbox that is mostly forwarded reports, judging by a sample of it.

    Learned as they are, reports teach the filter the colleague who sent them, and not the spam.
    """
    mails = attached = inline = 0
    for example in sample:
        mails += 1
        if isinstance(example.mail, bytes):
            if attached_mails(example.mail):
                attached += 1
            else:
                inline += is_spam and is_inline_forward(example.mail)
    kind, forwards = LABEL_NAMES[is_spam], attached + inline
    as_they_are = "or --no-attached to use the forwarding mail as it is"
    advice = f"give --attached to use the attached mail, {as_they_are}"
    if 2 * forwards > mails and (forwards >= FEWEST_FORWARDS or (is_spam and attached)):
        if not attached:
            advice = f"have it forwarded as an attachment and give --attached, {as_they_are}"
        raise ForwardedReports(f"{place}: most of this {kind} is forwarded reports; {advice}")
    if is_spam and 10 * forwards > mails:
        share = f"{forwards / mails:.0%}"
        log.warning("%r: about %s of this spam is forwarded reports; %s", place, share, advice)
