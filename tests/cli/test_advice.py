"""Following `evaluate`'s advice on the same mail lowers the cost by the regret."""

import json
from itertools import islice

import pytest
from click.testing import CliRunner

from streamlearn import SpamFilter
from streamlearn.cli.evaluate import evaluate
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.offline import run_offline
from streamlearn.filter.regret import MOVE, PROMOTE, STOP
from streamlearn.mailboxes import labelled

SETTINGS = {
    "the defaults": ({}, []),
    "a low threshold": (
        {"spam_threshold": 0.3, "ham_threshold": 0.3},
        ["--spam-threshold", "0.3", "--ham-threshold", "0.3"],
    ),
    "shadows": (
        {"shadows": ["winnow", "logistic"]},
        ["--shadow", "winnow", "--shadow", "logistic"],
    ),
    "a learner": ({"learner": "perceptron"}, ["--learner", "perceptron"]),
}


@pytest.fixture(scope="module")
def index(corpus, tmp_path_factory):
    """The start of a corpus that opens with spam, so that caution holds much of it back."""
    folder, file = corpus("spamassassin"), tmp_path_factory.mktemp("advice") / "index"
    rows = (line.split(" ", 1) for line in islice((folder / "index").open(), 700))
    file.write_text("".join(f"{label} {folder / path}" for label, path in rows))
    return file


def figures(index, *options):
    result = CliRunner().invoke(evaluate, [str(index), "--delay", "20", "--json", *options])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(("parameters", "options"), SETTINGS.values(), ids=SETTINGS)
def test_each_comparator_is_a_switch_that_saves_its_regret(index, parameters, options):
    history = run_offline(SpamFilter(**parameters), labelled(index), Regime(delay=20))
    cost, found = history.tally.cost(10), history.regrets()
    best_threshold = max((one for one in found if one.advice == MOVE), key=lambda one: one.regret)
    tried = [
        one for one in found if one.advice in (PROMOTE, STOP) or one.comparator == "threshold 0.1"
    ]
    assert len(tried) == 2 + len(history.model.ensemble.others)
    for one in best_threshold, *tried:
        followed = figures(index, *options, *one.options.split())
        assert cost - followed["cost"] == one.regret, one
        assert followed["mistakes"]["ham_lost"] == one.ham_lost


def test_what_caution_holds_back_is_charged_and_named(index):
    cautious, plain = figures(index), figures(index, "--caution", "off")
    by_limit = [
        kinds for why, kinds in cautious["held_back"].items() if why not in plain["held_back"]
    ]
    missed = cautious["mistakes"]["spam_missed"] - plain["mistakes"]["spam_missed"]
    assert sum(kinds["spam"] for kinds in by_limit) == missed
    held = cautious["held_back"]["probation not over yet"]
    assert cautious["regret"] >= cautious["cost"] - plain["cost"] > 100
    assert "probation not over yet" not in plain["held_back"]
    text = CliRunner().invoke(evaluate, [str(index), "--delay", "20"]).stdout
    assert f"{held['spam']} spam and {held['ham']} ham with probation not over yet" in text
    assert "--caution off" in text
