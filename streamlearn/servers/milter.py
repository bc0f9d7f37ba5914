"""The milter that gives each mail its verdict during delivery."""

import re
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING

from xxhash import xxh3_64

from streamlearn.engine.headers import header_block
from streamlearn.network.peers import Networks, is_among
from streamlearn.servers import marks
from streamlearn.servers.buffers import MailBuffer, work_on
from streamlearn.servers.first_pass import TICKET_HEADER, FirstPass
from streamlearn.servers.listeners import Client
from streamlearn.servers.marks import MAX_FORGED
from streamlearn.servers.milter_protocol import Conversation, rejection

if TYPE_CHECKING:
    from streamlearn.servers.gateway import Gateway

_TICKET = TICKET_HEADER.lower()
_NO_VERDICT = (marks.OWN_HEADER, b'verdict=unsure; reason="scoring failed"')
_header_names = re.compile(rb"^([^\s:]++)[ \t]*+:", re.MULTILINE).findall


class Milter:
    """Marks each mail with its verdict, and rejects it only above `reject_above` points.

    With `own_header_only` it leaves the X-Spam headers to another filter. With a `first_pass`, a
    mail's Authentication-Results count only if it has been through that.

    Mail from a client that has logged in is outgoing, and so is all mail if `outgoing` is set. It
    gets no verdict.

    A local account that is no mail server gets its verdicts, but speaks for no user unless it is
    in `teach_from`. Else it could probe their preferences, and pose as their outgoing mail.
    """

    def __init__(
        self,
        gateway: "Gateway",
        reject_above: float | None = None,
        own_header_only: bool = False,
        first_pass: FirstPass | None = None,
        outgoing: bool = False,
        teach_from: Networks = (),
    ) -> None:
        self.gateway = gateway
        self.reject_above = reject_above
        self.own_header_only = own_header_only
        self.first_pass = first_pass
        self.outgoing = outgoing
        self.teach_from = teach_from
        self.memory = gateway.memory

    async def handle(self, client: Client) -> None:
        """Serve one connection."""
        is_stranger = not is_among(client.peer, self.teach_from) and client.is_local_stranger()
        if is_stranger:
            client.listener.warn(
                "A local client is no known mail server, so its mail has no user: see --teach-from"
            )
        with closing(_Judging(self, is_stranger)) as conversation:
            await conversation.run(client)


class _Judging(Conversation):
    def __init__(self, milter: Milter, is_stranger: bool) -> None:
        self._milter, self._is_stranger = milter, is_stranger
        self._mail = MailBuffer(milter.memory)
        super().__init__()

    def close(self) -> None:
        self._mail.close()

    def _clear(self) -> None:
        self._mail.close()
        self._mail = MailBuffer(self._milter.memory)

    def start_mail(self) -> None:
        super().start_mail()
        self._clear()
        self._names = xxh3_64()  # of the headers so far
        self._in_body = False
        self._ticket = b""
        self._to_delete: Counter[bytes] = Counter()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._names.update(name)
        key = name.lower()
        if key == _TICKET:
            self._ticket = self._ticket or value.strip()
        else:
            self._mail.add(b"%b: %b\r\n" % (name, value))
        if key[:3] != b"x-s":  # as the ticket's name and every verdict's starts
            return
        if key == _TICKET or marks.is_forged(name, self._milter.own_header_only):
            # Those that we write have a budget each, so that other names cannot use it up.
            ours = key == _TICKET or key in marks.WRITTEN
            if (self._to_delete[key] if ours else self._to_delete.total()) < MAX_FORGED:
                self._to_delete[key] += 1

    def on_body(self, piece: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            # Stalwart, which gives no queue id, sends the whole mail as the body.
            if self.queue_id is None and self._repeats_headers(piece):
                self._clear()
            else:
                self._mail.add(b"\r\n")
        self._mail.add(piece)

    def _repeats_headers(self, body: bytes) -> bool:
        names = _header_names(header_block(body))
        return bool(names) and xxh3_64(b"".join(names)).digest() == self._names.digest()

    async def finish_mail(self) -> bytes:
        milter, raw = self._milter, self._mail.take()
        delete = [(name, n + 1) for name, count in self._to_delete.items() for n in range(count)]
        recipients = [] if self._is_stranger else list(self.recipients)
        if self.login or milter.outgoing:
            if not self._is_stranger:
                milter.gateway.note_outgoing(raw, self.login, self.sender, recipients)
            return self.acceptance(delete, [])
        if self.client:
            # Delivered mail, from which the filter also learns, names the client in a header that
            # no milter is shown.
            raw = b"Received: from %b (%b)\r\n%b" % (self.helo, self.client, raw)
        user = (recipients[0] or None) if len(recipients) == 1 else None
        first_pass = milter.first_pass
        cleaned = first_pass.redeem(self._ticket, self.queue_id) if first_pass else None
        gateway, known = milter.gateway, (user, self.queue_id, cleaned, recipients)
        decision = await work_on(raw, lambda raw: gateway.check(raw, *known), gateway.waits)
        if decision and milter.reject_above is not None and decision.points > milter.reject_above:
            return rejection(b"Rejected as spam, id %b" % marks.one_line(decision.delivery))
        insert = marks.verdict_headers(decision, milter.own_header_only)
        forged = self._to_delete[marks.OWN_HEADER.lower()]
        if not insert and forged and (not self.may_delete or forged == MAX_FORGED):
            insert = [_NO_VERDICT]  # Sieve believes the topmost, which must not be the sender's
        return self.acceptance(delete, insert)
