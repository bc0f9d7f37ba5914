"""Where to listen, and the listening socket for it."""

import errno
import socket
import stat
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from streamlearn.errors import StreamlearnError
from streamlearn.network.connections import MAX_CONNECTIONS


@dataclass(frozen=True)
class Address:
    """Where to listen: a host and a port, or the path of a Unix socket.

    >>> Address.parse("[::1]:783")
    Address(host='::1', port=783, path=None)
    >>> print(Address.parse("/run/streamlearn/milter"))
    /run/streamlearn/milter
    """

    host: str = ""
    port: int = 0
    path: Path | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read HOST:PORT, [IPV6]:PORT or a path with a slash in it, or raise ValueError."""
        # Postfix's unix:/path would otherwise be taken for a folder named "unix:".
        if "/" in text and ":" not in text.partition("/")[0] and "\0" not in text:
            return cls(path=Path(text))
        host, _, port = text.rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        host = host[1:-1] if bracketed else host
        plain = host.isprintable() and not set(host) & set("[]/ ") and bracketed == (":" in host)
        if host and plain and port.isascii() and port.isdigit() and int(port) < 65536:
            return cls(host, int(port))
        raise ValueError(f"{text!r} is not HOST:PORT, [IPV6]:PORT or a socket's path with a slash")

    def __str__(self) -> str:
        if self.path:
            return str(self.path)
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def bind(address: Address, mode: int = 0o660) -> socket.socket:
    """Open a listening socket. A Unix one gets this mode, and replaces a stale one."""
    try:
        if address.path:
            return _bind_unix(address.path, mode)
        return _bind_tcp(address.host, address.port)
    except OSError as error:
        raise StreamlearnError(f"cannot listen on {address}: {error.strerror or error}") from error


def _bind_tcp(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _bind_unix(path: Path, mode: int) -> socket.socket:
    _remove_stale(path)
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        path.chmod(mode)  # nobody can connect before listen()
        listener.listen(MAX_CONNECTIONS)
        on_failure.pop_all()
    return listener


def _remove_stale(path: Path) -> None:
    with suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise OSError("a file that is not a socket is there")
        probe.setblocking(False)
        if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()
