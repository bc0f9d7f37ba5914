"""Real engines under random batching, ordering and crashes, against a plain reference."""

import json
import random
import shutil
from collections import Counter
from itertools import islice
from unittest import mock

import pytest
from prometheus_client import generate_latest

from streamlearn import SpamFilter
from streamlearn.engine import restore
from streamlearn.engine.store import mail_index
from streamlearn.evaluation.generator import generated_mail
from streamlearn.filter.users.votes import Heard, Vote
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.monitoring.metrics import registry_for
from tests.support.engines import InputRecord, Running, output_for
from tests.support.recount import assert_equals_recount
from tests.support.scorers import CountingScorer
from tests.support.service import samples

WINDOW, WAIT, SILENCE = 40, 15, 6  # in seconds; each batch takes one
MAILS = 240


def traffic(chance):
    """Partitions of records, with copies, shared ids, and every kind of label."""
    partitions = {(topic, number): [] for topic in ("emails", "feedback") for number in (0, 1)}

    def add(topic, key, value):
        number = chance.randrange(2)
        records = partitions[topic, number]
        records.append(InputRecord(topic, number, len(records), key, value))
        return f"{topic}/{number}/{len(records) - 1}"

    sent = []
    for example in islice(generated_mail(chance.randrange(1000)), MAILS):
        name, mail, luck = example.name, example.mail, chance.random()
        if sent and luck < 0.15:
            name, earlier, _ = chance.choice(sent[-40:])
            mail = earlier if luck < 0.08 else mail
        sent.append((name, mail, add("emails", name.encode(), mail)))
        for _ in range(chance.choice([0, 1, 1, 2, 3])):
            name, _, delivery = chance.choice(sent[-chance.choice([1, 5, 20, 200]) :])
            feedback = chance.choice(
                [{"id": name}] * 6 + [{"delivery": delivery}] * 3 + [{"id": "?"}]
            )
            feedback["label"] = chance.choice(
                ["spam"] * 5 + ["ham"] * 5 + ["retract"] * 3 + ["bad"]
            )
            feedback["source"] = chance.choice(["user", "auto"])
            feedback["user"] = chance.choice([None, None, None, "a", "b", "c"])
            add("feedback", None, json.dumps(feedback).encode())
    return partitions


class Reference:
    """The rules for labels, on lists in memory."""

    def __init__(self):
        self.kept, self.waiting, self.verdicts = [], [], []
        self.standing, self.charged, self.silent_lessons = {}, [], 0
        self.outcomes, self.model = Counter(), SpamFilter(scorer=CountingScorer)

    def mail(self, now, records, verdicts):
        self.verdicts += verdicts
        self.kept += [(now, r.value, v) for r, v in zip(records, verdicts, strict=True)]
        waiting, self.waiting = self.waiting, []
        for since, feedback in waiting:
            self.label(since, feedback)

    def label(self, since, feedback):
        field = "id" if "id" in feedback else "delivery"
        named = [(raw, v) for _, raw, v in self.kept if v[field] == feedback[field]]
        if feedback["label"] == "bad":
            self.outcomes["invalid"] += 1
        elif not named:
            self.waiting.append((since, feedback))
        elif len({raw for raw, _ in named}) > 1:
            self.outcomes["ambiguous"] += 1
        else:
            self.outcomes[self._apply(*named[0], feedback)] += 1

    def _apply(self, raw, verdict, feedback):
        word, automatic = feedback["label"], feedback["source"] == "auto"
        if (name := (verdict["id"], raw)) not in self.standing:
            if word == "retract":
                return "duplicate"
            held = {"delivery": verdict["delivery"], "said": {}, "by": "auto", "heard": Heard()}
            self.standing[name] = held
            self.charged.append(held)
        held, author = self.standing[name], None if automatic else feedback["user"]
        said = held["said"]  # by user, and under None the operator's or the automatic word
        old = said.get(author, "retract")
        by_operator = held["by"] == "user" and said.get(None, "retract") != "retract"
        if not (automatic and (by_operator or word == old)):
            said[author] = word
            held["by"] = held["by"] if author else feedback["source"]
        users = Counter(w for user, w in said.items() if user and w != "retract")
        held["word"] = said.get(None, "retract")
        if users and (held["by"] == "auto" or held["word"] == "retract"):
            held["word"] = "spam" if users["spam"] > users["ham"] else "ham"
        vote = Vote({"spam": True, "ham": False}.get(word), automatic, feedback["user"])
        [served] = self.model.serve_many([raw])  # or it would count as training
        held["heard"] = self.model.hear(raw, vote, held["heard"], served)
        if word == old:
            return "duplicate"
        if automatic and held["word"] != word:
            return "overruled"
        return "joined" if old == "retract" else "retracted" if word == "retract" else "corrected"

    def expire(self, now):
        labelled = {raw for (_, raw), held in self.standing.items() if held["word"] != "retract"}
        due = [raw for time, raw, _ in self.kept if time == now - SILENCE and raw not in labelled]
        self.silent_lessons += self.model.teach_unlabelled(due)
        self.kept = [mail for mail in self.kept if mail[0] >= now - WINDOW]
        alive = {(verdict["id"], raw) for _, raw, verdict in self.kept}
        self.standing = {mail: held for mail, held in self.standing.items() if mail in alive}
        patient = [label for label in self.waiting if label[0] >= now - WAIT]
        self.outcomes["unmatched"] += len(self.waiting) - len(patient)
        self.waiting = patient


@pytest.mark.parametrize("seed", range(24))
def test_every_worker_reaches_the_reference_ledger_and_model(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(mail_index, "LEAST_SEGMENT", 20)
    chance, now = random.Random(seed), 0
    partitions, reference = traffic(chance), Reference()
    feedback_count = sum(len(partitions["feedback", number]) for number in (0, 1))
    journal = SqliteJournal(tmp_path / "journal.sqlite", lambda: now)
    times = {"label_window": WINDOW, "label_wait": WAIT, "silence": SILENCE}
    change = SettingsChange({**times, "rollback_horizon": 10})
    workers = [Running(journal, tmp_path / name, CountingScorer, change) for name in "abc"]

    while unread := [name for name, records in partitions.items() if records]:
        worker, luck = chance.choice(workers), chance.random()
        if luck < 0.1:
            worker.crash()
            if luck < 0.05:
                shutil.rmtree(worker.path)
            worker.start()
        elif luck < 0.15:
            worker.engine.checkpoint()
        elif luck < 0.2:
            worker.engine.snapshot()  # and the journal is trimmed
        elif luck < 0.6:
            worker.engine.sync()  # otherwise it scores with a model that is out of date

        name = chance.choice(unread)
        batch = partitions[name][: chance.randint(1, 12)]
        output = output_for(worker.engine, batch)
        if chance.random() < 0.1:
            continue  # the transaction is aborted, and the batch will be read again
        del partitions[name][: len(batch)]
        now += 1
        journal.append(output.entries)
        if name[0] == "emails":
            reference.mail(now, batch, [json.loads(value) for _, _, value in output.verdicts])
        else:
            for record in batch:
                reference.label(now, json.loads(record.value))
        reference.expire(now)

    for worker in workers:
        worker.engine.sync()
        worker.crash()
    report, *others = [worker.engine.report() for worker in workers]
    assert others == [report, report]
    assert Counter(report.labels) == reference.outcomes
    assert min(report.labels.values()) > 0
    assert sum(report.labels.values()) + report.labels_waiting == feedback_count
    assert report.stored_emails == len(reference.kept) < MAILS
    assert report.model_digest == reference.model.digest()
    for worker in workers:
        parts = zip(worker.engine.filter.users.parts, reference.model.users.parts, strict=True)
        assert all(ours.stored == theirs.stored for ours, theirs in parts)
    metrics = samples(generate_latest(registry_for(lambda: report)).decode())
    assert metrics["silent_lessons_total"] == reference.silent_lessons > 0
    by_delivery = [{**verdict, "id": verdict["delivery"]} for verdict in reference.verdicts]
    final = {held["delivery"]: held["word"] for held in reference.charged}
    assert_equals_recount(metrics, by_delivery, final)


def test_a_restore_that_is_cut_short_can_be_done_again(site, monkeypatch):
    monkeypatch.setattr(restore, "ROWS_PER_COMMIT", 0)
    one = site(CountingScorer)
    one.emails([(b"m", b"")])
    one.engine.snapshot()
    before, running = one.report(), one.running
    running.crash()
    for file in running.path.glob("state.sqlite*"):
        file.unlink()
    with (
        mock.patch.object(restore, "load_parts", side_effect=ConnectionError),
        pytest.raises(ConnectionError),
    ):
        running.start()
    assert running.start().report() == before
