import json
from pathlib import Path

import pytest

from streamlearn import SpamFilter

SPAM = (
    b"From: winners@mail1.prizes.example\nSubject: Claim your cash prize before midnight\n\n"
    b"Win a jackpot in one click. A small fee releases your cash prize.\n"
    b"Your free gift card is waiting. You have been chosen for a luxury cruise.\n"
)
HAM = (
    b"From: builds@mail1.ops.example\nSubject: The nightly build failed twice last night\n\n"
    b"Restarting the database replica cleared the alert. Logs of the scheduler show a timeout.\n"
)


@pytest.fixture
def model(command, stored):
    command("train", "index")
    return SpamFilter.load("streamlearn.model")


@pytest.mark.parametrize(
    ("mail", "options", "verdict", "code"),
    [(SPAM, [], "spam", 0), (HAM, ["-"], "ham", 1), (SPAM, ["--spam-threshold", 1], "unsure", 2)],
)
def test_the_exit_code_is_the_verdict(command, model, mail, options, verdict, code):
    score = model.predict_proba_one(mail)[True]
    assert command("classify", *options, stdin=mail) == (code, f"{verdict}\t{score:.6f}\t-\n", "")


def test_standard_input_is_one_mail_whatever_its_body_holds(command, model):
    start = b"From builds@ops.example Thu Jan  1 00:00:00 2026\n"
    assert command("classify", stdin=start + HAM + b"\n" + start + HAM).out.count("\n") == 1


def test_a_mailbox_gets_a_line_a_mail_and_mixed_verdicts_are_unsure(command, model):
    start = b"From someone@example.com Thu Jan  1 00:00:00 2026\n"
    Path("box").write_bytes(b"".join(start + mail + b"\n" for mail in (SPAM, HAM, SPAM)))
    done = command("classify", "box")
    lines = [line.split("\t")[::2] for line in done.out.splitlines()]
    assert (done.code, lines) == (2, [["spam", "box:1"], ["ham", "box:8"], ["spam", "box:14"]])


def test_json_has_the_models_own_scores_and_nothing_is_learned(command, model):
    before = Path("streamlearn.model").read_bytes()
    lines = command("classify", "ham", "spam", "--json").out.splitlines()
    assert len(lines) == 300
    for verdict in map(json.loads, lines):
        assert verdict["score"] == model.serve(Path(verdict["delivery"]).read_bytes()).served.score
    assert Path("streamlearn.model").read_bytes() == before


def test_explain_shows_the_words_that_weighed(command, model):
    assert "prize" in command("classify", "--explain", stdin=SPAM).out
    assert "prize" in command("classify", "--explain", "--json", stdin=SPAM).out


@pytest.mark.parametrize("options", ["", "--explain", "--json", "--explain --json"])
def test_mail_and_file_names_cannot_drive_the_terminal(command, model, options):
    hostile = "\x1b[2J\x9b31m\u202e\x07"
    name = f"a{hostile}\nspam\t1.0.eml"
    mail = f"Message-ID: <{hostile}>\nSubject: {hostile}prize\n\nprize{hostile} {hostile}"
    Path(name).write_text(mail)
    command("train", "--spam", name)
    out = command("classify", name, *options.split()).out
    assert out.replace("\t", "").replace("\n", "").isprintable()
    assert out.count("\t") <= 2 and "\nspam" not in out


def test_an_untrained_model_is_unsure_and_says_why(command, stored):
    command("train", "--spam", "spam")
    done = command("classify", stdin=SPAM)
    assert done.code == 2 and "no ham learned yet" in done.err


def test_an_error_is_never_taken_for_a_verdict(command, model):
    Path("empty").mkdir()
    Path("cut").write_bytes(Path("streamlearn.model").read_bytes()[:-1])
    assert command("classify").refused("standard input")
    assert command("classify", "empty").refused("no mail")
    assert command("classify", "absent.eml").refused("absent.eml")
    assert command("classify", "--model", "absent", stdin=HAM).refused("streamlearn train")
    assert command("classify", "--model", "cut", stdin=HAM).refused("damaged")
