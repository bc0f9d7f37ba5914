"""Reading a request of the spamd protocol: a verb, headers, an empty line and a mail."""

import asyncio
import re
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from streamlearn.servers.buffers import CHUNK
from streamlearn.servers.listeners import ProtocolError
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


@dataclass(frozen=True)
class Request:
    """All of a request that comes before its mail. Header names are in lower case."""

    verb: str
    version: tuple[int, int]
    headers: dict[bytes, bytes]

    @property
    def user(self) -> str | None:
        """Whose mail or label it is."""
        return user_name(self.headers.get(b"user", b""))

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


async def read_request(reader: asyncio.StreamReader) -> Request | None:
    """Read up to the mail. Gives None if the client left without a word, as port checks do."""
    if not (line := await _read_line(reader)):
        return None
    if not (first := _FIRST_LINE.fullmatch(line.strip())):
        raise ProtocolError("it does not speak the spamd protocol")
    request = Request(first[1].decode(), (int(first[2]), int(first[3])), {})
    if request.verb == "PING" and request.version < (1, 5):
        return request  # it has no headers, and Monit sends no empty line
    size = len(line)
    while (line := await _read_line(reader)).strip():
        size += len(line)
        name, colon, value = line.partition(b":")
        if size > MAX_HEAD or not colon:
            raise ProtocolError("the request's headers are malformed or too long")
        request.headers[name.strip().lower()] = value.strip()
    return request


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readline()
    except ValueError:
        raise ProtocolError("a line of the request is too long") from None


def read_content(reader: asyncio.StreamReader, request: Request) -> AsyncIterator[bytes]:
    """The request's mail in pieces, decompressed. Raises ProtocolError if it is incomplete."""
    length = request.length
    pieces = _until_closed(reader) if length is None else _exactly(reader, length)
    if not (compression := request.words(b"compress")):
        return pieces
    if compression != [b"zlib"]:
        raise ProtocolError("the compression is not zlib")
    return _inflated(pieces)


async def _until_closed(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while piece := await reader.read(CHUNK):
        yield piece


async def _exactly(reader: asyncio.StreamReader, length: int) -> AsyncIterator[bytes]:
    while length:
        if not (piece := await reader.read(min(length, CHUNK))):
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
