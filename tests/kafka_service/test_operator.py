"""What someone on call does: label, look, try a model, roll back, export."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamlearn import SpamFilter
from streamlearn.admin.rollback import RollbackRequest
from streamlearn.journal.entries import Label
from tests.support.broker import wait_until
from tests.support.service import total
from tests.support.traffic import email_records, generated, label_record, label_records

pytestmark = pytest.mark.long

RULES = Path(__file__).parents[2] / "deploy" / "prometheus" / "alerts.yml"
ADDED = """
import time
from river import base, feature_extraction, naive_bayes

words = feature_extraction.BagOfWords(on="body") | naive_bayes.MultinomialNB()

class Raises(base.Classifier):
    def learn_one(self, x, y): pass
    def predict_proba_one(self, x): raise ValueError("Confidential")

class Stalls(Raises):
    def predict_proba_one(self, x): time.sleep(1000)
"""


def now():
    return datetime.now(UTC).isoformat()


def test_label_finds_a_piped_mail_and_status_tells_what_came_of_it(service):
    assert "no service named" in service.command("status", check=False).stderr
    worker = service.worker()
    spam, ham = "Message-ID: <s@example.com>\n\nWatches\n", "Message-ID: <h@example.com>\n\nMinutes"
    service.send("emails", [(None, spam), (None, ham)], partition=0)
    worker.counted(2)
    worker.ready()
    wait_until(lambda: "not yet" in service.command("status").stdout, "a tick")

    saved = "From sender@example.com Sat Jan  2 07:00:00 2027\r\n" + spam.replace("\n", "\r\n")
    assert service.command("label", "SPAM", "--wait", stdin=saved).stdout.startswith("joined: ")
    service.command("label", "ham", "--delivery", f"{service.topics['emails']}/0/1")
    assert worker.counted(2, 2)["labels_total:joined"] == 2
    wait_until(lambda: "2 joined" in service.command("status").stdout, "a tick")
    assert json.loads(service.command("status", "--json").stdout)["workers"] == 1

    assert worker.stop() == 0
    service.send("emails", [(None, spam)] * 3)
    done = service.command("status", "--json", check=False)
    status = json.loads(done.stdout)
    assert done.returncode == 1
    assert (status["workers"], status["lag"]) == (0, {"emails": 3, "feedback": 0})
    assert status["report"]["mistakes"] == {"ham_lost": 0, "spam_missed": 1}
    assert status["snapshots"]


def test_a_shadow_is_measured_then_promoted_and_bad_models_never_stop_the_mail(service):
    (service.folder / "added.py").write_text(ADDED)
    examples = generated(900)
    worker = service.worker()
    service.send("emails", email_records(examples[:500]))
    service.send("feedback", label_records(examples[:500]))
    worker.counted(500, 500)
    assert worker.stop() == 0
    service.command("export", "model")
    own = SpamFilter.load(service.folder / "model")

    worker.options = ("--shadow", "words=added:words")
    worker.options += ("--expert", "raises=added:Raises", "--expert", "stalls=added:Stalls")
    worker.start().ready()
    service.send("emails", email_records(examples[500:700]))
    worker.counted(700)
    scores = {verdict["id"]: verdict["score"] for verdict in service.verdicts()}
    assert all(scores[e.name] == own.predict_proba_one(e.mail)[True] for e in examples[500:700])
    service.send("feedback", label_records(examples[500:700]))
    metrics = worker.counted(700, 700)
    assert [metrics[f"set_aside:{name}"] for name in ("words", "raises", "stalls")] == [0, 0, 1]
    assert metrics["learner_errors:raises"] >= 200
    assert metrics["expert_mistakes:raises"] == metrics["expert_mistakes:stalls"] == 0
    said = "mails and labels after an error", "set aside (TimeoutError)"
    wait_until(lambda: all(map(service.command("status").stdout.count, said)), "a tick")
    assert metrics["shadow_mistakes:words"] < 40  # of 200: it has learned from the stored labels
    assert "expert_weight:words" not in metrics
    assert "Confidential" not in worker.log
    assert worker.stop() == 0

    worker.options = ("--expert", "words=added:words", "--drop-model", "stalls")
    promoted = worker.start().counted(700, 700)
    assert promoted["expert_weight:words"] > 0
    assert promoted["model_digest"] == metrics["model_digest"]


def test_rolling_back_poison_gives_the_scores_of_a_service_that_never_saw_it(service, prometheus):
    examples, unpoisoned = generated(4200), SpamFilter()
    workers = [service.worker("--snapshot-interval", "5s") for _ in range(2)]
    mails = labels = 0

    def play(some, flip=False, source="user"):
        nonlocal mails, labels
        service.send("emails", email_records(some))
        workers[0].counted(mails := mails + len(some))
        records = [label_record(e.name, e.label != flip, source) for e in some]
        service.send("feedback", records, partition=0)
        workers[0].counted(mails, labels := labels + len(some))
        for example in some * (not flip):
            unpoisoned.learn_one(example.mail, example.label)

    def firing():
        alerts = server.query('ALERTS{alertstate="firing"}')
        return [found["alertname"] for found, _ in alerts if "Ham" in found["alertname"]]

    with prometheus([worker.port for worker in workers], [RULES]) as server:
        wait_until(lambda: len(server.query("streamlearn_ready == 1")) == 2, "two scrapes", 180)
        play(examples[:1000])
        play(examples[1000:1500])
        time.sleep(1)
        poisoned_at = now()
        assert not firing()
        play(examples[1500:3500], flip=True, source="auto")
        play(examples[3500:4000])
        wait_until(firing, "the alert", 180)

    before = workers[0].metrics()
    arguments = ("rollback", "--before", poisoned_at, "--except-source", "auto")
    plan = service.command(*arguments).stdout
    assert "500 relearned, 2,000 skipped" in plan
    assert "Nothing was changed" in plan
    assert workers[0].metrics()["rollbacks_total"] == 0

    service.command(*arguments, "--yes")
    for worker in workers:
        after = worker.wait_for(lambda m: m["rollbacks_total"] == 1, "the rollback")
        assert after["model_digest"] == int(unpoisoned.digest()[:12], 16) != before["model_digest"]
        assert total(after, "mistakes") == total(before, "mistakes")
    service.send("emails", email_records(examples[4000:]))
    workers[0].counted(4200)
    scores = {verdict["id"]: verdict["score"] for verdict in service.verdicts()}
    assert all(
        scores[e.name] == unpoisoned.predict_proba_one(e.mail)[True] for e in examples[4000:]
    )

    service.command("export", "model")
    assert SpamFilter.load(service.folder / "model").digest() == unpoisoned.digest()

    undo = service.command("rollback", "--before", poisoned_at, "--relearn", "--yes")
    assert "undoes: 1" in undo.stdout
    after = workers[1].wait_for(lambda m: m["rollbacks_total"] == 2, "the second rollback")
    assert after["model_digest"] == before["model_digest"]


@pytest.mark.parametrize(
    ("request_", "skipped"),
    [
        (RollbackRequest(0), {"user 5", "auto 5", "user 15", "auto 15"}),
        (RollbackRequest(0, True), set()),
        (RollbackRequest(0, True, "auto"), {"auto 5", "auto 15"}),
        (RollbackRequest(0, True, None, ((10, 20),)), {"user 15", "auto 15"}),
        (RollbackRequest(0, True, "user", ((10, 20),)), {"user 15"}),
    ],
)
def test_which_labels_a_rollback_skips(request_, skipped):
    labels = [(source, at) for source in ("user", "auto") for at in (5, 15)]
    assert skipped == {
        f"{source} {at}"
        for source, at in labels
        if request_.skips(Label(0, -1, True, source == "auto"), at)
    }
