"""Every release opens what earlier ones stored, and takes over from them."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import get_args
from unittest import mock

import msgspec
import pytest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.admin.backup import export_from_folder, import_model
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine.fold import swap_entries
from streamlearn.engine.records import Feedback
from streamlearn.engine.report import last_report
from streamlearn.engine.store import upgrade
from streamlearn.filter import BuiltinScorer
from streamlearn.filter.regret import Regret
from streamlearn.filter.scoreboard import Tally
from streamlearn.journal import codec, entries, release
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.mail import Excerpt
from tests.formats import samples
from tests.support.engines import Running

FORMAT_1 = Path(__file__).with_name("service-1")
FORMAT_2 = Path(__file__).with_name("service-2")
FORMAT_3 = Path(__file__).with_name("service-3")
SAMPLES = ["format 1", "format 2", "format 3", "current"]
KEPT = ("verdicts", "labels", "labels_waiting", "label_delays", "mistakes", "stored_emails", "gaps")
KEPT += ("labelled", "score_mistakes")


class ChangedRule(BuiltinScorer):
    def learn(self, excerpt, y, previous):
        super().learn(Excerpt(excerpt + b" more"), y, previous)


class Stored:
    """A sample's journal, on which engines start from its folder, its snapshot or nothing."""

    def __init__(self, sample, scratch, stack):
        self.sample, self._scratch, self._stack, self.now = sample, scratch, stack, 0
        self.expected = json.loads((sample / "expected.json").read_text())
        self.journal = SqliteJournal(scratch / "journal.sqlite", lambda: self.now)
        stack.callback(self.journal.close)
        for offset, time, record in msgspec.msgpack.decode(self._bytes("journal.msgpack")):
            self.now = time / 1000
            assert self.journal.log.append(record) == offset
        self.now += 1

    @property
    def digest(self):
        """Of the stored model as it is read now. The model file's tests show that it is whole."""
        (folder := self._scratch / "read").mkdir(exist_ok=True)
        shutil.copy(self.sample / "state.sqlite", folder)
        return export_from_folder(folder).model.digest()

    def _bytes(self, name):
        return (self.sample / name).read_bytes()

    def start(self, source, scorer=BuiltinScorer):
        folder, snapshots = self._scratch / source, self.journal.snapshots
        if source == "folder" and not folder.exists():
            folder.mkdir()
            shutil.copy(self.sample / "state.sqlite", folder)
        if source == "snapshot":
            if self.sample == FORMAT_1:
                chunks = [(b"sample", self._bytes("snapshot.zst"))]
            else:
                chunks = msgspec.msgpack.decode(self._bytes("chunks.msgpack"))
            for key, value in chunks:
                snapshots.data.append(value, key)
            snapshots.manifests.append(self._bytes("manifest.json"))
        running = Running(self.journal, folder, scorer)
        self._stack.callback(running.crash)
        return running.engine


@pytest.fixture(scope="module")
def current_sample(tmp_path_factory):
    samples.write_service(folder := tmp_path_factory.mktemp("sample") / "current")
    return folder


@pytest.fixture
def stored(request, tmp_path):
    name = getattr(request, "param", "format 1")
    released = {"format 1": FORMAT_1, "format 2": FORMAT_2, "format 3": FORMAT_3}
    with ExitStack() as stack:
        yield Stored(
            released.get(name) or request.getfixturevalue("current_sample"), tmp_path, stack
        )


def state_of(engine):
    engine.sync()
    return engine.report().model_digest, msgspec.json.encode(engine.ledger)


@pytest.mark.parametrize("stored", SAMPLES, indirect=True)
@pytest.mark.parametrize("source", ["journal", "snapshot", "folder"])
def test_a_stored_sample_opens_whole_and_goes_on(stored, source):
    engine, expected = stored.start(source), stored.expected["report"]
    report = json.loads(msgspec.json.encode(engine.report()))
    assert {name: report[name] for name in KEPT} == {name: expected[name] for name in KEPT}
    assert (report["rollbacks"], report["settings"]["shadows"]) == (1, ["added"])
    assert engine.ledger.release == release.CURRENT
    if source == "journal":  # which the present rule folds
        assert engine.filter.learned == 6
    else:
        assert report["model_digest"] == stored.digest

    assert {name: voter["mistakes"] for name, voter in report["voters"].items()} == {
        name: expected["voters"][name]["mistakes"] for name in ("combined", "added")
    }
    assert (
        report["regrets"]["audit"]["mails"]
        == expected.get("regrets", report["regrets"])["audit"]["mails"]
    )
    if stored.sample in (FORMAT_1, FORMAT_2):  # regret starts at zero, and no count is taken back
        engine.label([Feedback(value, "4.0@generated.example") for value in (True, False)])
        tally = engine.ledger.standings.tally
        assert (tally.scores, tally.rivals, engine.report().regret) == (Tally().scores, {}, 0)
    else:
        assert report["regrets"]["total"] == expected["regrets"]["total"]

    waiting, labelled = "7.0@generated.example", "5.0@generated.example"
    by_delivery = Feedback(True, delivery="emails/0/6")
    engine.label([Feedback(True, waiting), by_delivery, Feedback(None, labelled)])
    assert engine.ledger.labels["joined"] == report["labels"]["joined"] + 2
    assert engine.ledger.labels["retracted"] == report["labels"]["retracted"] + 1


@pytest.mark.parametrize("order", ["folder journal snapshot", "journal snapshot folder"])
def test_under_a_changed_rule_engines_end_alike_whatever_they_start_from(stored, order):
    engines = [stored.start(source, ChangedRule) for source in order.split()]
    digest = engines[0].report().model_digest
    assert (digest == stored.digest) == order.startswith("folder")
    engines[1].label([Feedback(True, "7.0@generated.example")])
    assert len({state_of(engine) for engine in engines}) == 1
    assert engines[0].ledger.epoch == stored.expected["report"]["epoch"] + 1


@pytest.mark.parametrize("stored", ["format 1", "format 2"], indirect=True)
def test_old_mail_takes_the_same_share_of_the_cap_whatever_an_engine_starts_from(stored):
    engines = [stored.start(source) for source in ("folder", "snapshot", "journal")]
    [size] = {engine.report().store_bytes for engine in engines}
    assert stored.sample == FORMAT_1 or size == stored.expected["report"]["store_bytes"]


def test_an_upgrade_that_is_killed_halfway_can_be_run_again(stored, tmp_path):
    with (
        mock.patch.object(upgrade, "_describe_blocks", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        stored.start("folder")
    with closing(sqlite3.connect(tmp_path / "folder" / "state.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    *parts, _ = swap_entries("upgrade", SpamFilter().to_bytes())
    stored.journal.append(parts)
    assert stored.start("folder").report().model_digest == stored.digest


def test_of_two_upgrades_at_once_the_first_counts(stored):
    engine = stored.start("folder")
    before = state_of(engine)[0], engine.ledger.epoch
    stored.journal.append(swap_entries("upgrade", SpamFilter().to_bytes()))
    assert (state_of(engine)[0], engine.ledger.epoch) == before


@pytest.mark.parametrize("step", ["excerpt", "hashing", "rule"])
def test_an_older_engine_stops_at_an_upgrade_and_says_why(stored, step):
    older, versions = stored.start("folder"), release.CURRENT.versions
    raised = msgspec.structs.replace(versions, **{step: getattr(versions, step) + 1})
    with mock.patch.object(release, "CURRENT", release.Release(release.FORMAT, raised)):
        assert stored.start("journal").ledger.release.versions == raised
    for call in older.sync, older.checkpoint:
        with pytest.raises(StreamlearnError, match=f"its {step} version.*upgrade streamlearn"):
            call()


def test_commands_leave_an_older_journal_alone_and_a_rollback_says_it_is_approximate(stored):
    journal, end = stored.journal, stored.journal.bounds()
    with pytest.raises(StreamlearnError, match="older release"):
        import_model(journal, SpamFilter())
    with (
        pytest.raises(StreamlearnError, match="older release"),
        rebuilt(journal, RollbackRequest(1)),
    ):
        pass
    assert journal.bounds() == end

    engine = stored.start("folder")
    with rebuilt(journal, RollbackRequest(stored.now + 1)) as after:
        assert not after.approximate
    with rebuilt(journal, RollbackRequest(1)) as before:
        assert before.approximate
        before.publish()
    engine.sync()
    assert engine.filter.learned == 0


def test_a_state_folder_of_format_1_gives_up_its_model_and_stays_as_it_is(tmp_path):
    file = Path(shutil.copy(FORMAT_1 / "state.sqlite", tmp_path))
    assert export_from_folder(tmp_path).model.learned == 6
    assert file.read_bytes() == (FORMAT_1 / "state.sqlite").read_bytes()


@pytest.mark.parametrize("stored", SAMPLES, indirect=True)
def test_a_sample_has_every_kind_of_entry_and_a_report_that_status_reads(stored):
    records = stored.journal.read(*stored.journal.bounds())
    missing = set(get_args(entries.Entry)) - {type(e) for record in records for e in record.entries}
    later = {entries.Origin, entries.Outcome, entries.RuleChange, entries.Review, entries.Forget}
    newest = {entries.Sent, entries.Reply, entries.Unencoded}
    assert missing == {FORMAT_1: later | newest, FORMAT_2: newest}.get(stored.sample, set())
    assert last_report(stored.journal).rollbacks == 1


def test_the_regret_in_a_report_of_format_2_is_given_without_what_it_does_not_say():
    said = b'{"regret": 355, "comparator": "deliver everything", "advice": "stop filtering"}'
    assert msgspec.json.decode(said, type=Regret).in_words() == "to deliver everything"


@pytest.mark.parametrize(
    ("record", "cause"),
    [(b"\x63\x90", "format 99"), (b"\x01\x91\x91", "damaged"), (None, "damaged")],
)
def test_a_newer_or_damaged_journal_record_is_refused(record, cause):
    with pytest.raises(StreamlearnError, match=f"record 17 .*{cause}"):
        codec.decode_record(17, record)


def test_a_large_batch_is_split_into_records_that_kafka_takes():
    parts = [entries.ModelPart("r", number, bytes(300_000)) for number in range(10)]
    encoded = list(codec.encode_records(parts))
    assert max(map(len, encoded)) < 10**6
    assert [entry for record in encoded for entry in codec.decode_record(0, record)] == parts
