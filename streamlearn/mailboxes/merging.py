"""Merges mailboxes of spam and of ham into one stream, in order of arrival."""

import struct
import weakref
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.mailboxes import conflicts, gmail
from streamlearn.mailboxes.arrival import arrival_time
from streamlearn.mailboxes.attached import (
    ForwardedReports,
    check_for_reports,
    may_be_wrapped,
    originals,
)
from streamlearn.mailboxes.compression import CHUNK
from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import NotMail, open_bytes, open_mail_file
from streamlearn.mailboxes.mbox import Span, header_block, read_span
from streamlearn.mailboxes.reading import StoredMail, mail_name, stored_mail
from streamlearn.mailboxes.source import Source, spread
from streamlearn.mailboxes.warnings import Warnings, log
from streamlearn.mailboxes.whole_mailboxes import Folder, listed

REPORT_SAMPLE = 40  # mails of each mailbox

_ROW = np.dtype([(name, np.int64) for name in ("file", *Span._fields, "time", "identity", "filed")])
_ROW_STRUCT = struct.Struct(f"{_ROW.itemsize // 8}q")


class _File(NamedTuple):
    name: str
    is_spam: bool
    was_compressed: bool
    is_spooled: bool  # its mail is read from the spool


def merged(
    spam: Sequence[Path], ham: Sequence[Path], folders: Sequence[Folder], attached: bool | None
) -> Source:
    """Scan the mailboxes, and stream their mail in order of arrival. See `labelled`."""
    given = {
        (str(path.resolve()), is_spam): path
        for paths, is_spam in ((spam, True), (ham, False))
        for path in paths
    }
    named = {path for path, _ in given}
    found = {str(folder.path.resolve()): folder for folder in folders}
    catalogue = _Catalogue(given, named | found.keys(), attached)
    with catalogue.warnings:
        scanned = [(label, catalogue.scan(path, label)) for (_, label), path in given.items()]
        for paths, label in (spam, True), (ham, False):
            if paths and not any(len(box) for its_label, box in scanned if its_label == label):
                where = "holds" if len(paths) == 1 else f"and the other --{LABEL_NAMES[label]} hold"
                raise catalogue.refusal(f"{paths[0]} {where} no mail")
        scanned += _sorted_by_name([found[path] for path in found if path not in named], catalogue)
        if not any(len(box) for _, box in scanned):
            raise catalogue.refusal("--mailboxes finds no mail in an inbox, archive or junk folder")
        labels, boxes = zip(*scanned, strict=True)
        rows, is_spam = np.concatenate(boxes), np.repeat(labels, [len(box) for box in boxes])
        skipped, why = conflicts.resolve(rows["identity"], is_spam)
        catalogue.warn(rows[skipped], why)
    # Ties are spread evenly, or undated mailboxes would give all spam and then all ham.
    shares = np.concatenate([np.linspace(0, 1, len(box), endpoint=False) for box in boxes])
    order = np.lexsort((shares, rows["time"]))
    order = order[~skipped[order]]
    rows, is_spam = rows[order], is_spam[order]

    def read(some: NDArray[Any]) -> Iterator[Example]:
        with Warnings() as warnings:
            yield from catalogue.read(some, warnings)

    return Source(
        is_spam,
        lambda: read(rows),
        lambda label: read(rows[is_spam == label]),
        lambda label: catalogue.read(rows[spread(is_spam == label)], Warnings()),
    )


def _sorted_by_name(
    folders: Sequence[Folder], catalogue: "_Catalogue"
) -> list[tuple[bool, NDArray[Any]]]:
    """Scan the folders whose names give a label, and say what was taken for what.

    The user has not named these, so one that cannot be used does not stop the others.
    """
    scanned = []
    names: dict[bool | None, list[str]] = {True: [], False: [], None: []}
    for path, name, label in folders:
        taken_as = None
        if label is not None:
            try:
                scanned.append((label, catalogue.scan(path, label)))
                taken_as = label
            except (NotMail, ForwardedReports) as error:
                catalogue.warnings.add(str(path), f"skipped: it is {error.problem}")
        names[taken_as].append(name)
    for label, word in LABEL_NAMES.items():
        if folders:
            mails = sum(len(box) for its_label, box in scanned if its_label == label)
            where = listed(names[label]) or "no folder"
            log.warning("Taken as %s, %s in all: %s.", word, f"{mails:,}", where)
    if names[None]:
        log.warning("Not read: %s. Add any of them with --ham or --spam.", listed(names[None]))
    return scanned


class _Catalogue:
    """Finds where each mail lies and when it arrived, and reads it again from there.

    Mail that is costly to get at, in a compressed mailbox or inside other mail, is copied to a
    temporary file, the spool.
    """

    def __init__(
        self, given: Collection[tuple[str, bool]], apart: Collection[str], attached: bool | None
    ) -> None:
        self.warnings = Warnings()
        self._given = given  # each named mailbox's resolved path, and its label
        self._apart = apart  # the resolved paths that are no part of a folder above them
        self._attached = attached
        self._files: list[_File] = []
        self._spool = SpooledTemporaryFile(CHUNK)  # noqa: SIM115 (it lasts as long as the stream)
        weakref.finalize(self, self._spool.close)

    def scan(self, path: Path, is_spam: bool) -> NDArray[Any]:
        """Return a row for each mail of one mailbox that belongs under its label."""
        numbers, time = array("q"), 0
        for stored in self._stored_mail(path, is_spam):
            filed = gmail.filed(stored.headers)
            for file, span, head, headers in self._locate(stored, is_spam):
                if not self._files or self._files[-1] != file:
                    self._files.append(file)
                time = arrival_time(headers) or time  # undated mail stays beside its neighbour
                numbers.extend((len(self._files) - 1, *span, time, conflicts.identity(head), filed))
        if not numbers:
            return np.empty(0, _ROW)
        rows = np.frombuffer(numbers, _ROW)
        misfiled = gmail.misfiled(rows["filed"], is_spam)
        has_both_labels = (str(path.resolve()), not is_spam) in self._given
        for filed, why in gmail.SKIPPED.items():
            # A mailbox that is given under both labels loses nothing but its discarded mail.
            if filed == gmail.Filed.DISCARDED or not has_both_labels:
                self.warn(rows[misfiled & (rows["filed"] == filed)], why)
        rows = rows[~misfiled]
        if not is_spam:
            self.warn(
                rows[rows["filed"] == gmail.Filed.SPAM], "read as ham, though Gmail says spam"
            )
        if self._attached is None:
            sample = rows[spread(np.ones(len(rows), bool), REPORT_SAMPLE)]
            check_for_reports(str(path), is_spam, self.read(sample, Warnings()))
        return rows

    def refusal(self, problem: str) -> StreamlearnError:
        """An error with the warnings so far, which may give its cause."""
        return StreamlearnError("; ".join([problem, *self.warnings.lines()]))

    def warn(self, rows: NDArray[Any], warning: str) -> None:
        """Note a warning about these mails, if there are any."""
        if len(rows):
            place = mail_name(self._files[rows[0]["file"]].name, rows[0]["line"])
            self.warnings.add(place, warning, len(rows))

    def read(self, rows: NDArray[Any], warnings: Warnings) -> Iterator[Example]:
        """Yield the mail of these rows, except what has been deleted since the scan."""
        for number, group in groupby(_ROW_STRUCT.iter_unpack(rows.data), key=itemgetter(0)):
            name, is_spam, was_compressed, is_spooled = self._files[number]
            with (
                warnings.if_unreadable(name),
                nullcontext(self._spool)
                if is_spooled
                else (open_mail_file(name).file if was_compressed else open_bytes(name)) as file,
            ):
                for row in group:
                    span = Span(*row[1:5])
                    yield Example(read_span(file, span), is_spam, mail_name(name, span.line))

    def _stored_mail(self, path: Path, is_spam: bool) -> Iterator[StoredMail]:
        with self.warnings.if_unreadable(path):
            yield from stored_mail(path, self.warnings, self._apart, as_ham=not is_spam)

    def _locate(
        self, stored: StoredMail, is_spam: bool
    ) -> Iterable[tuple[_File, Span, bytes, bytes]]:
        """The file, span, first bytes and headers of each mail that `stored` stands for."""
        name, file, was_compressed, span, head, headers = stored
        in_place = [(_File(name, is_spam, was_compressed, False), span, head, headers)]
        in_archive = was_compressed and span.line
        if not (in_archive or self._attached or may_be_wrapped(head)):
            return in_place
        outer = Example(read_span(file, span), is_spam, mail_name(name, span.line))
        found = originals(outer, self._attached, self.warnings)
        if found == [outer] and not in_archive:
            return in_place
        spooled = []
        for example in found:
            mail, start = cast(bytes, example.mail), self._spool.seek(0, 2)
            copy = Span(start, start + self._spool.write(mail), span.line)
            own_headers = headers if example is outer else header_block(mail)
            spooled.append((_File(name, is_spam, was_compressed, True), copy, mail, own_headers))
        return spooled
