"""`--encoder` on each command, as a user goes from `evaluate` to a running service."""

import json
import shutil

import pytest

from streamlearn import SpamFilter
from streamlearn.mail.encoder import RECOMMENDED
from tests.support.encoder import encoder, folder_of_encoder
from tests.support.service import total
from tests.support.traffic import generated
from tests.support.web import Visitor, WebServer

ON = "--encoder", RECOMMENDED
OFFER = b"Subject: Offer\n\nCheap watches at half the price"


@pytest.fixture
def index(stored, tmp_path):
    lines = (tmp_path / "index").read_text().splitlines(keepends=True)
    (tmp_path / "index").write_text("".join(lines[:80]))
    return tmp_path / "index"


def test_evaluate_and_the_demo_use_it(command, index):
    losses = [
        json.loads(command("evaluate", index, "--json", *on).out)["log_loss"] for on in ((), ON)
    ]
    assert losses[0] != losses[1]
    figures = [command("demo", "--mails", 300, "--seconds", 0, *on) for on in ((), ON)]
    assert [one.code for one in figures] == [0, 0] and figures[0].out != figures[1].out


def test_a_model_file_keeps_its_encoder_until_it_is_told_otherwise(
    command, index, tmp_path, caplog
):
    def explained(*options):
        return command("classify", "--explain", *options, stdin=OFFER)

    command("train", index, "--encoder", folder_of_encoder(tmp_path / "encoder"))
    assert "= encoder " in explained().out
    assert "encoder" not in (off := explained("--encoder", "off").out)
    shutil.rmtree(tmp_path / "encoder")
    assert explained().out == off and "judged without the encoder" in caplog.text
    assert "= encoder " in explained(*ON).out
    command("train", index, "--encoder", "off")
    assert SpamFilter.load("streamlearn.model").encoder is None


@pytest.mark.parametrize("name", ["evaluate", "train"])
def test_an_encoder_that_cannot_be_had_is_refused(command, index, name):
    assert command(name, index, "--encoder", "no such").refused("neither a folder")


def test_a_server_is_trained_explains_and_remembers(command, index, tmp_path):
    server = WebServer(tmp_path)
    assert command("train", index, "--state-dir", server.state_dir, *ON).code == 0
    with server:
        server.ready()
        for _ in range(100):  # on a busy machine a vector may be late
            delivery = server.stored(raw=OFFER.decode())["delivery"]
            if "= encoder " in (why := server.command("why", delivery)):
                break
        assert f"score {server.api('explain', raw=OFFER.decode())['score']:.6f}" in why
        page = Visitor(server.web_port).get("mail", id=delivery).text
        assert why.split("= encoder ")[1].split(",")[0] in page and "What it means" in page
        assert server.metrics()["emails_unencoded_total:missing"] == 0
        assert server.stop() == 0
    assert f"Encoder      {encoder().id.source}" in server.command("status", check=False)


def test_train_remembers_it_though_no_server_has_reported_it(command, index, tmp_path):
    lines, state = index.read_text().splitlines(keepends=True), ("--state-dir", tmp_path / "state")
    for part, options in (lines[:40], ON), (lines[40:], ()):
        index.write_text("".join(part))
        assert command("train", index, *state, *options).code == 0
    command("export", file := tmp_path / "model", *state)
    assert SpamFilter.load(file).ensemble.scorer.lessons.sum() == 80


def test_workers_on_kafka_take_it_from_the_settings_and_agree(service, index):
    first, second = service.worker(*ON).ready(), service.worker().ready()
    service.command("train", index)
    service.send("emails", [(str(n).encode(), one.mail) for n, one in enumerate(generated(20))])
    for worker in first, second:
        worker.counted(20, 80)
    for worker in first, second:
        worker.wait_for(lambda now: now["model_digest"] == first.metrics()["model_digest"], "a tie")
    assert (
        total(first.metrics(), "emails_unencoded_total")
        == first.metrics()["emails_unencoded_total:late"]
    )
    service.command("export", file := service.folder / "model")
    assert SpamFilter.load(file).ensemble.scorer.lessons.sum() == 80
