"""Who a listener's client is, as far as that decides whether it may speak for users."""

import errno
import logging
import os
import pwd
import socket
import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any

Networks = Sequence[IPv4Network | IPv6Network]

MAIL_SERVERS = frozenset({"postfix", "smmta", "smmsp", "stalwart", "stalwart-mail"})  # accounts

# Linux's sock_diag(7): a netlink header and an `inet_diag_req_v2`, and the start of the reply.
_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ERROR = 4, 20, 1, 2
_QUESTION = struct.Struct("=IHH8xBB2xI4s16s16s4xq")
_REPLY = struct.Struct("=4xH10xxB62xII")  # its type, and the socket's state, owner and inode
_LISTENING, _ANY_STATE, _ANY_COOKIE = 10, 0xFFFFFFFF, -1

log = logging.getLogger(__name__)
_address = lru_cache(256)(ip_address)


def is_among(peer: Any, networks: Networks) -> bool:
    """Whether a client is in these networks, or on a Unix socket, whose mode says who connects."""
    return not isinstance(peer, tuple) or any(_address(peer[0]) in network for network in networks)


def is_local_stranger(sock: socket.socket, peer: Any) -> bool:
    """Whether a client over loopback runs as neither root, this server nor a mail server.

    Every account of a machine can reach its TCP ports. Only Linux tells which one has.
    """
    if not isinstance(peer, tuple):
        return False
    ends = peer, sock.getsockname()  # a local client may send from any address of the machine
    if not (any(_address(end[0]).is_loopback for end in ends) and _kernel_tells()):
        return False
    owner = _owner(sock.family, *ends)
    return owner is None or not (owner in (0, os.geteuid()) or _is_mail_server(owner))


@cache
def _is_mail_server(account: int) -> bool:
    try:
        return pwd.getpwuid(account).pw_name in MAIL_SERVERS
    except KeyError:
        return False


@cache
def _kernel_tells() -> bool:
    """It does not on other systems, or in a sandbox that forbids the question."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as own:
            if _owner(own.family, own.getsockname(), ("0.0.0.0", 0)) is not None:
                return True
    except (OSError, AttributeError) as error:
        if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
            raise  # that says nothing, so it must not be remembered
    log.warning("Any local account can speak for users on a TCP milter here: use a Unix socket")
    return False


def _owner(family: int, near: Any, far: Any) -> int | None:
    """The account of the TCP socket with these two ends. One that is closed has none."""
    ports = struct.pack("!HH", near[1], far[1])
    hosts = (socket.inet_pton(family, end[0]) for end in (near, far))
    header = _QUESTION.size, _BY_FAMILY, _REQUEST, family, socket.IPPROTO_TCP, _ANY_STATE
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_QUESTION.pack(*header, ports, *hosts, _ANY_COOKIE))
        kind, state, owner, inode = _REPLY.unpack_from(kernel.recv(4096).ljust(_REPLY.size))
    # For want of a connection, the kernel names whatever listens on its port.
    return (
        int(owner) if kind != _ERROR and inode and (state == _LISTENING) == (not far[1]) else None
    )
