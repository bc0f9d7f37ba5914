"""The whole job: `streamlearn serve` filters for real mail servers and learns from their users."""

import json
import mailbox
from itertools import count

import pytest

from tests.support import exim
from tests.support.broker import wait_until
from tests.support.daemons import group_folder
from tests.support.dovecot import SOCKET_GROUP, Dovecot
from tests.support.postfix import Postfix
from tests.support.serve_process import NoKafka, Server
from tests.support.service import total
from tests.support.traffic import generated

TRAINING = generated(300)
GTUBE = b"Subject: Test\n\nXJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
LEARNED, KNOWN = b"Message successfully un/learned\n", b"Message was already un/learned\n"


def series(sender, is_spam):
    """Mails from one sender, each a little different, that read like the other class."""
    disguise = next(e.mail for e in generated(50, seed=1) if e.label != is_spam)
    for number in count():
        name = f"{sender}-{number}@example.net"
        head = f"From: {sender}@{sender}.example.net\r\nMessage-ID: <{name}>\r\n"
        rest = b"Subject:" + disguise.partition(b"\nSubject:")[2].replace(b"Message-ID", b"X-Was")
        yield name, head.encode() + rest + f"{sender} bulletin, number {number}\r\n".encode()


def train(server):
    inbox = mailbox.Maildir(server.service.folder / "Maildir")
    junk = inbox.add_folder("Junk")
    for example in TRAINING:
        (junk if example.label else inbox).add(example.mail)
    server.command("train", "--ham", "Maildir", "--spam", "Maildir/.Junk")


def deliver(postfix, account, mails, through=0):
    name, raw = next(mails)
    queue_id = postfix.send(raw, through=through)
    return account.find(name), queue_id


def mistakes(metrics):
    return metrics["mistakes:spam_missed"], metrics["mistakes:ham_lost"]


def teach_then_kill(spamc, *servers):
    """Gives the mails whose labels were acknowledged just before `kill -9`."""
    mails = [example.mail for example in generated(10, seed=2)]
    for raw in mails:
        assert spamc(servers[0].spamd, "-L", "spam", mail=raw) == (0, LEARNED)
    for server in servers:
        server.kill()
    return mails


@pytest.fixture
def spamd_socket(folder, spamc):
    return group_folder(folder / "run", SOCKET_GROUP) / "spamd"


def test_one_server_on_its_own_journal(start, stack, folder, spamd_socket, spamc):
    dovecot = start(Dovecot, spamd_socket)
    server = stack.enter_context(Server(NoKafka(folder), "state", spamd=spamd_socket))
    postfix = start(Postfix, [server.milter], dovecot.lmtp_port)
    account = stack.enter_context(dovecot.login())
    train(server.ready())
    server.counted(0, len(TRAINING))
    scam, wanted = series("scam", is_spam=True), series("wanted", is_spam=False)

    missed, queue_id = deliver(postfix, account, scam)
    assert missed.folder == "INBOX"
    account.move(missed, "Junk")
    dovecot.settle()
    assert deliver(postfix, account, scam)[0].folder == "Junk"

    lost, _ = deliver(postfix, account, wanted)
    assert lost.folder == "Junk"
    account.move(lost, "INBOX")
    dovecot.settle()
    assert deliver(postfix, account, wanted)[0].folder == "INBOX"

    assert mistakes(server.counted(4, len(TRAINING) + 2)) == (1, 1)
    case = json.loads(server.command("why", queue_id, "--json"))
    [label] = case["labels"]
    assert (label["label"], label["outcome"]) == ("spam", "joined")
    assert case["user"] == label["user"] == "sales@example.com"

    acknowledged = teach_then_kill(spamc, server)
    unmarked, _ = deliver(postfix, account, scam)
    assert (unmarked.folder, unmarked.headers("X-Streamlearn")) == ("INBOX", [])

    metrics = server.start().ready().metrics()
    assert total(metrics, "labels_total") == len(TRAINING) + 2 + len(acknowledged)
    assert mistakes(metrics) == (1, 1)
    assert spamc(server.spamd, "-L", "spam", mail=acknowledged[-1]) == (0, KNOWN)
    assert deliver(postfix, account, scam)[0].folder == "Junk"
    assert server.stop() == 0
    assert "Traceback" not in server.log
    assert "bulletin" not in server.log


@pytest.mark.long
def test_two_servers_share_one_model_through_kafka(start, stack, service, spamd_socket, spamc):
    dovecot = start(Dovecot, spamd_socket)
    shared = ("--snapshot-interval", "2s")
    first = stack.enter_context(Server(service, "first", *shared, spamd=spamd_socket))
    second = stack.enter_context(Server(service, "second", *shared, "--teach-from", "127.0.0.1"))
    both = [first, second]
    postfix = start(Postfix, [first.milter, second.milter], dovecot.lmtp_port)
    account = stack.enter_context(dovecot.login())

    def agreed(emails, labels):
        """The first's metrics, once both have folded exactly so much into the same model."""
        found = [server.counted(emails, len(TRAINING) + labels) for server in both]
        assert {total(metrics, "labels_total") for metrics in found} == {len(TRAINING) + labels}
        assert len({(metrics["model_digest"], mistakes(metrics)) for metrics in found}) == 1
        return found[0]

    second.ready()
    train(first.ready())
    agreed(0, 0)
    scam, wanted = series("scam", is_spam=True), series("wanted", is_spam=False)

    # The second serves the mail, and the first takes its label.
    missed, _ = deliver(postfix, account, scam, through=1)
    assert missed.folder == "INBOX"
    agreed(1, 0)
    account.move(missed, "Junk")
    dovecot.settle()
    agreed(1, 1)
    assert deliver(postfix, account, scam, through=1)[0].folder == "Junk"

    lost, _ = deliver(postfix, account, wanted)
    assert lost.folder == "Junk"
    account.move(lost, "INBOX")
    dovecot.settle()
    agreed(3, 2)
    rescued, _ = deliver(postfix, account, wanted, through=1)
    assert rescued.folder == "INBOX"
    assert mistakes(agreed(4, 2)) == (1, 1)

    assert first.command("label", "ham", "--wait", stdin=rescued.raw.decode()).startswith("joined")
    taught = agreed(4, 3)
    wait_until(
        lambda: (
            second.metrics()["last_snapshot_timestamp_seconds"]
            > taught["last_loop_timestamp_seconds"]
        ),
        "a snapshot of all that",
    )

    acknowledged = teach_then_kill(spamc, second, first)
    for server in both:
        server.wipe()
        server.start()
    assert all("restored the snapshot" in server.ready().log for server in both)
    assert mistakes(agreed(4, 3 + len(acknowledged))) == (1, 1)
    assert spamc(first.spamd, "-L", "spam", mail=acknowledged[-1]) == (0, KNOWN)
    assert deliver(postfix, account, scam)[0].folder == "Junk"
    assert [server.stop() for server in both] == [0, 0]
    assert "Traceback" not in first.log + second.log


def test_exim_and_spamc_get_verdicts_and_a_label_finds_exims_mail(start, stack, folder, spamc):
    socket = folder / "run/spamd"
    mail_server = start(exim.Exim, socket)
    group_folder(socket.parent, exim.USER)
    server = stack.enter_context(Server(NoKafka(folder), "state", spamd=socket)).ready()
    assert b"X-Spam-Flag: YES\n" in mail_server.receive(GTUBE)
    assert spamc(socket, "-c", mail=GTUBE) == (1, b"1000.0/5.0\n")

    train(server)
    server.counted(2, len(TRAINING))
    _, raw = next(series("scam", is_spam=True))
    missed = mail_server.receive(raw)
    assert b"X-Streamlearn: id=" in missed
    assert b"X-Spam-Flag" not in missed
    assert spamc(socket, "-L", "spam", mail=missed) == (0, LEARNED)
    assert mistakes(server.counted(3, len(TRAINING) + 1)) == (1, 0)

    assert spamc(socket, "-c", mail=missed)[0] == 1
    assert b" word " in spamc(socket, "-R", mail=missed)[1]
    assert spamc(socket, "-L", "forget", mail=missed) == (0, LEARNED)
    server.wait_for(lambda metrics: mistakes(metrics) == (0, 0), "the label to be taken back")
