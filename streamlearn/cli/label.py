"""`streamlearn label`. Mail clients call it, so it leaves reading the mail to the service."""

import base64
import json
import socket
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.options import option
from streamlearn.cli.quantities import USER
from streamlearn.cli.service_options import Service, service_options
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import LABEL_SOCKET, Log
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.kafka.cluster import Cluster

WAIT_SECONDS = 30
GREETING_SECONDS, ANSWER_SECONDS = 5, 120  # for `servers/labels.py`
MAX_MAIL_BYTES = 35 * 2**20  # in base64 it then fits a record

MEANINGS = {
    "joined": "the served mail is counted and learned",
    "learned": "no served copy is stored, so the mail itself is learned",
    "duplicate": "it had this label already",
    "corrected": "it replaces the opposite label",
    "retracted": "the label is taken back",
    "overruled": "a person has said otherwise, so nothing changes",
    "ambiguous": "different mails have this name, so nothing is learned; pipe the mail in",
    "waiting": "no such mail has come yet, so nothing is learned so far",
    "accepted": "it is stored, and is learned once the server has caught up",
}

Record = dict[str, Any]  # of the feedback topic
Outcomes = list[str | None]  # of the labels that asked for one; None if it did not come


def _piped_mails(attached: bool) -> list[bytes]:
    mail = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_MAIL_BYTES)
    if not mail.strip():
        raise click.UsageError("give an ID, a --delivery, or the mail on standard input")
    if not attached:
        return [mail]
    from streamlearn.mailboxes.attached import attached_mails

    if not (mails := attached_mails(mail)):
        raise StreamlearnError("no mail is attached to this one: forward the spam as an attachment")
    return mails


def _asking(records: Sequence[Record], wait: bool) -> list[Record]:
    """The records, each with a request for its outcome if that is to be awaited."""
    from streamlearn.journal.outcomes import new_request

    return [record | {"request": new_request()} if wait else record for record in records]


def _awaited(log: Log, start: int, records: Sequence[Record]) -> Outcomes:
    from streamlearn.journal.outcomes import await_outcomes

    requests = [record["request"] for record in records if "request" in record]
    found = await_outcomes(log, start, requests, WAIT_SECONDS)
    return [found.get(request) for request in requests]


def _through_kafka(cluster: "Cluster", records: Sequence[Record], wait: bool) -> Outcomes:
    from streamlearn.kafka.logs import KafkaLogs
    from streamlearn.kafka.publish import Publisher

    records = _asking(records, wait)
    with closing(KafkaLogs(cluster)) as logs:
        start = logs.entries.bounds()[1] if wait else 0
        with Publisher(cluster) as publisher:
            for record in records:
                publisher.feedback(record)
        return _awaited(logs.entries, start, records)


def _through_server(folder: Path, records: Sequence[Record]) -> Outcomes | None:
    """None unless a server answers. If it did take the labels, their repeats are duplicates."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.settimeout(GREETING_SECONDS)
            server.connect(str(folder / LABEL_SOCKET))
            if not server.recv(1):
                return None
            server.settimeout(ANSWER_SECONDS)
            server.sendall("\n".join(map(json.dumps, records)).encode())
            server.shutdown(socket.SHUT_WR)
            with server.makefile("rb") as reply:
                answer = json.load(reply)
        except (OSError, ValueError):
            return None
    if "error" in answer:
        raise StreamlearnError(answer["error"])
    return list(answer["outcomes"])


def _into_journal(service: Service, records: Sequence[Record], wait: bool) -> Outcomes:
    from streamlearn.engine.outbox import Outbox
    from streamlearn.engine.records import read_feedback
    from streamlearn.engine.state_folder import is_in_use

    records = _asking(records, wait or bool(service.folder and is_in_use(service.folder)))
    journal = service.journal()
    feedback = [read_feedback(json.dumps(record).encode()) for record in records]
    start = journal.bounds()[1]
    Outbox(journal).send_labels(feedback)
    return _awaited(journal.log, start, records)


@click.command()
@click.argument("label", type=click.Choice(["spam", "ham", "retract"], case_sensitive=False))
@click.argument("ids", nargs=-1)
@click.option("--id", "more_ids", multiple=True, metavar="ID", help="The same as giving IDS.")
@click.option("--delivery", "deliveries", multiple=True, help="As its verdict gives it.")
@option(
    "--source",
    type=click.Choice(["user", "auto"]),
    default="user",
    help="A person's label outranks an automatic one.",
)
@click.option(
    "--user", type=USER, help="Whose vote this is. Without it, the label is the operator's."
)
@click.option("--attached", is_flag=True, help="Label the mail that is attached to the piped one.")
@option(
    "--wait",
    is_flag=True,
    help="Through Kafka, wait for the outcome. It needs to read the journal.",
)
@service_options()
def label(
    service: Service,
    label: str,
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    deliveries: tuple[str, ...],
    source: str,
    user: str | None,
    attached: bool,
    wait: bool,
) -> None:
    """Tell the service that a mail is spam or ham, or take that back.

    Pipe the mail in, and it is always learned. Or name it by its id or its delivery, as its verdict
    gives them.
    """
    from streamlearn.journal.ids import split_delivery

    for delivery in deliveries:
        try:
            split_delivery(delivery)
        except ValueError as error:
            raise click.UsageError(f"{delivery!r}: {error}") from None
    named: list[tuple[str, Any]] = [("id", name) for name in ids + more_ids]
    named += [("delivery", name) for name in deliveries]
    if any(not name.strip() for _, name in named) or (named and attached):
        raise click.UsageError("give IDs that are not empty, or pipe a mail in for --attached")
    for mail in [] if named else _piped_mails(attached):
        named.append(("mail", {"raw_base64": base64.b64encode(mail).decode()}))

    said = {"label": label, "source": source} | ({"user": user} if user else {})
    records: list[Record] = [{by: name, **said} for by, name in named]
    if service.cluster:
        outcomes = _through_kafka(service.cluster, records, wait)
    else:
        served = _through_server(service.folder, records) if service.folder else None
        outcomes = served or _into_journal(service, records, wait)
    for (by, name), outcome in zip(named, outcomes or [None] * len(named), strict=True):
        what = f"{label} for " + ("the mail" if by == "mail" else f"{by} {printable(name)}")
        click.echo(f"{outcome}: {what}; {MEANINGS[outcome]}" if outcome else f"Sent {what}")
    if None in outcomes:
        raise StreamlearnError(f"the label is stored, but no outcome came in {WAIT_SECONDS} s")
