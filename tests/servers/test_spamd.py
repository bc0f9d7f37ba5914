import random
import tempfile
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from unittest.mock import Mock

import pytest

from streamlearn import StreamlearnError
from streamlearn.network.addresses import Address
from streamlearn.servers import buffers, listeners, marks, spamd, spamd_request
from streamlearn.servers.spamd import Spamd
from tests.servers.stand_in import read_to_end
from tests.support.broker import wait_until

SPAM, HAM = b"Subject: Offer\n\npills\n", b"Subject: Lunch\n\nAt noon?\n"
MARKS = (
    b"X-Spam-Flag: YES\n"
    b"X-Spam-Status: Yes, score=9.5 required=5.0 tests=STREAMLEARN_SPAM\n"
    b"X-Streamlearn: spam; id=7%s\n"
)
OK, IS_SPAM = b"SPAMD/1.1 0 EX_OK\r\n", b"Spam: True ; 9.5 / 5.0\r\n\r\n"
BAD_REQUEST = b"SPAMD/1.1 76 EX_PROTOCOL\r\n"
LEARN_SPAM = (b"Message-class: spam", b"Set: local")


def request(verb, mail, *headers, version=b"1.5"):
    lines = [b"%b SPAMC/%b" % (verb, version), *headers, b"Content-length: %d" % len(mail)]
    return b"\r\n".join([*lines, b"", mail])


def text_of(reply):
    head, _, text = reply.partition(b"\r\n\r\n")
    assert head.startswith(OK + b"Content-length: %d\r\n" % len(text))
    return text


@pytest.fixture
def daemon(gateway):
    return Spamd(gateway, [ip_network("::1"), ip_network("127.0.0.0/8")])


@pytest.fixture
def ask(listen, daemon):
    server = listen(daemon.handle)
    return lambda *arguments, **options: server.exchange(request(*arguments, **options))


def test_each_verb_has_its_reply(ask, gateway):
    assert ask(b"PING", b"") == b"SPAMD/1.5 0 PONG\r\n"
    assert ask(b"SKIP", b"") == b""
    assert ask(b"CHECK", SPAM, b"user:  Sales@example.com") == OK + IS_SPAM
    assert gateway.checked == [(SPAM, "sales@example.com", None)]
    assert ask(b"CHECK", HAM) == OK + b"Spam: False ; -2.0 / 5.0\r\n\r\n"
    assert text_of(ask(b"SYMBOLS", SPAM)) == b"STREAMLEARN_SPAM"
    assert text_of(ask(b"PROCESS", SPAM)) == MARKS + SPAM
    assert text_of(ask(b"HEADERS", SPAM)) == MARKS + b"Subject: Offer\n\n"
    assert text_of(ask(b"REPORT_IFSPAM", HAM)) == b""
    assert gateway.explained == 0
    report = b"spam; id=7%s\n +3.25 word   pills\\x1b[2J\\r\\n\n"
    assert text_of(ask(b"REPORT", SPAM)) == text_of(ask(b"REPORT_IFSPAM", SPAM)) == report


def test_exim_gets_one_line_with_no_length_and_waits_for_no_clues(ask, gateway):
    assert ask(b"REPORT", SPAM, version=b"1.2") == OK + IS_SPAM + b"spam; id=7%s\n"
    assert gateway.explained == 0


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_marks_follow_the_mbox_line_and_replace_forged_ones(ask, newline):
    top = b"From news@example.net Mon Jan  1 00:00:00 2024\n stray\n"
    forged = b"x-spam-flag : NO\nX-STREAMLEARN: ham;\n\tid=1\nTo: a\nX-Spam-Level:\n"
    body = b"\nX-Spam-Flag: pills\n\xff\0"
    reply = ask(b"PROCESS", (top + forged + body).replace(b"\n", newline))
    assert text_of(reply) == (top + MARKS + b"To: a\n" + body).replace(b"\n", newline)


def test_mail_that_cannot_be_scored_passes_unmarked(ask):
    mail = b"Subject: unscorable\n\npills"
    assert ask(b"CHECK", mail) == OK + b"Spam: False ; 0.0 / 5.0\r\n\r\n"
    assert text_of(ask(b"PROCESS", b"X-Spam-Flag: YES\n" + mail)) == mail
    assert text_of(ask(b"REPORT", mail)) == b""


def test_a_mail_with_no_length_ends_with_the_connection(listen, daemon):
    assert listen(daemon.handle).exchange(b"CHECK SPAMC/1.2\n\n" + SPAM) == OK + IS_SPAM


def test_labels_are_acknowledged_by_what_they_changed(ask, gateway):
    assert ask(b"TELL", SPAM, *LEARN_SPAM, b"User: sales") == OK + b"DidSet: local\r\n\r\n"
    revoke = (b"Message-class: ham", b"Set: local", b"Remove: remote")
    assert ask(b"TELL", HAM, *revoke) == OK + b"DidSet: local\r\n\r\n"
    assert ask(b"TELL", HAM, b"Remove: local") == OK + b"DidRemove: local\r\n\r\n"
    assert ask(b"TELL", SPAM, b"Message-class: spam", b"Set: remote") == OK + b"\r\n"
    assert gateway.taught == [(SPAM, True, "sales"), (HAM, False, None), (HAM, None, None)]
    for gateway.outcome in ("duplicate", "overruled"):
        assert ask(b"TELL", SPAM, *LEARN_SPAM) == OK + b"\r\n"


def test_only_named_networks_and_unix_sockets_may_teach(listen, gateway, tmp_path):
    tell = request(b"TELL", SPAM, *LEARN_SPAM)
    for closed in (Spamd(gateway), Spamd(gateway, [ip_network("192.0.2.0/24")])):
        assert listen(closed.handle).exchange(tell) == b"SPAMD/1.1 77 EX_NOPERM\r\n"
    assert not gateway.taught
    assert b"DidSet" in listen(Spamd(gateway).handle, Address(path=tmp_path / "s")).exchange(tell)


@pytest.mark.parametrize("verb", b"CHECK SYMBOLS REPORT REPORT_IFSPAM PROCESS HEADERS".split())
def test_only_those_who_may_teach_speak_for_a_user(listen, gateway, tmp_path, caplog, verb):
    asking = request(verb, SPAM, b"User: sales")
    stranger = listen(Spamd(gateway, [ip_network("192.0.2.0/24")]).handle)
    named = listen(Spamd(gateway, [ip_network("127.0.0.1")]).handle)
    local = listen(Spamd(gateway).handle, Address(path=tmp_path / "s"))
    for server in stranger, stranger, named, local:
        assert server.exchange(asking).startswith(OK)
    assert [user for _, user, _ in gateway.checked] == [None, None, "sales", "sales"]
    assert caplog.text.count("not in --teach-from") == 1


@pytest.mark.parametrize("verb", [b"CHECK", b"PROCESS"])
def test_work_on_a_long_mail_holds_up_no_other_client(ask, gateway, verb):
    begun, other_answered, check = threading.Event(), threading.Event(), gateway.check

    def slow_if_long(raw, user, recipients):
        if len(raw) > buffers.LONG_MAIL:
            begun.set()
            assert other_answered.wait(30)
        return check(raw, user)

    gateway.check = slow_if_long
    with ThreadPoolExecutor() as pool:
        long = pool.submit(ask, verb, SPAM.ljust(2**22))
        assert begun.wait(60)
        assert ask(b"CHECK", SPAM) == OK + IS_SPAM
        other_answered.set()
        assert IS_SPAM in long.result()


def test_mail_that_inflates_beyond_reason_is_judged_by_its_start_and_comes_back_whole(ask, gateway):
    padded, real = SPAM.ljust(2**23), SPAM + random.Random(0).randbytes(2**21).hex().encode()
    for mail in padded, real:
        assert text_of(ask(b"PROCESS", zlib.compress(mail), b"Compress: zlib")) == MARKS + mail
    assert [len(raw) for raw, *_ in gateway.checked] == [buffers.LONG_MAIL, len(real)]


def test_monit_gets_its_pong_with_no_empty_line(listen, daemon):
    with listen(daemon.handle).connect() as monit:
        monit.sendall(b"PING SPAMC/1.2\r\n")
        assert read_to_end(monit) == b"SPAMD/1.5 0 PONG\r\n"


def test_a_label_frees_its_place_however_it_ends(ask, gateway, monkeypatch):
    monkeypatch.setattr(spamd, "MAX_WAITING_LABELS", 1)
    for failure in StreamlearnError("the disk is full"), KeyError():
        with monkeypatch.context() as broken:
            broken.setattr(gateway, "teach", Mock(side_effect=failure))
            assert b"DidSet" not in ask(b"TELL", SPAM, *LEARN_SPAM)
        assert [b"DidSet" in ask(b"TELL", SPAM, *LEARN_SPAM) for _ in range(2)] == [True, True]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("filler", [b"X-Spam-A:\n", b"To: a\n", b" folded\n", b"unbroken "])
def test_headers_beyond_the_limit_become_body_and_no_forged_one_stays(ask, filler, newline):
    filler, end = (one.replace(b"\n", newline) for one in (filler, b"\nX-Spam-Flag: NO\n" + SPAM))
    mail = b"X-Spam-Level:" + newline + filler * (2 * marks.MAX_HEADERS // len(filler)) + end
    whole = text_of(ask(b"PROCESS", mail))
    head, _, body = whole.partition(newline * 2)
    ours = MARKS.replace(b"\n", newline)
    assert (head + newline).replace(b"To: a" + newline, b"") == ours
    assert mail.endswith(body)
    assert len(body) >= len(mail) - marks.MAX_HEADERS


def test_a_stalled_journal_refuses_labels_and_holds_up_no_verdict(ask, gateway, monkeypatch):
    monkeypatch.setattr(spamd, "MAX_WAITING_LABELS", 1)
    waiting, give_up = threading.Event(), threading.Event()

    def stall(*_, **how):
        waiting.set()
        give_up.wait(60)
        raise StreamlearnError("the disk is full")

    gateway.teach = stall
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, b"TELL", SPAM, *LEARN_SPAM)
        assert waiting.wait(60)
        second = ask(b"TELL", SPAM, *LEARN_SPAM)
        assert ask(b"CHECK", SPAM) == OK + IS_SPAM
        assert not first.done()
        give_up.set()
        assert first.result() == second == b"SPAMD/1.1 75 EX_TEMPFAIL\r\n"


def test_compressed_mail_is_inflated_within_a_limit(ask, monkeypatch):
    monkeypatch.setattr(spamd_request, "MAX_INFLATED", 10**6)
    longest = SPAM.ljust(10**6)
    assert text_of(ask(b"PROCESS", zlib.compress(longest), b"Compress: zlib")) == MARKS + longest
    assert ask(b"PROCESS", zlib.compress(longest + b" "), b"Compress: zlib") == BAD_REQUEST


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
        b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 2000,
        b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 66_000,
        request(b"TELL", SPAM, *LEARN_SPAM)[:-1],
        request(b"TELL", b"", *LEARN_SPAM),
        request(b"TELL", SPAM, b"Set: local"),
        request(b"TELL", SPAM, *LEARN_SPAM, b"Remove: local"),
        request(b"CHECK", SPAM, b"Compress: zlib"),
        request(b"CHECK", SPAM, b"Compress: gzip"),
        request(b"PROCESS", zlib.compress(SPAM)[:-3], b"Compress: zlib"),
    ],
    ids=lambda sent: repr(sent[:50]),
)
def test_a_malformed_request_is_refused_and_does_nothing(listen, daemon, gateway, sent):
    assert listen(daemon.handle).exchange(sent) == BAD_REQUEST
    assert not gateway.checked + gateway.taught


def test_a_mail_over_the_limit_is_judged_by_its_start_and_comes_back_whole(
    ask, daemon, gateway, monkeypatch
):
    monkeypatch.setattr(buffers, "MAX_MAIL", 300_000)
    mail = SPAM + random.Random(0).randbytes(3 * 10**6)
    assert ask(b"CHECK", mail) == OK + IS_SPAM
    assert text_of(ask(b"PROCESS", mail)) == MARKS + mail
    assert [raw for raw, *_ in gateway.checked] == [mail[:300_000]] * 2
    whole = buffers.MAX_BUFFERED, buffers.MAX_SPOOLED  # freed just after the reply has ended
    wait_until(lambda: (daemon.memory.free, daemon.disk.free) == whole, "the room to come back")


@pytest.mark.parametrize("fault", ["no disk", "no budget", "endless headers"])
def test_half_a_mail_is_never_sent_back(ask, daemon, monkeypatch, tmp_path, fault):
    for limit in ("ALWAYS_KEPT", "MAX_MAIL"):
        monkeypatch.setattr(buffers, limit, 1000)
    if fault == "no disk":
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    elif fault == "no budget":
        daemon.disk.free = 100_000
    mail = (b"" if fault == "endless headers" else SPAM) + b"To: a\n" * 50_000
    assert ask(b"PROCESS", mail) == b"SPAMD/1.1 74 EX_IOERR\r\n"


def test_a_request_that_stalls_is_dropped(listen, daemon, gateway, monkeypatch, caplog):
    monkeypatch.setattr(listeners, "TRANSFER_SECONDS", 0.05)
    with listen(daemon.handle).connect() as client:
        client.sendall(request(b"CHECK", SPAM)[:-1])
        assert read_to_end(client) == b""
    wait_until(lambda: "took over" in caplog.text, "the warning")
    assert not gateway.checked


def test_fuzzed_requests_get_well_formed_replies(listen, daemon, gateway, caplog):
    choose, server = random.Random(0), listen(daemon.handle)
    verbs = b"PING SKIP CHECK SYMBOLS REPORT REPORT_IFSPAM PROCESS HEADERS TELL".split()
    headers = [*LEARN_SPAM, b"Remove: local", b"User: \xff\0<+@", b"User:", b"Content-length: 1"]
    fragments = [b"\n", b"\r\n", b"\r", b" ", b"From ", b"X-Spam-Flag:", b"To: secret", b"pills"]
    for _ in range(800):
        mail = b"".join(choose.choices(fragments, k=choose.randrange(12)))
        chosen = choose.sample(headers, choose.randrange(4))
        if choose.random() < 0.3:
            mail, chosen = zlib.compress(mail), [*chosen, b"Compress: zlib"]
        stream = bytearray(request(choose.choice(verbs), mail, *chosen))
        for _ in range(choose.choice([0, 0, 1, 3])):
            at = choose.randrange(len(stream))
            stream[at : at + choose.randrange(3)] = choose.randbytes(choose.randrange(3))
        reply = server.exchange(stream)
        assert reply.startswith(b"SPAMD/1.") or stream.strip().startswith(b"SKIP")
        if reply.startswith(OK + b"Content-length"):
            head = text_of(reply).replace(b"\r\n", b"\n").partition(b"\n\n")[0]
            assert (b"\n" + head).count(b"\nX-Spam-Flag:") == head.count(b"X-Spam-Flag: YES")
    assert len(gateway.checked) > 250
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    assert "secret" not in caplog.text
