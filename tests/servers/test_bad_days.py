"""A server without Kafka on a failing or small disk."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.broker import wait_until
from tests.support.embedded_faults import in_mounts_of_its_own, on_a_small_disk
from tests.support.server import Embedded, HttpServer

# Serves mail for as long as it takes to write three times the disk's size.
FILLING = """
import os, pathlib, shutil, sys, threading
from streamlearn.engine.embedded import journal_in
from streamlearn.engine.records import Feedback, read_email
from streamlearn.journal.settings import SettingsChange
from streamlearn.engine.state_folder import state_folder
from streamlearn.monitoring.health import Health
from streamlearn.monitoring.process import Process
from streamlearn.servers import embedded
embedded.HALVE_SECONDS = 0
with state_folder(pathlib.Path(sys.argv[1], "state")) as folder:
    process = Process(folder, {}, Health())
    loop = embedded.EmbeddedLoop(journal_in(folder), SettingsChange(), process, threading.Event())
    engine, written = loop.engine, 0
    while written < 3 * shutil.disk_usage(folder.path).total:
        loop._turn()
        before = engine.report().store_bytes
        mails = [b"Subject: A\\n\\n" + os.urandom(2000).hex(" ", 4).encode() for _ in range(500)]
        verdicts = engine.score(list(map(read_email, mails)))
        assert engine.label([Feedback(True, delivery=verdicts[0].delivery)]) == ["joined"]
        written += 2 * max(engine.report().store_bytes - before, 10**6)
    assert engine.ledger.settings.store_cap < shutil.disk_usage(folder.path).total
"""


def test_a_server_finds_damage_in_old_records_and_still_marks_mail(tmp_path):
    with Embedded(tmp_path) as service:
        server = HttpServer(service).start().ready().listening()
        assert server.metrics()["journal_damaged"] == 0
        server.call("/v1/score", {"body": "Hello"})
        assert server.stop() == 0
        with closing(sqlite3.connect(server.state_dir / "journal.sqlite")) as db, db:
            db.execute("UPDATE entries SET value = zeroblob(9) WHERE instr(value, ?)", [b"Block"])
        server.start().listening()
        wait_until(lambda: server.metrics()["journal_damaged"], "the damage to be found")
        assert server.call("/v1/score", {"body": "Hello"})[0] == 200
        status = service.command("status", "--json", "--state-dir", server.state_dir, check=False)
        assert (status.returncode, "is damaged" in json.loads(status.stdout)["damage"]) == (1, True)


def test_a_server_on_a_restored_journal_takes_back_its_note_of_damage(tmp_path):
    with Embedded(tmp_path) as service:
        server = HttpServer(service)
        server.state_dir.mkdir(mode=0o700)
        (note := server.state_dir / "damage.txt").write_text("the journal is damaged")
        server.start().ready()
        wait_until(lambda: not note.exists(), "the journal to be checked")
        assert service.command("status", "--state-dir", server.state_dir).returncode == 0


@pytest.mark.slow
def test_a_server_makes_room_before_it_has_filled_its_disk(tmp_path):
    subprocess.run(
        [*on_a_small_disk(tmp_path, 150), sys.executable, "-c", FILLING, tmp_path], check=True
    )


@pytest.mark.slow
def test_a_short_fault_run():
    assert in_mounts_of_its_own(16) == 0
