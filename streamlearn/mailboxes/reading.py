"""Reads one mailbox in stored order."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import NotMail, check_unpacked_size, open_mail_file
from streamlearn.mailboxes.folders import mail_files
from streamlearn.mailboxes.mbox import Span, read_span, spans
from streamlearn.mailboxes.warnings import Warnings

# Thunderbird leaves a moved or deleted mail in its mbox, flagged, until the folder is compacted.
# The IMAP servers' first mail holds only folder data.
_DELETED = re.compile(rb"\nX-(?:Mozilla-Status: \w{3}[89a-f]|IMAP: \d)")
_TABLE_NAME = re.compile(r"(?i)\.(?:[ct]sv|(?:nd)?jsonl?)(?:\.(?:gz|bz2|xz|zst|lz4))?$")


class StoredMail(NamedTuple):
    """A mail in a file, which stays open until the next mail is asked for."""

    file_name: str
    file: IO[bytes]
    was_compressed: bool
    span: Span
    head: bytes  # its first bytes
    headers: bytes


def mailbox(path: Path) -> Iterator[Example]:
    """Yield the mail of an mbox, a Maildir, a folder or one file, unlabelled, in stored order."""
    with Warnings() as warnings:
        for mail in stored_mail(path, warnings):
            name = mail_name(mail.file_name, mail.span.line)
            yield Example(read_span(mail.file, mail.span, mail.head), None, name)


def mail_name(file_name: str, line: int) -> str:
    """Name a mail by its file, and by its line if the file is a mailbox."""
    return f"{file_name}:{line}" if line else file_name


def stored_mail(
    path: Path, warnings: Warnings, apart: Collection[str] = (), as_ham: bool = False
) -> Iterator[StoredMail]:
    """Yield each mail under `path` that is not deleted. See `mail_files` for the options.

    A file that is unreadable or no mail is an error if it is `path` itself, and otherwise skipped.
    """
    for name in mail_files(path, warnings, apart, as_ham):
        try:
            yield from _mail_in(name, warnings)
        except (NotMail, OSError) as error:
            if name == str(path):
                raise
            why = f"it is {error.problem}" if isinstance(error, NotMail) else error.strerror
            warnings.add(name, f"skipped: {why}")


def _mail_in(name: str, warnings: Warnings) -> Iterator[StoredMail]:
    if _TABLE_NAME.search(name, len(name) - 12):
        raise NotMail(name, "a table, not mail; a table with labels can be a command's SOURCE")
    file, file_head, was_compressed = open_mail_file(name)
    with file:
        for span, head, headers in spans(file, file_head, name):
            if was_compressed:
                check_unpacked_size(mail_name(name, span.line), span.end - span.start)
            if span.line and _DELETED.search(headers):
                warnings.add(mail_name(name, span.line), "skipped: marked as deleted")
            else:
                yield StoredMail(name, file, was_compressed, span, head, headers)
