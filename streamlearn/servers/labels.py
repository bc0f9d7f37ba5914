"""Takes the labels of `streamlearn label`, which then need not load the code that reads mail.

The server greets with an empty line. The command sends feedback records, one to a line, and closes
its side. The answer is a JSON object with `outcomes` or with `error`.
"""

import asyncio
import logging
import math
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from streamlearn.engine.engine import Engine
from streamlearn.engine.records import read_feedback
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import LABEL_SOCKET
from streamlearn.network.addresses import Address, bind
from streamlearn.servers.listeners import Client, transfer_deadline

log = logging.getLogger(__name__)


@contextmanager
def label_socket(folder: Path) -> Iterator[socket.socket | None]:
    """Listen in the state folder, if its path is short enough and its file system allows it."""
    path = folder / LABEL_SOCKET
    try:
        listener = bind(Address(path=path), mode=0o600)  # for those who may write the journal
    except StreamlearnError as error:
        log.info("`streamlearn label` will be slower: %s", error)
        yield None
        return
    try:
        with listener:
            yield listener
    finally:
        path.unlink(missing_ok=True)


class Labels:
    """Hands each command's labels to the engine."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._teacher = ThreadPoolExecutor(1, "label")  # labels can block for long

    async def handle(self, client: Client) -> None:
        """Answer one command."""
        await client.send(b"\n")
        client.due = transfer_deadline()
        lines = await client.read_all()
        client.due = math.inf
        answer = await asyncio.wrap_future(self._teacher.submit(self._label, lines))
        await client.send(msgspec.json.encode(answer))

    def _label(self, lines: bytes) -> dict[str, object]:
        try:
            return {"outcomes": self._engine.label(list(map(read_feedback, lines.splitlines())))}
        except (StreamlearnError, ValueError) as error:
            return {"error": str(error)}
