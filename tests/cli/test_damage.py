"""Damaged files are found and named, their remedies work, and no copy is left lying about."""

import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from resource import RLIMIT_FSIZE, getrlimit, setrlimit

import pytest

from streamlearn import StreamlearnError
from streamlearn.engine.embedded import embedded_engine
from streamlearn.engine.records import mail_feedback
from streamlearn.journal import sqlite_file
from streamlearn.journal.log import JournalDamaged, JournalUnavailable, read_range
from streamlearn.journal.sqlite_journal import SqliteJournal
from tests.support.service import COMMAND
from tests.support.traffic import generated

STATE, JOURNAL = Path("state"), Path("state/journal.sqlite")
# Runs a command, and sends it a signal when it calls a method.
SIGNALLED = """
import os, pydoc, sys
from streamlearn.cli import main
owner, name = sys.argv.pop(1).rsplit(".", 1)
number, method = int(sys.argv.pop(1)), getattr(pydoc.locate(owner), name)
def signalling(*arguments):
    method(*arguments)
    os.kill(os.getpid(), number)
setattr(pydoc.locate(owner), name, signalling)
main()
"""


def teach(examples):
    with embedded_engine(STATE) as engine:
        engine.label([mail_feedback(example.label, example.mail) for example in examples])
        return engine.report().model_digest


def digest_in(folder):
    with embedded_engine(Path(folder)) as engine:
        return engine.report().model_digest


def overwrite(file, at, data):
    with file.open("r+b") as opened:
        opened.seek(at)
        opened.write(data)


@pytest.fixture
def digest(command):
    return teach(generated(300))


def test_a_damaged_journal_replaces_no_backup_and_its_remedy_keeps_the_model(command, digest):
    assert command("backup", "nightly", "--state-dir", STATE).code == 0
    good, latest = Path("nightly/journal.sqlite").read_bytes(), teach(generated(20, seed=9))
    overwrite(JOURNAL, JOURNAL.stat().st_size // 2, bytes(2**16))
    assert command("backup", "nightly", "--state-dir", STATE).refused(f"{JOURNAL} is damaged")
    assert [file.read_bytes() for file in Path("nightly").iterdir()] == [good]
    assert f"Damaged      the journal {JOURNAL}" in command("status", "--state-dir", STATE).out

    assert digest_in(shutil.copytree("nightly", "restored")) == digest
    for file in STATE.glob("journal.sqlite*"):
        file.unlink()
    assert command("export", "model", "--state-dir", STATE).code == 0
    assert command("import", "model", "--state-dir", "restored").code == 0
    assert digest_in("restored") == latest != digest


def test_a_backup_that_finds_no_room_names_its_folder_and_keeps_the_last(command, digest):
    assert command("backup", "nightly", "--state-dir", STATE).code == 0
    good, limits = Path("nightly/journal.sqlite").read_bytes(), getrlimit(RLIMIT_FSIZE)
    full = subprocess.run(
        [COMMAND, "backup", "nightly", "--state-dir", STATE],
        preexec_fn=lambda: setrlimit(RLIMIT_FSIZE, (len(good) // 2, limits[1])),
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "could not be copied to nightly" in full.stderr) == (3, True)
    assert [file.read_bytes() for file in Path("nightly").iterdir()] == [good]


def test_any_changed_bit_is_found_or_changes_no_record(digest):
    def records():
        with closing(SqliteJournal(JOURNAL)) as journal:
            journal.verify()
            logs = journal.log, journal.snapshots.manifests, journal.snapshots.data
            return [list(read_range(log, *log.bounds())) for log in logs]

    expected, whole, chance, found = records(), JOURNAL.read_bytes(), random.Random(1), 0
    for at in chance.sample(range(4096, len(whole)), 200):
        overwrite(JOURNAL, at, bytes([whole[at] ^ 1 << chance.randrange(8)]))
        try:
            assert records() == expected
        except JournalDamaged:
            found += 1
        JOURNAL.write_bytes(whole)
    assert found > 100


def test_a_damaged_record_is_never_folded(digest):
    with closing(sqlite3.connect(JOURNAL)) as db, db:
        db.execute("UPDATE entries SET time = time + 1 WHERE position = 1")
    with closing(SqliteJournal(JOURNAL)) as journal, pytest.raises(JournalDamaged, match="cord 1"):
        list(journal.read(*journal.bounds()))


@pytest.mark.parametrize("part", ["ledger", "model", "identity"])
def test_a_damaged_state_names_its_file_and_starts_once_that_is_gone(command, digest, part):
    file = STATE / ("identity.sqlite" if part == "identity" else "state.sqlite")
    if part == "identity":
        overwrite(file, 4096, bytes(4096))
    else:
        with closing(sqlite3.connect(file)) as db, db:
            [(value,)] = db.execute("SELECT value FROM state WHERE name = ?", (part,))
            changed = value[:10] + bytes([value[10] ^ 1]) + value[11:]
            db.execute("UPDATE state SET value = ? WHERE name = ?", (changed, part))
    with pytest.raises(StreamlearnError, match=rf"is damaged .* move {file.name}\* away"):
        digest_in(STATE)
    assert "Traceback" not in command("why", "any", "--state-dir", STATE).err
    for damaged in STATE.glob(f"{file.name}*"):
        damaged.unlink()
    assert digest_in(STATE) == digest


def test_a_write_and_its_checkpoint_keep_every_other_writer_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0)
    with closing(SqliteJournal(tmp_path / "journal.sqlite")) as journal:
        with sqlite_file.only_writer(tmp_path), pytest.raises(JournalUnavailable, match="locked"):
            journal.log.append(b"record")
        held = []

        def note_lock(statement):
            try:
                with sqlite_file.only_writer(tmp_path):
                    pass
            except sqlite3.OperationalError:
                held.append(statement)

        journal._file.db.set_trace_callback(note_lock)
        journal.log.append(b"record")
        assert "COMMIT" in held
        assert journal._file.db.execute("PRAGMA fullfsync").fetchone() == (1,)


@pytest.mark.parametrize(
    ("arguments", "method", "number"),
    [
        ("backup nightly", "journal.sqlite_journal.SqliteJournal.copy_to", signal.SIGTERM),
        ("backup nightly", "journal.sqlite_journal.SqliteJournal.copy_to", signal.SIGHUP),
        ("backup nightly", "journal.sqlite_journal.SqliteJournal.copy_to", signal.SIGKILL),
        ("export model", "engine.follower.Follower.catch_up", signal.SIGKILL),
        ("rollback --before 1s", "admin.rollback.Rebuild._catch_up", signal.SIGKILL),
    ],
)
def test_a_signal_leaves_no_copy_behind(command, digest, monkeypatch, arguments, method, number):
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("temporary").resolve()))
    program = [sys.executable, "-c", SIGNALLED, f"streamlearn.{method}", str(number.value)]
    heeded = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    ended = subprocess.run([*program, *arguments.split(), "--state-dir", STATE], preexec_fn=heeded)
    assert ended.returncode in (128 + number, -number)
    expected = []
    if arguments.startswith("backup") and number == signal.SIGKILL:  # the next one tidies up
        assert command(*arguments.split(), "--state-dir", STATE).code == 0
        expected = [Path("nightly/journal.sqlite")]
    assert [p for p in Path().rglob("*") if p.is_file() and p.parent != STATE] == expected
