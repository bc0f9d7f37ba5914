"""Finds the folders of users' whole mailboxes, whose names say which are spam and which ham."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.folder_names import from_imap, role_of
from streamlearn.mailboxes.folders import is_bookkeeping, is_cyrus, is_junk_or_trash, is_maildir
from streamlearn.mailboxes.warnings import Warnings
from streamlearn.printable import printable

MAILNAME = Path("/etc/mailname")
NAMES_SHOWN = 12

_STORE = re.compile(r"(?i)\.?maildir|mail")  # the folder of mail in a user's home
_DOMAIN = re.compile(r"(?:[\w-]+\.)+[^\W\d_]{2,}")
_SUFFIXES = re.compile(r"(?:\.mbox|\.sbd)?(?:\.(?:gz|bz2|xz|zst|lz4))?$")
_LABELS = {"junk": True, "keep": False}


class Folder(NamedTuple):
    """One folder of a mailbox, without the folders in it."""

    path: Path
    name: str  # as its user sees it
    label: bool | None  # None if the name does not tell


class WholeMailboxes:
    """The folders of the mailboxes at or below some paths, and whose they are."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.folders: list[Folder] = []
        self.owners: dict[Path, str] = {}
        with Warnings() as warnings:
            for path in paths:
                if not path.is_dir():
                    raise StreamlearnError(f"{path} is not a folder; give it with --spam or --ham")
                for top in list(_mailboxes(path, warnings)) or [path]:
                    self._add(top, warnings)

    def _add(self, top: Path, warnings: Warnings) -> None:
        mailbox, levels = _absolute(top), _levels(_absolute(top))
        # One folder of a mailbox, such as Maildir/.Junk, must not pass for an inbox.
        is_part = is_maildir(mailbox.parent) or is_junk_or_trash(levels[0])
        self.folders += _folders(top, levels if is_part else (), warnings)
        mailbox = mailbox.parent if is_part else mailbox
        self.owners[mailbox] = _owner(mailbox)

    def owner_of(self, name: str) -> str | None:
        """The user in whose mailbox the mail with this name lies, if it lies in one."""
        above = _absolute(name).parents if self.owners else ()
        return next((self.owners[top] for top in above if top in self.owners), None)


def listed(names: Iterable[str]) -> str:
    """The commonest of these names, fit to print.

    >>> listed(["Spam", "Junk", "Junk"])
    'Junk (2), Spam'
    """
    counts = Counter(names).most_common()
    shown = [name if count == 1 else f"{name} ({count:,})" for name, count in counts[:NAMES_SHOWN]]
    more = f" and {len(counts) - NAMES_SHOWN:,} more" if len(counts) > NAMES_SHOWN else ""
    return printable(", ".join(shown) + more)


def _mailboxes(path: Path, warnings: Warnings) -> Iterator[Path]:
    """The topmost folders that are an inbox, or hold one."""
    with warnings.if_unreadable(path):
        if is_maildir(path) or is_cyrus(path) or any(map(_is_sign_of_mailbox, path.iterdir())):
            yield path
        else:
            for entry in sorted(path.iterdir()):
                if entry.is_dir() and not entry.is_symlink():
                    yield from _mailboxes(entry, warnings)


def _is_sign_of_mailbox(entry: Path) -> bool:
    """An inbox, or an index of Thunderbird, whose Local Folders have no inbox."""
    return _levels(entry)[0].upper() == "INBOX" or entry.suffix == ".msf"


def _folders(path: Path, levels: tuple[str, ...], warnings: Warnings) -> Iterator[Folder]:
    """This folder and those in it. `levels` is its name, which is empty for the mailbox itself."""
    with warnings.if_unreadable(path):
        in_maildir = is_maildir(path)
        holds_mail = in_maildir or is_cyrus(path) or bool(levels and path.suffix != ".sbd")
        if holds_mail:
            role = role_of(levels or ("INBOX",))
            yield Folder(path, "/".join(levels) or "INBOX", _LABELS.get(role or ""))
        for entry in sorted(path.iterdir()) if path.is_dir() else ():
            if in_maildir:
                is_folder = entry.name not in ("cur", "new", "tmp") and entry.is_dir()
            elif path.suffix == ".mbox" and levels:  # Apple Mail's, whose mail lies deeper
                is_folder = entry.suffix == ".mbox"
            else:
                is_folder = not is_bookkeeping(entry.name) and (entry.is_dir() or not holds_mail)
            if is_folder and entry.is_symlink():
                warnings.add(str(entry), "skipped: a link")
            elif is_folder and entry.name != "dbox-Mails":
                yield from _folders(entry, levels + _levels(entry), warnings)


def _levels(path: Path) -> tuple[str, ...]:
    """A folder's name. In a Maildir, .Archive.2024 is the folder 2024 in Archive."""
    name = from_imap(path.name)
    return tuple(name[1:].split(".")) if name.startswith(".") else (_SUFFIXES.sub("", name, 1),)


def _absolute(path: Path | str) -> Path:
    """With its links as they are, since a link may bear the user's name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _owner(mailbox: Path) -> str:
    """The user's address, from a path such as example.com/sales/Maildir."""
    home = mailbox.parent if _STORE.fullmatch(mailbox.name) else mailbox
    if "@" in home.name:
        return home.name
    if _DOMAIN.fullmatch(home.parent.name):
        return f"{home.name}@{home.parent.name}"
    with suppress(OSError):  # as the script that Dovecot runs completes a login
        return f"{home.name}@{MAILNAME.read_text().strip()}"
    return home.name
