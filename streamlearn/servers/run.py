"""Runs `streamlearn serve`: an engine on one thread, and the listeners on another."""

import asyncio
import logging
import socket
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from threading import Event
from typing import TYPE_CHECKING, Any, Protocol

from streamlearn.engine.background import in_background
from streamlearn.engine.embedded import journal_in
from streamlearn.engine.engine import Engine
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import JOURNAL_FILE
from streamlearn.journal.settings import SettingsChange
from streamlearn.monitoring.activity import activity_log
from streamlearn.monitoring.process import Process
from streamlearn.network.addresses import Address, bind
from streamlearn.network.http import serve_http
from streamlearn.servers.api import Api, stored_token
from streamlearn.servers.embedded import EmbeddedLoop
from streamlearn.servers.first_pass import FirstPass
from streamlearn.servers.gateway import Gateway
from streamlearn.servers.labels import Labels, label_socket
from streamlearn.servers.listeners import serve_forever
from streamlearn.servers.milter import Milter
from streamlearn.servers.spamd import Spamd

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listeners:
    """Where the server listens, and how. Each field is an option of that name."""

    milter: Address | None = None
    first_pass: Address | None = None
    outgoing: Address | None = None
    spamd: Address | None = None
    http: Address | None = None
    teach_from: Sequence[IPv4Network | IPv6Network] = ()
    reject_above: float | None = None
    own_header_only: bool = False
    http_token: str | None = None

    @property
    def named(self) -> dict[str, Address]:
        """The addresses that are given, by protocol."""
        names = "milter", "first_pass", "outgoing", "spamd", "http"
        return {name: at for name in names if (at := getattr(self, name))}


class _Loop(Protocol):
    engine: Engine

    def run(self) -> None: ...


def run_server(
    listeners: Listeners,
    change: SettingsChange,
    process: Process,
    cluster: "Cluster | None",
    stop: Event,
) -> None:
    """Serve until `stop` is set, on Kafka's journal if there is a cluster and else on SQLite."""
    loop_stop = Event()  # set only once no listener can add another receipt
    with ExitStack() as stack:
        for address in listeners.named.values():
            bind(address).close()  # to name a wrong address now
        loop: _Loop
        if cluster:
            loop = _kafka_loop(cluster, change, process, loop_stop)
        else:
            journal = stack.enter_context(closing(journal_in(process.folder)))
            loop = EmbeddedLoop(journal, change, process, loop_stop)
        stack.enter_context(activity_log(loop.engine, lambda: process.health.report is not None))
        # A folder's last model can serve at once. Until there is one, connections are
        # refused, so that mail passes unmarked and does not wait.
        has_model = loop.engine.ledger.epoch > 0
        process.health.awaits_listeners = True
        running = in_background(loop.run)
        try:
            while not (has_model or process.health.report or running.done() or stop.is_set()):
                wait([running], 0.05)
            sockets = {name: stack.enter_context(bind(at)) for name, at in listeners.named.items()}
            if not cluster and (labels := stack.enter_context(label_socket(process.folder.path))):
                sockets["labels"] = labels
            gateway = Gateway(loop.engine, process.health)
            asyncio.run(_listen(gateway, listeners, sockets, process, running, stop))
        finally:
            loop_stop.set()
            running.result()


def _kafka_loop(cluster: "Cluster", change: SettingsChange, process: Process, stop: Event) -> _Loop:
    # Imported here, so that a server with no Kafka does not pay for its client.
    from streamlearn.kafka.topics import create_missing_topics
    from streamlearn.kafka.worker import Worker, WorkerOptions

    if (process.folder.path / JOURNAL_FILE).exists():
        raise StreamlearnError(
            f"{process.folder.path} holds an embedded journal. To move to Kafka, `streamlearn "
            "export` its model, `streamlearn import` that, and use a new --state-dir"
        )
    if not process.folder.is_up_to_date:  # else its model serves, even with Kafka out of reach
        create_missing_topics(cluster)
    return Worker(cluster, WorkerOptions(change, reads_mail=False), process, stop)


async def _listen(
    gateway: Gateway,
    listeners: Listeners,
    sockets: dict[str, socket.socket],
    process: Process,
    running: Future[None],
    stop: Event,
) -> None:
    first_pass = FirstPass(gateway)
    milter = Milter(
        gateway,
        listeners.reject_above,
        listeners.own_header_only,
        first_pass if listeners.first_pass else None,
        teach_from=listeners.teach_from,
    )
    outgoing = Milter(gateway, None, listeners.own_header_only, None, True, listeners.teach_from)
    handlers: dict[str, Callable[..., Coroutine[Any, Any, None]]] = {
        "milter": milter.handle,
        "first_pass": first_pass.handle,
        "outgoing": outgoing.handle,
        "spamd": Spamd(gateway, listeners.teach_from).handle,
        "labels": Labels(gateway.engine).handle,
    }
    api = None
    if http := sockets.get("http"):
        token = listeners.http_token
        if token is None and http.family != socket.AF_UNIX:
            token = stored_token(process.folder.path)
        api = Api(gateway, token, process.records)
    async with asyncio.TaskGroup() as group:
        tasks = [
            group.create_task(serve_forever(sockets[name], handle))
            for name, handle in handlers.items()
            if name in sockets
        ]
        if api:
            tasks.append(group.create_task(serve_http(sockets["http"], api.app)))
        process.health.awaits_listeners = False
        log.info("listening: %s", ", ".join(f"{n} at {at}" for n, at in listeners.named.items()))
        while not stop.is_set() and not running.done():
            await asyncio.sleep(0.25)
        for task in tasks:
            task.cancel()
