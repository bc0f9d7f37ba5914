"""Writes a sample of what a service stores: `python -m tests.formats.service_sample FOLDER`.

Run it once when a format gets a new version. The samples of earlier versions never change.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from streamlearn.pipeline import journal, snapshot
from streamlearn.pipeline.local import LocalPipeline
from streamlearn.pipeline.settings import Settings
from streamlearn.service.snapshots import Manifest
from tests.support.traffic import generated

PROBE = {"sender": "deals@example.net", "subject": "Your account", "body": "Confirm your order"}


class Recording(LocalPipeline):
    def __init__(self):
        self.records = []
        super().__init__()

    def _append(self, entries):
        self.now += 1
        (record,) = journal.encode(entries)
        self.records.append((self.fold.ledger.offset, int(self.now * 1000), record))
        super()._append(entries)


def every_kind_of_entry():
    pipeline, examples = Recording(), generated(8)
    names = [example.name.encode() for example in examples]
    pipeline.emails(
        [(name, e.mail) for name, e in zip(names, examples, strict=True)] + [(b"", None)]
    )
    pipeline.feedback([(e.name.encode(), str(e.label).encode()) for e in examples[:2]])
    rollback = list(pipeline.fold.as_rollback("r"))
    lesson = json.dumps({"mail": PROBE, "label": "spam", "source": "auto"}).encode()
    pipeline.feedback([(None, lesson), (names[0], b"retract"), (b"early", b"ham"), (None, b"bad")])
    pipeline._append(rollback)
    pipeline._append([journal.Epoch(Settings(shadows=("added",))), journal.Gap("emails", 2)])
    pipeline.feedback([(e.name.encode(), str(e.label).encode()) for e in examples[2:6]])
    pipeline._append(
        [
            journal.Consumed({"topic-id/0": 9}),
            journal.Tick(msgspec.json.encode(pipeline.report())),
            journal.Backlog("worker", 1000, None),
            journal.SnapshotDue(),
            journal.SnapshotPublished(7, "0"),
        ]
    )
    return pipeline


def write(folder):
    pipeline = every_kind_of_entry()
    fold = pipeline.fold
    fold.checkpoint()
    folder.mkdir()
    (folder / "journal.msgpack").write_bytes(msgspec.msgpack.encode(pipeline.records))
    with closing(sqlite3.connect(folder / "state.sqlite")) as copy:
        fold.db.backup(copy)
    data = b"".join(snapshot.dump(fold.db))
    (folder / "snapshot.zst").write_bytes(data)
    place = (snapshot.extent_of(fold.db), 0, 0, len(data), xxh3_128_hexdigest(data))
    manifest = Manifest(snapshot.VERSION, "sample", *place)
    (folder / "manifest.json").write_bytes(msgspec.json.encode(manifest))
    expected = {
        "report": pipeline.report(),
        "score": fold.learner.model.predict_proba_one(PROBE)[True],
    }
    (folder / "expected.json").write_bytes(msgspec.json.format(msgspec.json.encode(expected)))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
