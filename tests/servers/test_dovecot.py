"""The files of deploy/dovecot in each real Dovecot: where spam is filed, and what teaches."""

import re
from itertools import count

import pytest

from streamlearn.mail import read_mail
from streamlearn.mailboxes import folder_names
from streamlearn.network.addresses import Address, bind
from streamlearn.servers.spamd import Spamd
from tests.servers.stand_in import listening
from tests.support.broker import wait_until
from tests.support.daemons import deployed, group_folder
from tests.support.dovecot import SOCKET_GROUP, VERSIONS, Dovecot

SPAM, HAM = (True,), (False,)
AUTOMATIC_SPAM = (True, "automatic")
SPAM_IF_NEW, HAM_IF_JUNKED = (True, "only_correction"), (False, "only_correction")
FLAGGED = {"Dreck": "Junk", "Weg": "Trash", "Ablage": "Archive", "Archiv.Alt": "Trash"}
_numbers = count()

pytestmark = [pytest.mark.long, pytest.mark.parametrize("version", VERSIONS)]


def stamp(verdict):
    return f"X-Streamlearn: id=local/a/1; verdict={verdict}; score=0.5000\n"


def mail(headers="", body="Hello\n"):
    return f"{headers}Message-ID: <{next(_numbers)}@example.net>\n\n{body}".encode()


@pytest.fixture
def address(folder):
    return Address(path=group_folder(folder / "run", SOCKET_GROUP) / "spamd")


@pytest.fixture
def site(start, stack, address, version):
    """Starts Dovecot and logs a user in."""

    def run(**options):
        dovecot = start(Dovecot, address, version=version, **options)
        return dovecot, stack.enter_context(dovecot.login())

    return run


@pytest.fixture
def labels(gateway):
    """Gives the labels that have come since it was last called."""

    def taken(dovecot):
        dovecot.settle()
        found, gateway.taught = gateway.taught, []
        assert {user for _, _, user, *_ in found} <= {"sales@example.com"}
        return [(label, *how) for _, label, _, *how in found]

    return taken


@pytest.mark.parametrize("prefix", ["", "INBOX."])
def test_what_each_move_teaches(site, listen, gateway, address, labels, prefix):
    listen(Spamd(gateway).handle, address)
    dovecot, account = site(prefix=prefix, flagged=FLAGGED, bare_logins=True)
    bins = "Trash", "Papierkorb", "Gelöschte Elemente", "Corbeille", "Bin", "Weg", "Archiv.Alt"
    unforeseen = "Junk.Old", "Müll", "Projects", "Archive.Spam", "Archive of spam", "Work.Junk"
    junk = "Junk", "SPAM", "Junk-E-Mail", "Courrier indésirable", "Dreck"
    keeping = "INBOX", "Archive", "Archives.2026", "Ablage"
    expected = {
        **{("Junk", name): [] for name in (*bins, *unforeseen, "Spam", "Dreck")},
        **{("INBOX", name): [] for name in ("Trash", "Junk.Old", "Projects", "Archive")},
        **{("INBOX", name): [SPAM] for name in junk},
        **{(name, "INBOX"): [HAM] for name in junk},
        **{("Junk", name): [HAM] for name in keeping},
        ("Trash", "Junk"): [SPAM],
        ("Trash", "INBOX"): [HAM_IF_JUNKED],
        ("Projects", "Archive"): [HAM_IF_JUNKED],
    }
    found = {}
    for move in expected:
        origin, target = (name if name == "INBOX" else prefix + name for name in move)
        uploaded = account.upload(mail(), origin)
        labels(dovecot)
        account.move(uploaded, target)
        found[move] = labels(dovecot)
    assert found == expected
    assert "Error" not in dovecot.log


def test_what_uploads_and_flags_teach(site, listen, gateway, address, labels):
    listen(Spamd(gateway).handle, address)
    dovecot, account = site()
    uploads = {"INBOX": [HAM_IF_JUNKED], "Junk": [SPAM_IF_NEW], "Sent": [], "Trash": []}
    flags = {
        ("INBOX", "", "+$Junk"): [AUTOMATIC_SPAM],
        ("INBOX", "NonJunk", "+Junk"): [AUTOMATIC_SPAM],
        ("INBOX", "$NotJunk", "=$Junk"): [AUTOMATIC_SPAM],
        ("INBOX", "", "+$Junk Junk JunkRecorded"): [AUTOMATIC_SPAM],
        ("INBOX", "$Junk", "=$NotJunk"): [HAM_IF_JUNKED],
        ("INBOX", "$Junk", "+\\Seen"): [],
        ("INBOX", "$Junk", "+$Junk"): [],
        ("INBOX", "$Junk", "-$Junk"): [],
        ("Junk", "", "+$Junk"): [],
        ("Junk", "", "+$notjunk"): [HAM],
        ("Junk", "Junk", "=NonJunk"): [HAM],
        ("Junk", "$NotJunk", "+\\Deleted"): [],
        ("Junk", "$NotJunk", "-$NotJunk"): [],
    }
    for name, expected in uploads.items():
        account.upload(mail(), name, "($NotJunk)")
        assert labels(dovecot) == expected, name
    found = {}
    for name, before, change in flags:
        uploaded = account.upload(mail(), name, f"({before})")
        labels(dovecot)
        account.flag(uploaded, change[1:], change[0].strip("=") + "FLAGS")
        found[name, before, change] = labels(dovecot)
    assert found == flags
    assert "Error" not in dovecot.log


def test_a_click_that_flags_and_moves_is_one_label(site, gateway, address, labels):
    dovecot, account = site()
    # Nothing listens during a click, so its first half is sure to be waiting still.
    dovecot.deliver(raw := mail())
    filed = account.find(read_mail(raw).message_id)
    for flag, target, label in ("$Junk", "Junk", SPAM), ("$NotJunk", "INBOX", HAM):
        account.flag(filed, flag, "FLAGS")
        filed = account.move(filed, target)
        with listening(Spamd(gateway).handle, address):
            assert labels(dovecot) == [label]


def test_moves_do_not_wait_for_a_frozen_filter_and_their_labels_are_kept(site, gateway, address):
    dovecot, account = site()
    raws = [mail(body="A long mail\n" * 50_000 * (number == 0)) for number in range(5)]
    with bind(address):  # it takes connections, and never answers
        for raw in raws:
            account.move(account.upload(raw, "Projects"), "Junk")
        assert len(dovecot.queued()) == 5
    with listening(Spamd(gateway).handle, address):
        dovecot.settle()
    assert [raw.replace(b"\r", b"") for raw, *_ in gateway.taught] == raws
    assert "Error" not in dovecot.log


def test_with_no_room_for_a_queue_a_label_is_sent_at_once_or_logged(site, gateway, address, labels):
    dovecot, account = site()
    first, second = (account.upload(mail(), "Projects") for _ in range(2))
    (dovecot.homes / "sales/streamlearn-labels").touch()
    with listening(Spamd(gateway).handle, address):
        account.move(first, "Junk")
        wait_until(lambda: gateway.taught, "the label")
    assert labels(dovecot) == [SPAM]
    account.move(second, "Junk")
    wait_until(lambda: "a label may be lost" in dovecot.log, "the error")


def filed_in(dovecot, account, headers, *folders):
    dovecot.deliver(raw := mail(headers), account.user)
    return account.find(read_mail(raw).message_id, ("INBOX", *folders)).folder


@pytest.mark.parametrize("prefix", ["", "INBOX.", "INBOX/"])
def test_spam_is_filed_in_the_junk_folder_that_the_user_has(site, prefix):
    dovecot, _ = site(prefix=prefix)
    for number, own in enumerate([[], ["Junk-E-Mail"], ["Courrier indésirable"], ["Junk", "Spam"]]):
        with dovecot.login(f"user{number}@example.com") as account:
            names = [prefix + name for name in own]
            account.make(*names)
            found = filed_in(dovecot, account, stamp("spam"), f"{prefix}Junk", *names)
            assert [found] == (names[:1] or [f"{prefix}Junk"])
            assert len(account.list()[1]) == 1 + (len(own) or 1)
            assert own or found.encode() in account.lsub()[1][0]


def test_only_our_topmost_header_files_a_mail_and_a_flagged_folder_goes_first(site):
    dovecot, account = site(flagged={"Dreck": "Junk"})
    account.make("Spam")
    expected = {
        stamp("spam") + stamp("ham") + "X-Spam-Flag: NO\n": "Dreck",
        stamp("ham") + stamp("spam") + "X-Spam-Flag: YES\n": "INBOX",
        stamp("unsure"): "INBOX",
        "X-Spam-Flag: YES\n": "INBOX",
    }
    for headers, name in expected.items():
        assert filed_in(dovecot, account, headers, "Dreck", "Spam") == name


def test_sieve_and_train_know_the_same_folders(site, listen, gateway, address, labels):
    script = deployed("dovecot/streamlearn/label.sieve", {})
    for name in "junk", "trash", "archive":
        lines = re.findall(rf'^set "{name}" "(?:\$\{{{name}\}}\|)?(.*)";$', script, re.M)
        assert tuple("|".join(lines).split("|")) == getattr(folder_names, name.upper())
    script = deployed("dovecot/streamlearn/file-spam.sieve", {})
    found = re.findall(r'mailboxexists "\$\{top\}(.*)" \{ set "junk" "\1"; \}', script)
    assert tuple(found) == folder_names.JUNK

    listen(Spamd(gateway).handle, address)
    dovecot, account = site()
    nested = ["INBOX.Spam", "INBOX.Work", "Archiv.2026", "Archiv.Bin", "Spam.Old", "Work.Archive"]
    for name in *nested, *folder_names.JUNK[::6], *folder_names.ARCHIVE[::5], "Papierkorb":
        account.upload(mail(), name)
        role = folder_names.role_of(name.split("."))
        assert labels(dovecot) == {"junk": [SPAM_IF_NEW], "keep": [HAM_IF_JUNKED]}.get(role, [])
