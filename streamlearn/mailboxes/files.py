"""Opens a file of mail: unpacks it if it is compressed, and refuses what is not mail."""

import re
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.compression import (
    MAX_UNPACKED_MAIL,
    CannotUnpack,
    is_compressed,
    unpack,
)

HEAD = 16_384  # bytes of a file or a mail in which its format, dates and flags are sought

# Without that setting, Dovecot would encrypt the copy too.
_EXPORT = "export it with `doveadm -o plugin/mail_crypt_save_version=0 backup -u USER maildir:{}`"
DBOX = f"in Dovecot's mdbox or sdbox format; {_EXPORT.format('FOLDER:LAYOUT=fs')}"
_ENCRYPTED = f"encrypted by Dovecot's mail_crypt; {_EXPORT.format('FOLDER')}"
_UNREADABLE_STORES = {
    rb"CRYPTED\x03\x07": _ENCRYPTED,
    rb"[12] M[0-9a-f]+ C[0-9a-f]+\r?\n": DBOX,
    rb"\*mbx\*\r?\n": "in UW IMAP's mbx format; export it as mbox with `mailutil copy`",
    rb"BABYL OPTIONS:": "in Rmail's Babyl format; export it as mbox with Emacs's `unrmail`",
}
_NOT_MAIL = {
    # Zip, 7z, RAR, tar, Outlook's .pst and .msg, PDF, PNG and JPEG.
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{256}\0ustar|!BDN|\xd0\xcf\x11\xe0|%PDF-|\x89PNG"
    rb"|\xff\xd8\xff": "an archive or a document, not mail; unpack it, or export it as mbox",
    rb"\xff\xfe|\xfe\xff": "UTF-16, which no mail is; save it as UTF-8",
    # Control characters, in a file that starts with no header and no mailbox's separator.
    rb"(?![!-9;-~]{2,76}:[\t -~]|From |\x01{4}\s)[^\0-\x08]{0,511}+[\0-\x08]": (
        "binary or encrypted data, not mail"
    ),
}
_PROBLEMS = [*_UNREADABLE_STORES.values(), *_NOT_MAIL.values()]
_SIGNATURES = re.compile(b"(?s)(%b)" % b")|(".join([*_UNREADABLE_STORES, *_NOT_MAIL]))


class NotMail(StreamlearnError):
    """A file holds no mail that can be read. In a folder it is skipped."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} is {problem}")
        self.problem = problem


class MailFile(NamedTuple):
    """An open file of mail, which the caller closes."""

    file: IO[bytes]
    head: bytes  # its first HEAD bytes
    was_compressed: bool


def open_bytes(name: str) -> IO[bytes]:
    """Open a file as it is, with no buffer. A Maildir's mail is found under its present name."""
    try:
        return open(name, "rb", buffering=0)  # noqa: PTH123 (a Path costs as much as the reading)
    except FileNotFoundError:
        path = Path(name)
        if path.parent.name not in ("cur", "new"):
            raise
        cur = path.parent.with_name("cur")
        present = _names_in(cur, cur.stat().st_mtime_ns).get(_without_flags(path.name), path.name)
        return (cur / present).open("rb", buffering=0)


@lru_cache(64)
def _names_in(folder: Path, changed: int) -> dict[str, str]:
    return {_without_flags(path.name): path.name for path in folder.iterdir()}


def _without_flags(name: str) -> str:
    return name.partition(":2,")[0]


def open_mail_file(name: str, file: IO[bytes] | None = None) -> MailFile:
    """Open the file `name`, or take it as `file` if it is open already.

    Raises `NotMail` for a file of another kind, and a plain `StreamlearnError` for mail in a
    format that cannot be read, which must not be skipped.
    """
    file = file or open_bytes(name)
    try:
        head = file.read(HEAD)
        if was_compressed := is_compressed(head):
            with file as packed:
                file = unpack(packed, head)
            head = file.read(HEAD)
        _check(name, head)
    except BaseException as error:
        file.close()
        if isinstance(error, CannotUnpack):
            raise NotMail(name, str(error)) from None
        raise
    return MailFile(file, head, was_compressed)


def check_unpacked_size(name: str, size: int) -> None:
    """Refuse a mail from a compressed file if it is too large to hold in memory."""
    if size > MAX_UNPACKED_MAIL:
        problem = (
            f"compressed from a mail of over {MAX_UNPACKED_MAIL >> 20} MiB; unpack it yourself"
        )
        raise NotMail(name, problem)


def one_mail(name: str, content: bytes) -> bytes:
    """Return the mail in a file's bytes, with the unpacking and errors of `open_mail_file`."""
    if not is_compressed(content):
        _check(name, content)
        return content
    with open_mail_file(name, BytesIO(content)).file as file:
        check_unpacked_size(name, file.seek(0, 2))
        file.seek(0)
        return file.read()


def _check(name: str, head: bytes) -> None:
    if found := _SIGNATURES.match(head):
        number = (found.lastindex or 0) - 1
        if number < len(_UNREADABLE_STORES):
            raise StreamlearnError(f"{name} is {_PROBLEMS[number]}")
        raise NotMail(name, _PROBLEMS[number])
