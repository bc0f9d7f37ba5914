"""The few raw headers that the engine reads besides the excerpt. A sender can forge them all."""

import re
from email.utils import getaddresses

HEAD_BYTES = 64 * 1024
MAX_EVIDENCE = 8192
MAX_THREAD_IDS = 20
AUTHENTICATION_RESULTS = b"authentication-results"

_EMPTY_LINE = re.compile(rb"\n\r?\n")
# A search for a line end is many times faster than one for "^".
_STAMP = re.compile(rb"\n(?i:x-streamlearn:\s*id=)([!-:<-~]{1,300})")
_EVIDENCE = re.compile(rb"\n(?i:from|authentication-results)[ \t]*:.*(?:\n[ \t].*)*")
_PLAIN_SERVER = re.compile(rb"\s*+([\w.-]++)(?:/[\w.-]*+)?(?:\s++\d)?\s*+[;=]")
_TOKEN = re.compile(r'[\\"();]|[^\\"();]+')
_PASS = re.compile(r"\s*(dmarc|dkim)\s*(?:/\s*1\s*)?=\s*pass(?![^\s(])")
_PROPERTY = re.compile(r"(?<!\S)(header\.(?:d|i|from))\s*=\s*(\S+)")
_FAILURE = re.compile(rb"\b(?:dmarc|dkim|spf)\s*+(?:/\s*+1\s*+)?=\s*+fail", re.IGNORECASE)
_MESSAGE_ID = re.compile(rb"<([^<>\s]++)>")
_AUTOMATIC = re.compile(
    rb"\n(?:auto-submitted:(?!\s*+no\b)|x-auto(?:reply|respond):"
    rb"|precedence:\s*+(?:bulk|junk|list|auto_reply)|content-type:\s*+multipart/report)",
    re.IGNORECASE,
)
_FORWARD = re.compile(rb"\n(?:x-forwarded-message-id|resent-from|subject:[\s\[]*+fwd?):", re.I)
_LIST = re.compile(rb"\n(?:list-id:|list-post:|mailing-list:|precedence:\s*+list)", re.IGNORECASE)


def header_block(raw: bytes) -> bytes:
    """A raw mail's headers, as far as `HEAD_BYTES`."""
    end = _EMPTY_LINE.search(raw, 0, HEAD_BYTES)
    return raw[: end.start() + 1 if end else HEAD_BYTES]


def stamped_delivery(raw: bytes) -> str | None:
    """The delivery that a server wrote into this mail, or that its sender did."""
    found = _STAMP.search(b"\n" + header_block(raw))
    return found[1].decode() if found else None


def message_ids(head: bytes, name: bytes) -> list[str]:
    """The ids in the headers of this name, without their brackets."""
    found = _MESSAGE_ID.findall(b"".join(_values(head, name)))
    return [one.decode(errors="backslashreplace") for one in found]


def thread_ids(head: bytes) -> list[str]:
    """The mail's own id, and then those of the mails that it follows, the latest first."""
    names = b"references", b"in-reply-to", b"message-id"
    return [one for name in names for one in message_ids(head, name)][::-1][:MAX_THREAD_IDS]


def is_automatic(head: bytes) -> bool:
    """Whether a program wrote the mail, as it does a bounce, a receipt or a vacation notice."""
    return bool(_AUTOMATIC.search(b"\n" + head))


def is_forward(head: bytes) -> bool:
    """Whether the mail says that it passes another on."""
    return bool(_FORWARD.search(b"\n" + head))


def is_from_list(head: bytes) -> bool:
    """Whether a mailing list has handed the mail out."""
    return bool(_LIST.search(b"\n" + head))


def _values(head: bytes, name: bytes) -> list[bytes]:
    return re.findall(rb"\n(?i:%b)[ \t]*+:(.*+(?:\n[ \t].*+)*+)" % name, b"\n" + head)


def evidence_of(raw: bytes) -> bytes:
    """The From and Authentication-Results headers, for `is_authenticated`. Often empty."""
    # With no end in sight, a second From could hide in the headers that are not read.
    end = _EMPTY_LINE.search(raw, 0, HEAD_BYTES)
    head = raw[: end.start()] if end else b""
    if AUTHENTICATION_RESULTS not in head.lower():
        return b""
    evidence = b"".join(header[1:] + b"\n" for header in _EVIDENCE.findall(b"\n" + head))
    return evidence if len(evidence) <= MAX_EVIDENCE else b""


def may_claim(value: bytes, authserv_id: str) -> bool:
    """Whether some reader could take this Authentication-Results for that server's.

    Readers differ over comments, quotes and blanks in the name, and OpenDMARC passes on what it
    has read as its own result. So only a header that plainly names another server is cleared.

    >>> may_claim(b"mx . example . org; dkim=pass", "mx.example.org")
    True
    >>> may_claim(b"mx.example.net; dkim=pass", "mx.example.org")
    False
    """
    plain = _PLAIN_SERVER.match(value)
    return not plain or _server_name(plain[1].decode()) == _server_name(authserv_id)


def is_authenticated(evidence: bytes, address: str, authserv_id: str) -> bool:
    """Whether the mail is from this address alone, and this server has vouched for its domain.

    It takes a DMARC or DKIM pass for that domain or one above it, in any of the server's
    Authentication-Results headers (RFC 8601). So forged ones must have been removed: take the
    name from `Settings.trusted_authserv`.
    """
    lines = re.split(r"\n(?![ \t])", evidence.decode(errors="replace").lower())
    headers = [(name.strip(), value) for name, _, value in (line.partition(":") for line in lines)]
    try:
        senders = getaddresses([" ".join(text.split()) for name, text in headers if name == "from"])
    except RecursionError:  # comments or groups, nested by the hundred
        return False
    if [sender for _, sender in senders] != [address]:
        return False
    return any(
        _vouches_for(result, address.rpartition("@")[2])
        for server, *results in (_clauses(value) for name, value in headers if name != "from")
        if _server_name(server) == _server_name(authserv_id)
        for result in results
    )


def fails_authentication(head: bytes, address: bytes, authserv_id: str) -> bool:
    """Whether this server reports a failure of DMARC, DKIM or SPF, and no pass for the sender."""
    if len(head) >= HEAD_BYTES:  # it may be in the headers that are not read
        return True
    results = _values(head, AUTHENTICATION_RESULTS)
    if not any(may_claim(value, authserv_id) and _FAILURE.search(value) for value in results):
        return False
    evidence = evidence_of(head + b"\n")
    return not is_authenticated(evidence, address.decode(errors="replace"), authserv_id)


def _server_name(text: str) -> str:
    """Without the version that may follow it, or the queue id that OpenDMARC may append."""
    return re.split(r"[\s/(]", text.strip().lower(), maxsplit=1)[0].removesuffix(".")


def _vouches_for(result: str, domain: str) -> bool:
    if not (method := _PASS.match(result)):
        return False
    named = dict(reversed(_PROPERTY.findall(result)))  # the first of each name counts
    if method[1] == "dmarc":
        signer = named.get("header.from", "")  # Rspamd gives the domain of the policy
    else:
        signer = named.get("header.d") or named.get("header.i", "").rpartition("@")[2]
    return "." in signer and f".{domain}".endswith(f".{signer}")


def _clauses(value: str) -> list[str]:
    """Split at semicolons. Comments go, and quoted text is defused: both can repeat the sender.

    Servers copy the sender's text into them without escaping all of it. So a header gives no
    results if it is unclear where one of them ends.
    """
    clauses, depth, quoted = [""], 0, False
    for token in _TOKEN.findall(value):
        if token == "\\" or (quoted and depth and token in "()"):
            return [""]
        if token == '"':
            quoted = not quoted
        elif quoted:
            clauses[-1] += "" if depth else re.sub(r"[^\w.@/-]", "_", token)
        elif token == "(":
            # Inside a word it may be part of a made-up domain, which it must not cut short.
            clauses[-1] += "" if depth or not clauses[-1][-1:].strip() else "("
            depth += 1
        elif token == ")" and depth:
            depth -= 1
        elif token == ";" and not depth:
            clauses.append("")
        elif not depth:
            clauses[-1] += token
    return clauses
