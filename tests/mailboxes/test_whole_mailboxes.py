"""Whole mailboxes as a real site has them, and files with a message on each line."""

import os
import random
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes import labelled, whole_mailboxes
from streamlearn.mailboxes.folder_names import JUNK, TRASH, from_imap
from tests.support.daemons import public_folder
from tests.support.dovecot import imap_name
from tests.support.stored import SEPARATOR, letter, write

# For each layout, the files that must be read as spam, as ham, and not at all.
LAYOUTS = {
    "Maildir": (
        [".Junk-E-Mail/cur/1", ".Courrier ind&AOk-sirable/new/1", ".INBOX.Spam/cur/1"],
        ["cur/1", "new/2", ".Archive/cur/1", ".Archives.2025/cur/1"],
        [".Gel&APY-schte Elemente/cur/1", ".Junk.Old/cur/1", ".Archive.Spam/cur/1", ".Sent/cur/1"],
    ),
    "Maildir in folders": (
        ["Junk/cur/1"],
        ["cur/1", "Archive/2025/cur/1"],
        ["Trash/cur/1", "Junk/Old/cur/1", "Work/Junk/cur/1", "tmp/1"],
    ),
    "Maildirs with no inbox": (["Spam/cur/1"], ["Archive/cur/1"], ["Papierkorb/cur/1"]),
    "Thunderbird": (
        ["ImapMail/host/Bulk Mail", "ImapMail/host/INBOX.sbd/Junk"],
        ["ImapMail/host/INBOX", "Mail/Local Folders/Archives.sbd/2025"],
        ["ImapMail/host/Trash.sbd/Archive", "Mail/Local Folders/Archives.msf", "prefs.js"],
    ),
    "Apple Mail": (
        ["Courrier inde\u0301sirable.mbox/mbox"],
        ["INBOX.mbox/A1/Data/Messages/1.eml", "Archive.mbox/2025.mbox/mbox"],
        ["Deleted Messages.mbox/mbox", "INBOX.mbox/Work.mbox/mbox"],
    ),
    "Cyrus": (["Spam/1."], ["1.", "Archive/1."], ["cyrus.index", "Trash/1.", "Work/1."]),
    "single mails": (["spam/1.eml"], ["Inbox/1.eml", "Inbox/2.eml"], ["Inbox/Bin/1.eml"]),
}


def lay_out(top, names):
    for name in names:
        write(top / name, letter(name.encode().hex()))
        if Path(name).parent.name == "new":
            (top / name).parent.with_name("cur").mkdir(exist_ok=True)


def labels(examples, top):
    found = [(str(Path(example.name).relative_to(top)), example.label) for example in examples]
    assert len(found) == len(dict(found))
    return dict(found)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_folders_are_sorted_by_their_names(tmp_path, layout):
    spam, ham, others = LAYOUTS[layout]
    lay_out(tmp_path / "sales", [*spam, *ham, *others])
    for path in tmp_path / "sales", *[tmp_path] * (layout != "Maildirs with no inbox"):
        found = labels(labelled(None, mailboxes=[path]), tmp_path / "sales")
        assert found == dict.fromkeys(spam, True) | dict.fromkeys(ham, False)


def test_it_says_what_it_took_and_a_named_folder_takes_the_given_label(tmp_path, caplog):
    lay_out(tmp_path / "a", ["cur/1", ".Junk/cur/2", ".Trash/cur/3", ".Work/cur/4", ".Spam/cur/5"])
    lay_out(tmp_path / "b", ["cur/6", "cur/7", ".Entw&APw-rfe/cur/8", ".Trash/cur/9"])
    (tmp_path / "b/.Junk/cur").mkdir(parents=True)
    named = [tmp_path / "a/.Work", tmp_path / "a/.Spam"]
    found = labels(labelled(None, ham=named, mailboxes=[tmp_path / "a", tmp_path / "b"]), tmp_path)
    assert (len(found), [name for name in found if found[name]]) == (6, ["a/.Junk/cur/2"])
    assert caplog.messages == [
        "Taken as spam, 1 in all: Junk (2).",
        "Taken as ham, 3 in all: INBOX (2).",
        "Not read: Trash (2), Entwürfe. Add any of them with --ham or --spam.",
    ]


def test_one_folder_of_a_mailbox_is_not_taken_for_an_inbox(tmp_path):
    lay_out(tmp_path, ["cur/1", ".Junk/cur/2", ".Sent/cur/3"])
    assert labels(labelled(None, mailboxes=list(tmp_path.glob(".*"))), tmp_path) == {
        ".Junk/cur/2": True
    }
    with pytest.raises(StreamlearnError, match="finds no mail in an inbox"):
        labelled(None, mailboxes=[tmp_path / ".Sent"])


def test_junk_and_trash_are_not_ham_below_a_ham_folder_in_any_language(tmp_path, caplog):
    luck = random.Random(0)
    for name in *JUNK, *TRASH:
        stored = luck.choice([name, imap_name(name).strip('"')])
        lay_out(tmp_path / "host", [stored + luck.choice(["", ".sbd/Old", ".mbox/mbox", "/cur/1"])])
    lay_out(tmp_path / "host", ["INBOX", "Binders", "Work/1.bin"])
    assert len(list(labelled(None, ham=[tmp_path]))) == 3
    assert all(f"skipped: {name}" in caplog.text for name in (*JUNK, *TRASH))


def test_any_name_comes_back_from_modified_utf_7():
    luck = random.Random(0)
    for _ in range(500):
        name = "".join(luck.choices("a&-+,/ éü迷惑😀\uffff", k=luck.randrange(8)))
        assert from_imap(imap_name(name)[1:-1]) == name


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("vmail/sales@example.org/Maildir", "sales@example.org"),
        ("vmail/example.org/sales/Maildir", "sales@example.org"),
        ("vmail/example.org/j.doe", "j.doe@example.org"),
        ("home/sales/.maildir", "sales@example.com"),
    ],
)
def test_a_mailbox_s_path_names_its_owner(tmp_path, monkeypatch, path, owner):
    mailname = write(tmp_path / "mailname", b"example.com\n")
    monkeypatch.setattr(whole_mailboxes, "MAILNAME", mailname)
    lay_out(tmp_path / path, ["cur/1", ".Junk/cur/2", ".Work/cur/3"])
    named = [tmp_path / path / ".Work", write(tmp_path / "other", letter("other"))]
    examples = labelled(None, ham=named, mailboxes=[tmp_path / path])
    assert sorted(str(examples.owner_of(one)) for one in examples) == ["None", *[owner] * 3]


def test_one_user_s_empty_junk_folder_stops_nothing(tmp_path):
    lay_out(tmp_path, ["a/cur/1", "a/.Junk/cur/2", "b/cur/3"])
    (tmp_path / "b/.Junk/cur").mkdir(parents=True)
    examples = labelled(None, list(tmp_path.glob("*/.Junk")), list(tmp_path.iterdir()))
    assert len(list(examples)) == 3


def test_one_user_s_folder_of_reports_stops_nothing(tmp_path, caplog):
    lay_out(tmp_path, ["cur/1", ".Spam/cur/2"])
    write(tmp_path / ".Junk/cur/3", b"Content-Type: message/rfc822\n\n" + letter("reported"))
    assert len(list(labelled(None, mailboxes=[tmp_path]))) == 2
    assert ".Junk: skipped: it is mostly forwarded reports" in caplog.text
    assert len(list(labelled(None, mailboxes=[tmp_path], attached=True))) == 3


def test_mail_that_is_renamed_during_the_run_is_read_and_deleted_mail_skipped(tmp_path, caplog):
    lay_out(tmp_path, ["cur/1:2,", "new/2", "cur/3:2,S", ".Junk/cur/4:2,S"])
    examples = labelled(None, mailboxes=[tmp_path])
    (tmp_path / "cur/1:2,").rename(tmp_path / "cur/1:2,RS")
    (tmp_path / "new/2").rename(tmp_path / "cur/2:2,")
    (tmp_path / "cur/3:2,S").unlink()
    assert set(labels(examples, tmp_path)) == {"cur/1:2,", "new/2", ".Junk/cur/4:2,S"}
    assert "cur/3:2,S: skipped: No such file" in caplog.text


@contextmanager
def not_as_root():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("closed", ["b/cur/3", "b/cur", "b"])
def test_what_cannot_be_read_is_skipped_and_named(caplog, closed):
    with public_folder() as top:
        lay_out(top, ["a/cur/1", "a/.Junk/cur/2", "b/cur/3"])
        list(labelled(None, mailboxes=[top]))  # loads what only root may be able to read
        (top / closed).chmod(0)
        with not_as_root():
            assert len(list(labelled(None, mailboxes=[top]))) == 2
            assert len(list(labelled(None, mailboxes=[top / "a", top / "b"]))) == 2
            assert len(list(labelled(None, ham=[top / "a", top / "b"]))) == 1
            with pytest.raises(StreamlearnError, match=r"no mail.*Permission denied"):
                labelled(None, ham=[top / "b"])
    assert f"{closed}: skipped: Permission denied" in caplog.text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_with_a_message_a_line_need_the_option(tmp_path, line_end):
    texts = {True: [f"URGENT: earn {n} €" for n in range(30)], False: ["See you at nine"] * 30}
    spam, ham = (
        [write(tmp_path / f"{label}.txt", line_end.join([*lines, " ", ""]).encode("utf-8-sig"))]
        for label, lines in texts.items()
    )
    with pytest.raises(StreamlearnError, match="give --lines"):
        labelled(None, spam, ham)
    examples = list(labelled(None, spam, ham, lines=True))
    assert [example.label for example in examples] == [False, True] * 30
    assert [example.mail["body"] for example in examples[1::2]] == texts[True]
    assert examples[-1].name.endswith("True.txt:30")


def test_mail_is_not_read_as_lines_and_a_folder_of_texts_is_not_refused(tmp_path):
    with pytest.raises(StreamlearnError, match="leave out --lines"):
        labelled(None, [write(tmp_path / "box", SEPARATOR + letter("x"))], lines=True)
    texts = [write(tmp_path / f"texts/{n}", b"Dear %d,\n\nhello\n" % n) for n in range(10)]
    assert [len(list(labelled(None, paths))) for paths in (texts, [tmp_path / "texts"])] == [10, 10]
