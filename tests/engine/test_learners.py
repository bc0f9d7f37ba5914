"""A learner as an engine's live model: restarts, other workers, rollbacks and failures."""

import json
import logging
import os
import random
import signal
from contextlib import ExitStack, closing
from copy import deepcopy
from multiprocessing import active_children

import pytest
from river import linear_model

from streamlearn import MailFeatures, SpamFilter
from streamlearn.admin.backup import export_from_journal, import_model
from streamlearn.admin.inspection import cases_named, current_fold
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine.engine import Engine
from streamlearn.engine.live_model import Models, own_models, remove_dropped_models
from streamlearn.engine.records import Feedback, read_email
from streamlearn.engine.state_folder import state_folder
from streamlearn.engine.verdicts import verdict_json
from streamlearn.experts import Hedge
from streamlearn.journal.entries import Rule, RuleChange
from streamlearn.journal.settings import Settings, SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.linear import Winnow
from streamlearn.models.pickles import Pickles, Unusable
from tests.support.traffic import generated

MAILS = generated(120)
OWN = """
import time
from river import compose, linear_model
from streamlearn import MailFeatures

def check(x):
    if x["subject"] == "Stall":
        time.sleep(1000)
    if x["subject"] == "Raise":
        raise KeyError("Confidential")
    return x

checked = compose.FuncTransformer(lambda x: check(x))
model = checked | MailFeatures() | linear_model.LogisticRegression()
"""


class Workers:
    """Engines on one journal, whose clock ticks a second with each batch."""

    def __init__(self, stack, path):
        self.now, self.path, self._stack = 1000.0, path, stack
        journal = SqliteJournal(path / "journal.sqlite", lambda: self.now)
        self.journal = stack.enter_context(closing(journal))

    def start(self, name="a", models=None, **settings):
        """The engine, and the function that ends it with nothing saved."""
        held = self._stack.enter_context(ExitStack())
        engine = Engine(self.journal, held.enter_context(state_folder(self.path / name)), models)
        engine.start(SettingsChange(settings))
        return engine, held.close

    def play(self, engine, examples, flip=False):
        self.now += 1
        verdicts = engine.score([read_email(one.mail) for one in examples])
        labels = [
            (one.label != flip, v.delivery) for one, v in zip(examples, verdicts, strict=True)
        ]
        engine.label([Feedback(label, delivery=delivery) for label, delivery in labels])
        self.now += 1

    def roll_back(self, engine, before):
        with rebuilt(self.journal, RollbackRequest(before)) as rebuild:
            rebuild.publish()
        engine.sync()


@pytest.fixture
def workers(tmp_path):
    with ExitStack() as stack:
        yield Workers(stack, tmp_path)


def scores(engine):
    return [one.score for one in engine.score_only([read_email(m.mail) for m in MAILS[-5:]]).served]


def scores_in_river(model, examples):
    for example in examples:
        model.learn_one(example.mail, example.label)
    return [model.predict_proba_one(example.mail)[True] for example in MAILS[-5:]]


def test_a_named_learner_has_every_guarantee(workers, tmp_path):
    engine, crash = workers.start()
    workers.play(engine, MAILS[:30])
    engine.start(SettingsChange({"learner": "winnow"}))  # it is taught those thirty
    workers.play(engine, MAILS[30:60])
    engine.checkpoint()
    workers.play(engine, MAILS[60:80])
    expected, report = scores_in_river(MailFeatures() | Winnow(), MAILS[:80]), engine.report()
    assert (scores(engine), report.learner.labels) == (expected, 80)
    crash()
    engine, other = workers.start()[0], workers.start("b")[0]
    for one in engine, other:
        assert (scores(one), one.report().learner) == (expected, report.learner)
        assert one.report().model_digest == report.model_digest

    poisoned_at = workers.now
    workers.play(engine, MAILS[80:110], flip=True)
    assert scores(engine) != expected
    workers.roll_back(engine, poisoned_at)
    assert (engine.report().model_digest, scores(engine)) == (report.model_digest, expected)

    export_from_journal(workers.journal).save(tmp_path / "model")
    engine.start(SettingsChange({"learner": "builtin"}))
    assert engine.report().learner is None
    import_model(workers.journal, SpamFilter.load(tmp_path / "model"))
    engine.sync()
    assert (scores(engine), engine.report().learner) == (expected, report.learner)
    import_model(workers.journal, SpamFilter())
    engine.sync()
    assert engine.report().learner.name == "winnow"


def test_named_shadows_have_every_guarantee_too(workers, tmp_path):
    def state(engine):
        return engine.report().model_digest, engine.filter.added_figures

    roles = {"winnow": "shadow", "hedge": "expert"}
    engine, crash = workers.start()
    workers.play(engine, MAILS[:30])
    engine.start(SettingsChange(roles=roles, named=list(roles)))  # they are taught those thirty
    workers.play(engine, MAILS[30:60])
    engine.snapshot()
    workers.play(engine, MAILS[60:80])
    expected = state(engine)
    assert [(one.labels, one.measured <= one.bound) for one in expected[1].values()] == [
        (80, True)
    ] * 2
    crash()
    engine, other = workers.start()[0], workers.start("b")[0]
    assert state(engine) == state(other) == expected

    poisoned_at = workers.now
    workers.play(engine, MAILS[80:110], flip=True)
    assert state(engine)[1]["winnow"].labels == 110
    workers.roll_back(engine, poisoned_at)
    assert state(engine) == expected

    export_from_journal(workers.journal).save(tmp_path / "model")
    engine.start(SettingsChange(roles=dict.fromkeys(roles)))
    assert state(engine)[1] == {}
    import_model(workers.journal, SpamFilter.load(tmp_path / "model"))
    engine.sync()
    assert (state(engine), engine.ledger.settings.experts) == (expected, ("hedge",))
    engine.start(SettingsChange({"learner": "winnow"}, {"winnow": "shadow"}, named=["winnow"]))
    assert (engine.report().learner, engine.filter.shadow_names) == (expected[1]["winnow"], ())
    assert scores(engine) == scores_in_river(MailFeatures() | Winnow(), MAILS[:80])


def test_an_own_shadow_skips_a_record_that_it_fails_on_and_goes_on_after_a_restart(
    workers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    with own_models({"mine": "own:model"}, tmp_path / "a") as models:
        engine, crash = workers.start(models=models)
        engine.start(SettingsChange(roles={"mine": "shadow"}))
        workers.play(engine, MAILS[:20])
        before = engine.report().voters["mine"].mistakes
        [odd] = engine.score([read_email(b"Subject: Raise\n\n")])
        engine.label([Feedback(True, delivery=odd.delivery)])
        assert json.loads(verdict_json(*odd))["votes"].keys() == {"combined"}
        assert engine.report().voters["mine"].mistakes == before
        engine.checkpoint()
        for file_is_lost in False, True:
            crash()
            if file_is_lost:
                (tmp_path / "a" / "added-mine.pickle").unlink()
            engine, crash = workers.start(models=models)
            figures = engine.report().voters["mine"].figures
            assert (figures.labels, figures.failure, figures.errors > 0) == (20, None, True)
        engine.checkpoint()
        [promote] = [
            one for one in engine.report().regrets.against["labelled"] if "mine" in one.comparator
        ]
        assert promote.options == "--learner own:model"

    without, _ = workers.start("b")
    assert "set aside" in without.report().voters["mine"].figures.in_words()
    for kept in ("mine",), ():
        remove_dropped_models(tmp_path / "a", Settings(shadows=kept))
        assert (tmp_path / "a" / "added-mine.pickle").exists() == bool(kept)


def test_an_own_shadow_that_is_promoted_keeps_what_it_learned_from_mail_that_is_gone(
    workers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    with own_models({"mine": "own:model"}, tmp_path / "a") as models:
        engine, crash = workers.start(models=models, label_window=5)
        engine.start(SettingsChange(roles={"mine": "shadow"}))
        workers.play(engine, MAILS[:30])
        workers.now += 10
        workers.play(engine, MAILS[30:40])
        engine.checkpoint()
        workers.play(engine, MAILS[40:45])
        assert engine.report().stored_emails == 15
        expected = engine.report().voters["mine"].figures
        crash()
    with own_models({"learner": "own:model"}, tmp_path / "a") as models:
        for _ in "promoted", "and restarted":
            engine, crash = workers.start(models=models, learner="own:model")
            assert (engine.report().learner, expected.labels) == (expected, 45)
            remove_dropped_models(tmp_path / "a", Settings(learner="own:model"))
            crash()


def test_a_shadow_is_charged_what_it_served_though_the_learner_has_changed_since(workers):
    engine, _ = workers.start()
    engine.start(SettingsChange(roles={"winnow": "shadow"}, named=["winnow"]))
    verdicts = engine.score([read_email(one.mail) for one in MAILS[:40]])
    engine.sync()
    engine.start(SettingsChange({"learner": "perceptron"}))
    for flip in True, False:
        for one, verdict in zip(MAILS[:40], verdicts, strict=True):
            engine.label([Feedback(one.label != flip, delivery=verdict.delivery)])
        winnow = engine.report().voters["winnow"]
        assert winnow.figures.mistakes == winnow.mistakes > 0


def test_an_own_learner_survives_restarts_and_the_built_in_filter_covers_for_it(
    workers, tmp_path, monkeypatch, caplog
):
    def expected(count):
        return scores_in_river(MailFeatures() | linear_model.LogisticRegression(), MAILS[:count])

    caplog.set_level(logging.INFO)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    checkpoint = tmp_path / "a" / "learner.pickle"
    with own_models({"learner": "own:model"}, checkpoint.parent) as models:
        process = models.own["learner"]
        engine, crash = workers.start(models=models, learner="own:model")
        workers.play(engine, MAILS[:20])
        engine.checkpoint()
        older = checkpoint.read_bytes()
        workers.play(engine, MAILS[20:30])
        engine.checkpoint()
        workers.play(engine, MAILS[30:40])
        figures = engine.report().learner
        process.save()  # it is now ahead of the fold's own checkpoint
        assert (scores(engine), figures.labels) == (expected(40), 40)
        assert checkpoint.stat().st_mode & 0o077 == 0

        for content, said in [
            (checkpoint.read_bytes(), "its checkpoint, and 0 later labels"),
            (older, "its checkpoint, and 10 later labels"),
            (older[:-9], "rebuilt from 30 stored labels, since its checkpoint is damaged"),
        ]:
            crash()
            checkpoint.write_bytes(content)
            engine, crash = workers.start(models=models)
            assert said in caplog.text
            assert (scores(engine), engine.report().learner) == (expected(40), figures)

        poisoned_at = workers.now
        workers.play(engine, MAILS[40:60], flip=True)
        engine.checkpoint()
        workers.roll_back(engine, poisoned_at)
        assert "rebuilt from 40 stored labels, since its checkpoint is from before" in caplog.text
        assert scores(engine) == expected(40)

        without, _ = workers.start("b")
        exported = export_from_journal(workers.journal)
        builtin = scores_in_river(SpamFilter(), MAILS[:40])
        assert scores(without) == scores_in_river(exported.model, []) == builtin
        assert without.report().learner.failure
        assert exported.left_out == "own:model"
        with current_fold(workers.journal) as fold:
            [case] = cases_named(fold, read_email(MAILS[0].mail).id)
        assert case.stands_in_for == "own:model"

        engine.score([read_email(b"Subject: Raise\n\n")])
        assert (scores(engine), engine.report().learner.errors) == (expected(40), 1)
        engine.score([read_email(b"Subject: Stall\n\n")])
        assert (scores(engine), engine.report().learner.failure) == (builtin, "TimeoutError")
        assert "Confidential" not in caplog.text


@pytest.mark.parametrize(
    ("number", "failure"),
    [(signal.SIGKILL, "loss of its process"), (signal.SIGSTOP, "TimeoutError")],
    ids=["killed", "frozen"],
)
def test_mail_goes_on_if_an_own_model_s_process_stops_while_it_is_idle(
    workers, tmp_path, monkeypatch, number, failure
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    others = set(active_children())
    with own_models({"learner": "own:model"}, tmp_path / "a") as models:
        engine, _ = workers.start(models=models, learner="own:model")
        workers.play(engine, MAILS[:10])
        assert engine.report().learner.labels == 10
        [process] = set(active_children()) - others
        os.kill(process.pid, number)
        assert scores(engine) == scores_in_river(SpamFilter(), MAILS[:10])
        assert (engine.report().learner.failure, process.is_alive()) == (failure, False)


def test_a_checkpoint_is_read_only_if_it_is_private_and_its_module_unchanged(tmp_path, monkeypatch):
    def new():
        return Hedge([lambda x, limit=limit: x["age"] < limit for limit in (3, 30)])

    source, file = tmp_path / "own.py", tmp_path / "learner.pickle"
    source.write_text("one")
    monkeypatch.setattr(random, "__file__", str(source))
    learner = new()
    writer = Pickles("random:model", learner)
    learner.learn_one({"age": 9}, True)
    writer.write(file, learner, "history", 7)
    restored, offset = Pickles("random:model", new()).read(file, "history")
    assert offset == 7
    assert restored.predict_proba_one({"age": 9}) == learner.predict_proba_one({"age": 9})

    file.chmod(0o620)
    with pytest.raises(Unusable, match="another user"):
        writer.read(file, "history")
    writer.write(file, learner, "history", 8)
    assert writer.read(file, "history")[1] == 8
    source.write_text("two")
    with pytest.raises(Unusable, match="has changed"):
        Pickles("random:model", new()).read(file, "history")


class Oracle:
    def predict(self, excerpts):
        return [float(b"btrue" in excerpt.sections.features) for excerpt in excerpts]

    def teach(self, excerpt, y):
        pass


def test_a_shadow_keeps_its_record_through_a_restart_and_has_its_say_once_promoted(workers):
    def play(engine, first):
        """Each mail has a feature of a new name, which the built-in filter cannot learn."""
        truths = [number % 3 == 0 for number in range(first, first + 60)]
        records = [{"features": {f"f{first + at}": y}} for at, y in enumerate(truths)]
        verdicts = engine.score([read_email(json.dumps(record).encode()) for record in records])
        pairs = list(zip(verdicts, truths, strict=True))
        engine.label([Feedback(y, delivery=verdict.delivery) for verdict, y in pairs])
        return sum(y and verdict.served.verdict == "spam" for verdict, y in pairs)

    models = Models(own={"oracle": Oracle()})
    engine, crash = workers.start(models=models)
    engine.start(SettingsChange(roles={"oracle": "shadow"}))
    assert [play(engine, 60 * batch) for batch in range(4)] == [0] * 4
    engine.checkpoint()
    crash()
    engine, _ = workers.start(models=models)
    assert engine.report().voters["oracle"].say > 0.93
    engine.start(SettingsChange({"caution": False}, {"oracle": "expert"}))
    assert play(engine, 240) == 20

    workers.journal.append([RuleChange("example.net", Rule("deny"))])
    engine.sync()
    before = deepcopy(engine.ledger.standings.trust)
    [denied] = engine.score([read_email(b"From: shop@example.net\n\n")])
    engine.label([Feedback(True, delivery=denied.delivery)])
    assert (denied.served.reason, engine.ledger.standings.trust) == ("deny example.net", before)
