import os
import pwd
import random
import socket
import struct
from ipaddress import ip_network

import pytest

from streamlearn.network.addresses import Address
from streamlearn.network.peers import is_local_stranger
from streamlearn.servers import buffers, listeners
from streamlearn.servers.marks import MAX_FORGED
from streamlearn.servers.milter import Milter
from streamlearn.servers.milter_protocol import MAX_PACKET
from tests.servers.stand_in import read_to_end
from tests.support.broker import wait_until
from tests.support.milter_client import mail_packets, offer, packet, replies

SUBJECT = [(b"Subject", b"Hello")]
FORGED = [
    (b"X-Spam-Flag", b"NO"),
    (b"X-Streamlearn", b"ham; id=1"),
    (b"x-spam-flag ", b"NO"),
    (b"X-Spammer", b"stays"),
]
DONE = (b"c", b"")


@pytest.fixture
def converse(listen, gateway):
    """The replies that follow the negotiation."""

    def run(packets, **options):
        return replies(listen(Milter(gateway, **options).handle).exchange(offer(), *packets))[1:]

    return run


def test_spam_is_marked_and_the_filter_sees_the_mail_its_user_and_its_client(converse, gateway):
    client = [packet(b"C", b"mx.example.net", b"4\0\x19192.0.2.7"), packet(b"H", b"mx\r\nTo: x")]
    mail = mail_packets([(b"Subject", b"caf\xe9\n\tfolded")], b"pills\0\xff\r\n")
    assert converse([*client, *mail]) == [
        (b"i", 0, b"X-Streamlearn", b"spam; id=7%s"),
        (b"i", 0, b"X-Spam-Status", b"Yes, score=9.5 required=5.0 tests=STREAMLEARN_SPAM"),
        (b"i", 0, b"X-Spam-Flag", b"YES"),
        DONE,
    ]
    received = b"Received: from mx\\r\\nTo: x (mx.example.net [192.0.2.7])\r\n"
    raw = received + b"Subject: caf\xe9\n\tfolded\r\n\r\npills\0\xff\r\n"
    assert gateway.checked == [(raw, "sales@example.com", "4ABC")]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another account")
@pytest.mark.parametrize(
    ("account", "teach_from", "trusted"),
    [("root", [], True), ("nobody", [], False), ("nobody", [ip_network("127.0.0.1")], True)],
)
def test_only_a_mail_server_speaks_for_users(listen, gateway, account, teach_from, trusted):
    server = listen(Milter(gateway, teach_from=teach_from).handle, Address("127.0.0.1"))
    outgoing = []
    gateway.note_outgoing = lambda *mail: outgoing.append(mail)
    os.seteuid(pwd.getpwnam(account).pw_uid)
    try:
        client = socket.socket()  # which belongs to the account that made it
    finally:
        os.seteuid(0)
    mail, login = mail_packets(SUBJECT, b"pills"), packet(b"D", b"{auth_authen}", b"x", data=b"M")
    with client:
        client.connect(server.address)
        client.sendall(b"".join([offer(), *mail, login, *mail]))
        client.shutdown(socket.SHUT_WR)
        assert (b"i", 0, b"X-Spam-Flag", b"YES") in replies(read_to_end(client))
    assert [user for _, user, _ in gateway.checked] == ["sales@example.com" if trusted else None]
    assert len(outgoing) == trusted


@pytest.mark.parametrize("reset", [False, True])
def test_a_client_that_has_left_before_it_is_known_is_a_stranger(reset):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        accepted, peer = server.accept()
    with accepted, client:
        assert not is_local_stranger(accepted, peer)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        client.close()
        assert is_local_stranger(accepted, peer)


def test_a_local_client_is_a_stranger_whichever_address_it_sends_from():
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        accepted, (_, port) = server.accept()
    with accepted, client:
        assert is_local_stranger(accepted, ("192.0.2.7", port))  # the kernel names no owner


def test_forged_headers_go_from_last_to_first_before_ours_are_added(converse):
    assert converse(mail_packets(FORGED, b"lunch")) == [
        (b"m", 2, b"x-spam-flag", b""),
        (b"m", 1, b"x-spam-flag", b""),
        (b"m", 1, b"x-streamlearn", b""),
        (b"i", 0, b"X-Streamlearn", b"ham; id=7%s"),
        (b"i", 0, b"X-Spam-Status", b"No, score=-2.0 required=5.0 tests=STREAMLEARN_HAM"),
        DONE,
    ]


def test_beside_another_filter_only_our_own_header_is_touched(converse):
    assert converse(mail_packets(FORGED, b"pills"), own_header_only=True) == [
        (b"m", 1, b"x-streamlearn", b""),
        (b"i", 0, b"X-Streamlearn", b"spam; id=7%s"),
        DONE,
    ]


def test_mail_that_cannot_be_scored_passes_with_neither_our_headers_nor_forged_ones(converse):
    answer = converse(mail_packets(FORGED, b"unscorable"), reject_above=-100)
    assert [reply[0] for reply in answer] == [b"m", b"m", b"m", b"c"]


def test_only_mail_above_the_given_score_is_rejected(converse):
    mail = mail_packets(SUBJECT, b"pills")
    assert converse(mail, reject_above=9.4) == [(b"y", b"550 5.7.1 Rejected as spam, id 7%%s\0")]
    assert converse(mail, reject_above=9.5)[-1] == DONE


def test_mails_on_one_connection_share_nothing(converse, gateway):
    aborted = [*mail_packets(FORGED, b"pills", queue_id=b"OLD")[:-1], packet(b"A")]
    two = mail_packets(SUBJECT, b"one", [b"<a@example.com>", b"<b@example.com>"], b"")
    twice = mail_packets(SUBJECT, b"two", [b"<Sales+x@example.com>", b"<sales@example.com>"])
    answer = converse([*aborted, *two, *twice, packet(b"Q"), *twice])
    assert [reply[0] for reply in answer] == [b"i", b"i", b"c"] * 2
    assert gateway.checked == [
        (b"Subject: Hello\r\n\r\none", None, None),
        (b"Subject: Hello\r\n\r\ntwo", "sales@example.com", "4ABC"),
    ]


def test_after_rset_sendmails_next_mail_has_its_own_queue_id(converse, gateway):
    given_up = [packet(b"D", b"i", b"OLD", data=b"M"), packet(b"M", b"<news@example.net>")]
    mail = mail_packets(SUBJECT, b"lunch", queue_id=b"")
    converse([*given_up, packet(b"D", b"i", b"NEW", data=b"M"), *mail])
    assert gateway.checked[0][2] == "NEW"


def test_stalwarts_body_holds_the_whole_mail_and_no_other_servers_does(converse, gateway):
    raw = b"Subject:  Caf\xe9\r\nTo: a,\r\n b\r\n\r\n" + b"At noon?\r\n" * 10_000
    headers = [(b"Subject", b""), (b"To", b"a,\r\n b")]  # it sends only what is UTF-8
    converse(
        [
            *mail_packets(headers, raw, queue_id=b""),
            *mail_packets(SUBJECT, raw, queue_id=b""),
            packet(b"D", b"i", b"4ABC", data=b"L"),
            *mail_packets(headers, raw),
        ]
    )
    assert [seen for seen, *_ in gateway.checked] == [
        raw,
        b"Subject: Hello\r\n\r\n" + raw,
        b"Subject: \r\nTo: a,\r\n b\r\n\r\n" + raw,
    ]


@pytest.mark.parametrize("body", [b"lunch", b"pills", b"unscorable"])
@pytest.mark.parametrize(("actions", "copies"), [(0x01, 1), (0x1FF, MAX_FORGED + 1)])
def test_where_a_forged_verdict_stays_ours_goes_above_it(listen, gateway, body, actions, copies):
    mail = mail_packets([(b"X-Streamlearn", b"id=1; verdict=spam;")] * copies, body)
    answer = replies(listen(Milter(gateway).handle).exchange(offer(actions=actions), *mail))
    assert (b"i", 0, b"X-Streamlearn") in [reply[:3] for reply in answer]


def test_an_old_mail_server_gets_a_reply_to_each_step_and_only_what_it_offered(listen, gateway):
    server = listen(Milter(gateway).handle)
    answer = replies(server.exchange(offer(2, 0x01, 0x7F), *mail_packets(FORGED[:1], b"lunch")))
    assert answer[0] == (b"O", struct.pack("!III", 2, 0x01, 0))
    assert b"".join(reply[0] for reply in answer[1:]) == b"ccccc" + b"iic"


def test_a_mail_over_the_limit_is_judged_by_its_start(converse, gateway, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_MAIL", 400_000)
    headers = [(b"X-Long", b"x" * 2 * MAX_PACKET), *SUBJECT]
    assert (b"i", 0, b"X-Spam-Flag", b"YES") in converse(mail_packets(headers, b"pills " * 10**5))
    [(raw, *_)] = gateway.checked
    assert len(raw) == 400_000
    assert b"x\r\nSubject: Hello\r\n\r\npills" in raw


def test_a_flood_of_forged_headers_gets_a_bounded_reply(converse):
    assert len(converse(mail_packets(FORGED[:1] * 3000, b"lunch"))) == MAX_FORGED + 3


def test_a_flood_of_other_forged_headers_does_not_shield_those_that_we_write(converse):
    flood = [(b"X-Spam-A", b"x")] * 3000
    assert len(converse(mail_packets(flood + FORGED[:2], b"lunch"))) == MAX_FORGED + 2 + 3


def test_when_memory_is_short_mail_is_still_marked_and_memory_comes_back(
    listen, gateway, monkeypatch
):
    gateway.memory.free = 100_000
    milter = Milter(gateway)
    server, mail = listen(milter.handle), mail_packets(SUBJECT, b"pills " * 10**5)
    with server.connect() as stalled:
        stalled.sendall(b"".join([offer(), *mail[:-1]]))
        wait_until(lambda: milter.memory.free == 0, "the memory to be taken")
        assert b"X-Spam-Flag" in server.exchange(offer(), *mail)
        assert len(gateway.checked[0][0]) == buffers.ALWAYS_KEPT
    wait_until(lambda: milter.memory.free == 100_000, "the memory to come back")


def test_each_mail_of_a_connection_gives_its_memory_back(converse, gateway):
    converse(mail_packets(SUBJECT, b"pills " * 10**5) * 3)
    assert (len(gateway.checked), gateway.memory.free) == (3, buffers.MAX_BUFFERED)


def test_two_hundred_open_connections_all_get_their_mail_marked(listen, gateway, stack):
    server, mail = listen(Milter(gateway).handle), mail_packets(SUBJECT, b"pills")
    clients = [stack.enter_context(server.connect()) for _ in range(200)]
    for pieces in ([offer(), *mail[:-1]], [mail[-1], packet(b"Q")]):
        for client in clients:
            client.sendall(b"".join(pieces))
    assert all(b"X-Spam-Flag" in read_to_end(client) for client in clients)


def test_a_mail_that_stalls_halfway_is_dropped(listen, gateway, monkeypatch):
    monkeypatch.setattr(listeners, "TRANSFER_SECONDS", 0.05)
    with listen(Milter(gateway).handle).connect() as client:
        client.sendall(b"".join([offer(), *mail_packets(SUBJECT, b"lunch")[:-1]]))
        assert [reply[0] for reply in replies(read_to_end(client))] == [b"O"]


def test_fuzzed_conversations_get_whole_replies_and_never_a_refusal(listen, gateway, caplog):
    choose, milter = random.Random(0), Milter(gateway)
    server = listen(milter.handle)
    valid = [offer(), packet(b"C", b"host", b"4\0\0::1"), *mail_packets(FORGED, b"secret pills")]
    for _ in range(800):
        packets = list(valid)
        for _ in range(choose.randrange(6)):
            data = bytes(choose.choices(b"\0\0\r\n\xffi{}<>@+", k=choose.randrange(16)))
            odd = packet(bytes([choose.choice(b"ODCHMRTULNBEAK")]), data=data)
            packets.insert(choose.randrange(len(packets)), choose.choice([odd, odd, *valid[:3]]))
        stream = bytearray(b"".join(packets))
        for _ in range(choose.choice([0, 0, 1, 4])):
            stream[choose.randrange(len(stream))] = choose.randrange(256)
        cut = choose.randrange(len(stream))
        answer = replies(server.exchange(stream[:cut], stream[cut:]))
        assert {reply[0] for reply in answer} <= {b"O", b"c", b"i", b"m"}
    assert len(gateway.checked) > 500
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    assert "secret" not in caplog.text
    assert milter.memory.free == buffers.MAX_BUFFERED
