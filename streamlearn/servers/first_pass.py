"""The milter that runs before all others, and removes forged Authentication-Results.

A site's verifier, such as OpenDKIM, runs between this pass and the milter that gives verdicts.
Any header in the verifier's name that the milter sees is then the verifier's own. To tell the
milter that it has run, the pass leaves a ticket in the mail.
"""

import logging
import secrets
from collections import OrderedDict
from typing import TYPE_CHECKING

from streamlearn.engine.headers import AUTHENTICATION_RESULTS, may_claim
from streamlearn.servers.listeners import Client
from streamlearn.servers.marks import MAX_FORGED
from streamlearn.servers.milter_protocol import Conversation

if TYPE_CHECKING:
    from streamlearn.servers.gateway import Gateway

TICKET_HEADER = b"X-Streamlearn-Ticket"
MAX_TICKETS = 10_000  # mail that a milter in between rejects leaves its ticket unused

log = logging.getLogger(__name__)


class FirstPass:
    """Removes the headers that claim to be from --authserv-id, and vouches for having done so.

    A ticket is random, and good once and for one queue id, so a sender can neither guess nor copy
    it. It is the last of the pass's edits, so a mail that holds it has had the others.
    """

    def __init__(self, gateway: "Gateway") -> None:
        self.gateway = gateway
        self._unused: OrderedDict[bytes, tuple[str, str]] = OrderedDict()

    async def handle(self, client: Client) -> None:
        """Serve one connection."""
        await _Cleaning(self).run(client)

    def issue(self, queue_id: str, authserv_id: str) -> bytes:
        """A ticket for a mail that has no header left in this name."""
        ticket = secrets.token_hex(16).encode()
        self._unused[ticket] = queue_id, authserv_id
        if len(self._unused) > MAX_TICKETS:
            self._unused.popitem(last=False)
        return ticket

    def redeem(self, ticket: bytes, queue_id: str | None) -> bool:
        """Whether this mail was cleaned. It uses the ticket up."""
        if self._unused.pop(ticket, None) == (queue_id, self.gateway.authserv_id):
            return True
        log.warning(
            "Mail %s was not cleaned by the first pass, so its Authentication-Results are ignored",
            queue_id or "with no queue id",
        )
        return False


class _Cleaning(Conversation):
    wants_body = False

    def __init__(self, first_pass: FirstPass) -> None:
        self._first_pass = first_pass
        super().__init__()

    def start_mail(self) -> None:
        super().start_mail()
        self._authserv_id = self._first_pass.gateway.authserv_id
        self._seen = 0
        self._forged: list[tuple[bytes, int]] = []

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == AUTHENTICATION_RESULTS and len(self._forged) <= MAX_FORGED:
            self._seen += 1
            if self._authserv_id and may_claim(value, self._authserv_id):
                self._forged.append((AUTHENTICATION_RESULTS, self._seen))

    def on_body(self, piece: bytes) -> None:
        pass

    async def finish_mail(self) -> bytes:
        insert = []
        all_go = self.may_delete and len(self._forged) <= MAX_FORGED
        if all_go and self.queue_id and self._authserv_id:
            insert = [(TICKET_HEADER, self._first_pass.issue(self.queue_id, self._authserv_id))]
        return self.acceptance(self._forged[:MAX_FORGED], insert)
