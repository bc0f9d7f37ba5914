"""The script that Dovecot runs for each label, run here without Dovecot."""

import subprocess
import sys
import time

import pytest

from streamlearn.network.addresses import Address
from streamlearn.servers.spamd import Spamd
from tests.support.broker import wait_until
from tests.support.daemons import DEPLOYED_SPAMD, deployed

SALES, SUPPORT = "sales@example.com", "support@example.com"


@pytest.fixture
def label(folder):
    """Gives a mail a label with the script, and returns what Dovecot would log."""
    shorter = {
        DEPLOYED_SPAMD: folder / "spamd",
        "GESTURE_SECONDS = 5": "GESTURE_SECONDS = 1",
        "RETRY_SECONDS = 5": "RETRY_SECONDS = 0.1",
        "LATE_SECONDS = 120": "LATE_SECONDS = 0",
        "MAX_QUEUED = 2000": "MAX_QUEUED = 3",
    }
    (folder / "label").write_text(deployed("dovecot/streamlearn/bin/label", shorter))

    def run(mail, label="spam", kind="local", user=SALES):
        command = [sys.executable, "-IS", folder / "label", label, kind, user]
        options = {"env": {"HOME": folder}, "capture_output": True, "check": True}
        return subprocess.run(command, input=mail, **options).stderr.decode()

    return run


@pytest.fixture
def taught(folder, listen, gateway):
    """Starts the filter, and gives all that the queues then teach it."""

    def run():
        listen(Spamd(gateway).handle, Address(path=folder / "spamd"))
        wait_until(lambda: not queued(folder), "the labels")
        return gateway.taught

    return run


def queued(folder):
    return [path for path in folder.glob("*/*/[0-9]*") if "\n" not in path.name]


def test_a_label_waits_for_the_rest_of_its_gesture(label, taught):
    began = time.monotonic()
    label(b"a", kind="automatic")
    assert taught() == [(b"a", True, SALES, "automatic")]
    assert time.monotonic() - began >= 1


def test_a_late_queue_is_logged_and_a_full_one_drops_its_oldest(label, taught):
    logged = [label(mail) for mail in (b"a", b"b", b"c", b"d")]
    assert (logged[0], "still waiting" in logged[1], "dropped" in logged[3]) == ("", True, True)
    assert [mail for mail, *_ in taught()] == [b"b", b"c", b"d"]


def test_a_correction_does_not_replace_a_person_s_label(label, taught):
    label(b"a", "ham")
    label(b"a", "ham", "correction")
    assert taught() == [(b"a", False, SALES), (b"a", False, SALES, "only_correction")]


def test_whatever_lies_in_a_queue_is_the_label_of_its_own_user(label, taught, folder):
    label(b"a")
    [waiting] = queued(folder)
    waiting.with_name("1-spam-local\r\n\r\n-1").write_bytes(b"would name no user")
    waiting.with_name("2-spam-local-2").write_bytes(b"User: other")
    label(b"a", user=SUPPORT)
    label(b"b")
    expected = [(b"User: other", SALES), (b"a", SALES), (b"a", SUPPORT), (b"b", SALES)]
    assert sorted((mail, user) for mail, _, user in taught()) == expected
