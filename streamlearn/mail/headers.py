"""Which headers the filter sees, and in what form."""

import re

import numpy as np
from fast_mail_parser import parse_email_tree

from streamlearn.mail import header_scan as scan
from streamlearn.mail.names import name_table

OTHER_HEADERS_BUDGET = 1280  # bytes for the headers that are not essential, in their order
MAX_FIELD = 2048  # bytes of From or Subject that are decoded; the decoder's cost is quadratic

_LOCATED = "from subject message-id content-type content-transfer-encoding content-disposition"
_ESSENTIAL = "to cc reply-to sender date list-id x-mailer user-agent authentication-results"
_ORDINARY = "received mime-version references in-reply-to"
_SIGNATURES = "dkim-signature domainkey-signature"
# Final delivery puts these on top. Further down they came with the mail, and stay.
_DELIVERY = "return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from"
# A name that ends in a hyphen is a prefix. Every name that holds "spam" is dropped as well.
_MAILBOX = """
    status x-status x-keywords x-uid x-uidl x-imap x-imapbase content-length lines x-label
    delivery-date x-delivery-date x-mozilla- x-account-key x-apple- x-uniform-type-identifier
    x-universally-unique-identifier x-evolution x-evolution- x-kmail- x-gmail- x-gm- x-folder
    x-sieve x-sieve- x-offlineimap x-tuid x-getmail- x-fetchmail- x-from-line x-gnus-
"""
_VERDICTS = """
    x-bogosity x-crm114- x-ms-exchange- x-ms-office365- x-ms-publictraffictype x-microsoft-
    x-ms-traffictypediagnostic x-ms-userlastlogontime x-forefront- x-message-delivery
    x-message-info x-message-status x-eopattributedmessage x-eoptenantattributedmessage
    x-incomingheadercount x-incomingtopheadermarker x-virus- x-amavis- x-clamav- x-mailscanner
    x-mailscanner- x-barracuda- x-proofpoint- x-ironport- x-tm-as- x-mimecast- x-cmae- x-pmx-
    x-yahoofilteredbulk x-text-classification x-hammie- x-junkmail x-junkmail- x-scanned-by
    x-quarantine-id x-streamlearn x-streamlearn-
"""
_OPAQUE = "arc- x-google-dkim-signature x-google-smtp-source x-forwarded-encrypted x-ymail- x-sg-"

_ALWAYS_KEPT = f"{_LOCATED} {_ESSENTIAL}".split()
_RULES = name_table(
    {name: rule for rule, name in enumerate(_ALWAYS_KEPT, scan.FROM)}
    | dict.fromkeys(_ORDINARY.split(), scan.ORDINARY)
    | dict.fromkeys(_SIGNATURES.split(), scan.SIGNATURE)
    | dict.fromkeys(_DELIVERY.split(), scan.DELIVERY)
    | dict.fromkeys(f"{_MAILBOX} {_VERDICTS} {_OPAQUE}".split(), scan.DROPPED)
)
_SCRATCH = OTHER_HEADERS_BUDGET + len(_ALWAYS_KEPT) * (scan.MAX_NAME + scan.MAX_VALUE + 3)

_VERDICT_TAGS = re.compile(
    rb"(?:(?:\*{2,9}|[\[{(]) ?(?:(?:possible|probable|suspected) )?(?:spam|junk)\b"
    rb"[ ?:(]{0,2}[\d./]{0,12}\)? ?(?:\*{2,9}|[\]})]):? ?)+",
    re.IGNORECASE,
)
_MIME = b"Content-Type:%b\nContent-Transfer-Encoding:%b\nContent-Disposition:%b\n\n"


def split_headers(raw: bytes) -> tuple[bytes, bytes, bytes, bytes, bytes, int]:
    """From, Subject, Message-ID, the other kept lines, the MIME headers and the body's start."""
    out, spans = np.empty(_SCRATCH, np.uint8), np.zeros(12, np.int64)
    length, body_start = scan.scan_headers(raw, _RULES, OTHER_HEADERS_BUDGET, out, spans)
    s = spans.tolist()
    mime = b""
    if s[7] or s[9] or s[11]:
        content_type = raw[s[6] : s[7]].strip() or b"text/plain"
        mime = _MIME % (content_type, raw[s[8] : s[9]].strip(), raw[s[10] : s[11]].strip())
    lines = out[:length].tobytes()
    return raw[s[0] : s[1]], raw[s[2] : s[3]], raw[s[4] : s[5]], lines, mime, body_start


def readable(value: bytes) -> bytes:
    """A header's value on one line, with its encoded words decoded."""
    value = b" ".join(value[: 32 * MAX_FIELD].split())[:MAX_FIELD]
    if b"=?" not in value:
        return value
    # Mail readers also decode a word that touches other text; the parser wants a space there.
    spaced = re.sub(rb"=\?[^? ]+\?[bqBQ]\?[^?]*\?=", rb" \g<0> ", value)
    decoded = parse_email_tree(b"X: %b\n\n" % spaced, mode="metadata").headers["X"][0]
    return b" ".join(decoded.encode().split())


def untagged(subject: bytes) -> bytes:
    """The subject without an earlier filter's tag, such as ***SPAM***."""
    tags = _VERDICT_TAGS.match(subject)
    return subject[tags.end() :] if tags else subject
