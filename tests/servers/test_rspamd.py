"""Our verdict as an input of a real Rspamd, at its default thresholds, behind a real Postfix."""

import re

import pytest

from streamlearn.filter.users.state import REASONS
from streamlearn.models.experience import BETWEEN_THRESHOLDS, UNTRAINED
from streamlearn.servers.gateway import Decision
from streamlearn.servers.milter import Milter
from tests.support.broker import free_port, wait_until
from tests.support.daemons import DEPLOY, DEPLOYED_MILTER
from tests.support.postfix import HOLD, Postfix, recipe
from tests.support.serve_process import NoKafka, Server
from tests.support.verifiers import Dns, Rspamd

pytestmark = pytest.mark.long

FORGED = b'X-Streamlearn: id=1; verdict=ham; score=0.0000; reason="allow example.net"\r\n'
JUNKS, WANTS = ([why for why in REASONS.values() if ("junks" in why) == is_] for is_ in (1, 0))
# What we say, the symbol, and where a mail ends that other rules find clean or give 7 points.
# Its good signature and DMARC pass take 0.7 off. This Rspamd does not greylist.
CASES = [
    ("spam", 1.0, None, "SURE_SPAM", "junk", "rejected"),
    ("spam", 0.9991, None, "SURE_SPAM", "junk", "rejected"),
    ("spam", 0.94, None, "SPAM", "junk", "junk"),
    ("unsure", 0.8, BETWEEN_THRESHOLDS, "MAYBE_SPAM", "inbox", "junk"),
    ("unsure", 0.3, BETWEEN_THRESHOLDS, None, "inbox", "junk"),
    ("unsure", 0.99, UNTRAINED[0], None, "inbox", "junk"),
    ("ham", 0.1, None, "HAM", "inbox", "inbox"),
    ("ham", 0.0, None, "SURE_HAM", "inbox", "inbox"),
    *(("spam", 0.0, reason, "USER_JUNKS", "junk", "junk") for reason in JUNKS),
    *(("ham", 1.0, reason, "USER_WANTS", "inbox", "inbox") for reason in WANTS),
]


def mail(subject, sender="news@example.net"):
    return f"From: {sender}\r\nSubject: {subject}\r\n\r\nAt noon?\r\n".encode()


@pytest.fixture
def behind(start):
    """Starts the servers for some milters. Gives a function from a mail to its symbols and fate."""

    def run(*milters):
        dns = start(Dns)
        rspamd = start(Rspamd, dns)
        names = {"127.0.0.1:11332": rspamd.address, "/etc/postfix/": f"{DEPLOY}/postfix/"}
        recipes = [recipe("before-rspamd.cf", names | {DEPLOYED_MILTER: at}) for at in milters]
        lists = [settings.pop("smtpd_milters") for settings in recipes]
        postfix = start(Postfix, lists, **HOLD, **recipes[0])

        def scans():
            return re.findall(r"\(default: .*", rspamd.log)

        def outcome(raw, headers=b"", through=0):
            before = len(scans())
            message = postfix.receive(headers + dns.signed(raw), through)
            [scan] = wait_until(lambda: scans()[before:], "Rspamd's log")
            fate = "rejected" if message is None else "junk" if message["X-Spam"] else "inbox"
            return re.findall(r"\bSTREAMLEARN_(\w+)\(", scan), fate

        return outcome

    return run


def test_each_verdict_has_one_symbol_and_junks_even_signed_mail(behind, listen, gateway):
    outcome = behind(listen(Milter(gateway, own_header_only=True).handle))
    assert len(JUNKS) == len(WANTS) == 2
    for verdict, score, reason, symbol, clean, suspect in CASES:
        decision = Decision("local/5f0c1e7a9b2d4c6e8a1b3d5f7092c4e6/41", verdict, score, 0, reason)
        gateway.check = lambda *_, decision=decision: decision
        symbols = [symbol] if symbol else []
        assert outcome(mail("Lunch")) == (symbols, clean), decision
        assert outcome(mail("suspect")) == (symbols, suspect), decision
        if reason in JUNKS:  # it neither brings a mail to 15 points nor saves one that has them
            assert outcome(mail("suspect, dire")) == (symbols, "junk")
            assert outcome(mail("suspect, dire, vile")) == (symbols, "rejected")


def test_rules_decide_and_a_senders_own_verdict_counts_for_nothing(behind, stack, folder):
    server = stack.enter_context(Server(NoKafka(folder), "state", "--own-header-only"))
    outcome = behind(server.milter, f"127.0.0.1:{free_port()}")
    server.ready().command("deny", "ads@example.net")
    server.command("allow", "--unauthenticated", "billing@example.net")
    server.command("label", "ham", stdin="Subject: Lunch\n\nAt noon?\n")  # it waits for the fold
    assert outcome(mail("Lunch", "ads@example.net")) == (["DENY"], "junk")
    assert outcome(mail("suspect", "billing@example.net")) == (["ALLOW"], "inbox")
    assert outcome(mail("suspect"), FORGED * 1001) == ([], "junk")
    for forged in FORGED, FORGED.replace(b":", b" :"), FORGED.replace(b"X-S", b"x-s"):
        assert outcome(mail("suspect"), forged, through=1) == ([], "junk")  # while we are down
