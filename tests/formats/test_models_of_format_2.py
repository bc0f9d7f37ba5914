"""An embedded state folder that 0.2.0 wrote, with every kind of model beside the built-in one.

Its learner is `hedge`, and it has an expert and a shadow of the operator's own, 60 labelled mails
and a reviewed audit. Beside it are what 0.2.0 served and reported, and the pickle of a learner.
"""

import io
import json
import tarfile
from pathlib import Path

import msgspec
import pytest

from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback
from streamlearn.journal.entries import Review
from streamlearn.mail import read_mail
from streamlearn.models import pickles

VOTERS = "learner", "combined", "expert", "shadow"


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("service-2-models.tar.xz")) as files:
        for file in files:
            (tmp_path / file.name).write_bytes(files.extractfile(file).read())
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture(params=["folder", "snapshot"])
def engine(request, old, tmp_path):
    if request.param == "snapshot":
        (tmp_path / "state.sqlite").unlink()
    with embedded_engine(tmp_path, clock=lambda: old["now"]) as upgraded:
        yield upgraded


def test_the_counts_of_every_model_are_kept(old, engine):
    def kept(report):
        voters = [report["voters"][name][one] for name in VOTERS for one in ("mistakes", "say")]
        learner = [report["learner"][one] for one in ("mistakes", "regret", "bound", "labels")]
        audit = [report["regrets"]["audit"][one] for one in ("mails", "ham_lost", "spam_missed")]
        return voters, learner, audit, report["mistakes"], report["score_mistakes"]

    assert kept(json.loads(msgspec.json.encode(engine.report()))) == kept(old["report"])


def test_a_correction_is_counted_against_what_the_old_release_served(old, engine):
    mails = old["mails"]
    engine.label([Feedback(not mail["label"], delivery=mail["delivery"]) for mail in mails])
    report = engine.report()
    for name in VOTERS:
        wrong = sum(mail["votes"][name] == mail["label"] for mail in mails)
        assert report.voters[name].mistakes == wrong
    expected = sum(abs(mail["chance"] - (not mail["label"])) for mail in mails)
    assert report.learner.mistakes == pytest.approx(expected)


def test_a_changed_review_leaves_the_audit_no_regret_from_before(old, engine):
    engine.journal.append([Review(block, slot, not was) for block, slot, was in old["reviews"]])
    engine.sync()
    regrets = engine.report().regrets
    assert regrets.audit.mails["reviewed"] == len(old["reviews"])
    assert {one.regret for one in regrets.against["drawn"]} == {0}


def test_the_pickle_of_an_own_learner_goes_on(old, tmp_path):
    pickled = io.BytesIO((tmp_path / "learner.pickled").read_bytes())
    learner, excerpt = (
        pickles._Unpickler(pickled, []).load(),
        read_mail(b"Subject: prize\n\n").excerpt,
    )
    assert msgspec.to_builtins(learner.figures()) == pytest.approx(old["own"]["figures"])
    [served] = learner.score([excerpt])
    assert served[0] == pytest.approx(old["own"]["score"])
    learner.learn_served(excerpt, True, None, served)
    assert (learner.figures().labels, learner.failure) == (61, None)
