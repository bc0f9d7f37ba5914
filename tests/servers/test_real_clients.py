"""Postfix, Dovecot, Exim and spamc, with the files of deploy/, against fixed verdicts."""

import email
from ipaddress import ip_network

from streamlearn.mail import read_mail
from streamlearn.network.addresses import Address
from streamlearn.servers import buffers
from streamlearn.servers.milter import Milter
from streamlearn.servers.spamd import Spamd
from tests.servers.stand_in import listening
from tests.support import exim
from tests.support.broker import free_port
from tests.support.daemons import group_folder, smtp, submit
from tests.support.dovecot import Dovecot
from tests.support.postfix import Postfix

FORGED = b"X-Spam-Flag: YES\nX-Streamlearn: forged\nx-spam-status: forged\nX-SPAM-FLAG: YES\n"


def mail(name, body=b"At noon?\n", headers=b""):
    return b"From: news@example.net\nMessage-ID: <%b>\n%b\n%b" % (name.encode(), headers, body)


def test_postfix_marks_rejects_and_delivers_unmarked_while_the_milter_is_down(
    start, listen, gateway, folder
):
    milters = [
        listen(Milter(gateway).handle),
        listen(Milter(gateway, reject_above=9).handle),
        f"127.0.0.1:{free_port()}",
    ]
    dovecot = start(Dovecot, folder / "unused")
    postfix = start(Postfix, milters, dovecot.lmtp_port)
    long_header = b"X-Long: " + b"word\n " * 15_000 + b"end\n"
    large = b"pills \xff\0\n" + (b"x" * 76 + b"\n") * 40_000

    with smtp(postfix.port) as client:
        _, queued = submit(client, mail("forged", headers=FORGED))
        client.mail("news@example.net")
        client.rcpt("support@example.com")
        client.rset()
        submit(client, mail("large", large, long_header))
        submit(client, mail("failed", b"unscorable pills\n", FORGED))
    with smtp(postfix.ports[1]) as client:
        assert submit(client, mail("no", b"pills\n")) == (550, "5.7.1 Rejected as spam, id 7%s")
    postfix.send(mail("down", b"pills\n"), through=2)

    with dovecot.login() as account:
        forged, big, failed, down = map(account.find, ["forged", "large", "failed", "down"])
    assert [m.headers("X-Spam-Flag") for m in (forged, big, failed, down)] == [[], ["YES"], [], []]
    assert forged.headers("X-Streamlearn") == ["ham; id=7%s"]
    assert [status[:3] for status in forged.headers("X-Spam-Status")] == ["No,"]
    assert b"x-s" not in failed.raw.lower() + down.raw.lower()
    seen, user, queue_id = gateway.checked[0]
    assert (user, queue_id) == ("sales@example.com", queued.split()[-1])
    assert seen.startswith(b"Received: from mx.example.net (") and b"[127.0.0.1]" in seen
    assert read_mail(seen).fingerprint == read_mail(forged.raw).fingerprint
    assert gateway.checked[1][0].endswith(large.replace(b"\n", b"\r\n"))
    assert gateway.checked[1][1] == "sales@example.com"


def test_exim_marks_mail_and_accepts_it_while_spamd_is_down(start, gateway, folder):
    address = Address(path=folder / "run/spamd")
    server = start(exim.Exim, address)
    group_folder(folder / "run", exim.USER)
    with listening(Spamd(gateway).handle, address):
        spam = server.receive(mail("spam", b"pills\n", FORGED))
        ham = server.receive(mail("ham", headers=FORGED), "a@example.com", "b@example.com")
        failed = server.receive(mail("failed", b"unscorable\n", FORGED))
    down = server.receive(mail("down", b"pills\n", FORGED))

    def marks(raw):
        return {pair for pair in email.message_from_bytes(raw).items() if pair[0][0] in "Xx"}

    assert marks(spam) == {
        ("X-Spam-Flag", "YES"),
        ("X-Spam-Status", "Yes, score=9.5 required=5.0"),
        ("X-Streamlearn", "spam; id=7%s"),
    }
    assert marks(ham) == {
        ("X-Spam-Status", "No, score=-2.0 required=5.0"),
        ("X-Streamlearn", "ham; id=7%s"),
    }
    assert marks(failed) == marks(down) == set()
    assert [user for _, user, _ in gateway.checked[:2]] == ["sales@example.com", "nobody"]
    assert read_mail(gateway.checked[0][0]).fingerprint == read_mail(spam).fingerprint
    assert gateway.explained == 0


def test_spamc_understands_every_reply(spamc, listen, gateway, monkeypatch):
    server = listen(Spamd(gateway, [ip_network("127.0.0.1")]).handle)
    spam, ham = b"From news@example.net\n" + mail("spam", b"pills\n", FORGED), mail("ham")
    assert spamc(server, "-K") == (0, b"SPAMD/1.5 0\n")
    assert spamc(server, "-c", mail=spam) == (1, b"9.5/5.0\n")
    assert spamc(server, "-c", mail=ham) == (0, b"-2.0/5.0\n")
    assert spamc(server, "-y", mail=spam) == (0, b"STREAMLEARN_SPAM")
    assert spamc(server, "-r", mail=ham) == (0, b"")
    for option in ("-r", "-R"):
        assert spamc(server, option, mail=spam)[1].startswith(b"9.5/5.0\nspam; id=7%s\n +3.25 word")

    status, marked = spamc(server, "-E", mail=spam)
    assert status == 1
    assert marked.startswith(b"From news@example.net\nX-Spam-Flag: YES\n")
    assert marked.endswith(mail("spam", b"pills\n"))
    for odd in (spam, spam.replace(b"\n", b"\r\n"), b"To: a\n\r\nkept\n\npills\n"):
        assert spamc(server, "--headers", mail=odd) == spamc(server, mail=odd)

    learned = (0, b"Message successfully un/learned\n")
    for label in ("spam", "ham", "forget"):
        assert spamc(server, "-u", "sales", "-L", label, mail=ham) == learned
    assert gateway.taught == [(ham, label, "sales") for label in (True, False, None)]
    gateway.outcome = "duplicate"
    assert spamc(server, "-L", "ham", mail=ham) == (0, b"Message was already un/learned\n")
    assert spamc(listen(Spamd(gateway).handle), "-x", "-L", "ham", mail=ham)[0] != 0

    for limit in ("ALWAYS_KEPT", "MAX_MAIL"):
        monkeypatch.setattr(buffers, limit, 1000)
    long = spam + b"more\n" * 500_000
    assert spamc(server, "-s", "9000000", mail=long) == (0, marked + b"more\n" * 500_000)
    for limit in ("ALWAYS_KEPT", "MAX_MAIL"):
        monkeypatch.setattr(buffers, limit, 10)
    assert spamc(server, mail=spam) == (0, spam)
