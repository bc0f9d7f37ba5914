"""The fault run without Kafka: `python -m tests.support.embedded_faults [FAULTS [SEED]]`.

It runs in a mount namespace of its own, where the state folder is on a small file system.
"""

import json
import random
import resource
import shutil
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException
from itertools import count, cycle, islice
from pathlib import Path
from threading import Event, Thread

from streamlearn.admin.checkpoints import await_checkpoint
from streamlearn.admin.inspection import current_fold
from streamlearn.engine.fold import Fold
from streamlearn.engine.ledger import read_ledger
from streamlearn.engine.live_model import Models
from streamlearn.engine.state_folder import last_checkpoint
from streamlearn.evaluation.generator import generated_mail
from streamlearn.journal.settings import DAY, HOUR
from streamlearn.journal.sqlite_journal import SqliteJournal
from streamlearn.mail import read_mail
from tests.support.broker import wait_until
from tests.support.server import Embedded, HttpServer

# `streamlearn`, with a wall clock that is off by the number in a file.
WITH_A_WRONG_CLOCK = """
import mmap, struct, sys, time
with open(sys.argv.pop(1), "r+b") as file:
    error, true = mmap.mmap(file.fileno(), 8), time.time
time.time = lambda: true() + struct.unpack("d", error)[0]
from streamlearn.cli import main
main()
"""


def on_a_small_disk(folder, megabytes):
    """The start of a command line. For that command alone, `folder` is a small file system."""
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]


def in_mounts_of_its_own(*arguments, megabytes=400):
    """Run this module with a small disk of its own, and give its exit code."""
    with tempfile.TemporaryDirectory(prefix="streamlearn-faults-") as folder:
        (disk := Path(folder, "disk")).mkdir()
        program = [sys.executable, "-m", __spec__.name, "--in", folder, *map(str, arguments)]
        return subprocess.call([*on_a_small_disk(disk, megabytes), *program])


class Run:
    """A server under load, and the faults that can befall it."""

    def __init__(self, service, seed):
        self.folder, self.chance, self.counts = service.folder, random.Random(seed), Counter()
        self.clock = self.folder / "clock"
        self.clock.write_bytes(bytes(8))
        self.server = HttpServer(service, "--snapshot-interval", "1m", name="disk/state")
        self.server.log_file, self.state = self.folder / "log", self.server.state_dir
        self.server.program = [sys.executable, "-c", WITH_A_WRONG_CLOCK, self.clock]
        self.server.start().ready().listening()
        self.acknowledged, self.done = [], Event()
        self.load = Thread(target=self._send, args=(seed,), daemon=True)
        self.most_on_disk = 0

    def _send(self, seed):
        for number, example in enumerate(generated_mail(seed)):
            if self.done.wait(0.01):
                return
            with suppress(OSError, HTTPException, AssertionError):
                self.counts["mails"] += self.server.call("/v1/score", example.mail)[0] == 200
                label = {"mail": {"raw": example.mail.decode()}, "label": example.label}
                if number % 2 and self.server.call("/v1/label", label)[0] == 200:
                    self.acknowledged.append(read_mail(example.mail).fingerprint)

    def await_labels(self):
        before = len(self.acknowledged)
        wait_until(lambda: len(self.acknowledged) > before + 2, "labels to be taken", 120)

    def command(self, *arguments, check=True):
        return self.server.service.command(*arguments, "--state-dir", self.state, check=check)

    def restart(self):
        self.server.start().ready().listening()

    @contextmanager
    def stopped(self):
        assert self.server.stop() == 0, self.server.log[-2000:]
        yield
        self.restart()

    def remove(self, name):
        for file in self.state.glob(f"{name}*"):
            file.unlink()

    def zero(self, name, at, size):
        with (self.state / name).open("r+b") as file:
            file.seek(at)
            file.write(bytes(size))

    def assert_has_labels(self, fold, acknowledged):
        for at in range(0, len(acknowledged), 500):
            some = acknowledged[at : at + 500]
            assert fold.join.labels.labelled_among(some) == set(some), "a label is lost"

    def kill(self):
        time.sleep(self.chance.random())
        self.server.kill()
        self.restart()

    def _wrong_clock(self, seconds):
        for error in seconds, 0:
            with self.clock.open("r+b") as file:
                file.write(struct.pack("d", error))
            self.await_labels()
            time.sleep(self.chance.random())

    def clock_ahead(self):
        self._wrong_clock(self.chance.choice([2 * HOUR, 30 * DAY, 365 * DAY]))

    def clock_behind(self):
        self._wrong_clock(-self.chance.choice([2 * HOUR, 365 * DAY, time.time() - 60]))

    @contextmanager
    def _full(self):
        filler = self.state.parent / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            for _ in count():
                file.write(bytes(2**20))
        yield
        served = self.counts["mails"]
        wait_until(lambda: self.counts["mails"] > served + 10, "verdicts on a full disk", 120)
        filler.unlink()

    def full_disk(self):
        with self._full():
            time.sleep(1)

    def start_on_a_full_disk(self):
        assert self.server.stop() == 0, self.server.log[-2000:]
        with self._full():
            self.server.start().listening()

    def damaged_state(self):
        with self.stopped():
            part = self.chance.choice(["ledger", "model", "identity"])
            name = "identity.sqlite" if part == "identity" else "state.sqlite"
            if part == "identity":
                self.zero(name, 4096, 4096)
            else:
                with closing(sqlite3.connect(self.state / name)) as db, db:
                    [(value,)] = db.execute("SELECT value FROM state WHERE name = ?", (part,))
                    (value := bytearray(value))[self.chance.randrange(len(value))] ^= 1
                    db.execute("UPDATE state SET value = ? WHERE name = ?", (value, part))
            assert f"move {name}* away" in self.server.start().refusal()
            self.remove(name)

    def damaged_journal(self):
        with self.stopped():
            self.command("backup", "nightly")
            good = (backup := self.folder / "nightly/journal.sqlite").read_bytes()
            used = (at for at in self.chance.sample(range(2, len(good) // 4096), 20))
            at = 4096 * next(at for at in used if good[4096 * at :][:4096].count(0) < 1000)
            self.zero("journal.sqlite", at, 2**16)
            assert "is damaged" in self.command("backup", "nightly", check=False).stderr
            assert backup.read_bytes() == good
            shutil.rmtree(self.state)
            shutil.copytree(backup.parent, self.state)

    def backup(self):
        """The restored backup, with the source's later records, must give the source's state."""
        acknowledged = list(self.acknowledged)
        self.command("backup", "nightly")
        copy = shutil.copytree(self.folder / "nightly", self.folder / "restored")
        with (
            closing(SqliteJournal(copy / "journal.sqlite")) as journal,
            closing(SqliteJournal(self.state / "journal.sqlite")) as source,
            current_fold(journal) as restored,
        ):
            self.assert_has_labels(restored, acknowledged)
            wait_until(lambda: self._has_saved(restored.ledger.offset), "a checkpoint", 120)
            with closing(last_checkpoint(self.state)) as view:
                live = Fold(view, Models())
                for record in source.read(restored.ledger.offset, live.ledger.offset):
                    restored.apply(*record)
                assert restored.ledger == live.ledger
                assert restored.model.digest == live.model.digest
                assert restored.join.mails.count == live.join.mails.count
        shutil.rmtree(copy)

    def _has_saved(self, offset):
        await_checkpoint(self.state, offset)
        with closing(last_checkpoint(self.state)) as view:
            return read_ledger(view).offset >= offset

    def other_command(self):
        commands = ["export model", "status", "rollback --before 5s --relearn --yes", "deny a.test"]
        self.command(*self.chance.choice(commands).split())

    def run(self, faults):
        kinds = [self.kill, self.clock_ahead, self.clock_behind, self.full_disk, self.backup] * 2
        kinds += [self.other_command] * 3
        kinds += [self.start_on_a_full_disk, self.damaged_state, self.damaged_journal]
        self.chance.shuffle(kinds)
        self.load.start()
        for number, fault in enumerate(islice(cycle(kinds), faults), 1):
            self.await_labels()
            print(number, fault.__name__, flush=True)
            fault()
            self.counts[fault.__name__] += 1
            self.most_on_disk = max(self.most_on_disk, shutil.disk_usage(self.state).used)
        self.done.set()
        self.load.join()
        assert self.server.ready().stop() == 0
        with (
            closing(SqliteJournal(self.state / "journal.sqlite")) as journal,
            current_fold(journal, folder=self.state) as fold,
        ):
            journal.verify()
            self.assert_has_labels(fold, self.acknowledged)
            assert fold.join.mails.count == fold.ledger.receipts, "mail was let go"
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000
        assert memory < 1000
        figures = {"labels": len(self.acknowledged), "MB of memory": memory}
        print(json.dumps({**self.counts, **figures, "MB on disk": self.most_on_disk // 10**6}))


def main(folder, faults=200, seed=1):
    with Embedded(Path(folder)) as service:
        run = Run(service, int(seed))
        try:
            run.run(int(faults))
        except BaseException:
            print(run.server.log[-3000:], file=sys.stderr)
            raise


if __name__ == "__main__":
    if sys.argv[1:2] == ["--in"]:
        main(*sys.argv[2:])
    else:
        sys.exit(in_mounts_of_its_own(*sys.argv[1:]))
