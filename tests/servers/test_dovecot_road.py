"""From SMTP to a lesson: Postfix, `serve` and each Dovecot, set up as in the guide."""

import json
import re
import shlex
import signal

import pytest

from tests.servers.test_mail_server import TRAINING, mistakes, series
from tests.support.daemons import DEPLOY, group_folder
from tests.support.dovecot import SOCKET_GROUP, Dovecot
from tests.support.postfix import Postfix
from tests.support.serve_process import NoKafka, Server
from tests.support.service import total

pytestmark = pytest.mark.long

GUIDE = (DEPLOY.parent / "docs/guide/2-mail-server.md").read_text().replace("\\\n", "")


def as_in_the_guide(server, command, replacements=()):
    """Run the guide's own line for this command."""
    line = re.search(rf"^sudo streamlearn ({command} .*)", GUIDE, re.M)[1]
    for old, new in [("--state-dir /var/lib/streamlearn", ""), *dict(replacements).items()]:
        line = line.replace(old, str(new))
    return " ".join(server.command(*shlex.split(line)).split())


@pytest.mark.parametrize("prefix", ["", "INBOX."])
@pytest.mark.parametrize("version", ["2.3", "2.4"])
def test_a_german_user_teaches_the_filter(start, stack, folder, version, prefix):
    socket = group_folder(folder / "run", SOCKET_GROUP) / "spamd"
    server = stack.enter_context(Server(NoKafka(folder), "state", "--caution", "off", spamd=socket))
    dovecot = start(Dovecot, socket, version=version, prefix=prefix)
    postfix = start(Postfix, [server.milter], dovecot.lmtp_port)
    account = stack.enter_context(dovecot.login())
    junk, trash, archive = (prefix + n for n in ("Junk-E-Mail", "Gelöschte Elemente", "Archiv"))
    scam, wanted = series("scam", is_spam=True), series("wanted", is_spam=False)
    labels = 0

    def deliver(mails, to):
        name, raw = next(mails)
        postfix.send(raw)
        filed = account.find(name, ("INBOX", junk))
        assert filed.folder == to
        return filed

    def taught(more):
        """The mistakes so far, once exactly so many more labels have been counted."""
        nonlocal labels
        labels += more
        dovecot.settle()
        metrics = server.counted(0, labels)
        assert total(metrics, "labels_total") == labels
        return mistakes(metrics)

    def last_label(filed):
        case = json.loads(server.command("why", filed.headers("Message-ID")[0], "--json"))
        return [case["labels"][-1][key] for key in ("label", "source")]

    # An imported mailbox teaches nothing, and the guide's check says so.
    server.ready()
    for example in TRAINING[:20]:
        account.upload(example.mail, junk if example.label else "INBOX")
    assert taught(0) == (0, 0)
    assert "Learning not yet" in as_in_the_guide(server, "status")

    maildir = dovecot.homes / "sales/Maildir"
    stored = maildir / ".Junk-E-Mail/cur", maildir / "cur"
    for number, example in enumerate(TRAINING[20:]):
        (stored[not example.label] / f"{number}.old:2,S").write_bytes(example.mail)
    as_in_the_guide(server, "train", {"/var/vmail": dovecot.homes})
    taught(len(TRAINING))
    assert "Learning last learned from a label" in as_in_the_guide(server, "status")

    missed = account.move(deliver(scam, "INBOX"), junk)
    account.flag(missed, "$Junk")
    assert taught(1) == (1, 0)
    said = as_in_the_guide(server, "why", {"MESSAGE-ID": missed.headers("Message-ID")[0]})
    assert "spam by sales@example.com" in said
    account.move(deliver(scam, junk), trash)
    account.move_by_upload(deliver(scam, junk), trash)
    account.move(missed, prefix + "Junk.Old")
    assert taught(0) == (1, 0)

    rescued = account.move_by_upload(deliver(wanted, junk), "INBOX")
    account.flag(rescued, "$NotJunk")
    assert account.find(rescued.headers("Message-ID")[0], (junk, "INBOX")).folder == "INBOX"
    assert taught(1) == (1, 1)
    kept = deliver(wanted, "INBOX")
    account.flag(kept, "$NotJunk")
    kept = account.move_by_upload(kept, archive)
    assert taught(0) == (1, 1)

    account.flag(kept, "$Junk", "FLAGS")
    assert (taught(1), last_label(kept)) == ((2, 1), ["spam", "auto"])
    kept = account.move_by_upload(kept, junk)
    assert (taught(1), last_label(kept)) == ((2, 1), ["spam", "user"])

    # A rescue by way of the bin, while the filter is frozen.
    server.process.send_signal(signal.SIGSTOP)
    account.move(account.move(kept, trash), "INBOX")
    assert len(dovecot.queued()) == 1
    server.process.send_signal(signal.SIGCONT)
    assert (taught(1), last_label(kept)) == ((1, 1), ["ham", "user"])
    assert "Error" not in dovecot.log
    assert "Traceback" not in server.log
