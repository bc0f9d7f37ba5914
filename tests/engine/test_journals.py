"""The contract that both journals keep, alone and under an engine."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest import mock

import pytest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.admin.backup import export_from_journal, import_model
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine import outbox
from streamlearn.engine.live_model import Models
from streamlearn.engine.records import Email, Feedback
from streamlearn.engine.report import last_report
from streamlearn.journal.entries import Gap, ModelPart
from streamlearn.journal.log import JournalUnavailable
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.kafka.journal import KafkaJournal
from streamlearn.kafka.logs import KafkaLogs
from streamlearn.kafka.topics import create_missing_topics
from streamlearn.mail import read_mail
from tests.support.broker import wait_until
from tests.support.engines import Running
from tests.support.scorers import CountingScorer
from tests.support.service import Service
from tests.support.traffic import generated

EXAMPLES = generated(120)
EMAILS = [Email(example.name, read_mail(example.mail)) for example in EXAMPLES]
LABELS = [Feedback(example.label, example.name) for example in EXAMPLES]
COUNTING = Models(CountingScorer)


@pytest.fixture(params=["sqlite", "kafka"])
def open_journal(request, tmp_path):
    """Opens a journal by name. The same name gives the same journal again."""
    clusters = {}

    def opened(name="one"):
        if request.param == "sqlite":
            return stack.enter_context(closing(SqliteJournal(tmp_path / f"{name}.sqlite")))
        if name not in clusters:
            clusters[name] = Service(request.getfixturevalue("broker").address, tmp_path).cluster
            create_missing_topics(clusters[name])
        return stack.enter_context(closing(KafkaJournal(KafkaLogs(clusters[name]))))

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def start(open_journal, tmp_path):
    """Starts an engine on the journal, in the folder of this name."""
    started = []

    def started_in(name="a", **settings):
        change = SettingsChange(settings)
        started.append(Running(open_journal(), tmp_path / name, CountingScorer, change))
        return started[-1]

    yield started_in
    for running in started:
        running.crash()


def taught(*stretches):
    model = SpamFilter(scorer=CountingScorer)
    for stretch in stretches:
        for example in EXAMPLES[stretch]:
            model.learn_one(example.mail, example.label)
    return model


def play(engine, stretch, **changes):
    engine.score(EMAILS[stretch])
    engine.label([label._replace(**changes) for label in LABELS[stretch]])


def moment():
    time.sleep(0.02)
    now = time.time()
    time.sleep(0.02)
    return now


def roll_back(engine, *request):
    with rebuilt(engine.journal, RollbackRequest(*request), COUNTING) as rebuild:
        rebuild.publish()
    engine.sync()
    return rebuild


def test_entries_come_back_in_order_with_their_time_and_outlive_the_object(open_journal):
    journal, began = open_journal(), time.time()
    assert journal.bounds() == (0, 0)
    offsets = [journal.append([Gap("emails", count)]) for count in range(5)]
    large = [ModelPart("m", number, bytes(400_000)) for number in range(5)]
    last = journal.append(large)
    journal.close()

    again = open_journal()
    assert again.bounds() == (0, last + 1)
    assert [r.entries for r in again.read(offsets[1], offsets[3])] == [
        [Gap("emails", 1)],
        [Gap("emails", 2)],
    ]
    records = list(again.read(offsets[4] + 1, last + 1))
    assert [entry for record in records for entry in record.entries] == large
    assert all(began - 1 < record.stamp / 1000 < time.time() + 1 for record in records)
    assert again.identity() == open_journal().identity() != open_journal("other").identity()


def test_deleted_offsets_are_never_given_out_again(open_journal):
    journal = open_journal()
    last = max(journal.append([Gap("emails", 1)]) for _ in range(3))
    journal.log.delete_before(last + 1)
    assert journal.bounds() == (last + 1, last + 1)
    assert journal.append([Gap("emails", 1)]) == last + 1


def test_engines_share_one_model_and_a_lost_folder_loses_nothing(start):
    one, other = start("a"), start("b")
    verdicts = one.engine.score(EMAILS[:80])
    one.engine.sync()
    pairs = zip(verdicts, EXAMPLES[:40], strict=False)
    other.engine.label([Feedback(e.label, delivery=verdict.delivery) for verdict, e in pairs])
    other.engine.snapshot()
    other.crash()
    shutil.rmtree(other.path)

    other.start().label(LABELS[40:80])
    one.engine.sync()
    assert one.engine.report() == other.engine.report()
    assert one.engine.report().model_digest == taught(slice(80)).digest()
    assert one.engine.report().labels["joined"] == 80


def test_a_label_that_was_acknowledged_survives_a_crash(start):
    running = start()
    play(running.engine, slice(30))
    running.crash()
    assert running.start().report().model_digest == taught(slice(30)).digest()


def test_a_rollback_gives_exactly_the_model_that_never_saw_the_labels(start):
    engine = start().engine
    play(engine, slice(30))
    engine.snapshot()
    play(engine, slice(30, 50))
    poisoned_at = moment()
    play(engine, slice(50, 90), value=True, automatic=True)
    play(engine, slice(90, 120))
    poisoned = engine.report()

    assert roll_back(engine, poisoned_at, True, "auto").snapshot
    assert engine.report().model_digest == taught(slice(50), slice(90, 120)).digest()
    assert engine.report().mistakes == poisoned.mistakes
    assert roll_back(engine, poisoned_at).counts["rollback"] == 1
    assert engine.report().model_digest == taught(slice(50)).digest()
    roll_back(engine, poisoned_at, True)
    assert engine.report().model_digest == poisoned.model_digest


def test_an_import_keeps_the_ledger_and_only_a_plain_rollback_undoes_it(start):
    engine, other = start("a", spam_threshold=0.7).engine, start("b").engine
    play(engine, slice(20))
    before, imported_at = engine.report(), moment()
    import_model(engine.journal, taught(slice(60, 120)))
    other.sync()
    assert other.report().model_digest == taught(slice(60, 120)).digest()
    assert (other.report().labels, other.filter.spam_threshold) == (before.labels, 0.7)

    play(engine, slice(20, 30))
    roll_back(engine, imported_at, True)
    assert engine.report().model_digest == taught(slice(60, 120), slice(20, 30)).digest()
    assert roll_back(engine, imported_at).counts["import"] == 1
    assert engine.report().model_digest == before.model_digest


def test_a_model_can_be_imported_before_any_engine_has_run(open_journal, start):
    import_model(open_journal(), taught(slice(50)))
    engine = start(spam_threshold=0.7).engine
    assert (
        export_from_journal(engine.journal, COUNTING).model.digest() == taught(slice(50)).digest()
    )
    assert engine.filter.spam_threshold == 0.7


def test_an_idle_engine_writes_no_model(start):
    running = start()
    engine, snapshots = running.engine, running.journal.snapshots
    play(engine, slice(30))
    engine.snapshot()
    engine.snapshot()
    with mock.patch.object(SpamFilter, "to_bytes", side_effect=AssertionError):
        running.crash()
        engine = running.start()
        for _ in range(4):
            engine.score(EMAILS[30:40])  # mail alone changes no model either
            engine.snapshot()
    models = [manifest.model for manifest in snapshots.newest_first()]
    assert (len(models), len(set(models))) == (6, 2)
    assert models[0] != models[1]  # so that one damaged chunk cannot spoil both

    play(engine, slice(30, 31))
    engine.snapshot()
    assert snapshots.newest_first()[0].model not in models


def test_a_damaged_snapshot_is_passed_over_and_its_model_is_not_shared(start):
    running = start()
    engine, snapshots = running.engine, running.journal.snapshots
    play(engine, slice(30))
    engine.snapshot()
    engine.snapshot()
    snapshots.data.delete_before(snapshots.newest_first()[1].model.last_chunk + 1)
    engine.snapshot()
    assert len({manifest.model for manifest in snapshots.newest_first()}) == 3
    snapshots.manifests.append(b"not a manifest")
    assert start("b").engine.report().model_digest == taught(slice(30)).digest()


def test_the_leader_ticks_and_takes_snapshots_and_an_engine_that_differs_reloads(start):
    leader, other = start("a", snapshot_interval=0.2).engine, start("b").engine
    play(leader, slice(30))
    other.filter.learn_one(EXAMPLES[0].mail, True)  # as a fault in memory would

    def reloaded():
        for engine in leader, other:
            engine.maintain(leader=engine is leader)
            engine.sync()
        return other.reloads

    wait_until(reloaded, "the reload", 20)
    assert other.report().model_digest == leader.report().model_digest
    assert (leader.reloads, last_report(leader.journal).labels["joined"]) == (0, 30)


def test_receipts_outlast_an_outage_and_count_once_though_sent_twice(start, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNSENT", 25)
    running = start()
    engine, append = running.engine, running.journal.log.append

    def append_without_answer(*record):
        append(*record)
        raise JournalUnavailable("no answer")

    with mock.patch.object(running.journal.log, "append", append_without_answer):
        engine.score(EMAILS[:10])
        with pytest.raises(JournalUnavailable):
            engine.label(LABELS[:1])
        assert len(engine.score(EMAILS[10:40])) == 30  # verdicts go on
    engine.snapshot()
    for report in engine.report(), start("b").engine.report():
        assert (sum(report.verdicts.values()), report.stored_emails) == (35, 35)
        assert (report.gaps["receipts"], report.labels["joined"]) == (5, 0)


def test_many_threads_may_call_one_engine(start):
    engine = start().engine

    def serve(position):
        [verdict] = engine.score([EMAILS[position]])
        engine.label([Feedback(EXAMPLES[position].label, delivery=verdict.delivery)])
        (engine.checkpoint, engine.maintain, engine.follow, engine.report)[position % 4]()
        return verdict.delivery

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(serve, range(120)))) == 120
    engine.sync()
    report = engine.report()
    assert (report.labels["joined"], sum(report.verdicts.values())) == (120, 120)
    assert start("b").engine.report().model_digest == report.model_digest


def test_a_folder_refuses_another_journal(open_journal, start):
    running = start()
    running.crash()
    with pytest.raises(StreamlearnError, match="another journal"):
        Running(open_journal("other"), running.path, CountingScorer)


def test_records_that_outlast_the_retention_are_deleted_once_no_snapshot_needs_them(start):
    engine = start().engine
    engine.snapshot()
    engine.score(EMAILS[:1])
    engine.snapshot()
    retention = engine.ledger.settings.journal_retention
    with mock.patch("streamlearn.kafka.journal.time") as clock:
        clock.time.return_value = time.time() + 2 * retention
        engine.journal.trim(retention, horizon=engine.ledger.time)
    assert (
        engine.journal.bounds()[0] == engine.journal.snapshots.newest_first()[1].extent.offset > 0
    )
