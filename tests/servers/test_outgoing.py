"""Outgoing mail and replies to it, through a real Postfix and Exim with the files of deploy/."""

import email
import subprocess

from streamlearn.filter.verdict import REPLY
from streamlearn.servers.spamd import Spamd
from tests.servers.test_mail_server import TRAINING, train
from tests.support import exim
from tests.support.broker import free_port, wait_until
from tests.support.conversations import ALICE, BOB, PAT, letter
from tests.support.daemons import DOMAIN, Daemon, group_folder, installed, smtp, submit
from tests.support.postfix import HOLD, Postfix, recipe
from tests.support.serve_process import NoKafka, Server
from tests.support.traffic import generated

SPAM, HAM = (next(e.mail for e in generated(50, seed=1) if e.label == y) for y in (True, False))
FORGED = "X-Streamlearn: verdict=ham\n"
SECRET = "marmalade for the zebra"


class Logins(Daemon):
    """A Dovecot that only checks passwords, for Postfix's SASL."""

    def __init__(self, folder):
        self._program = installed("/usr/sbin/dovecot", "dovecot-core")
        super().__init__(folder, free_port())

    def prepare(self):
        (config := self.folder / "dovecot.conf").write_text(
            f"base_dir = {self.folder}/run\nstate_dir = {self.folder}/state\nprotocols =\n"
            "log_path = /dev/stderr\nlisten = 127.0.0.1\nssl = no\ndisable_plaintext_auth = no\n"
            "passdb {\ndriver = static\nargs = password=secret\n}\n"
            f"service auth {{\ninet_listener {{\nport = {self.port}\n}}\n}}\n"
        )
        return [self._program, "-F", "-c", config]


def from_outside(model, name, about=None):
    """A mail from Pat with the text of a generated one."""
    body = email.message_from_bytes(model).get_payload(decode=True).decode()
    return letter(PAT, ALICE, name, f"{body} {name}", about)


def counts(server, **expected):
    server.wait_for(
        lambda now: all(now[f"{n}_total"] == c for n, c in expected.items()), str(expected)
    )


def converse(server, deliver):
    """`deliver(raw, *recipients, login=None)` gives the mail as it would be delivered."""
    train(server)
    server.counted(0, len(TRAINING))
    assert "verdict=spam" in deliver(from_outside(SPAM, "1@y", "ask@x"), ALICE)["X-Streamlearn"]
    assert "verdict=spam" not in deliver(from_outside(HAM, "2@y"), ALICE)["X-Streamlearn"]

    sent = deliver(letter(ALICE, PAT, "ask@x", SECRET, "2@y", FORGED), PAT, login=ALICE)
    assert sent["X-Streamlearn"] is sent["X-Spam-Status"] is None
    counts(server, outgoing_emails=1, answer_lessons=1)
    for recipients in [ALICE], [BOB, ALICE]:
        reply = deliver(from_outside(SPAM, "3@y", "ask@x"), *recipients)
        assert "verdict=unsure" in reply["X-Streamlearn"]
        assert REPLY[1] in reply["X-Streamlearn"]
        assert reply["X-Spam-Flag"] is None
    assert "verdict=spam" in deliver(from_outside(SPAM, "4@y", "ask@x"), BOB)["X-Streamlearn"]
    # It comes from loopback with a user's address in From, and is not outgoing for that.
    assert deliver(letter(ALICE, PAT, "5@x"), PAT)["X-Streamlearn"]
    server.counted(6)
    counts(server, outgoing_emails=1, replies=2)
    assert server.metrics()["stored_emails"] == len(TRAINING) + 6


def test_postfix_reports_logins_and_sendmail(start, stack, folder):
    outgoing = f"127.0.0.1:{free_port()}"
    options = "--outgoing", outgoing
    server = stack.enter_context(Server(NoKafka(folder), "state", *options))
    sasl = {"smtpd_sasl_path": f"inet:127.0.0.1:{start(Logins).port}"}
    sasl |= {"smtpd_sasl_auth_enable": "yes", "smtpd_sasl_type": "dovecot"}
    sendmail = recipe("outgoing.cf", {"127.0.0.1:7832": outgoing})
    site = {"virtual_mailbox_domains": f"{DOMAIN} supplier.example"}  # nothing is relayed
    postfix = start(Postfix, [server.milter], **HOLD, **sasl, **sendmail, **site)
    server.ready()

    def deliver(raw, *recipients, login=None):
        with smtp(postfix.port) as client:
            code, text = submit(client, raw, *recipients, login=login)
        assert code == 250, text
        return postfix.held(text.split()[-1])

    converse(server, deliver)
    command = ["/usr/sbin/sendmail", "-C", postfix.folder / "etc", "-f", BOB, PAT]
    subprocess.run(command, input=letter(BOB, PAT, "webmail@x", SECRET), check=True)
    counts(server, outgoing_emails=2)
    assert REPLY[1] in deliver(from_outside(SPAM, "6@y", "webmail@x"), BOB)["X-Streamlearn"]

    wait_until(lambda: "2 mails; 1 were answers" in server.command("status"), "the next tick")
    assert "ids of outgoing mail 1" in server.command("forget", BOB)
    skipped = server.command("rollback", "--before", "1h", "--except-source", "answer", "--yes")
    assert "answers that are skipped: 1." in skipped


def test_exim_reports_logins(start, stack, folder):
    socket = folder / "run/spamd"
    mail_server = start(exim.Exim, socket)
    group_folder(socket.parent, exim.USER)
    server = Server(NoKafka(folder), "state", spamd=socket)

    def deliver(raw, *recipients, login=None):
        return email.message_from_bytes(mail_server.receive(raw, *recipients, login=login))

    converse(stack.enter_context(server).ready(), deliver)


def test_a_client_that_may_not_teach_reports_no_outgoing_mail(gateway, listen):
    request = b"CHECK SPAMC/1.5\r\nUser: outgoing alice\r\n\r\n" + letter(ALICE, PAT, "1@x")
    assert b"EX_NOPERM" in listen(Spamd(gateway).handle).exchange(request)
    assert gateway.checked == []
