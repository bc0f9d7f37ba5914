"""The engine on its SQLite journal: what only that journal promises."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.admin.backup import export_from_folder, export_from_journal
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import read_email
from streamlearn.journal.entries import Configure
from streamlearn.journal.settings import DAY, HOUR, SettingsChange
from tests.engine.test_labels import wait
from tests.support.scorers import CountingScorer
from tests.support.traffic import generated

EXAMPLES = generated(100)

LABELS_WITHOUT_END = """
import itertools, pathlib, sys
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import Feedback, read_email

with embedded_engine(pathlib.Path(sys.argv[1])) as engine:
    for number in itertools.count(1):
        [verdict] = engine.score([read_email(b"Subject: Mail %d" % number)])
        engine.label([Feedback(number % 2 == 0, delivery=verdict.delivery)])
        engine.maintain()
        print(number, flush=True)
"""

ENGINES_IN_THREADS = """
import concurrent.futures, pathlib, sys
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import read_email
from tests.support.traffic import generated

emails = [read_email(example.mail) for example in generated(200)]

def run(number):
    with embedded_engine(pathlib.Path(sys.argv[1]) / str(number)) as engine:
        for _ in range(15):
            engine.score(emails)
            engine.sync()
        return engine.report().stored_emails

with concurrent.futures.ThreadPoolExecutor(4) as pool:
    assert list(pool.map(run, range(4))) == [3000] * 4
"""

# Python's module names functions that an old library lacks, though nothing here calls them.
ON_OLD_SQLITE = """
import os, sys
sys.setdlopenflags(os.RTLD_LAZY)
import sqlite3, pytest
assert sqlite3.sqlite_version_info[:2] == (3, 34), sqlite3.sqlite_version
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


def teach(site, examples):
    site.emails([(example.name.encode(), example.mail) for example in examples])
    site.feedback([(e.name.encode(), str(e.label).encode()) for e in examples])


def test_no_acknowledged_label_is_missing_after_kill_9(tmp_path):
    command = [sys.executable, "-c", LABELS_WITHOUT_END, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while int(process.stdout.readline()) < 150:
            pass
        process.send_signal(signal.SIGKILL)
        acknowledged = 150 + len(process.stdout.readlines())
    assert all(file.stat().st_mode & 0o077 == 0 for file in tmp_path.iterdir())
    with embedded_engine(tmp_path) as engine:
        assert engine.report().labels["joined"] in (acknowledged, acknowledged + 1)


def test_engines_in_four_threads_do_not_crash_the_process(tmp_path):
    subprocess.run([sys.executable, "-c", ENGINES_IN_THREADS, tmp_path], check=True)


def test_a_verdict_does_not_wait_for_the_journal_or_the_fold(site):
    one = site(CountingScorer)
    with one.journal._file.changed, one.engine._folding:  # as a slow disk would hold them
        scoring = Thread(target=one.engine.score, args=([read_email(b"Subject: Hello")],))
        scoring.start()
        scoring.join(10)
        assert not scoring.is_alive()


def test_the_journal_trims_itself_and_still_allows_a_rollback(site):
    one, sizes = site(CountingScorer, label_window=2 * DAY, rollback_horizon=DAY), []
    for day in range(20):
        one.now = day * DAY - HOUR
        wait(one, HOUR)
        digest = one.report().model_digest
        teach(one, [e._replace(name=f"{day}.{e.name}") for e in EXAMPLES])
        one.engine.snapshot()
        sizes.append(one.journal._file.db.execute("PRAGMA page_count").fetchone()[0])
    assert sizes[-1] <= 1.1 * sizes[8]
    with rebuilt(one.journal, RollbackRequest(18.5 * DAY), one.running.models) as rebuild:
        rebuild.publish()
    one.engine.sync()
    assert (one.report().model_digest, rebuild.lacks_mail) == (digest, False)


def test_a_site_that_is_younger_than_the_horizon_can_roll_back_to_its_start(site):
    one = site(CountingScorer)
    one.now = DAY
    wait(one, HOUR)
    digest = one.report().model_digest
    one.engine.snapshot()
    teach(one, EXAMPLES)
    one.engine.snapshot()
    with rebuilt(one.journal, RollbackRequest(-DAY), one.running.models) as rebuild:
        rebuild.publish()
    one.engine.sync()
    assert one.report().model_digest == digest


def test_a_damaged_journal_is_named_and_left_alone(tmp_path):
    (tmp_path / "journal.sqlite").write_bytes(b"text" * 999)
    with (
        pytest.raises(StreamlearnError, match=r"the journal .* is damaged"),
        embedded_engine(tmp_path),
    ):
        pass
    assert (tmp_path / "journal.sqlite").read_bytes() == b"text" * 999


def test_changes_of_settings_that_cross_undo_nothing(site):
    one = site(CountingScorer)
    changes = [
        SettingsChange({"id_source": "key"}, {"bag": "shadow", "rules": "shadow"}),
        SettingsChange(),
        SettingsChange({"spam_threshold": 0.5}, {"bag": "expert"}),
        SettingsChange({"ham_threshold": 0.6}),  # right alone, but it clashes with the last
        SettingsChange(roles={"rules": None}),
    ]
    one.append(map(Configure.of, changes))
    settings = one.report().settings
    assert (settings.id_source, settings.experts, settings.shadows) == ("key", ("bag",), ())
    assert (settings.ham_threshold, settings.spam_threshold, one.report().epoch) == (0.2, 0.5, 4)


def test_an_export_replaces_only_its_own_backup_or_one_that_has_learned_less(site, tmp_path):
    one, other, file = site(), site(), tmp_path / "backup"
    teach(one, EXAMPLES[:10])
    one.now = 10
    teach(one, EXAMPLES[10:50])
    export_from_journal(one.journal).save(file)
    backup = file.read_bytes()

    with pytest.raises(StreamlearnError, match="has learned 50 labels, and this model only 0"):
        export_from_journal(other.journal).save(file)
    assert file.read_bytes() == backup

    with rebuilt(one.journal, RollbackRequest(5)) as rebuild:
        rebuild.publish()
    one.engine.snapshot()
    with pytest.raises(StreamlearnError, match="only 10"):  # a folder may be out of date
        export_from_folder(one.running.path).save(file)
    export_from_journal(one.journal).save(file)
    assert SpamFilter.load(file).learned == 10

    teach(other, EXAMPLES[:11])
    export_from_journal(other.journal).save(file)
    export_from_folder(one.running.path).save(file, force=True)
    assert SpamFilter.load(file).digest() == one.report().model_digest


def test_all_works_on_sqlite_3_34():
    if not (library := os.environ.get("STREAMLEARN_OLD_SQLITE")):
        pytest.skip("set STREAMLEARN_OLD_SQLITE to a folder that holds SQLite 3.34's library")
    tests = Path(__file__).parents[1]
    chosen = [tests / "engine/test_simulation.py", tests / "formats/test_service_formats.py"]
    subprocess.run(
        [sys.executable, "-c", ON_OLD_SQLITE, *chosen, "-k", "model[0] or opens_whole"],
        env=os.environ | {"LD_LIBRARY_PATH": library},
        check=True,
    )
