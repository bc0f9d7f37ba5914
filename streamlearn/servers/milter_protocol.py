"""The milter protocol, by which Postfix and Sendmail show a mail to a filter during delivery."""

import math
import struct
from abc import ABC, abstractmethod

from streamlearn.servers import marks
from streamlearn.servers.listeners import Client, ProtocolError, transfer_deadline
from streamlearn.usernames import user_name

VERSION = 6
MAX_PACKET = 256 * 1024  # the rest of a longer one is skipped; Postfix's are under 101 KB
MAX_RECIPIENTS = 100  # that are noted

# The mail server's commands.
NEGOTIATE, MACROS, CONNECT, HELO, MAIL, RECIPIENT, DATA, UNKNOWN = b"ODCHMRTU"
HEADER, END_OF_HEADERS, BODY, END_OF_MAIL, ABORT, QUIT, NEXT_CLIENT = b"LNBEAQK"
# Our replies.
CONTINUE, INSERT_HEADER, CHANGE_HEADER, SMTP_REPLY = b"cimy"
# What a milter may do.
_MAY_ADD, _MAY_CHANGE = 0x01, 0x10
# Each of these commands waits for a reply, unless its flag was agreed.
_NO_REPLY = {
    HEADER: 0x80,
    CONNECT: 0x1000,
    HELO: 0x2000,
    MAIL: 0x4000,
    RECIPIENT: 0x8000,
    DATA: 0x10000,
    UNKNOWN: 0x20000,
    END_OF_HEADERS: 0x40000,
    BODY: 0x80000,
}
_NOT_SENT = 0x100 | 0x200  # UNKNOWN and DATA, which tell us nothing
_NO_BODY = 0x10
_COMMANDS = {*_NO_REPLY, NEGOTIATE, MACROS, END_OF_MAIL, ABORT, QUIT, NEXT_CLIENT}
_PACKET_HEAD = struct.Struct("!IB")


class _Packets:
    """Splits a stream into packets: a 4-byte length, a command byte and data."""

    def __init__(self) -> None:
        self._pending = b""
        self._to_skip = 0

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        data, at, packets = self._pending + data, self._to_skip, []
        size = len(data)
        while at + 5 <= size:
            length, command = _PACKET_HEAD.unpack_from(data, at)
            if not length or command not in _COMMANDS:
                raise ProtocolError("it does not speak the milter protocol")
            end = at + 4 + (length if length < MAX_PACKET else MAX_PACKET)
            if end > size:
                break
            packets.append((command, data[at + 5 : end]))
            at += 4 + length
        self._pending, self._to_skip = data[at:], max(0, at - size)
        return packets


def _packet(command: int, payload: bytes = b"") -> bytes:
    return _PACKET_HEAD.pack(len(payload) + 1, command) + payload


def _header_packet(command: int, index: int, name: bytes, value: bytes) -> bytes:
    return _packet(command, b"%b%b\0%b\0" % (index.to_bytes(4), name, value))


def _first_text(payload: bytes) -> bytes:
    return marks.one_line(payload.partition(b"\0")[0][:255].decode(errors="replace"))


def rejection(text: bytes) -> bytes:
    """The reply that refuses a mail for good."""
    return _packet(SMTP_REPLY, b"550 5.7.1 %b\0" % text.replace(b"%", b"%%"))  # it is a format


class Conversation(ABC):
    """One connection, which may carry many mails. A subclass says what to do with each."""

    wants_body = True

    def __init__(self) -> None:
        self._actions = 0
        self._awaited = set(_NO_REPLY)  # the commands that wait for a reply
        self.client = self.helo = b""
        self.queue_id: str | None = None
        self.login: str | None = None  # by SASL
        self.start_mail()

    def start_mail(self) -> None:
        """Forget the last mail. A subclass adds what it keeps."""
        self.sender: str | None = None
        self.recipients: dict[str, None] = {}
        self._deadline: float | None = None  # by when the content, once begun, must be complete

    @abstractmethod
    def on_header(self, name: bytes, value: bytes) -> None:
        """Take the mail's next header."""

    @abstractmethod
    def on_body(self, piece: bytes) -> None:
        """Take the next piece of its body."""

    @abstractmethod
    async def finish_mail(self) -> bytes:
        """The reply to the whole mail: an `acceptance` or a `rejection`."""

    @property
    def may_delete(self) -> bool:
        """Whether the mail server lets us delete headers."""
        return bool(self._actions & _MAY_CHANGE)

    def acceptance(
        self, delete: list[tuple[bytes, int]], insert: list[tuple[bytes, bytes]]
    ) -> bytes:
        """The reply that lets a mail go on, with as much of this done as the mail server allows.

        `delete` has names, each with a header's number among those of that name, from 1.
        `insert` has names and values, which go above all other headers.
        """
        replies = []
        if self.may_delete:
            # An empty value deletes. Going from the last keeps the other numbers valid.
            last_first = sorted(delete, key=lambda header: -header[1])
            replies += [_header_packet(CHANGE_HEADER, n, name, b"") for name, n in last_first]
        if self._actions & _MAY_ADD:
            replies += [_header_packet(INSERT_HEADER, 0, *header) for header in reversed(insert)]
        return b"".join([*replies, _packet(CONTINUE)])

    async def run(self, client: Client) -> None:
        """Answer the mail server until it leaves."""
        packets = _Packets()
        while True:
            client.due = self._deadline or math.inf
            data = await client.read()
            client.due = math.inf
            if not data:
                return
            for command, payload in packets.feed(data):
                if command == QUIT:
                    return
                ends = command == END_OF_MAIL
                if reply := await self._end(payload) if ends else self._answer(command, payload):
                    await client.send(reply)

    def _answer(self, command: int, payload: bytes) -> bytes:
        if command == MACROS:
            self._note_macros(payload)
            return b""
        if self._deadline is None and command in (HEADER, END_OF_HEADERS, BODY):
            self._deadline = transfer_deadline()
        if command == HEADER:
            name, _, value = payload.partition(b"\0")
            self.on_header(name.rstrip(), value.removesuffix(b"\0"))
        elif command == BODY:
            self.on_body(payload)
        elif command == NEGOTIATE:
            return self._negotiate(payload)
        elif command == CONNECT:
            # After the name come a byte for the address family and two for the port.
            address = _first_text(payload.partition(b"\0")[2][3:])
            self.client, self.helo = b"%b [%b]" % (_first_text(payload), address), b""
        elif command == HELO:
            self.helo = _first_text(payload)
        elif command == MAIL:
            self.start_mail()
            self.sender = user_name(payload.partition(b"\0")[0])
        elif command == RECIPIENT and len(self.recipients) < MAX_RECIPIENTS:
            self.recipients[user_name(payload.partition(b"\0")[0]) or ""] = None
        elif command in (ABORT, NEXT_CLIENT):
            self._forget_mail()
        return _packet(CONTINUE) if command in self._awaited else b""

    async def _end(self, last_piece: bytes) -> bytes:
        self.on_body(last_piece)
        reply = await self.finish_mail()
        self._forget_mail()
        return reply

    def _forget_mail(self) -> None:
        self.queue_id = self.login = None  # not at MAIL, since their macros come before that
        self.start_mail()

    def _negotiate(self, payload: bytes) -> bytes:
        if len(payload) < 12:
            raise ProtocolError("its milter options are incomplete")
        version, actions, flags = struct.unpack_from("!III", payload)
        self._actions = actions & (_MAY_ADD | _MAY_CHANGE)
        unwanted = _NOT_SENT if self.wants_body else _NOT_SENT | _NO_BODY
        flags &= sum(_NO_REPLY.values()) | unwanted
        self._awaited = {command for command, flag in _NO_REPLY.items() if not flags & flag}
        agreed = struct.pack("!III", min(version, VERSION), self._actions, flags)
        return _packet(NEGOTIATE, agreed)

    def _note_macros(self, payload: bytes) -> None:
        if payload[:1] == bytes([MAIL]):  # after RSET, Sendmail begins anew with no ABORT
            self.queue_id = self.login = None
        if self.queue_id is not None:  # Postfix repeats it before every header
            return
        words = payload[1:].split(b"\0")
        for name, value in zip(words[::2], words[1::2], strict=False):
            if name in (b"i", b"{i}") and value:
                self.queue_id = _first_text(value).decode()
            elif name == b"{auth_authen}":
                self.login = user_name(value)
