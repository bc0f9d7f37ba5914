"""The operator's allow and deny rules. They override a verdict, and leave its score alone."""

import re
from collections.abc import Iterator, Mapping

from streamlearn.engine.headers import is_authenticated
from streamlearn.engine.records import Email
from streamlearn.errors import StreamlearnError
from streamlearn.filter.users.state import Envelope
from streamlearn.filter.verdict import Ruling
from streamlearn.journal.entries import Rule
from streamlearn.journal.settings import Settings
from streamlearn.mail import sender

MAX_RULES = 10_000
NOT_UNDERSTOOD = "record not understood"
_PATTERN = re.compile(r"(?:[\w.!#$%&'+/=?^`{|}~-]{1,64}@)?[a-z0-9-]+(?:\.[a-z0-9-]+)*", re.ASCII)


def clean_pattern(text: str) -> str:
    """An address or a domain as rules store it, from the ways that people write one.

    >>> clean_pattern(" <Sales@Example.com> "), clean_pattern("*@bücher.example")
    ('sales@example.com', 'xn--bcher-kva.example')
    """
    local, at, domain = re.sub(r"^\*?[@.]", "", text.strip().strip("<>").lower()).rpartition("@")
    try:
        pattern = local + at + domain.removesuffix(".").encode("idna").decode()
    except UnicodeError:
        pattern = ""
    if len(pattern) > 320 or not _PATTERN.fullmatch(pattern):
        raise StreamlearnError(f"{text!r} is neither an address nor a domain")
    return pattern


def why_none_is_authenticated(settings: Settings) -> str | None:
    """What keeps every allow rule that needs authentication from applying, if anything does."""
    if not settings.authserv_id:
        return "the service has no --authserv-id, the name in your server's Authentication-Results"
    if not settings.first_pass and not settings.authserv_cleaned:
        return (
            "nothing is known to remove forged Authentication-Results: the service has neither "
            "--first-pass nor --authserv-cleaned"
        )
    return None


def ruling_for(email: Email, rules: Mapping[str, Rule], settings: Settings) -> Ruling | None:
    """The verdict that GTUBE or else the most specific rule that applies asks for, if any does."""
    if email.not_understood is not None:
        return "unsure", NOT_UNDERSTOOD
    if email.is_gtube:
        return "spam", "GTUBE"
    if not rules:
        return None
    address = sender(email.mail.excerpt).decode(errors="replace")
    for pattern in _patterns(address):
        if (rule := rules.get(pattern)) and (
            rule.action == "deny" or rule.unauthenticated or _is_proven(email, settings)
        ):
            verdict = "spam" if rule.action == "deny" else "ham"
            return verdict, f"{rule.action} {pattern}"
    return None


def envelope_of(email: Email, settings: Settings, is_reply: bool = False) -> Envelope | None:
    """What the verdict needs to know of a mail's recipients, if it has any."""
    recipients = email.recipients or ((email.user,) if email.user else ())
    return Envelope(recipients, _is_proven(email, settings), is_reply) if recipients else None


def _is_proven(email: Email, settings: Settings) -> bool:
    """Whether the site's own server has vouched for the address in From."""
    if not (email.evidence and (authserv_id := settings.trusted_authserv(email.cleaned))):
        return False
    address = sender(email.mail.excerpt).decode(errors="replace")
    return is_authenticated(email.evidence, address, authserv_id)


def _patterns(address: str) -> Iterator[str]:
    """The address, its domain, and each domain above that."""
    domain = (address := address.removesuffix(".")).rpartition("@")[2]
    if domain:
        yield address
    while domain:
        yield domain
        domain = domain.partition(".")[2]
