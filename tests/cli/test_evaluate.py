import json
import os
from pathlib import Path

import pytest
from sklearn import metrics

from streamlearn.cli import progress
from tests.support.recount import recount_regrets


def json_lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--delay 20 --random-delay --labelled 0.6 --wrong 0.1 --seed 2",
        "--only-mistakes --spam-threshold 0.3 --ham-threshold 0.1",
    ],
)
def test_the_figures_equal_a_recount_from_the_scores(command, stored, options):
    done = command("evaluate", "index", "--json", "--scores", "scores", *options.split())
    figures, lines = json.loads(done.out), json_lines("scores")
    assert [line["id"].strip("<>") for line in lines] == [example.name for example in stored]
    truth = [example.label for example in stored]
    scores = [line["score"] for line in lines]

    def mistakes(says_spam):
        _, lost, missed, _ = metrics.confusion_matrix(truth, says_spam).ravel()
        return {"ham_lost": lost, "spam_missed": missed}

    assert figures["mistakes"] == mistakes([line["verdict"] == "spam" for line in lines])
    own = sum(mistakes([score > 0.5 for score in scores]).values())
    assert figures["score_mistakes"] == own
    roca = metrics.roc_auc_score(truth, scores)
    assert figures["one_minus_roca_percent"] == pytest.approx(100 * (1 - roca))
    assert figures["log_loss"] == pytest.approx(metrics.log_loss(truth, scores))
    experts = {name: mistakes([one["votes"][name] for one in lines]) for name in lines[0]["votes"]}
    against = recount_regrets(list(zip(lines, truth, strict=True)))
    assert against.items() <= figures["regret_against"].items()
    assert figures["regret"] == max(figures["regret_against"].values())
    for name, counts in experts.items():
        counts |= {"mistakes": sum(counts.values())}
        assert counts.items() <= figures["experts"][name].items()
    unsure_spam = sum(y and one["verdict"] == "unsure" for y, one in zip(truth, lines, strict=True))
    assert figures["verdicts"]["spam"]["unsure"] == unsure_spam


def test_real_mail_is_filtered_as_well_as_by_rivers_pipeline(command, corpus):
    figures = json.loads(command("evaluate", corpus("spamassassin") / "index", "--json").out)
    assert (figures["mails"], figures["spam"]) == (6046, 1896)
    assert figures["one_minus_roca_percent"] <= 0.15
    assert figures["score_mistakes"] <= 70


def test_the_text_shows_the_figures_and_says_what_they_are_against(command, stored):
    arguments = "evaluate", "--spam", "spam", "--ham", "ham", "--labelled", 0.5
    arguments += "--shadow", "winnow"
    text, figures = command(*arguments).out, json.loads(command(*arguments, "--json").out)
    words = " ".join(text.split())
    assert f"Spam missed {figures['mistakes']['spam_missed']} " in words
    assert f"(1-ROCA)% {figures['one_minus_roca_percent']:.4f} " in words
    assert all(f"{name} {own['mistakes']} " in words for name, own in figures["experts"].items())
    assert "against the true labels of all mails" in words


def test_one_class_has_no_roc(command, stored):
    figures = json.loads(command("evaluate", "--spam", "spam", "--json").out)
    assert figures["one_minus_roca_percent"] is None
    assert figures["untrained"] == figures["mistakes"]["spam_missed"] == figures["mails"]


def test_progress_goes_to_standard_error(command, stored, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    done = command("evaluate", "index", "--json")
    assert "Evaluating: 256 of 300 mails" in done.err
    assert json.loads(done.out)["mails"] == 300


def test_a_flag_beats_a_variable_and_that_the_file(command, stored, monkeypatch):
    Path("settings.toml").write_text("delay = 1\nseed = 1\n[evaluate]\nwrong = 0.25\njson = true")
    monkeypatch.setenv("STREAMLEARN_DELAY", "2")
    monkeypatch.setenv("STREAMLEARN_SEED", "2")
    done = command("evaluate", "index", "--config", "settings.toml", "--seed", 3)
    assert {"wrong": 0.25, "delay": 2, "seed": 3}.items() <= json.loads(done.out)["regime"].items()


@pytest.mark.parametrize("flag", ["--scores", "--report"])
@pytest.mark.parametrize("name", ["index", "link"])
def test_an_output_never_replaces_an_input(command, stored, flag, name):
    Path("link").symlink_to(next(Path("spam").iterdir()))
    before = Path(name).read_bytes()
    assert command("evaluate", "index", flag, name).refused(f"{name} exists and is not")
    assert Path(name).read_bytes() == before


def test_an_output_replaces_only_its_own_kind_and_only_after_success(command, stored):
    def written():
        return Path("scores").read_bytes(), Path("page").read_bytes()

    outputs = "--scores", "scores", "--report", "page"
    assert command("evaluate", "--ham", "ham", *outputs).code == 0
    first = written()
    assert command("evaluate", "index", *outputs).code == 0
    second = written()
    assert first[0] != second[0] and first[1] != second[1]
    assert command("evaluate", "index", "--scores", "page").refused("not a file of scores")
    assert command("evaluate", "index", "--report", "scores").refused("not a report")
    with Path("index").open("a") as index:
        index.write("spam spam/missing.eml\n")
    assert command("evaluate", "index", "--delay", 5, *outputs).refused("missing.eml")
    assert written() == second
    assert {path.name for path in Path().iterdir()} == {"ham", "spam", "index", "scores", "page"}


def test_an_output_among_the_mail_is_not_read_as_mail(command, stored):
    done = command("evaluate", "--ham", "ham", "--scores", "ham/scores", "--json")
    assert json.loads(done.out)["mails"] == sum(not example.label for example in stored)


def test_a_file_name_that_is_not_utf8_reaches_the_scores_and_the_report(command):
    name = os.fsdecode(b"caf\xe9<b>.eml")
    Path(name).write_text("Subject: hello\n\ntext")
    assert command("evaluate", "--ham", name, "--scores", "scores", "--report", "page").code == 0
    assert json_lines("scores")[0]["delivery"] == r"caf\udce9<b>.eml"
    assert r"<h1>caf\udce9&lt;b&gt;.eml</h1>" in Path("page").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no mail given"),
        ("index --scores out --report ./out", "both name"),
        ("index --report absent/page.html", "cannot write absent/page.html"),
        ("index --labelled 10", "--labelled"),
        ("index --wrong nan", "share wrong"),
        ("index --spam-threshold 0.2 --ham-threshold 0.8", "threshold"),
    ],
)
def test_a_wrong_call_gets_one_line(command, stored, arguments, cause):
    assert command("evaluate", *arguments.split()).refused(cause)


def test_the_cost_of_lost_ham_picks_the_leader(command, stored):
    def leader(cost):
        arguments = "evaluate", "index", "--delay", 30, "--spam-threshold", 1, "--ham-cost", cost
        figures = json.loads(command(*arguments, "--json").out)
        assert f"to {figures['leader']['comparator']}," in command(*arguments).out
        return float(figures["leader"]["comparator"].removeprefix("threshold "))

    assert leader(0.01) < leader(3)
    for cost in 0, "nan", "inf":
        assert command("evaluate", "index", "--ham-cost", cost).refused("--ham-cost")
