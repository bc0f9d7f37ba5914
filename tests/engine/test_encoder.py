"""A service with a sentence encoder: only the front end runs it, and mail never depends on it."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from aiohttp.test_utils import TestClient, TestServer

from streamlearn import SentenceEncoder, SpamFilter
from streamlearn.admin.backup import change_settings, export_from_journal, import_model
from streamlearn.admin.inspection import cases_named, current_fold
from streamlearn.engine import encoding
from streamlearn.engine.records import Email, Feedback, raw_email
from streamlearn.journal.entries import Forget
from streamlearn.kafka import output
from streamlearn.mail.encoder import _Network
from streamlearn.monitoring.health import Health
from streamlearn.servers.api import Api
from streamlearn.servers.gateway import Gateway
from streamlearn.servers.milter import Milter
from streamlearn.servers.spamd import Spamd
from tests.engine.test_labels import wait
from tests.engine.test_users import lose_the_disk, roll_back, text_on_disk
from tests.servers.stand_in import listening
from tests.support.encoder import encoder, folder_of_encoder, lessons, without_vector
from tests.support.engines import Running
from tests.support.milter_client import mail_packets, offer

OFFER = b"Subject: Offer\n\nCheap watches at half the price"
NONE = {"missing": 0, "failed": 0, "late": 0}


def teach(one, taught):
    one.engine.label([Feedback(y, mail=mail) for mail, y in taught])
    one.now += 10
    return one


@pytest.fixture
def trained(site):
    return lambda **settings: teach(site(**{"encoder": encoder().id} | settings), lessons()[:100])


def serve(one, raw=OFFER, user=None):
    [verdict] = one.engine.score([raw_email(raw, user)])
    one.engine.sync()
    return verdict


def break_encoder(monkeypatch):
    def fail(*_):
        raise RuntimeError("secret text")

    monkeypatch.setattr(_Network, "_run", fail)


def test_its_scores_are_the_librarys(site):
    one, model = site(encoder=encoder().id), SpamFilter(encoder=encoder())
    raw = [(without_vector(mail), y) for mail, y in lessons()[:60]]
    teach(one, raw[:50])
    for mail, y in raw[50:]:
        one.feedback(
            [(None, json.dumps({"label": y, "mail": {"body": str(mail.fingerprint)}}).encode())]
        )
    for mail, y in raw[:50] + [({"body": str(mail.fingerprint)}, y) for mail, y in raw[50:]]:
        model.teach(mail, y)
    [from_kafka] = one.emails([(None, OFFER)])
    assert from_kafka.score == serve(one).served.score == model.serve(OFFER).served.score
    assert one.report().unencoded == NONE
    with current_fold(one.journal) as fold:
        assert (
            cases_named(fold, "emails/0/0")[0].shares["encoder"] == model.shares(OFFER)["encoder"]
        )


def test_a_worker_that_cannot_encode_agrees_and_a_rollback_is_exact(trained, tmp_path, monkeypatch):
    live, clean = trained(silence=120), trained(silence=120)
    for one in live, clean:
        emails = [Email(str(n), mail) for n, (mail, _) in enumerate(lessons()[100:])]
        one.engine.score(emails)
        one.engine.label([Feedback(lessons()[100][1], "0")])
    before = live.engine.filter.ensemble.scorer.lessons.sum()
    break_encoder(monkeypatch)
    live.engine.label([Feedback(not lessons()[100 + n][1], str(n), automatic=True) for n in (1, 2)])
    for one in live, clean:
        wait(one, 300)
    assert clean.engine.filter.ensemble.scorer.lessons.sum() > before  # by silence
    other = Running(live.journal, tmp_path)
    try:
        assert other.engine.report().model_digest == live.report().model_digest
    finally:
        other.crash()
    assert live.report().model_digest != clean.report().model_digest
    roll_back(live, 5, True, "auto")
    assert live.report().model_digest == clean.report().model_digest
    live.engine.snapshot()
    lose_the_disk(live)
    assert live.report().model_digest == clean.report().model_digest


def test_it_can_be_turned_on_for_a_trained_service_and_off_again(site):
    one, never = (teach(site(), lessons()[:50]) for _ in range(2))
    for chosen, taught, differs in (
        (encoder().id, [], 0),
        (encoder().id, lessons()[50:], 1),
        (None, [], 0),
    ):
        change_settings(one.journal, {"encoder": chosen})
        for each in one, never:
            teach(each, taught).engine.sync()
        assert (serve(one).served.score != serve(never).served.score) == differs


@pytest.mark.parametrize("reason", NONE)
def test_mail_that_gets_no_vector_is_counted_and_scored_as_without_an_encoder(
    trained, reason, tmp_path, monkeypatch, caplog
):
    known = SentenceEncoder(folder_of_encoder(tmp_path / "encoder")).id
    if reason == "missing":
        shutil.rmtree(tmp_path / "encoder")
    one, never = trained(encoder=known), trained(encoder=None)
    if reason == "failed":
        break_encoder(monkeypatch)
    elif reason == "late":
        monkeypatch.setattr(output, "MAIL_SECONDS", 0)
    served = one.emails([(None, OFFER)] * 2)
    assert [each.score for each in served] == [serve(never).served.score] * 2
    assert one.report().unencoded == NONE | {reason: 2}
    assert caplog.text.count("without the encoder") == (reason != "late")
    assert "secret" not in caplog.text


def test_an_encoder_that_was_missing_is_found_later(trained, tmp_path, monkeypatch):
    known = SentenceEncoder(folder_of_encoder(tmp_path / "encoder")).id
    (tmp_path / "encoder").rename(tmp_path / "away")
    serve(one := trained(encoder=known))
    (tmp_path / "away").rename(tmp_path / "encoder")
    monkeypatch.setattr(encoding, "RETRY_SECONDS", 0)
    serve(one)
    assert one.report().unencoded == NONE | {"missing": 1}


@pytest.fixture
def stuck(monkeypatch):
    """The encoder hangs on the next mail. Gives the events that it has begun, and may go on."""
    begun, may_end, run = Event(), Event(), _Network.vector

    def hang(*arguments):
        begun.set()
        may_end.wait()
        return run(*arguments)

    lessons()
    monkeypatch.setattr(_Network, "vector", hang)
    yield begun, may_end
    may_end.set()


def test_a_mail_servers_verdict_does_not_wait_for_an_encoder_that_hangs(trained, stuck):
    one, never = trained(), trained(encoder=None)
    scores = {Gateway(one.engine, Health()).check(OFFER).score for _ in range(3)}
    one.engine.sync()
    assert scores == {serve(never).served.score}
    assert one.report().unencoded == NONE | {"late": 3}
    assert encoding.VERDICT_SECONDS < 0.05


@pytest.mark.parametrize("protocol", ["milter", "CHECK", "PROCESS"])
def test_one_mails_encoding_stalls_no_other_connection(trained, stuck, monkeypatch, protocol):
    monkeypatch.setattr(encoding, "VERDICT_SECONDS", 600)
    monkeypatch.setattr(encoding, "MOST_WAITING", 1)
    gateway, (begun, may_end) = Gateway((one := trained()).engine, Health()), stuck
    if protocol == "milter":
        handle, request = Milter(gateway).handle, [offer(), *mail_packets([], b"Cheap watches")]
    else:
        handle, request = Spamd(gateway).handle, [f"{protocol} SPAMC/1.5\r\n\r\n".encode() + OFFER]
    with listening(handle) as server, ThreadPoolExecutor(1) as client:
        try:
            first = client.submit(server.exchange, *request)
            assert begun.wait(60)
            assert b"Spam" in server.exchange(*request) and not first.done()
        finally:
            may_end.set()
        assert b"Spam" in first.result()
    one.engine.sync()
    assert one.report().unencoded == NONE | {"late": 1}


def test_nor_does_it_over_http(trained, stuck, monkeypatch):
    monkeypatch.setattr(encoding, "VERDICT_SECONDS", 600)
    gateway, (begun, may_end) = Gateway(trained().engine, Health()), stuck

    async def ask():
        async with TestClient(TestServer(Api(gateway, None).app)) as client:
            first = asyncio.ensure_future(client.post("/v1/score", data=OFFER))
            await asyncio.to_thread(begun.wait)
            assert (await client.get("/v1/status")).ok and not first.done()
            may_end.set()
            assert (await first).ok

    asyncio.run(ask())


def test_forget_erases_a_vector_with_its_text(trained):
    one, other = trained(), b"Subject: Lunch\n\nAt noon, by the river?"
    serve(one, OFFER, "sales"), serve(one, other, "support")
    vectors = [one.engine.filter.read(raw).excerpt.sections.vector for raw in (OFFER, other)]
    for stored in [True, True], [False, True]:
        one.engine.checkpoint()
        text = text_on_disk(one.running.path.glob("state.sqlite*"))
        assert [vector in text for vector in vectors] == stored
        one.append([Forget("sales")])


def test_an_export_brings_its_encoder_to_another_service(trained, site):
    one, new = trained(), site()
    import_model(new.journal, export_from_journal(one.journal).model)
    new.engine.sync()
    assert new.report().settings.encoder == encoder().id
    assert serve(new).served.score == serve(one).served.score
