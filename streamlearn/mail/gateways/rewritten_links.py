"""Restore the links that a gateway or a well-known redirector has wrapped in one of its own.

A gateway rewrites every link that comes in, so its host says nothing about the mail.
"""

import re
import string
from urllib.parse import quote_from_bytes, unquote_to_bytes

from streamlearn.mail.calls import as_array, bytes_kernel
from streamlearn.mail.scanning import extend_key, key_of, lookup, name_table

MAX_LINKS = 300  # that are examined in one text
MAX_LAYERS = 3

SPACE = ord(" ")

_IN_QUERY = rb"[?&;](?:%b)=([^&]+)"
_PROOFPOINT = rb"/v3/__(.+?)(?:__;|$)|" + _IN_QUERY % b"u"
_GOOGLE = rb"^/amp/(?:s/)?(.+)|^/url(?:\?.*?)?" + _IN_QUERY % b"q|url"
# The end of a wrapper's host, and where the true link stands in what follows it.
_PLACES = {
    b"safelinks.protection.outlook.com": _IN_QUERY % b"url",
    b"safelinks.protection.office365.us": _IN_QUERY % b"url",
    b"urldefense.com": _PROOFPOINT,
    b"urldefense.us": _PROOFPOINT,
    b"urldefense.proofpoint.com": _PROOFPOINT,
    b"linkprotect.cudasvc.com": _IN_QUERY % b"a",
    b"secure-web.cisco.com": rb"/(https?%3.+)",
    b"mimecast.com": _IN_QUERY % b"domain",
    b"mimecastprotect.com": _IN_QUERY % b"domain",
    b"protection.sophos.com": _IN_QUERY % b"d",
    b"trendmicro.com": _IN_QUERY % b"url",
    b"clicktime.symantec.com": _IN_QUERY % b"u",
    b"fireeye.com": _IN_QUERY % b"u",
    b"l.facebook.com": _IN_QUERY % b"u",
    b"google.com": _GOOGLE,
}
_HOSTS = b"|".join(map(re.escape, _PLACES))
_BACKWARD_HOSTS = name_table({host.decode()[::-1]: 1 for host in _PLACES})
_BACKWARD_PORT = key_of("344:")
_LINK = re.compile(
    rb"""https?://(?:[\w-]{1,63}+\.){0,4}?(%b)(?::443)?([/?][^\s<>"]{1,4000}+)""" % _HOSTS
)
_PROOFPOINT_ESCAPES = bytes.maketrans(b"-_", b"%/")


@bytes_kernel
def names_a_wrapper(facts: bytes) -> bool:
    """Whether any of these "link:HOST" facts may be a wrapper's. It spares most mail a search."""
    text, key, end = as_array(facts), 0, -1
    for at in range(len(text) - 1, -1, -1):  # a wrapper is known by the end of its host
        key = extend_key(key, text[at])
        if text[at] == SPACE or (key == _BACKWARD_PORT and at + 4 == end):
            key, end = 0, at if text[at] == SPACE else -1
        elif lookup(_BACKWARD_HOSTS, key):
            return True
    return False


def unwrap_links(text: bytes) -> bytes:
    """`text` with each wrapped link replaced by the link that was sent.

    >>> unwrap_links(b"See https://www.google.com/url?q=https%3A%2F%2Fshop.example%2Fa&sa=D now")
    b'See https://shop.example/a now'
    """
    return _LINK.sub(_unwrapped, text, MAX_LINKS)


def _unwrapped(link: re.Match[bytes]) -> bytes:
    target = link[0]
    for _ in range(MAX_LAYERS):
        wrapper = _LINK.match(target)
        found = wrapper and re.search(_PLACES[wrapper[1]], wrapper[2])
        if not (wrapper and found):
            break
        target = found[found.lastindex or 0]
        if wrapper[2].startswith(b"/v2/"):
            target = target.translate(_PROOFPOINT_ESCAPES)
        target = unquote_to_bytes(target)
        if b"://" not in target[:10]:  # only the host is given, or Proofpoint has dropped a slash
            target = b"https://" + re.sub(rb"^https?:/", b"", target)
    # What was percent-encoded may be any bytes, which an excerpt cannot hold.
    target = quote_from_bytes(target, string.punctuation).encode() if target != link[0] else target
    return target if len(target) <= len(link[0]) else link[0]
