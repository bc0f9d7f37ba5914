"""Writes the excerpt of a mail that has been parsed, with each section within its budget."""

import numpy as np

from streamlearn.jit import step
from streamlearn.mail import given_features, html
from streamlearn.mail.calls import as_array, as_bytes, bytes_kernel
from streamlearn.mail.excerpt import ATTACHED, Excerpt
from streamlearn.mail.gateways.banners import may_have_banner, without_banners
from streamlearn.mail.gateways.rewritten_links import names_a_wrapper, unwrap_links
from streamlearn.mail.mime.body import MARKUP_BUDGET, Body
from streamlearn.mail.mime.headers import MAX_LINES
from streamlearn.mail.scanning import Bytes, append, append_characters, copy, find
from streamlearn.mail.text.cleaning import prepared, unmasked, visible_text
from streamlearn.mail.text.links import host_facts, link_facts
from streamlearn.mail.text.shortening import shortened
from streamlearn.mail.text.text_scan import DISGUISES, SAW_COMBINING, SAW_SPACING, unmask

FIELD_BUDGET = 320  # each of From and Subject
TEXT_BUDGET = 12_288
ATTACHED_BUDGET = 2560  # and what the body leaves of its own
PARTS_BUDGET = 320
LINKS_BUDGET = 320
_NOTES_BUDGET = 160  # every disguise and the longest refusal
_MAX_HEADERS = 2 * (FIELD_BUDGET + len("subject: \n")) + MAX_LINES
_MAX_BUT_TEXT = _MAX_HEADERS + MARKUP_BUDGET + PARTS_BUDGET + LINKS_BUDGET + _NOTES_BUDGET
MAX_EXCERPT = _MAX_BUT_TEXT + TEXT_BUDGET + ATTACHED_BUDGET + given_features.MAX_BYTES

# The kernel leaves the rare work that needs Python to its caller, and asks for it by these flags.
SAW_BANNER_WORD, SAW_ODD_HOST = 2 * SAW_SPACING, 4 * SAW_SPACING

NEWLINE, SPACE, FORM_FEED = b"\n " + ATTACHED
_FROM, _SUBJECT = np.frombuffer(b"from: ", np.uint8), np.frombuffer(b"subject: ", np.uint8)
_DISGUISE_FACTS = np.frombuffer(
    b"".join(b"disguise:%b " % name for _, name in sorted((DISGUISES | html.DISGUISES).items())),
    np.uint8,
)
_LABELS = len(b"from: \nsubject: \n\0\0\0") + len(_DISGUISE_FACTS)


def write_excerpt(sender: bytes, subject: bytes, lines: bytes, body: Body) -> Excerpt:
    """Make the excerpt from decoded From and Subject, the other header lines and the body."""
    disguises, attached, notes = body.disguises, b"", b""
    if len(both := sender + subject) > FIELD_BUDGET or not both.isascii():
        (sender, in_sender), (subject, in_subject) = _field(sender), _field(subject)
        disguises |= in_sender | in_subject
    if body.attached:
        attached, saw = unmasked(b"\n".join(body.attached))
        disguises |= saw
    if body.refused:
        notes = b"refused:%b " % body.refused.encode()
    if body.facts:
        notes += b" ".join(dict.fromkeys(body.facts))[:PARTS_BUDGET] + b" "
    text, markup, targets = b"\n".join(body.texts), body.markup, body.links

    excerpt, saw, links_length = _write(
        sender, subject, lines, text, attached, markup, notes, targets, disguises
    )
    if saw < SAW_COMBINING:
        return Excerpt(excerpt)
    rest = without_banners(text) if saw & SAW_BANNER_WORD else text
    rest, turned = prepared(rest, saw if rest is text else unmask(rest, 2 * len(rest))[1])
    if rest is not text:
        excerpt, saw, links_length = _write(
            sender, subject, lines, rest, attached, markup, notes, targets, disguises | turned
        )
    return (
        _with_true_links(excerpt, links_length, targets) if saw & SAW_ODD_HOST else Excerpt(excerpt)
    )


def _field(value: bytes) -> tuple[bytes, int]:
    """From or Subject as a reader sees it, and the flags of its disguises."""
    if len(value) <= FIELD_BUDGET and value.isascii():
        return value, 0
    value, saw = visible_text(value, FIELD_BUDGET)
    return value.replace(b"\n", b" "), saw


def _with_true_links(excerpt: bytes, links_length: int, targets: bytes) -> Excerpt:
    """Write the facts of an excerpt's links again, with hosts in ASCII and without wrappers."""
    lines, words, markup, facts = (excerpt + b" ")[:-links_length].split(b"\0")
    links = link_facts(targets + words, LINKS_BUDGET)
    if names_a_wrapper(links):
        words = unwrap_links(words)
        links = link_facts(unwrap_links(targets) + words, LINKS_BUDGET)
    return Excerpt.from_sections((lines, words, markup, (facts + links)[:-1]))


@bytes_kernel
def _write(
    sender: bytes,
    subject: bytes,
    lines: bytes,
    text: bytes,
    attached: bytes,
    markup: bytes,
    notes: bytes,
    targets: bytes,
    disguises: int,
) -> tuple[bytes, int, int]:
    """The excerpt, the SAW_ flags of its text, and the length of the link facts that end it."""
    words, saw = unmask(text, 2 * len(text))
    words = shortened(words, TEXT_BUDGET, subject)
    room = TEXT_BUDGET + ATTACHED_BUDGET - len(words) - 1
    attached = shortened(attached, min(room, TEXT_BUDGET), subject)

    # The links' targets are put before the text, so that one search finds the hosts of both.
    linked = np.empty(len(targets) + len(words) + 1 + len(attached), np.uint8)
    end = append(as_array(words), linked, append(as_array(targets), linked, 0))
    linked[end] = FORM_FEED
    end = append(as_array(attached), linked, end + (len(words) > 0 and len(attached) > 0))
    links, is_encoded = host_facts(as_bytes(linked[:end]), LINKS_BUDGET)

    size = len(sender) + len(subject) + len(lines) + end - len(targets) + len(markup)
    out = np.empty(size + len(notes) + len(links) + _LABELS, np.uint8)
    n = _write_line(_FROM, as_array(sender), out, 0)
    n = _write_line(_SUBJECT, as_array(subject), out, n)
    n = append_characters(as_array(lines), out, n)
    out[n] = 0
    n = copy(linked, len(targets), end, out, n + 1)
    out[n] = 0
    n = append(as_array(markup)[:-1], out, n + 1)
    out[n] = 0
    n = _write_disguises(disguises | saw, out, n + 1)
    n = append(as_array(links), out, append_characters(as_array(notes), out, n))

    saw |= SAW_BANNER_WORD * may_have_banner(as_array(text))
    saw |= SAW_ODD_HOST * (is_encoded or names_a_wrapper(links))
    return as_bytes(out[: n - (out[n - 1] == SPACE)]), saw, len(links)


@step
def _write_line(name: Bytes, value: Bytes, out: Bytes, n: int) -> int:
    if not len(value):
        return n
    n = append(value, out, append(name, out, n))
    out[n] = NEWLINE
    return n + 1


@step
def _write_disguises(flags: int, out: Bytes, n: int) -> int:
    start, flags = 0, flags % SAW_COMBINING
    while flags:
        end = find(_DISGUISE_FACTS, start, len(_DISGUISE_FACTS), SPACE) + 1
        if flags & 1:
            n = copy(_DISGUISE_FACTS, start, end, out, n)
        start, flags = end, flags >> 1
    return n
