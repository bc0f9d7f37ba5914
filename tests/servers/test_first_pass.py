"""The first pass and its tickets, with no mail server."""

import pytest

from streamlearn.servers import first_pass
from streamlearn.servers.first_pass import TICKET_HEADER, FirstPass
from streamlearn.servers.marks import MAX_FORGED
from streamlearn.servers.milter import Milter
from tests.support.milter_client import mail_packets, offer, replies

FORGED = (b"Authentication-Results", b"mx.example.com; dkim=pass header.d=example.net")
FOREIGN = (b"Authentication-Results", b"mx.example.org; dkim=pass header.d=mx.example.com")


@pytest.fixture
def passes(listen, gateway):
    """Two functions, which send headers to the first pass and to the milter, and give the edits."""
    cleaner = FirstPass(gateway)

    def client(server):
        def send(headers, queue_id=b"4ABC", actions=0x1FF):
            mail = mail_packets(headers, b"lunch", queue_id=queue_id)
            return replies(server.exchange(offer(actions=actions), *mail))[1:-1]

        return send

    return client(listen(cleaner.handle)), client(
        listen(Milter(gateway, first_pass=cleaner).handle)
    )


def ticket(edits):
    assert edits[-1][:3] == (b"i", 0, TICKET_HEADER)
    return edits[-1][2:]


def test_only_headers_in_our_name_go_and_the_ticket_comes_last(passes, gateway):
    clean, judge = passes
    shouted = (b"AUTHENTICATION-RESULTS ", b'(a) "MX.example.com"; dmarc=pass')
    edits = clean([FORGED, FOREIGN, (b"Subject", b"Hello"), shouted])
    assert edits[:-1] == [(b"m", n, b"authentication-results", b"") for n in (3, 1)]
    assert (b"m", 1, TICKET_HEADER.lower(), b"") in judge([ticket(edits), FOREIGN])
    assert gateway.cleaned == [True]
    assert TICKET_HEADER not in gateway.checked[0][0]


def test_a_ticket_is_good_once_and_only_for_its_own_mail(passes, gateway, caplog):
    clean, judge = passes
    used, other, renamed = (ticket(clean([])) for _ in range(3))
    judge([used])
    judge([used])
    judge([other], queue_id=b"4XYZ")
    judge([(TICKET_HEADER, b"0" * 32)])
    judge([])
    gateway.authserv_id = "mx.example.org"
    judge([renamed])
    assert gateway.cleaned == [True] + [False] * 5
    assert "4XYZ was not cleaned" in caplog.text


def test_there_is_no_ticket_unless_every_forgery_goes(passes):
    clean, _ = passes
    assert ticket(clean([FORGED] * MAX_FORGED))
    assert [edit[0] for edit in clean([FORGED] * (MAX_FORGED + 1))] == [b"m"] * MAX_FORGED
    assert clean([FORGED], actions=0x01) == []
    assert clean([FOREIGN], queue_id=b"") == []


def test_the_oldest_unused_ticket_gives_way(passes, gateway, monkeypatch):
    monkeypatch.setattr(first_pass, "MAX_TICKETS", 2)
    clean, judge = passes
    for one in [ticket(clean([])) for _ in range(3)]:
        judge([one])
    assert gateway.cleaned == [False, True, True]
