"""The three stages under random batching, ordering and crashes, against a plain reference."""

import io
import json
import random
from collections import Counter
from itertools import islice

import pytest
from prometheus_client import generate_latest

from streamlearn import SpamFilter
from streamlearn.evaluation.generator import generated_mail
from streamlearn.pipeline import journal, snapshot
from streamlearn.pipeline.database import open_database
from streamlearn.pipeline.fold import Fold
from streamlearn.pipeline.journal import Epoch
from streamlearn.pipeline.local import LocalRecord
from streamlearn.pipeline.report import report_of
from streamlearn.pipeline.score import Output, note_feedback, score_emails
from streamlearn.pipeline.settings import Settings
from streamlearn.service.metrics import registry_for
from tests.support.recount import assert_equals_recount
from tests.support.service import samples

WINDOW, WAIT = 40, 15  # in seconds; each batch takes one
MAILS = 240


def traffic(chance):
    """Partitions of records, with copies, shared ids, and every kind of label."""
    partitions = {(topic, number): [] for topic in ("emails", "feedback") for number in (0, 1)}

    def add(topic, key, value):
        number = chance.randrange(2)
        records = partitions[topic, number]
        records.append(LocalRecord(topic, number, len(records), key, value))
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
            add("feedback", None, json.dumps(feedback).encode())
    return partitions


class Reference:
    """The rules for labels, on lists in memory."""

    def __init__(self):
        self.kept, self.waiting, self.verdicts = [], [], []
        self.standing, self.charged = {}, []
        self.outcomes, self.model = Counter(), SpamFilter()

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
            self.outcomes[self._apply(*named[0], feedback["label"], feedback["source"])] += 1

    def _apply(self, raw, verdict, word, source):
        held = self.standing.get((verdict["id"], raw))
        old = held["word"] if held else "retract"
        if word == old:
            if held and source == "user":
                held["source"] = "user"
            return "duplicate"
        if old != "retract" and (held["source"], source) == ("user", "auto"):
            return "overruled"
        if not held:
            held = self.standing[verdict["id"], raw] = {"delivery": verdict["delivery"]}
            self.charged.append(held)
        held.update(word=word, source=source)
        values = {"spam": True, "ham": False, "retract": None}
        self.model.teach(self.model.serve(raw).mail.excerpt, values[word], values[old])
        return "joined" if old == "retract" else "retracted" if word == "retract" else "corrected"

    def expire(self, now):
        self.kept = [mail for mail in self.kept if mail[0] >= now - WINDOW]
        alive = {(verdict["id"], raw) for _, raw, verdict in self.kept}
        self.standing = {mail: held for mail, held in self.standing.items() if mail in alive}
        patient = [label for label in self.waiting if label[0] >= now - WAIT]
        self.outcomes["unmatched"] += len(self.waiting) - len(patient)
        self.waiting = patient


class SimulatedWorker:
    def __init__(self, path, log):
        self.log, self.fold = log, Fold(open_database(path))

    def records(self, start, end):
        for offset in range(start, end):
            yield offset, self.log[offset][0], journal.decode(offset, self.log[offset][1])

    def follow(self, end):
        for record in self.records(self.fold.ledger.offset, end):
            self.fold.apply(*record)

    def crash(self):
        self.fold.db.rollback()
        self.fold = Fold(self.fold.db)

    def take_snapshot(self):
        self.fold.checkpoint()
        return b"".join(snapshot.dump(self.fold.db)), snapshot.extent_of(self.fold.db)

    def lose_disk(self, data, extent):
        db = open_database()
        snapshot.load(
            db, io.BytesIO(data), extent, self.records(extent.first_offset, extent.offset)
        )
        self.fold = Fold(db)


@pytest.mark.parametrize("seed", range(8))
def test_every_worker_reaches_the_reference_ledger_and_model(seed, tmp_path):
    chance = random.Random(seed)
    partitions, reference = traffic(chance), Reference()
    feedback_count = sum(len(partitions["feedback", number]) for number in (0, 1))
    log = [(0, *journal.encode([Epoch(Settings(label_window=WINDOW, label_wait=WAIT))]))]
    workers = [SimulatedWorker(tmp_path / name, log) for name in "abc"]
    snapshots = [workers[0].take_snapshot()]

    while unread := [name for name, records in partitions.items() if records]:
        worker, luck = chance.choice(workers), chance.random()
        worker.follow(chance.randint(1, len(log)) if luck < 0.5 else len(log))
        if luck < 0.04:
            worker.crash()
        elif luck < 0.08:
            worker.lose_disk(*chance.choice(snapshots))
        elif luck > 0.95:
            snapshots.append(worker.take_snapshot())

        name = chance.choice(unread)
        batch, output, epoch = (
            partitions[name][: chance.randint(1, 12)],
            Output(),
            worker.fold.ledger.epoch,
        )
        if name[0] == "emails":
            score_emails(batch, worker.fold.learner.model, epoch, "auto", output)
        else:
            note_feedback(batch, epoch, output)
        if chance.random() < 0.1:
            continue  # the transaction is aborted, and the batch will be read again
        del partitions[name][: len(batch)]
        now = len(log)
        log += [(now * 1000, record) for record in journal.encode(output.entries)]
        if name[0] == "emails":
            reference.mail(now, batch, [json.loads(value) for _, _, value in output.verdicts])
        else:
            for record in batch:
                reference.label(now, json.loads(record.value))
        reference.expire(now)

    for worker in workers:
        worker.follow(len(log))
    report, *others = [report_of(worker.fold) for worker in workers]
    assert others == [report, report]
    assert Counter(report.labels) == reference.outcomes
    assert min(report.labels.values()) > 0
    assert sum(report.labels.values()) + report.labels_waiting == feedback_count
    assert report.stored_emails == len(reference.kept) < MAILS
    assert report.model_digest == reference.model.digest()
    metrics = samples(generate_latest(registry_for(lambda: report)).decode())
    by_delivery = [{**verdict, "id": verdict["delivery"]} for verdict in reference.verdicts]
    final = {held["delivery"]: held["word"] for held in reference.charged}
    assert_equals_recount(metrics, by_delivery, final)


def test_a_restore_that_is_cut_short_leaves_an_empty_fold(monkeypatch):
    monkeypatch.setattr(snapshot, "ROWS_PER_COMMIT", 0)
    output, fold = Output(), Fold(open_database())
    score_emails([LocalRecord("emails", 0, 0, b"m", b"")], fold.learner.model, 0, "auto", output)
    fold.apply(0, 0, output.entries)
    fold.checkpoint()

    def broken_off():
        yield 0, 0, output.entries
        raise ConnectionError

    data, extent = io.BytesIO(b"".join(snapshot.dump(fold.db))), snapshot.extent_of(fold.db)
    with pytest.raises(ConnectionError):
        snapshot.load(fold.db, data, extent, broken_off())
    fold = Fold(fold.db)
    fold.apply(fold.ledger.offset, 0, output.entries)
    assert (fold.ledger.offset, report_of(fold).stored_emails) == (1, 1)
