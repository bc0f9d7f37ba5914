"""Removes the HTML box of a gateway's banner, whose markup would otherwise be learned too."""

import re
from html import unescape

from streamlearn.mail.gateways.banners import mentions_outside, without_banners

REACH = 4096  # bytes after the body tag in which the box must end

_BODY = re.compile(rb"<(?i:body)\b[^<>]{0,1000}+>")
_OPENING = re.compile(rb"\s*+<((?i:table|div|p))\b")
_TAG = re.compile(rb"<(/?)(\w++)[^<>]*+>")
_GAP = re.compile(rb"(?i)(?:\s|<br ?/?>|&nbsp;)*+")
# A box with one of these may do more than warn. Microsoft 365 links to a page of help.
_ACTIVE = re.compile(rb"(?i)<(?:style|script|img|!)|href(?!=\"https://aka\.ms/)")


def without_banner_box(page: bytes) -> bytes:
    """Return HTML without the first element of its body, if that holds nothing but a banner.

    >>> without_banner_box(b'<body><div style="color:red"><b>External email</b></div><br>Lunch?')
    b'<body>Lunch?'
    """
    body = _BODY.search(page)
    start = body.end() if body else 0
    if not mentions_outside(page, start, start + REACH):
        return page
    box = page[start : _element_end(page, start)]
    text = unescape(_TAG.sub(b" ", box).decode(errors="replace")).strip().encode()
    if not text or without_banners(text) or _ACTIVE.search(box):
        return page
    return page[:start] + _GAP.sub(b"", page[start + len(box) :], count=1)


def _element_end(page: bytes, start: int) -> int:
    """The end of the table, div or paragraph at `start`, or `start` if there is no short one."""
    if opening := _OPENING.match(page, start, start + REACH):
        depth = 0
        for tag in _TAG.finditer(page, start, start + REACH):
            if tag[2].lower() == opening[1].lower():
                depth += -1 if tag[1] else 1
                if not depth:
                    return tag.end()
    return start
