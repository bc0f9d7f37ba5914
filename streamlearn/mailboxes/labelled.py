"""Reads labelled mail from any mix of mailboxes, an index file and a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.mail import Excerpt, read_mail
from streamlearn.mail.gateways.ignored import (
    header_names,
    phrases,
    without_headers,
    without_ignored,
)
from streamlearn.mail.mapping import Decoder, RecordFormat
from streamlearn.mailboxes.advice import UnreadTable, advice_for, by_column, flattened
from streamlearn.mailboxes.attached import check_for_reports, originals, with_originals
from streamlearn.mailboxes.boilerplate import added_texts
from streamlearn.mailboxes.columns import Columns
from streamlearn.mailboxes.compression import is_compressed
from streamlearn.mailboxes.example import Example
from streamlearn.mailboxes.files import open_bytes
from streamlearn.mailboxes.giveaways import giveaway_headers
from streamlearn.mailboxes.index import is_index, read_index
from streamlearn.mailboxes.json_tables import is_json, json_records, json_rows
from streamlearn.mailboxes.label_words import with_labels
from streamlearn.mailboxes.lines import first_line
from streamlearn.mailboxes.mbox import header_block
from streamlearn.mailboxes.merging import merged
from streamlearn.mailboxes.message_lines import check_for_lines, line_examples
from streamlearn.mailboxes.mixing import in_teaching_order
from streamlearn.mailboxes.source import SAMPLE, Source
from streamlearn.mailboxes.tables import likeliest_rows, table_rows
from streamlearn.mailboxes.warnings import Warnings, log
from streamlearn.mailboxes.whole_mailboxes import WholeMailboxes


class LabelledMail(Iterator[Example]):
    """A stream of examples, and what a filter that learns from them must ignore.

    Give `ignored_headers` and `ignored_texts` to the `SpamFilter`. Each holds what the caller
    named and what was found in the mail; `found_headers` and `found_texts` hold only the latter.
    `operator.length_hint` tells about how long the stream is.
    """

    def __init__(
        self,
        examples: Iterable[Example],
        sources: Sequence[Source],
        ignored_headers: Iterable[str],
        ignored_texts: Iterable[str],
        mailboxes: WholeMailboxes | None = None,
    ) -> None:
        self._mailboxes = mailboxes or WholeMailboxes(())
        names, texts = header_names(ignored_headers), phrases(ignored_texts)
        self.found_headers, self.found_texts = _survey(sources, names, texts)
        self.ignored_headers = header_names([*names, *self.found_headers])
        self.ignored_texts = phrases([*texts, *self.found_texts])
        self._examples = iter(examples)
        self._length = sum(len(source.labels) for source in sources)

    def __next__(self) -> Example:
        example = next(self._examples)
        if self.ignored_headers and isinstance(example.mail, bytes):
            return example._replace(mail=without_headers(example.mail, self.ignored_headers))
        return example

    def __length_hint__(self) -> int:
        return self._length

    @property
    def owners(self) -> list[str]:
        """The users whose whole mailboxes were given."""
        return list(self._mailboxes.owners.values())

    def owner_of(self, example: Example) -> str | None:
        """The one of `owners` in whose mailbox an example lies, if any."""
        return self._mailboxes.owner_of(example.name)


def labelled(
    source: Path | None,
    spam: Sequence[Path] = (),
    ham: Sequence[Path] = (),
    *,
    mailboxes: Sequence[Path] = (),
    lines: bool = False,
    label_column: str | None = None,
    text_column: str | None = None,
    feature_columns: Sequence[str] = (),
    fields: Sequence[str] = (),
    decoder: Decoder | None = None,
    spam_labels: Sequence[str] = (),
    encoding: str = "utf-8",
    attached: bool | None = None,
    ignored_headers: Iterable[str] = (),
    ignored_texts: Iterable[str] = (),
) -> LabelledMail:
    """Stream labelled mail: `source` in its own order, then the mailboxes in order of arrival.

    Where spam and ham come apart in that order, each is spread evenly over the other.

    Each mail comes as it was before it was stored, compressed or wrapped by SpamAssassin. Input
    that cannot be read raises a `StreamlearnError` that names the place and the cause.

    Parameters
    ----------
    source
        An index file, a folder that holds one, or a table in CSV, TSV or JSON.
    spam, ham
        Mailboxes of each kind: an mbox, a Maildir, a folder of mail or one mail.
    mailboxes
        Users' whole mailboxes. Junk folders are spam, and inboxes and archives are ham.
    lines
        Whether `spam` and `ham` are plain text, with a message on each line.
    label_column, text_column
        The table's columns, by name or by number from 1, where the usual names do not find them.
    feature_columns
        The names of the table's columns that are `features` of each mail.
    fields
        Where the table has each field, as NAME=PATH, such as `body=comment.text`.
    decoder
        Turns bytes into a dict. `source` then has a record on each line, or in each of its files.
    spam_labels
        The table's labels that mean spam. All others are then ham.
    encoding
        The text encoding of `source`, and of files of `lines`.
    attached
        If True, a mail with attached mails stands for those, and if False for itself. By default
        it stands for itself, but a mailbox that is mostly such mail is refused.
    ignored_headers, ignored_texts
        As for `SpamFilter`. More may be found in the mail: see `LabelledMail`.
    """
    sources = []
    if source:
        paths = RecordFormat(fields).mail.paths
        label, text = label_column or paths.get("label"), text_column or paths.get("body")
        columns = Columns(label, text, spam_labels, feature_columns, paths)
        sources.append(_unwrapped(_source(source, encoding, columns, decoder), source, attached))
    elif spam_labels or feature_columns:
        option = "--spam-label" if spam_labels else "--feature-column"
        raise StreamlearnError(f"{option} is for a table, and none is given")
    whole = WholeMailboxes(mailboxes)
    if lines:
        if mailboxes or not (spam or ham):
            raise StreamlearnError("--lines is for the files of --spam and --ham alone")
        sources.append(_text_source(partial(line_examples, spam, ham, encoding)))
    elif spam or ham or mailboxes:
        check_for_lines(spam)
        check_for_lines(ham)
        sources.append(merged(spam, ham, whole.folders, attached))
    examples = _not_empty(in_teaching_order(sources), source)
    return LabelledMail(examples, sources, ignored_headers, ignored_texts, whole)


def _source(path: Path, encoding: str, columns: Columns, decoder: Decoder | None) -> Source:
    if decoder and (path.is_dir() or path.is_file()):
        return _table(path, encoding, columns, True, decoder)
    if (path / "index").is_file():
        path /= "index"
    if path.is_dir():
        raise StreamlearnError(
            f"{path} is a folder with no index; give it with --mailboxes, --spam or --ham"
        )
    if not path.is_file():
        raise StreamlearnError(f"{path} is not a file; a source is read more than once")
    with open_bytes(str(path)) as file:
        if is_compressed(file.read(32)):
            raise StreamlearnError(
                f"{path} is compressed; unpack a table, or give a mailbox with --spam or --ham"
            )
    if not first_line(path, encoding):
        raise StreamlearnError(f"{path} holds no mail")
    has_objects = is_json(path, encoding)
    if not has_objects and path.suffix.lower() not in (".csv", ".tsv") and is_index(path, encoding):
        return read_index(path, encoding)
    return _table(path, encoding, columns, has_objects)


def _table(
    path: Path, encoding: str, chosen: Columns, has_objects: bool, decoder: Decoder | None = None
) -> Source:
    """If it cannot be read, the error names its columns, and options with which it can be."""
    records = partial(json_records, path, encoding, decoder)

    def read(columns: Columns, warnings: Warnings) -> Iterator[Example]:
        if has_objects:
            rows = json_rows(records(), path, columns, warnings)
        else:
            rows = table_rows(path, encoding, columns, warnings)
        return with_labels(rows, columns.spam_labels, str(path), warnings)

    def cells() -> Iterator[dict[str, str]]:
        if has_objects:
            yield from (flattened(record) for _, record in records())
        else:
            yield from by_column(row for _, row in likeliest_rows(path, encoding))

    try:
        return _text_source(partial(read, chosen))
    except StreamlearnError as error:
        advice, options = advice_for(cells(), chosen, has_objects), []
        with suppress(StreamlearnError):
            if advice.columns and sum(1 for _ in read(advice.columns, Warnings())):
                options = advice.options
        raise UnreadTable(advice.added_to(error, has_objects), options) from None


def _text_source(read: Callable[[Warnings], Iterator[Example]]) -> Source:
    """A source that can only be read from its start."""

    def examples_of(label: bool) -> Iterator[Example]:
        return (example for example in read(Warnings()) if example.label == label)

    labels, samples = bytearray(), ([], [])  # type: ignore[var-annotated]
    with Warnings() as warnings:
        for example in read(warnings):
            labels.append(label := bool(example.label))
            if len(samples[label]) < SAMPLE:
                samples[label].append(example)
    is_spam = np.frombuffer(labels, bool)
    return Source(is_spam, lambda: read(Warnings()), examples_of, lambda y: iter(samples[y]))


def _unwrapped(source: Source, path: Path, attached: bool | None) -> Source:
    """An index or a table, with each mail replaced by its `originals`."""
    if attached is None:
        for label in LABEL_NAMES:
            check_for_reports(str(path), label, _unwrapped(source, path, False).sample(label))

    def sample(label: bool) -> Iterator[Example]:
        for example in source.sample(label):
            yield from originals(example, attached, Warnings())

    return Source(
        source.labels,
        lambda: with_originals(source.examples(), attached),
        lambda label: with_originals(source.examples_of(label), attached),
        sample,
    )


def _survey(
    sources: Sequence[Source], names: frozenset[str], texts: frozenset[str]
) -> tuple[list[str], list[str]]:
    """Find in a sample the headers and texts that a gateway added, besides those named."""

    def mails(label: bool) -> Iterator[bytes | dict[str, str]]:
        return (example.mail for source in sources for example in source.sample(label))

    def blocks(label: bool) -> list[bytes]:
        raws = (mail for mail in mails(label) if isinstance(mail, bytes))
        return [without_headers(header_block(raw), names) for raw in raws]

    def excerpts(label: bool) -> Iterator[Excerpt]:
        for mail in mails(label):
            yield without_ignored(read_mail(mail).excerpt, frozenset(), texts)

    headers = giveaway_headers(blocks(True), blocks(False))
    added = added_texts(list(excerpts(True)), excerpts(False))
    for name in headers:
        log.warning("Leaving out the header %s: it alone gives the label away.", name.title())
    for text in added:
        log.warning("Leaving out %r: a gateway seems to have added it to most spam.", text)
    return headers, added


def _not_empty(examples: Iterator[Example], source: Path | None) -> Iterator[Example]:
    if (first := next(examples, None)) is None:
        none_given = "no mail given: name SOURCE, --mailboxes, --spam or --ham"
        raise StreamlearnError(f"{source} holds no mail" if source else none_given)
    yield first
    yield from examples
