"""Reading a request of the spamd protocol: a verb, headers, an empty line and a mail."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator

import msgspec

from streamlearn.servers.buffers import CHUNK
from streamlearn.servers.listeners import Client, ProtocolError
from streamlearn.usernames import user_name

MAX_HEAD = 8 * 1024  # bytes before the mail
MAX_INFLATED = 256 * 2**20  # of a compressed mail; spamc sends nothing longer

_FIRST_LINE = re.compile(
    rb"(PING|SKIP|CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL) SPAMC/(\d)\.(\d{1,2})"
)
# It has a blank and no "@", so that a client which passes on a recipient's address never sends it.
_OUTGOING = re.compile(r"outgoing ([^@\s]+)")
# Exim puts these lines above the mail. A bounce has no X-Envelope-From.
_ENVELOPE = re.compile(rb"From .*\n(?:X-Envelope-From: (.*)\n)?X-Envelope-To: (.*)\n")
MAX_ENVELOPE = 64 * 1024


class Request(msgspec.Struct, frozen=True):
    """All of a request that comes before its mail. Header names are in lower case."""

    verb: str
    version: tuple[int, int]
    headers: dict[bytes, bytes]

    @property
    def user(self) -> str | None:
        """Whose mail or label it is."""
        return user_name(name) if (name := self.headers.get(b"user")) else None

    @property
    def outgoing_account(self) -> str | None:
        """The account that sends the mail, if `User` says that it is outgoing."""
        named = _OUTGOING.fullmatch(self.user or "")
        return named[1] if named else None

    @property
    def length(self) -> int | None:
        """Of the mail as it is sent. Raises ProtocolError if that is no number."""
        length = self.headers.get(b"content-length")
        if length is not None and not (length.isdigit() and len(length) < 19):
            raise ProtocolError("Content-length is not a number")
        return None if length is None else int(length)

    def words(self, name: bytes) -> list[bytes]:
        """A header's value as a list in lower case, such as `Set: local, remote`."""
        return self.headers.get(name, b"").lower().replace(b",", b" ").split()


def envelope_of(raw: bytes) -> tuple[str | None, list[str]]:
    """The sender and the recipients, if the mail server has written them above the mail."""
    if not (lines := _ENVELOPE.match(raw, 0, MAX_ENVELOPE)):
        return None, []
    return user_name(lines[1]), [name for one in lines[2].split(b",") if (name := user_name(one))]


async def read_request(client: Client) -> Request | None:
    """Read up to the mail. Gives None if the client left without a word, as port checks do."""
    if not (line := await client.read_line()):
        return None
    if not (first := _FIRST_LINE.fullmatch(line.strip())):
        raise ProtocolError("it does not speak the spamd protocol")
    request = Request(first[1].decode(), (int(first[2]), int(first[3])), {})
    if request.verb == "PING" and request.version < (1, 5):
        return request  # it has no headers, and Monit sends no empty line
    size = len(line)
    while (line := await client.read_line()).strip():
        size += len(line)
        name, colon, value = line.partition(b":")
        if size > MAX_HEAD or not colon:
            raise ProtocolError("the request's headers are malformed or too long")
        request.headers[name.strip().lower()] = value.strip()
    return request


def read_content(client: Client, request: Request) -> AsyncIterator[bytes]:
    """The request's mail in pieces, decompressed. Raises ProtocolError if it is incomplete."""
    length = request.length
    pieces = _until_closed(client) if length is None else _exactly(client, length)
    if not (compression := request.words(b"compress")):
        return pieces
    if compression != [b"zlib"]:
        raise ProtocolError("the compression is not zlib")
    return _inflated(pieces)


async def _until_closed(client: Client) -> AsyncIterator[bytes]:
    while piece := await client.read():
        yield piece


async def _exactly(client: Client, length: int) -> AsyncIterator[bytes]:
    while length:
        if not (piece := await client.read(length)):
            raise ProtocolError("the mail is shorter than its Content-length")
        length -= len(piece)
        yield piece


async def _inflated(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    inflater, size = zlib.decompressobj(), 0
    try:
        async for piece in pieces:
            while not inflater.eof and (plain := inflater.decompress(piece, CHUNK)):
                size += len(plain)
                if size > MAX_INFLATED:
                    raise ProtocolError("the compressed mail is too long")
                yield plain
                piece = inflater.unconsumed_tail
                await asyncio.sleep(0)  # a few bytes can inflate for long, while others wait
    except zlib.error:
        raise ProtocolError("the compressed mail is damaged") from None
    if not inflater.eof:
        raise ProtocolError("the compressed mail is incomplete")
