"""Mail on its way in, held within limits on each mail and on all of them together."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import IO, TypeVar

CHUNK = 64 * 1024
MAX_MAIL = 32 * 2**20  # a longer mail is judged by its start
ALWAYS_KEPT = 256 * 1024  # of each mail, however many others are arriving
MAX_BUFFERED = 128 * 2**20  # beyond that, for all the mails of all listeners
MAX_SPOOLED = 2**30  # on disk, for all the long mails that must be sent back
LONG_MAIL = 2 * 2**20  # work on a longer one would hold up the other clients

Result = TypeVar("Result")

# One thread, since reading a mail takes a few times its size in memory.
_long_mails = ThreadPoolExecutor(1, "long-mail")
_waiting = ThreadPoolExecutor(16, "verdict")  # more than may wait for an encoder at once


async def work_on(data: bytes, work: Callable[[bytes], Result], waits: bool = False) -> Result:
    """Give `work(data)`. If it `waits` or the mail is long, it runs beside the event loop."""
    if len(data) > LONG_MAIL:
        return await asyncio.wrap_future(_long_mails.submit(work, data))
    return await asyncio.wrap_future(_waiting.submit(work, data)) if waits else work(data)


class Budget:
    """A number of bytes that many connections share."""

    def __init__(self, size: int) -> None:
        self.free = size
        self._queue = asyncio.Lock()

    async def reserve(self, size: int) -> AbstractContextManager[object]:
        """Wait, in turn, until so many bytes are free. They are taken until the context ends."""
        async with self._queue:
            while self.free < size:
                await asyncio.sleep(0.01)
            self.free -= size
        reservation = ExitStack()
        reservation.callback(self._give_back, size)
        return reservation

    def _give_back(self, size: int) -> None:
        self.free += size


class MailBuffer:
    """The start of a mail: all of it, unless it is very long or memory is short."""

    def __init__(self, budget: Budget) -> None:
        self.cut = False
        self.longest = MAX_MAIL
        self._budget = budget
        self._data = bytearray()
        self._borrowed = 0

    def add(self, data: bytes) -> bytes:
        """Append to the mail, and return whatever did not fit."""
        if self.cut:
            return data
        if len(self._data) + len(data) <= ALWAYS_KEPT:
            self._data += data
            return b""
        limit = min(self.longest, ALWAYS_KEPT + self._borrowed + self._budget.free)
        room = limit - len(self._data)
        self._data += data[:room]
        self.cut = len(data) > room
        self._borrow(max(0, len(self._data) - ALWAYS_KEPT))
        return data[room:]

    def take(self) -> bytes:
        """Hand over what was kept. It counts against the budget until `close`."""
        raw, self._data = bytes(self._data), bytearray()
        return raw

    def close(self) -> None:
        """Free the memory."""
        self._data = bytearray()
        self._borrow(0)

    def _borrow(self, size: int) -> None:
        self._budget.free -= size - self._borrowed
        self._borrowed = size


class Spool:
    """The rest of a long mail, in a temporary file with no name."""

    def __init__(self, budget: Budget) -> None:
        self.size = 0
        self.failed = False  # the disk or the budget is full, so the rest is incomplete
        self._budget = budget
        self._file: IO[bytes] | None = None

    def add(self, data: bytes) -> None:
        """Append to the file, or set `failed`."""
        self.failed |= len(data) > self._budget.free
        if self.failed or not data:
            return
        self._budget.free -= len(data)
        self.size += len(data)
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self.failed = self._file.write(data) != len(data)
        except OSError:
            self.failed = True

    def chunks(self) -> Iterator[bytes]:
        """Read it all back."""
        if self._file:
            self._file.seek(0)
            while chunk := self._file.read(CHUNK):
                yield chunk

    def close(self) -> None:
        """Delete the file."""
        self._budget.free += self.size
        self.size = 0
        if self._file:
            self._file.close()
