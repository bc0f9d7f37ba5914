"""--learner, --expert and --shadow on the commands that need no service."""

import json
import sys
from pathlib import Path

import pytest

from streamlearn import MailFeatures, SpamFilter
from streamlearn.cli.model_options import LEARNERS
from streamlearn.linear import Perceptron
from streamlearn.models.named import NAMED
from tests.support.docs import make_files

PAGE = Path(__file__).parents[2] / "docs/guide/4-python.md"


@pytest.fixture(autouse=True)
def imports_of_its_own(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("rules", None)


def test_the_option_offers_every_named_learner():
    assert ("builtin", *NAMED) == LEARNERS


def test_evaluate_gives_the_scores_of_river(command, stored, tmp_path):
    done = command("evaluate", "index", "--learner", "perceptron", "--scores", "scores.jsonl")
    assert "The live model was perceptron." in done.out
    alone = MailFeatures() | Perceptron()
    for line, example in zip((tmp_path / "scores.jsonl").open(), stored, strict=True):
        assert json.loads(line)["score"] == alone.predict_proba_one(example.mail)[True]
        alone.learn_one(example.mail, example.label)


def test_the_page_leads_from_rules_to_a_plot(command, tmp_path):
    make_files(PAGE, tmp_path)
    arguments = ("messages.jsonl", "--learner", "rules:winnow", "--delay", 100)
    added = ("--shadow", "twin=rules:winnow", "--expert", "prior=river.dummy:PriorClassifier")
    done = command("evaluate", *arguments, *added, "--report", "winnow.html", "--json")
    figures = json.loads(done.out)
    learner, experts = figures["learner"], figures["experts"]
    assert learner["bound"] == 47 + learner["stale"] >= learner["mistakes"] > learner["stale"] > 0
    assert learner["mistakes"] == experts["learner"]["mistakes"]
    assert (experts["twin"]["weight"], figures["set_aside"]) == (None, {})
    page = (tmp_path / "winnow.html").read_text()
    assert page.index("Plot: bound of learner") < page.index("Plot: mistakes")
    assert f"bound: {learner['bound']:,.1f}" in page


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        ("winow", "is not MODULE:ATTRIBUTE, or one of builtin"),
        ("absent:model", "No module named"),
        ("streamlearn:MailFeatures", "must be a River classifier"),
    ],
)
def test_a_bad_learner_is_refused(command, stored, learner, cause):
    done = command("evaluate", "index", "--learner", learner)
    assert (done.code != 0, done.out, cause in done.err) == (True, "", True)


def test_classify_and_train_use_the_learner_in_a_model_file(command, stored, tmp_path):
    SpamFilter(learner="perceptron").save(tmp_path / "file")
    assert command("train", "index", "--model", "file").code == 0
    alone = MailFeatures() | Perceptron()
    for example in stored:
        alone.learn_one(example.mail, example.label)
    done = command("classify", "--model", "file", "--json", stdin=stored[0].mail)
    assert json.loads(done.out)["score"] == alone.predict_proba_one(stored[0].mail)[True]
