"""Allow rules behind a real OpenDKIM, OpenDMARC, Rspamd and Exim, with the files of deploy/."""

import email
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from streamlearn.servers.marks import MAX_FORGED
from tests.conftest import _or_skip
from tests.support import exim
from tests.support.broker import free_port, wait_until
from tests.support.daemons import DEPLOYED_MILTER, DOMAIN, group_folder, public_folder
from tests.support.postfix import HOLD, Postfix, recipe
from tests.support.serve_process import NoKafka, Server
from tests.support.server import HttpServer
from tests.support.verifiers import SIGNER, Dns, OpenDkim, OpenDmarc, Rspamd

pytestmark = pytest.mark.long

NAME = f"mx.{DOMAIN}"
VERIFIERS = ["opendkim", "opendmarc", "rspamd"]
PLAIN = b"From: billing@mail.example.net\r\nSubject: Invoice\r\n\r\nIt is due.\r\n"
# OpenDKIM by default removes no header that lacks a dkim result.
FORGED = f"Authentication-Results: {NAME}; dmarc=pass header.from=mail.{SIGNER}\r\n".encode()
FOREIGN = b"Authentication-Results: mx.example.org; spf=pass smtp.mailfrom=example.org\r\n"
FORGERIES = [
    FORGED,
    FORGED.upper().replace(b":", b" :"),
    FOREIGN + FORGED + FOREIGN + FORGED.replace(b";", b"/4ABC;"),
    FORGED.replace(b": ", b":\r\n (a) "),
    b"X-Streamlearn-Ticket: " + b"0" * 32 + b"\r\n" + FORGED,
    # OpenDMARC would pass these on as results of its own.
    b"Authentication-Results: mx . example . com; dkim=pass header.d=example.net\r\n",
    b"Received-SPF: pass (mx.example.com) identity=mailfrom; envelope-from=news@example.net\r\n",
]


def allowed(message):
    return f'reason="allow {SIGNER}"' in message["X-Streamlearn"]


def allow(server):
    """Add the rule, and give what the command has said beside that."""
    said = server.service.command("allow", SIGNER, "--state-dir", server.state_dir).stderr
    server.command("label", "ham", stdin="Subject: Lunch\n\nAt noon?\n")  # it waits for the fold
    return said


@pytest.fixture(scope="module")
def site():
    """A Postfix that has a port for each verifier, and for each way to lack the first pass."""
    with ExitStack() as stack:
        folder = stack.enter_context(public_folder())

        def start(kind, *arguments, **options):
            made = _or_skip(lambda: kind(folder / kind.__name__, *arguments, **options))
            return stack.enter_context(made)

        dns, first = start(Dns), f"127.0.0.1:{free_port()}"
        dkim, dmarc, rspamd = (start(kind, dns).address for kind in (OpenDkim, OpenDmarc, Rspamd))
        options = ("--authserv-id", NAME, "--first-pass", first)
        server = stack.enter_context(Server(NoKafka(folder), "state", *options))

        def chain(verifier, first_pass=first):
            names = {"127.0.0.1:7829": first_pass, "127.0.0.1:8891": verifier}
            return recipe("first-pass.cf", names | {DEPLOYED_MILTER: server.milter})[
                "smtpd_milters"
            ]

        chains = {
            "opendkim": chain(dkim),
            "opendmarc": chain(f"{dkim} inet:{dmarc}"),
            "rspamd": chain(rspamd),
            "down": chain(dkim, f"127.0.0.1:{free_port()}"),
            "left out": f"inet:{dkim} inet:{server.milter}",
            "last": f"inet:{dkim} inet:{server.milter} inet:{first}",
        }
        postfix = start(Postfix, list(chains.values()), **HOLD)
        assert "not over spamd" in allow(server.ready())

        def receive(raw, through, **options):
            return postfix.receive(raw, list(chains).index(through), **options)

        yield SimpleNamespace(receive=receive, signed=dns.signed(PLAIN), server=server)


@pytest.mark.parametrize("verifier", VERIFIERS)
def test_a_signed_mail_is_allowed_and_keeps_other_servers_headers(site, verifier):
    message = site.receive(FORGED + FOREIGN + site.signed, verifier)
    assert allowed(message), message.items()
    results = message.get_all("Authentication-Results")
    assert f"{NAME}; dmarc=pass header.from=mail.{SIGNER}" not in results
    if verifier != "rspamd":  # which removes them all itself
        assert results[-1].startswith("mx.example.org;")
    assert "X-Streamlearn-Ticket" not in message
    assert not allowed(site.receive(site.signed + b"Pay to this account.\r\n", verifier))


@pytest.mark.parametrize("verifier", VERIFIERS)
def test_no_forgery_is_allowed(site, verifier):
    for forged in [b"", *FORGERIES, FORGED * MAX_FORGED, FORGED * (MAX_FORGED + 1)]:
        assert not allowed(site.receive(forged + PLAIN, verifier)), forged[:200]


def test_a_pass_in_the_envelope_sender_that_rspamd_repeats_is_not_believed(site):
    sender = '"a); dkim=pass header.d=example.net (b"@example.org'
    message = site.receive(PLAIN, "rspamd", sender=sender)
    assert "dkim=pass" in message["Authentication-Results"]
    assert not allowed(message)


@pytest.mark.parametrize("fault", ["down", "left out", "last"])
def test_without_the_first_pass_mail_is_delivered_and_none_is_allowed(site, fault):
    message = site.receive(FORGED + PLAIN, fault)
    assert not allowed(message)
    if ticket := message["X-Streamlearn-Ticket"]:  # which nothing has used up
        copied = f"X-Streamlearn-Ticket: {ticket}\r\n".encode()
        assert not allowed(site.receive(copied + FORGED + PLAIN, fault))
    assert bool(ticket) == (fault == "last")
    assert not allowed(site.receive(site.signed, fault))
    assert "not cleaned by the first pass" in site.server.log


def test_the_first_pass_does_not_vouch_for_spamd(site, spamc):
    assert not allowed(email.message_from_bytes(spamc(site.server.spamd, mail=FORGED + PLAIN)[1]))


def test_exim_removes_forgeries_and_adds_its_own_results_before_it_asks(start, stack, folder):
    dns, socket = start(Dns), folder / "run/spamd"
    mail_server = start(exim.Exim, socket, dns)
    group_folder(socket.parent, exim.USER)
    options = ("--authserv-id", NAME, "--authserv-cleaned")
    server = stack.enter_context(Server(NoKafka(folder), "state", *options, spamd=socket))
    assert allow(server.ready()) == ""

    def receive(raw):
        return email.message_from_bytes(mail_server.receive(raw))

    assert allowed(receive(FORGED + dns.signed(PLAIN)))
    assert not allowed(receive(dns.signed(PLAIN) + b"Pay to this account.\r\n"))
    for forged in [*FORGERIES, FORGED * (MAX_FORGED + 1)]:
        assert not allowed(receive(forged + PLAIN)), forged[:200]


def test_over_kafka_and_http_a_pass_counts_only_while_a_cleaner_is_declared(service):
    worker = service.worker("--authserv-id", NAME).ready()
    assert "only unauthenticated allow rules can apply" in worker.log
    refused = service.command("allow", SIGNER, check=False)
    assert refused.returncode
    assert "--authserv-cleaned" in refused.stderr

    def reasons(server, mails):
        server.call("/v1/label", {"label": "ham", "mail": {"body": f"Lunch {mails}"}})
        worker.counted(0, labels=mails)  # so both have folded what came before it
        service.send("emails", [(None, FORGED + PLAIN)], partition=0)
        wait_until(lambda: len(service.verdicts()) == mails, "the verdict")
        return [
            service.verdicts()[-1]["reason"],
            server.call("/v1/score", FORGED + PLAIN)[1]["reason"],
        ]

    server = HttpServer(service, "--authserv-cleaned").start().listening()
    wait_until(lambda: not service.command("allow", SIGNER, check=False).returncode, "the setting")
    assert reasons(server, 1) == [f"allow {SIGNER}"] * 2
    server = HttpServer(service, "--no-authserv-cleaned", name="other").start().listening()
    assert f"allow {SIGNER}" not in reasons(server, 2)
    wait_until(lambda: "Only unauthenticated" in service.command("allow").stderr, "the notice")
