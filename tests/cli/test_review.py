"""`streamlearn review` on a real terminal, on both journals."""

import json
import os

import pytest

from streamlearn.cli.review import PROMPT
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email
from streamlearn.journal.settings import SettingsChange
from tests.support.terminal import Terminal
from tests.support.traffic import generated

HOSTILE = {
    "sender": "\x1b]0;title\x07 <a@example.net>",
    "subject": "clear \x1b[2J \x9b2J \u202e \x7f \u2028 \ue000",
    "body": f"\x1b[31m red \r\n{PROMPT}" + "".join(f" word{n}" for n in range(500)) + " ending",
    "features": {"account_age": 3, "channel": "\x9b2J"},
}


def emails(*names):
    return [read_email(json.dumps({"id": name, "subject": name}).encode()) for name in names]


def test_drawn_and_then_unsure_mail_is_labelled_and_mail_stays_text(tmp_path, command):
    with embedded_engine(tmp_path) as engine:
        engine.score(emails("older", "labelled", "newer"))
        engine.sync()
        engine.start(SettingsChange({"audit": 1.0}))
        engine.score([read_email(json.dumps(HOSTILE).encode()), *emails("reported", "odd")])
        engine.label([Feedback(True, "labelled"), Feedback(True, "reported", user="ann")])

    with Terminal(os.environ, "review", "--state-dir", tmp_path) as terminal:

        def after(key):
            terminal.press(key)
            return terminal.screen(PROMPT)

        first = terminal.screen(PROMPT)
        assert "Features: account_age: 3, channel: " in first
        assert "1 of 5, drawn by lot" in first and "ending" not in first
        assert len(first.splitlines()) <= 24 and max(map(len, first.splitlines()[2:])) <= 80
        assert "ending" in after("m")
        assert "Subject: reported" in after("h")
        assert "1 of 5" in after("b")
        assert "Subject: reported" in after("s")
        assert "Subject: odd" in after("h")
        assert "4 of 5, unsure" in (unsure := after("c")) and "Subject: newer" in unsure
        assert "Subject: older" in after("h")
        terminal.press("\x03")
        code, last = terminal.finish()
        assert code == 0 and "Reviewed 4 of 5: 1 spam, 2 ham, 1 cannot tell." in last
        assert not terminal.is_raw
        text = terminal.shown.decode().replace("\x1b[1m", "").replace("\x1b[0m", "")
        assert text.replace("\r\n", "").isprintable()
        assert sum(line.startswith("[s]pam") for line in text.splitlines()) == 8

    with embedded_engine(tmp_path) as engine:
        report = engine.maintain()
    assert report.labelled == {"spam": 2, "ham": 2}  # the operator's word outranks ann's
    status = command("status", "--state-dir", tmp_path).out
    assert "100% of mail is drawn: 2 reviewed, 1 unclear, 0 waiting, 0 expired" in status
    assert "spam missed about 1 (95%: 1 to" in status
    assert command("review", "--state-dir", tmp_path).refused("needs a terminal")


@pytest.mark.parametrize(("unlabelled", "advised"), [(0, True), (5, False)])
def test_status_gives_no_advice_from_reports_of_mistakes(tmp_path, command, unlabelled, advised):
    with embedded_engine(tmp_path, SettingsChange({"spam_threshold": 1})) as engine:
        for number, example in enumerate(generated(20 + unlabelled)):
            [verdict] = engine.score([read_email(example.mail)])
            if number < 20:
                engine.label([Feedback(example.label, delivery=verdict.delivery)])
    with embedded_engine(tmp_path) as engine:
        engine.maintain()
    status = command("status", "--state-dir", tmp_path).out
    assert " to threshold 0." in status and "Held back    as unsure: " in status
    assert ("--caution off" in status) == advised != ("too little mail is labelled" in status)


def test_on_kafka_it_works_with_a_workers_folder_and_without(service):
    worker = service.worker("--audit", "1", "--ham-cost", "3").ready()
    service.send("emails", [(name, f"Subject: {name}\n\nText") for name in "ab"], partition=0)
    worker.counted(2)
    beside = service.environment | {"STREAMLEARN_STATE_DIR": str(worker.state_dir)}
    for done, (name, environment) in enumerate({"a": service.environment, "b": beside}.items(), 1):
        with Terminal(environment, "review", "--limit", 1) as terminal:
            assert f"Subject: {name}" in terminal.screen(PROMPT)
            terminal.press("s")
            assert terminal.finish()[0] == 0
        metrics = worker.wait_for(lambda m, n=done: m["audit_emails:reviewed"] == n, "the review")
        assert metrics["audit_mistakes:estimate:spam_missed"] == done
        assert metrics["labelled_emails:spam"] == done
    assert "at 3 for each lost ham" in service.command("status").stdout
