"""Who may see the page: its password, its sessions, and the walls against other sites.

A browser sends a host's cookies to all of its ports, and so to any other program there. So a
session has two secrets. One is a part of the path, to which its cookie is confined, and the other
is that cookie. Neither opens anything alone.
"""

import asyncio
import hmac
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

SESSION_SECONDS = 12 * 3600
MAX_SESSIONS = 100
PAUSE_SECONDS = 1.0  # after a wrong password, shared out among those who wait
LEAST_PAUSE_SECONDS = 0.05  # so that a full listener's queue passes in well under a minute

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Session:
    """One signed-in browser, or all programs that bring the password."""

    name: str = field(default_factory=lambda: secrets.token_hex(12))
    secret: str = field(default_factory=secrets.token_urlsafe)
    began: float = field(default_factory=time.monotonic)
    notice: str = ""  # what its last action did, for its next page
    # Its review, by the mails' deliveries. An answer comes with its mail's place in the store.
    answers: dict[str, tuple[tuple[int, int], bool | None]] = field(default_factory=dict)
    to_review: list[str] = field(default_factory=list)
    chosen_at: float = 0

    @property
    def path(self) -> str:
        """Where its pages are."""
        return f"/s/{self.name}/"


class Access:
    """Checks passwords, and keeps the sessions. Only the page's event loop may call it."""

    def __init__(self, password: str, hosts: Iterable[str] | None) -> None:
        """`hosts` are the page's names besides localhost and addresses. None allows any."""
        self._password = password
        self._hosts = None if hosts is None else {"localhost", *map(_host_in, hosts)}
        self._sessions: dict[str, Session] = {}
        self._turn, self._waiting = asyncio.Lock(), 0

    def refuse_strangers(self, request: web.Request) -> None:
        """Refuse what another site has made a browser send, but for a link to the front door."""
        # A site can point its own name at this address, and is then its own origin.
        if self._hosts is not None and (host := _host_in(request.host)) not in self._hosts:
            try:
                ip_address(host)
            except ValueError:
                problem = "This page does not answer to that name. If it should, give --web-host."
                raise web.HTTPMisdirectedRequest(text=problem) from None
        if site := request.headers.get("Sec-Fetch-Site"):
            is_foreign = site not in ("same-origin", "none")
        else:  # browsers leave that header out over plain HTTP to another machine
            origin = request.headers.get("Origin")
            is_foreign = origin is not None and origin.partition("://")[2] != request.host
        if is_foreign and (request.method, request.path) != ("GET", "/"):
            raise web.HTTPForbidden(text="This request came from another site, so it was refused.")

    async def is_password(self, request: web.Request, given: str) -> bool:
        """Check guesses one at a time, in order, with a pause after each wrong one.

        Nobody is ever barred, so guessing cannot lock the operator out. The right password waits
        for its turn too, or else a guesser would need no answer to know that a guess was wrong.
        """
        self._waiting += 1
        try:
            async with self._turn:
                if request.transport is None or request.transport.is_closing():
                    return False  # those who have left must not hold up the others
                if _same(given.strip(), self._password):
                    return True
                await asyncio.sleep(max(PAUSE_SECONDS / self._waiting, LEAST_PAUSE_SECONDS))
                return False
        finally:
            self._waiting -= 1

    def sign_in(self, request: web.Request) -> web.Response:
        """Begin a session, and send the browser there."""
        session = Session()
        self._sessions[session.name] = session
        if len(self._sessions) > MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        response = redirect(session.path)
        response.set_cookie(
            _cookie(session),
            session.secret,
            path=session.path,
            httponly=True,
            samesite="Strict",
            secure=request.headers.get("Origin", "").startswith("https:"),  # behind a proxy
        )
        return response

    def sign_out(self, session: Session) -> web.Response:
        """End a session."""
        self._sessions.pop(session.name, None)
        response = redirect("/")
        response.del_cookie(_cookie(session), path=session.path)
        return response

    def session_of(self, request: web.Request) -> Session:
        """The session whose path and cookie the request has."""
        session = self._sessions.get(request.match_info["session"])
        if (
            not session
            or time.monotonic() > session.began + SESSION_SECONDS
            or not _same(request.cookies.get(_cookie(session), ""), session.secret)
        ):
            raise web.HTTPUnauthorized(text="Your session has ended. Please sign in again.")
        return session


def redirect(location: str) -> web.Response:
    """Have the browser get another page, so that a reload repeats no action."""
    return web.Response(status=303, headers={"Location": location})


def _cookie(session: Session) -> str:
    return f"streamlearn-{session.name}"  # which another port cannot know, and so cannot shadow


def _host_in(host_and_port: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host_and_port}").hostname or ""
    return ""


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="surrogatepass") for text in (given, secret)))
