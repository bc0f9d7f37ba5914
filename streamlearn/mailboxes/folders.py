"""Finds the files of mail in a folder, a Maildir or a Cyrus mailbox."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.files import DBOX
from streamlearn.mailboxes.folder_names import from_imap, role_of_name
from streamlearn.mailboxes.warnings import Warnings

# What mail programs and file managers keep beside the mail.
is_bookkeeping = re.compile(
    r"(?i)\..*|.*\.(?:msf|plist|lock|cmeta|ibex\.index.*|ev-summary.*)|dovecot.*|courier[a-z]*"
    r"|cyrus\.(?:index|cache|header|squat|expunge|annotations|dav).*|subscriptions|maildirfolder"
    r"|maildirsize|table_of_contents|msgFilterRules\.dat|popstate\.dat|(?:filter|junk)log\.html"
    r"|thumbs\.db|desktop\.ini|__MACOSX"
).fullmatch
_TRASHED = re.compile(r"[:;!]2,[A-S]*T")
_split_at_numbers = re.compile(r"(\d+)").split
_ONLY_IF_NAMED = "skipped: a mailbox's sub-folder is read only if named"


def mail_files(
    path: Path, warnings: Warnings, apart: Collection[str] = (), as_ham: bool = False
) -> Iterator[str]:
    """Yield the files under `path` in order of name.

    The resolved paths in `apart` are left out, and with `as_ham` so is any mailbox below `path`
    that is named as junk or trash.
    """
    if path.is_file():
        yield str(path)
    elif not path.is_dir():
        problem = "is not a file or folder" if path.exists() else "does not exist"
        raise StreamlearnError(f"{path} {problem}")
    elif is_maildir(path):
        yield from _maildir_files(path, warnings, apart)
    elif path.name == "dbox-Mails":
        raise StreamlearnError(f"{path} is {DBOX}")
    else:
        yield from _folder_files(path, warnings, apart, as_ham)


def is_maildir(path: Path) -> bool:
    """Whether a folder is a Maildir. An archive may have dropped its empty parts."""
    return (path / "cur").is_dir() or ((path / "new").is_dir() and (path / "tmp").is_dir())


def is_cyrus(path: Path) -> bool:
    """Whether a folder is a mailbox of Cyrus."""
    return (path / "cyrus.index").exists() or (path / "cyrus.header").exists()


def _folder_files(
    path: Path, warnings: Warnings, apart: Collection[str], as_ham: bool
) -> Iterator[str]:
    real, in_cyrus = str(path.resolve()), is_cyrus(path)
    # Apple Mail keeps unpacked copies of the attachments.
    left_out = "Attachments" if (path / "Messages").is_dir() else None
    for entry in _entries(path):
        if is_bookkeeping(entry.name) or entry.name == left_out or f"{real}/{entry.name}" in apart:
            continue
        if as_ham and is_junk_or_trash(name := from_imap(entry.name)):
            warnings.add(entry.path, f"skipped: {name} is read as ham only if named")
        elif entry.is_file():
            yield entry.path
        elif not entry.is_dir(follow_symlinks=False):
            warnings.add(entry.path, "skipped: a link to a folder, or not a file")
        elif in_cyrus:  # as in a Maildir, the other folders lie inside the inbox
            warnings.add(entry.path, _ONLY_IF_NAMED)
        else:
            with warnings.if_unreadable(entry.path):
                yield from mail_files(Path(entry.path), warnings, apart, as_ham)


def is_junk_or_trash(name: str) -> bool:
    """Whether a file or folder is named so, as Trash.sbd and INBOX.Junk.Old are."""
    return role_of_name(name.removeprefix("INBOX.").partition(".")[0]) in ("junk", "trash")


def _maildir_files(path: Path, warnings: Warnings, apart: Collection[str]) -> Iterator[str]:
    """Yield a Maildir's own mail. Its sub-folders, such as .Junk, must not share its label."""
    # All are listed before any is read, since mail moves from new to cur meanwhile.
    names: list[str] = []
    for entry in _entries(path):
        folder = Path(entry.path)
        with warnings.if_unreadable(entry.path):
            if entry.name in ("cur", "new"):
                names += mail_files(folder, warnings)
            elif str(folder.resolve()) not in apart and (folder / "cur").is_dir():
                warnings.add(entry.path, _ONLY_IF_NAMED)
    for name in names:
        if "T" in name and _TRASHED.search(name, name.rfind("/")):
            warnings.add(name, "skipped: marked as deleted")
        else:
            yield name


def _entries(path: Path) -> list[os.DirEntry[str]]:
    """List a folder in natural order, in which 2.eml comes before 10.eml."""
    with os.scandir(path) as entries:
        return sorted(entries, key=_with_padded_numbers)


def _with_padded_numbers(entry: os.DirEntry[str]) -> str:
    pieces = _split_at_numbers(entry.name)
    for at in range(1, len(pieces), 2):
        pieces[at] = pieces[at].zfill(20)
    return "".join(pieces)
