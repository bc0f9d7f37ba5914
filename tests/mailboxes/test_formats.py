"""The ways in which servers store mail: separators, compression, and formats that are refused."""

import bz2
import gzip
import lzma
import mailbox as standard_mailbox
import random
import subprocess
import sys
import tarfile
import zlib

import lz4.block
import lz4.frame
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.mailboxes import compression, files, labelled, mailbox
from tests.support.stored import SEPARATOR, letter, words, write


def dovecot_lz4(data, size=1 << 16):
    blocks = (
        lz4.block.compress(data[at : at + size], store_size=False)
        for at in range(0, len(data), size)
    )
    start = b"Dovecot-LZ4\r*\x9b\xc5" + size.to_bytes(4)
    return start + b"".join(len(block).to_bytes(4) + block for block in blocks)


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstandard.compress,
    "zstd in two frames": lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:]),
    "lz4": lz4.frame.compress,
    "dovecot's lz4": dovecot_lz4,
}
ENCRYPTED = b"CRYPTED\x03\x07\x02" + random.Random(0).randbytes(300)
MDBOX = b"2 M1e C65f00000\n\x01\x02N          000000000000000F\n" + letter("a") + b"\n\x01\x03\n\n"


def dated(word, day):
    return letter(word, f"Received: by a; {day} Jan 2021 00:00 +0000\n")


def mails(examples):
    return [example.mail for example in examples]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_compressed_mail_is_read_wherever_it_is_named(tmp_path, pack):
    long = dated("long", 2) + b"".join(b"%d\n" % n for n in range(30_000))
    single = write(tmp_path / "Maildir/cur/1:2,S", pack(long))
    first, last = dated("first", 1), dated("last", 3)
    archive = write(tmp_path / "archive", pack(SEPARATOR + last + b"\n" + SEPARATOR + first))
    assert mails(labelled(None, [tmp_path / "Maildir"], [archive])) == [first, long, last]
    assert mails(mailbox(archive)) == [last, first]
    assert mails(labelled(write(tmp_path / "index", b"spam %b" % bytes(single)))) == [long]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path, pack):
    path = write(tmp_path / "mail", pack(letter("x") + random.Random(0).randbytes(500))[:-30])
    with pytest.raises(StreamlearnError, match="damaged or cut short"):
        list(mailbox(path))


@given(st.sampled_from(list(PACKERS)), st.integers(0, 150), st.binary(min_size=1, max_size=4))
def test_damage_anywhere_gives_mail_or_a_refusal(tmp_path_factory, name, at, noise):
    packed = PACKERS[name](SEPARATOR + letter("some words") * 3)
    path = write(tmp_path_factory.getbasetemp() / "damaged", packed[:at] + noise + packed[at + 1 :])
    try:
        assert mails(mailbox(path))
    except StreamlearnError as error:
        assert str(error).startswith(f"{path} is ")


def test_the_limit_is_on_each_mail_and_on_how_much_a_file_grows(tmp_path, monkeypatch):
    for module in compression, files:
        monkeypatch.setattr(module, "MAX_UNPACKED_MAIL", 1000)
    noise = random.Random(0).randbytes(400).hex().encode() + b"\n"
    many = write(tmp_path / "many", gzip.compress((SEPARATOR + letter("x") + noise) * 9))
    assert len(mails(mailbox(many))) == 9
    with pytest.raises(StreamlearnError, match="from a mail of over"):
        list(mailbox(write(tmp_path / "one", gzip.compress(letter("x") + noise * 2))))
    with pytest.raises(StreamlearnError, match="over 200 times its size"):
        list(mailbox(write(tmp_path / "bomb", gzip.compress((SEPARATOR + letter("x")) * 9000))))


CAPPED = """
import resource, sys, psutil
from pathlib import Path
from streamlearn.mailboxes import labelled
folder = Path(sys.argv[1])
list(labelled(None, [folder / "0.eml"]))
cap = psutil.Process().memory_info().vms + (100 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(len(list(labelled(None, [folder]))))
"""


def test_bombs_of_250_mb_are_skipped_with_100_mb_of_memory_to_spare(tmp_path):
    megabyte = bytes(1 << 20)
    write(tmp_path / "0.eml", letter("x"))
    write(tmp_path / "1.bz2", bz2.compress(megabyte) * 250)
    write(tmp_path / "2.xz", lzma.compress(megabyte, preset=0) * 250)
    packer = zstandard.ZstdCompressor(1).compressobj()
    write(tmp_path / "3.zst", b"".join(map(packer.compress, [megabyte] * 250)) + packer.flush())
    write(tmp_path / "4.gz", zlib.compress(megabyte, wbits=31) * 250)
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
    assert "(first of 4): skipped: it is compressed from over 64 MiB" in done.stderr


def test_a_compressed_tar_file_is_not_taken_for_mail(tmp_path):
    with tarfile.open(tmp_path / "takeout.tgz", "w:gz") as archive:
        archive.add(write(tmp_path / "box", SEPARATOR + letter("x")), "box")
    with pytest.raises(StreamlearnError, match="is an archive"):
        list(mailbox(tmp_path / "takeout.tgz"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cur/2", ENCRYPTED, "mail_crypt.*`doveadm .*save_version=0 backup"),
        ("cur/2", gzip.compress(ENCRYPTED), "mail_crypt"),
        ("cur/m.1", MDBOX, "mdbox.*`doveadm .*backup"),
        ("cur/dbox-Mails/dovecot.index.log", b"\x01", "mdbox.*`doveadm .*backup"),
        ("cur/2", b"*mbx*\r\n" + letter("x"), "mbx format"),
    ],
)
def test_mail_that_cannot_be_read_is_refused_even_among_good_mail(tmp_path, name, content, cause):
    write(tmp_path / "cur/1", letter("good"))
    write(tmp_path / name, content)
    with pytest.raises(StreamlearnError, match=cause):
        labelled(None, [tmp_path])


@pytest.mark.parametrize("content", [ENCRYPTED, MDBOX, random.Random(1).randbytes(300)])
def test_an_index_does_not_pass_such_a_file_for_mail(tmp_path, content):
    write(tmp_path / "mail", content)
    with pytest.raises(StreamlearnError, match=r"doveadm|binary"):
        list(labelled(write(tmp_path / "index", b"spam mail")))


def test_a_folder_of_unknown_binary_files_is_refused_with_the_cause(tmp_path):
    for seed in range(30):
        write(tmp_path / str(seed), random.Random(seed).randbytes(400))
    with pytest.raises(StreamlearnError, match=r"holds no mail.*first of 30.*binary or encrypted"):
        labelled(None, [tmp_path])


def test_a_mail_may_hold_control_characters(tmp_path):
    assert mails(mailbox(write(tmp_path / "mail", letter("a\0\1b")))) == [letter("a\0\1b")]


def test_a_cyrus_mailbox_gives_its_own_mail_alone(tmp_path, caplog):
    for name in "index", "cache", "header", "squat", "annotations", "index.NEW":
        write(tmp_path / f"cyrus.{name}", letter("bookkeeping"))
    for name in "1.", "2.", "Rubbish/1.":
        write(tmp_path / name, letter(name))
    assert words(labelled(None, ham=[tmp_path])) == "1. 2."
    assert len(caplog.messages) == 1
    assert "Rubbish: skipped" in caplog.text


def test_a_junk_folder_among_other_mailboxes_is_not_ham(tmp_path, caplog):
    for name in "Inbox", "Junk", "Spam.mbox/mbox":
        write(tmp_path / name, SEPARATOR + letter(name))
    assert words(labelled(None, ham=[tmp_path])) == "Inbox"
    assert all(f"{name} is read as ham only" in caplog.text for name in ("Junk", "Spam.mbox"))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r", b" \n"])
def test_mmdf_is_split_at_its_marks(tmp_path, line_end):
    stored = b"".join(b"\1\1\1\1\n%b\1\1\1\1\n" % letter(word) for word in "abc")
    found = mailbox(write(tmp_path / "box", stored.replace(b"\n", line_end)))
    kept = b"\n" if line_end == b"\r" else line_end
    assert mails(found) == [letter(word).replace(b"\n", kept) for word in "abc"]


PATCH = b"\nFrom 0123abcd Mon Sep 17 00:00:00 2001\nFrom: dev@example.org\nSubject: [PATCH]\n"
PROSE = [
    PATCH,
    b"\nFrom 9:00 to 17:00\nPlace: room 4\n",
    b"\nFrom Mon 3 March 2026 at 9:00\nDate: to be confirmed\n",
    b"\nFrom ann@example.org at 9:00\nNote: call back\n",
    b"\nFrom Paris\nTo: Lyon\n",
]
_BODIES = st.lists(st.sampled_from([*PROSE, b"\n", b"words\n"]), max_size=3).map(b"".join)


@given(st.lists(_BODIES, min_size=1, max_size=4))
def test_an_unquoted_from_in_a_body_starts_no_mail(tmp_path_factory, bodies):
    sent = [letter("x") + body + b"end\n" for body in bodies]
    stored = b"".join(SEPARATOR + mail + b"\n" for mail in sent)
    assert mails(mailbox(write(tmp_path_factory.getbasetemp() / "unquoted", stored))) == sent


@pytest.mark.parametrize("kind", [standard_mailbox.mbox, standard_mailbox.MMDF])
@given(bodies=st.lists(_BODIES, min_size=1, max_size=4))
def test_what_python_s_mailbox_writes_is_read_back(tmp_path_factory, kind, bodies):
    path = write(tmp_path_factory.getbasetemp() / "written", b"")
    box, sent = kind(path), [letter("x") + body + b"end\n" for body in bodies]
    for mail in sent:
        box.add(mail)
    box._file.close()  # without the wait for the disk
    assert mails(mailbox(path)) == sent


@pytest.mark.parametrize(
    "separator",
    [
        b"From MAILER-DAEMON Mon Jan  4 10:00:00 2021",
        b'From "a b"@example.org  Mon Jan  4 10:00 MET 2021 remote from x',
        b"From nobody Mon, 4 Jan 2021 10:00:00 +0000",
        b"From a@example.org 2021-01-04 10:00:00",
        b"From  Mon Jan  4 10:00:00 2021",
    ],
)
def test_separators_of_several_writers_may_share_a_file(tmp_path, separator):
    stored = SEPARATOR + letter("a") + b"\n" + separator + b"\n" + letter("b")
    assert words(mailbox(write(tmp_path / "box", stored))) == "a b"


def test_a_file_of_patches_is_still_split_at_each(tmp_path):
    assert len(mails(mailbox(write(tmp_path / "patches", (PATCH + b"\ndiff\n") * 3)))) == 3


@pytest.mark.parametrize(("error", "count"), [(0, 3), (-7, 6), (7, 6), (10**9, 6)])
def test_content_length_keeps_a_body_whole_unless_it_is_wrong(tmp_path, error, count):
    body = b"Look:\n\n" + SEPARATOR + letter("inner")
    mail = b"Subject: outer\nContent-Length: %d\n\n%b" % (len(body) + error, body)
    found = mails(mailbox(write(tmp_path / "box", (SEPARATOR + mail + b"\n") * 3)))
    assert len(found) == count
    assert error or found == [mail] * 3
