"""Writes samples of what a service and a model file store: `python -m tests.formats.samples`.

Run it once when a format is released. The samples of released formats never change.
"""

import json
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from streamlearn import SpamFilter
from streamlearn.journal import entries, release
from streamlearn.journal.log import read_range
from streamlearn.journal.settings import SettingsChange
from streamlearn.mail import read_mail
from streamlearn.mail.encoder_id import EncoderId
from tests.support.engines import Site
from tests.support.traffic import generated

PROBE = {"sender": "deals@example.net", "subject": "Your account", "body": "Confirm your order"}


def write_every_kind_of_entry(site):
    examples = generated(8)
    labels = [(e.name.encode(), str(e.label).encode()) for e in examples]
    site.emails([(e.name.encode(), e.mail) for e in examples] + [(b"", None)])
    site.now += 1
    site.feedback(labels[:2])
    rollback = list(site.engine._follower.fold.as_swap("rollback"))
    lesson = json.dumps({"mail": PROBE, "label": "spam", "source": "auto"}).encode()
    site.feedback([(None, lesson), (labels[0][0], b"retract"), (b"early", b"ham"), (None, b"bad")])
    site.append(rollback)
    shadow = entries.Configure.of(SettingsChange(roles={"added": "shadow"}))
    site.append([entries.Origin("writer", 0), shadow, entries.Gap("emails", 2)])
    site.feedback(labels[2:6])
    site.append(
        [
            entries.Consumed({"topic-id/0": 9}),
            entries.Tick(msgspec.json.encode(site.report())),
            entries.Backlog("worker", 1000, None),
            entries.RuleChange("example.net", entries.Rule("deny")),
            entries.Review(0, 0, None),
            entries.Sent(1, 2, 3, b"four", 5),
            entries.Reply(1),
            entries.Unencoded("late", 1),
            entries.Forget("sales"),
            entries.Outcome(1, "joined"),
            entries.SnapshotDue(),
            entries.SnapshotPublished(7, "0"),
        ]
    )


def write_service(folder):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        site = Site(stack, Path(scratch))
        write_every_kind_of_entry(site)
        site.engine.snapshot()
        folder.mkdir()
        log, snapshots = site.journal.log, site.journal.snapshots
        records = [(r.offset, r.timestamp, r.value) for r in read_range(log, *log.bounds())]
        (folder / "journal.msgpack").write_bytes(msgspec.msgpack.encode(records))
        with closing(sqlite3.connect(folder / "state.sqlite")) as copy:
            site.running.folder.db.backup(copy)
        [manifest] = snapshots.newest_first()
        (folder / "manifest.json").write_bytes(msgspec.json.encode(manifest))
        chunks = [(r.key, r.value) for r in read_range(snapshots.data, *snapshots.data.bounds())]
        (folder / "chunks.msgpack").write_bytes(msgspec.msgpack.encode(chunks))
        score = site.engine.filter.predict_proba_one(PROBE)[True]
        expected = msgspec.json.encode({"report": site.report(), "score": score})
        (folder / "expected.json").write_bytes(msgspec.json.format(expected))


def full_model():
    """A model with every part that its file can hold. Its encoder is made up, and never run."""
    known = EncoderId("/opt/encoder", "1" * 16, 8)
    parameters = {"learner": "perceptron", "shadows": ["winnow"], "max_ham_loss": 0.01}
    model = SpamFilter(encoder=known, ignored_headers=["x-gateway-*"], **parameters)
    for number, example in enumerate(generated(30)):
        vector = known.packed(bytes([number, 99 * example.label] * 4))
        excerpt = read_mail(example.mail).excerpt.with_vector(vector)
        receipt = model.serve(excerpt, f"user{number % 2}" if number > 20 else None)
        if number % 5 == 4:
            model.learn_unlabelled(receipt)
        else:
            model.learn(receipt, example.label and number < 27, sampled=True)
    return model


if __name__ == "__main__":
    write_service(Path(__file__).with_name(f"service-{release.FORMAT}"))
    full_model().save(Path(__file__).with_name(f"model-{release.FORMAT}.slm"))
