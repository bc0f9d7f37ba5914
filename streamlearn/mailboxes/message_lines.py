"""Plain text files with a message on each line."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamlearn.errors import StreamlearnError
from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import HEAD, open_bytes, open_mail_file
from streamlearn.mailboxes.folders import mail_files
from streamlearn.mailboxes.lines import text_lines
from streamlearn.mailboxes.mbox import header_block
from streamlearn.mailboxes.warnings import Warnings

MANY_FILES = 10  # so many files of one label are a message each, however they look

_FIRST_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From |\x01{4}|\d+ *\n|[!-9;-~]+ ?:)").match
_USUAL_HEADER = re.compile(
    rb"(?im)^(?:\xef\xbb\xbf)?(?:from|to|subject|date|received|message-id|content-type) ?:"
).search


def line_examples(
    spam: Sequence[Path], ham: Sequence[Path], encoding: str, warnings: Warnings
) -> Iterator[Example]:
    """Yield each line that is not blank, of these files and of the files in these folders."""
    apart = {str(path.resolve()) for path in (*spam, *ham)}
    for paths, label in (spam, True), (ham, False):
        for path in paths:
            found = False
            for name in mail_files(path, warnings, apart, as_ham=not label):
                with open_bytes(name) as file:
                    if _has_headers(file.read(HEAD)):
                        raise StreamlearnError(f"{name} is mail with headers; leave out --lines")
                for number, line in enumerate(map(str.strip, text_lines(Path(name), encoding)), 1):
                    if line:
                        found = True
                        yield Example({"body": line}, label, f"{name}:{number}")
            if not found:
                raise StreamlearnError(f"{path} holds no messages")


def check_for_lines(paths: Sequence[Path]) -> None:
    """Refuse a file of one label that seems to be a list of messages, and not one mail."""
    for path in paths if len(paths) < MANY_FILES else ():
        if not (os.access(path, os.R_OK) and path.is_file()):
            continue
        file, head, _ = open_mail_file(str(path))
        file.close()
        if len(head.strip().splitlines()) > 1 and not _has_headers(head):
            raise StreamlearnError(
                f"{path} has no mail headers; give --lines if each line is a message, "
                "or else give its folder"
            )


def _has_headers(head: bytes) -> bool:
    return bool(_FIRST_HEADER(head) and _USUAL_HEADER(header_block(head.lstrip())))
