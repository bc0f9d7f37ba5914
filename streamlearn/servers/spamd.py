"""The protocol of SpamAssassin's daemon, as spamc and Exim speak it."""

import asyncio
import logging
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from streamlearn.errors import StreamlearnError
from streamlearn.network.peers import Networks, is_among
from streamlearn.printable import printable
from streamlearn.servers import buffers, marks
from streamlearn.servers.buffers import Budget, MailBuffer, Spool, work_on
from streamlearn.servers.listeners import Client, ProtocolError, transfer_deadline
from streamlearn.servers.spamd_request import Request, envelope_of, read_content, read_request

if TYPE_CHECKING:
    from streamlearn.servers.gateway import Decision, Gateway

MAX_WAITING_LABELS = 100  # so that a stalled journal leaves connections free for verdicts
REPORTED_CLUES = 10
MAX_INFLATION = 20  # a long mail that was compressed more is judged by its start

# No empty line follows an error: spamc ignores the code, and would say "already learned".
_IO_ERROR = b"SPAMD/1.1 74 EX_IOERR\r\n"
_TRY_AGAIN = b"SPAMD/1.1 75 EX_TEMPFAIL\r\n"
_BAD_REQUEST = b"SPAMD/1.1 76 EX_PROTOCOL\r\n"
_NOT_ALLOWED = b"SPAMD/1.1 77 EX_NOPERM\r\n"
_SENDS_LENGTH = (1, 3)  # Exim speaks 1.2, and cannot parse a reply that has Content-length
_END_OF_HEADERS = re.compile(rb"\r\n\r\n|\n\n")  # where spamc joins its own copy of the body
_LABELS = {b"spam": True, b"ham": False}
_KINDS = frozenset((b"local", b"automatic", b"correction"))  # of label; the last two are our own


log = logging.getLogger(__name__)


class Spamd:
    """Gives the shared verdict to anyone.

    Only a client on a Unix socket or in `teach_from` may send labels, report outgoing mail or speak
    for a user. Any other could read that user's preferences, and have mail stored under their name.
    """

    def __init__(self, gateway: "Gateway", teach_from: Networks = ()) -> None:
        self.gateway = gateway
        self.teach_from = teach_from
        self.memory = gateway.memory
        self.disk = Budget(buffers.MAX_SPOOLED)
        # Labels can block for long, so they have threads of their own.
        self._teachers = ThreadPoolExecutor(8, "spamd-label")
        self._waiting_labels = 0
        self._has_ignored_user = False

    async def handle(self, client: Client) -> None:
        """Serve one connection, which carries one request."""
        try:
            with closing(MailBuffer(self.memory)) as mail, closing(Spool(self.disk)) as rest:
                client.due = transfer_deadline()
                request = await _receive(client, mail, rest)
                client.due = math.inf
                if request:
                    await self._answer(request, mail, rest, client)
        except ProtocolError:
            await client.send(_BAD_REQUEST)
            raise

    async def _answer(
        self, request: Request, mail: MailBuffer, rest: Spool, client: Client
    ) -> None:
        raw, peer = mail.take(), client.peer
        if request.verb == "PING":
            reply = b"SPAMD/1.5 0 PONG\r\n"
        elif request.verb == "TELL":
            reply = await self._learn(request, raw, peer)
        elif account := request.outgoing_account:
            await client.send(self._note_outgoing(request, account, raw, peer))
            return
        elif request.verb in ("PROCESS", "HEADERS"):
            if rest.failed or (mail.cut and not _holds_all_headers(raw)):
                # After an error the client delivers its own copy, where half a mail would be lost.
                log.warning("No room to mark a long mail: it passes unmarked")
                await client.send(_IO_ERROR)
                return
            user = self._user(request, peer)
            reply = await work_on(
                raw, partial(self._mark, request, user, rest.size), self.gateway.waits
            )
        else:
            reply = await self._judge(request, raw, self._user(request, peer))
        client.due = transfer_deadline()
        for chunk in rest.chunks():
            await client.send(reply)
            await asyncio.sleep(0)  # a client that reads quickly never makes `send` wait
            reply = chunk
        await client.finish(reply)

    def _note_outgoing(self, request: Request, account: str, raw: bytes, peer: Any) -> bytes:
        if not is_among(peer, self.teach_from):
            log.warning("Refused outgoing mail from %s, which is not in --teach-from", peer[0])
            return _NOT_ALLOWED
        if request.verb in ("PROCESS", "HEADERS"):
            raise ProtocolError("outgoing mail is not marked: report it with CHECK or REPORT")
        self.gateway.note_outgoing(raw, account, *envelope_of(raw))
        return _verdict(request, None, b"")

    def _check(self, raw: bytes, user: str | None) -> "Decision | None":
        # Only a client that may speak for users has one.
        return self.gateway.check(raw, user, recipients=envelope_of(raw)[1] if user else ())

    def _mark(self, request: Request, user: str | None, to_follow: int, raw: bytes) -> bytes:
        decision = self._check(raw, user)
        if request.verb == "HEADERS" and (end := _END_OF_HEADERS.search(raw, 0, marks.MAX_HEADERS)):
            raw = raw[: end.end()]
        return _verdict(request, decision, marks.marked(raw, decision), to_follow)

    async def _judge(self, request: Request, raw: bytes, user: str | None) -> bytes:
        decision = await work_on(raw, partial(self._check, user=user), self.gateway.waits)
        if request.verb == "CHECK":
            return _reply(_spam_header(decision))
        if decision is None or (request.verb == "REPORT_IFSPAM" and decision.verdict != "spam"):
            return _verdict(request, decision, b"")
        if request.verb == "SYMBOLS":
            return _verdict(request, decision, marks.symbols(decision))
        report = marks.one_line(decision.stamp) + b"\n"
        # Exim asks for a report on every mail and puts it in a header, so it gets the one line.
        if request.version >= _SENDS_LENGTH:
            report += await asyncio.to_thread(self._clue_lines, raw)
        return _verdict(request, decision, report)

    def _clue_lines(self, raw: bytes) -> bytes:
        try:
            clues = self.gateway.clues(raw)[:REPORTED_CLUES]
        except Exception as error:  # the verdict stands without them
            log.error("A report has no clues, after %s", type(error).__name__)
            return b""
        lines = (f"{clue.weight:+6.2f} {clue.view:<6} {printable(clue.text)}\n" for clue in clues)
        return "".join(lines).encode()

    async def _learn(self, request: Request, raw: bytes, peer: Any) -> bytes:
        if not is_among(peer, self.teach_from):
            log.warning("Refused a label from %s, which is in no --teach-from network", peer[0])
            return _NOT_ALLOWED
        kinds = _KINDS.intersection(request.words(b"set"))
        setting, removing = bool(kinds), b"local" in request.words(b"remove")
        if not setting and not removing:
            return _reply()  # "remote" means reporting to others, which we never do
        label = _LABELS.get(request.headers.get(b"message-class", b"").lower()) if setting else None
        if not raw or (setting and (removing or label is None)):
            raise ProtocolError("TELL needs a mail, and either Remove or Set with Message-class")
        how = {"automatic": b"automatic" in kinds, "only_correction": b"correction" in kinds}
        try:
            outcome = await self._teach(
                partial(self.gateway.teach, raw, label, request.user, **how)
            )
        except StreamlearnError as error:
            log.warning("Refused a label: %s", error)
            return _TRY_AGAIN
        if outcome in ("duplicate", "overruled", "ignored"):
            return _reply()
        return _reply(b"DidSet: local" if setting else b"DidRemove: local")

    async def _teach(self, teach: Callable[[], str]) -> str:
        if self._waiting_labels >= MAX_WAITING_LABELS:
            raise StreamlearnError(f"{MAX_WAITING_LABELS} others are waiting for the journal")
        self._waiting_labels += 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._teachers, teach)
        finally:
            self._waiting_labels -= 1

    def _user(self, request: Request, peer: Any) -> str | None:
        if not (user := request.user) or is_among(peer, self.teach_from):
            return user
        if not self._has_ignored_user:
            self._has_ignored_user = True
            log.warning("No user's preferences apply for %s: it is not in --teach-from", peer[0])
        return None


async def _receive(client: Client, mail: MailBuffer, rest: Spool) -> Request | None:
    request = await read_request(client)
    if request is None or request.verb == "SKIP":
        return None
    if request.words(b"compress"):  # or a few kilobytes could buy the reading of the longest mail
        paid_for = MAX_INFLATION * (request.length or 0)
        mail.longest = min(mail.longest, max(buffers.LONG_MAIL, paid_for))
    if request.verb != "PING":
        async for piece in read_content(client, request):
            overflow = mail.add(piece)
            if request.verb == "PROCESS":  # only its reply holds the whole mail
                rest.add(overflow)
    return request


def _holds_all_headers(raw: bytes) -> bool:
    return len(raw) > marks.MAX_HEADERS or bool(_END_OF_HEADERS.search(raw))


def _reply(*headers: bytes) -> bytes:
    return b"\r\n".join([b"SPAMD/1.1 0 EX_OK", *headers, b"", b""])


def _spam_header(decision: "Decision | None") -> bytes:
    spam, points = (decision.verdict == "spam", decision.points) if decision else (False, 0.0)
    return b"Spam: %r ; %.1f / %.1f" % (spam, points, marks.REQUIRED_POINTS)


def _verdict(
    request: Request, decision: "Decision | None", text: bytes, to_follow: int = 0
) -> bytes:
    headers = [_spam_header(decision)]
    if request.version >= _SENDS_LENGTH:
        headers.insert(0, b"Content-length: %d" % (len(text) + to_follow))
    return _reply(*headers) + text
