"""Every release opens what earlier ones stored."""

import json
import shutil
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from streamlearn import StreamlearnError
from streamlearn.pipeline import journal, snapshot
from streamlearn.pipeline.database import open_database
from streamlearn.pipeline.fold import Fold
from streamlearn.pipeline.ids import key_of
from streamlearn.pipeline.report import Report, report_of
from streamlearn.pipeline.settings import Settings
from streamlearn.service.snapshots import Manifest
from tests.formats.service_sample import PROBE

SAMPLES = [Path(__file__).with_name(name) for name in ["service-1"]]
KEPT = (
    "epoch",
    "verdicts",
    "labels",
    "labels_waiting",
    "mistakes",
    "stored_emails",
    "gaps",
    "regret",
)


def records(sample):
    stored = msgspec.msgpack.decode((sample / "journal.msgpack").read_bytes())
    return [(offset, time, journal.decode(offset, record)) for offset, time, record in stored]


def from_journal(sample, _):
    fold = Fold(open_database())
    for record in records(sample):
        fold.apply(*record)
    return fold


def from_snapshot(sample, _):
    db = open_database()
    manifest = msgspec.json.decode((sample / "manifest.json").read_bytes(), type=Manifest)
    with (sample / "snapshot.zst").open("rb") as file:
        snapshot.load(db, file, manifest.extent, records(sample))
    return Fold(db)


def from_state_folder(sample, scratch):
    return Fold(open_database(shutil.copy(sample / "state.sqlite", scratch)))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
@pytest.mark.parametrize("opened", [from_journal, from_snapshot, from_state_folder])
def test_a_stored_sample_opens_whole_and_goes_on(sample, opened, tmp_path):
    fold, expected = opened(sample, tmp_path), json.loads((sample / "expected.json").read_text())
    report = msgspec.to_builtins(report_of(fold))
    assert {name: report[name] for name in KEPT} == {
        name: expected["report"][name] for name in KEPT
    }
    assert fold.learner.model.predict_proba_one(PROBE)[True] == pytest.approx(expected["score"])
    waiting, labelled = key_of("7.0@generated.example"), key_of("5.0@generated.example")
    labels = [journal.Label(waiting, -1, True, False), journal.Label(labelled, -1, None, False)]
    fold.apply(fold.ledger.offset, fold.ledger.time, labels)
    assert fold.ledger.labels["joined"] == report["labels"]["joined"] + 1
    assert fold.ledger.labels["retracted"] == report["labels"]["retracted"] + 1


def test_the_newest_sample_has_every_kind_of_entry_and_a_report_that_status_reads():
    entries = {type(entry): entry for _, _, some in records(SAMPLES[-1]) for entry in some}
    assert entries.keys() == set(get_args(journal.Entry))
    assert msgspec.json.decode(entries[journal.Tick].report, type=Report).rollbacks == 1


@pytest.mark.parametrize(
    ("record", "cause"),
    [(b"\x02\x90", "format 2"), (b"\x01\x91\x91", "damaged"), (None, "damaged")],
)
def test_a_newer_or_damaged_journal_record_is_refused(record, cause):
    with pytest.raises(StreamlearnError, match=f"record 17 .*{cause}"):
        journal.decode(17, record)


def test_a_worker_refuses_an_epoch_with_other_features():
    with pytest.raises(StreamlearnError, match="feature version 999"):
        Fold(open_database()).apply(0, 0, [journal.Epoch(Settings(features=999))])


def test_a_large_batch_is_split_into_records_that_kafka_takes():
    entries = [journal.ModelPart("r", number, bytes(300_000)) for number in range(10)]
    encoded = list(journal.encode(entries))
    assert max(map(len, encoded)) < 10**6
    assert [entry for record in encoded for entry in journal.decode(0, record)] == entries
