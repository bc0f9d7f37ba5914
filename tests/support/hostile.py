"""Mail built to crash or stall a reader. Each entry is a function, since some are large."""

import base64
import quopri
import random
import zlib

from streamlearn.mail.mime.limits import (
    MAX_DASH_LINES,
    MAX_DEPTH,
    MAX_HEADER_BYTES,
    MAX_PARTS,
    MAX_READ,
)
from streamlearn.mail.mime.pdf import MAX_PDFS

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
    return MIXED + (b"--b\n" + forwarded(mail)) * 3 + mail.removeprefix(MIXED)


def _distinct_headers():
    return b"\n".join(b"%x:" % n for n in range(MAX_HEADER_BYTES // 7))


def _files(count):
    part = "--b\nContent-Disposition: inline; filename=é%d\n\n".encode() + b"\xe9\n"
    return MIXED + b"".join(part % n for n in range(count))


def _in_parts(headers, content, count=4):
    """One part may not use up the bytes that are read, but a few together can."""
    return MIXED + b"--b\n%b\n\n%b\n" % (headers, filled(content, MEGABYTE // count - 200)) * count


def _pages(opening, piece):
    page = opening + filled(piece, MEGABYTE // 3 - 200 - len(opening))
    return MIXED + b"--b\n%b%b\n" % (HTML, page) * 3


def _sheet(rule, count):
    return b"<style>%b</style>" % (rule * count)


def _pdfs(links):
    stream = b"/ObjStm stream\n" + zlib.compress(filled(links, 20 * MEGABYTE))
    part = b"--b\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
    return (
        MIXED + (part + base64.encodebytes(b"%PDF-1.5" + stream + filled(links, 90_000))) * MAX_PDFS
    )


_THAI = b"Content-Type: text/plain; charset=tis-620"
_RUSSIAN = b"Content-Type: text/plain; charset=koi8-r"
_WRAPPER = b"https://urldefense.com/?u="

# At most a megabyte, which is the most that a Kafka record holds by default.
WITHIN_LIMITS = {
    "deepest nesting, near misses of its boundaries": lambda: nested(
        MAX_DEPTH, b"\n" + filled(b"-0000", MAX_READ - 8000)
    ),
    "a boundary that overlaps itself": lambda: bounded_by([b"-" * 900], b"\nx" + b"-" * 200),
    "short boundary, never at a line's start": lambda: bounded_by([b"-"], b"\nx" + b"-" * 44_000),
    "most parts": lambda: _files(MAX_PARTS - 1),
    "most parts, in forwards too": lambda: _forwarded_thrice(_files(MAX_PARTS // 4 - 2)),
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
    "lines that could be boundaries": lambda: nested(
        MAX_DEPTH, b"\n" + b"--x\n" * (MAX_DASH_LINES - 99) + filled(b"-\n", 900_000)
    ),
    "most pages": lambda: _in_parts(HTML[:-2], b"<p style=top:0>a", MAX_PARTS - 1),
    "most files to sniff": lambda: _in_parts(b"Content-Type: a/b", b"<!-->", MAX_PARTS - 1),
    "most forwards": lambda: _in_parts(
        b"Content-Type: message/rfc822", b"To: a\n>From \n", MAX_PARTS // 2 - 1
    ),
    "quoted From lines in forwards": lambda: forwarded(forwarded(filled(b"\r\n>From ", 500_000))),
    "most encoded words": lambda: (
        MIXED + b"--b\nContent-Type: a/b; name=%b\n\n" % (b"=?a?q?b?=c=?d?b?e?=" * 25) * 22
    ),
    "untidy base64": lambda: _in_parts(b"Content-Transfer-Encoding: base64", b"a\xd0b=c "),
    "uuencode": lambda: _in_parts(b"Content-Transfer-Encoding: uuencode", b"!AA\n"),
    "flowed text": lambda: _in_parts(b"Content-Type: text/plain; format=flowed; delsp=yes", b" \n"),
    "errors in UTF-7": lambda: _in_parts(b"Content-Type: text/plain; charset=utf-7", b"\xff"),
    "errors in a Greek charset": lambda: _in_parts(
        b"Content-Type: text/plain; charset=greek", b"\xff"
    ),
    "tripled text in parts": lambda: _in_parts(_THAI, b"\xa1\xa1 "),
    "mixed scripts in parts": lambda: _in_parts(_RUSSIAN, "aа ".encode("koi8-r")),
    "overrides, accents and mixed scripts": lambda: _in_parts(
        b"X: y", ("\u202e\u202d" * 4 + "aа e\u0301 " * 400 + "\n").encode()
    ),
    "overridden page of mixed scripts": lambda: _in_parts(
        b"Content-Type: text/html; charset=koi8-r",
        ("<bdo dir=rtl>&#x301;" + "aа " * 9000).encode("koi8-r"),
    ),
    "calendar properties": lambda: _in_parts(b"Content-Type: text/calendar", b"URL:\\,\n"),
    "links in compressed PDFs": lambda: _pdfs(b"/URI(" + b"\\1" * 300),
    "near misses of links in PDFs": lambda: _pdfs(b"/URI "),
    "wrapped links": lambda: _pages(b"", b"<a href=%b>" % (_WRAPPER * 9)),
    "near misses of wrapped links": lambda: _pages(
        b"<a href=%bx>" % _WRAPPER, b"<a src=%b>" % (b"http://a.a.a.a.a" * 15)
    ),
    "international hosts": lambda: "".join(
        f"http://{chr(0x4E00 + n)}.é " for n in range(20_000)
    ).encode(),
    "shortest tags": lambda: _pages(b"", b"<p>a"),
    "shortest attributes": lambda: _pages(b"<a", b" b c=d"),
    "stray end tags, deep down": lambda: _pages(b"<x>" * 600, b"</y>"),
    "overlapping tags": lambda: _pages(b"<b class=a>" * 16, b"<p><i>a<div></b></i></div><b>"),
    "rules for every element": lambda: _pages(_sheet(b"* * * x *{top:0}", 5000), b"<i>"),
    "long values for every element": lambda: _pages(
        _sheet(b"*{clip-path:polygon(%b);filter:%b}" % (b"0 " * 70, b"a " * 80), 1), b"<p>"
    ),
    "every property for every element": lambda: _pages(
        _sheet(b"*{all:0;margin:0;padding:0;inset:0;background:red;position:fixed}", 1), b"<p>"
    ),
    "shortest rules": lambda: _pages(b"<style>", b"a,b,c,d{top:0}"),
    "variables": lambda: _pages(b"", b"<i style=--a:var(--a);top:var(--b,var(--a))>"),
    "unclosed at-rules": lambda: _pages(b"<style>", b"@media a,(b:;@x;"),
    "the costliest kinds together": lambda: b"\n--b\n".join(
        [
            MIXED + b"--x\n" * (MAX_DASH_LINES - 999),
            *[b"Content-Type: text/plain; charset=utf-7\n\n" + b"\xff" * 48_000] * 3,
            *[HTML + filled(b"<p>a", 150_000)] * 2,
            *[HTML + filled(b"<p style=top:0>a", 128)] * (MAX_PARTS - 9),
            b"Content-Type: image/png\n" + filled(b"\n>From ", 380_000),
        ]
    ),
    "the costliest page, then quoted From lines": lambda: (
        _pages(b"", b"<p>a")[:600_000] + filled(b"\r\n>From ", 400_000)
    ),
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
