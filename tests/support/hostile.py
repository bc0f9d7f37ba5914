"""Mail built to crash or stall a reader. Each entry is a function, since some are large."""

import base64
import quopri
import random

from streamlearn.mail.guards import MAX_HEADER_BYTES, MAX_MULTIPARTS, MAX_PARTS
from streamlearn.mail.shorten import MAX_READ

MEGABYTE = 1_000_000
HTML = b"Content-Type: text/html\n\n"
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
FORWARD = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
QUOTED = b"Content-Type: text/html; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable\n\n"


def nested(levels, inside=b"\nword"):
    level = b"Content-Type: multipart/mixed; boundary=%05d\n\n--%05d\n"
    return b"".join(level % (n, n) for n in range(levels)) + inside


def forwarded(mail, header=FORWARD):
    return header + base64.encodebytes(mail)


def filled(piece, size=MEGABYTE):
    return piece * (size // len(piece))


def with_attachment(size):
    data = base64.encodebytes(random.Random(0).randbytes(57 * 100))
    return (
        MIXED
        + b"--b\nContent-Type: application/pdf; name=big.pdf\nContent-Transfer-Encoding: base64\n\n"
        + filled(data, size)
        + b"--b\n\nwords after the attachment\n--b--\n"
    )


def bounded_by(boundaries, inside):
    level = b'Content-Type: multipart/mixed; boundary="%b"\n\n--%b\n'
    return b"".join(level % (boundary, boundary) for boundary in boundaries) + inside


def _in_a_part(headers):
    return MIXED + b"--b\n" + headers + b"\n\nword"


def _forwarded_thrice(mail):
    """Each forward is guarded alone, so each can use up the limits."""
    return MIXED + (b"--b\n" + forwarded(mail)) * 3 + mail.removeprefix(MIXED)


def _distinct_headers():
    return b"\n".join(b"%x:" % n for n in range(MAX_HEADER_BYTES // 7))


def _files(count):
    part = "--b\nContent-Disposition: inline; filename=é%d\n\n".encode() + b"\xe9\n"
    return MIXED + b"".join(part % n for n in range(count))


# At most a megabyte, which is the most that a Kafka record holds by default.
WITHIN_LIMITS = {
    "deepest nesting, near misses of its boundaries": lambda: nested(
        MAX_MULTIPARTS, b"\n" + filled(b"-0000", MAX_READ - 8000)
    ),
    "a boundary that overlaps itself": lambda: bounded_by([b"-" * 900], b"\nx" + b"-" * 200),
    "short boundary, never at a line's start": lambda: bounded_by([b"-"], b"\nx" + b"-" * 44_000),
    "most parts": lambda: _files(MAX_PARTS - 1),
    "most parts, in forwards too": lambda: _forwarded_thrice(_files(MAX_PARTS - 10)),
    "most headers, in forwards too": lambda: _forwarded_thrice(_in_a_part(_distinct_headers())),
    "plain alternatives to a blank page": lambda: (
        MIXED.replace(b"mixed", b"alternative")
        + b"--b\n\nword\n" * (MAX_PARTS - 2)
        + (b"--b\n" + HTML + filled("\u200b".encode() * 20 + b"<br->", 240_000))
    ),
    "a charset that triples the text": lambda: (
        b"Content-Type: text/html; charset=tis-620\n\n<i hidden>" + filled(b"\xa1\xa1-")
    ),
    "UTF-7": lambda: b"Content-Type: text/plain; charset=utf-7\n\n" + filled(b"+BDA-a+"),
    "parameters in a part": lambda: _in_a_part(
        b"Content-Type: a/b" + b"".join(b";%x*0=-" % n for n in range(7000))
    ),
    "open encoded words in a file name": lambda: _forwarded_thrice(
        _in_a_part(b"Content-Type: a/b; name=" + b" =?" * 60 + b"=-" * 16_000)
    ),
    "open encoded words in From and Subject": lambda: (
        b"From: %b\nSubject: %b\n\n" % (filled(b" =?", 200_000), filled(b"=?", 200_000))
    ),
    "headers": lambda: b"Subject: x\n" + filled(b"a:\n"),
    "hyphens in header names": lambda: b"Subject: x\n" + filled(b"-" * 70 + b":\n"),
    "carriage returns": lambda: filled(b"\r\n"),
    "quoted From lines": lambda: filled(b"\n>From "),
    "quote marks": lambda: b"\n>From " + filled(b"\n>"),
    "unclosed tags": lambda: HTML + b"".join(b"<p><b a-%d>" % n for n in range(70_000)),
    "tags in a hidden element": lambda: HTML + b"<div hidden>" + filled(b"<a - b c d e>"),
    "unclosed comments": lambda: HTML + filled(b"<!-->x<!-- >"),
    "entities": lambda: HTML + filled(b"&a&-&#1"),
    "links": lambda: HTML + filled(b"<a src=://www.www.-@://>"),
    "mixed scripts": lambda: filled("aа-жa ".encode()),
    "mixed scripts in quoted-printable": lambda: (
        QUOTED + quopri.encodestring(filled("<i hidden>aа-".encode("koi8-r"), 400_000))
    ),
    "bytes that are not text": lambda: random.Random(0).randbytes(MEGABYTE),
    "one word": lambda: filled(b"buy-now "),
    "attachment": lambda: with_attachment(MEGABYTE - 500),
}

PAST_LIMITS = {
    "30,000 nested multiparts": lambda: nested(30_000),
    "nesting in an encoded forward": lambda: forwarded(nested(30_000)),
    "100,000 headers": lambda: b"X-Header: some value\n" * 100_000 + b"Subject: x\n\nword",
    "100,000 parts": lambda: MIXED + b"--b\nContent-Type: text/plain\n\nword\n" * 100_000,
    "200 KB of open encoded words in a part": lambda: MIXED + b"--b\nX: " + filled(b"=?", 200_000),
    "nested boundaries that overlap themselves": lambda: bounded_by(
        [b"-" * n for n in range(30, 0, -1)], b"\nx" + b"-" * 200_000
    ),
    "25 MB attachment": lambda: with_attachment(25 * MEGABYTE).replace(b"\n", b"\r\n"),
    "25 MB of HTML": lambda: HTML + filled(b"<b>a-", 25 * MEGABYTE),
}
