"""The options that name labelled mail on disk, shared by `evaluate`, `train` and `replay`."""

import glob
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.ignore_options import WholeText, ignore_header_option, ignore_text_option
from streamlearn.cli.options import option, option_group
from streamlearn.cli.record_options import decoder_option, field_option
from streamlearn.errors import StreamlearnError

if TYPE_CHECKING:
    from streamlearn.mailboxes import Example, LabelledMail

_PATH = click.Path(exists=True, path_type=Path)
_MAILBOX = "mboxes, Maildirs, folders of mail or single mails. Several may follow, or a pattern."
_COLUMN = "by name, or by number in a table with no header."


class SourceCommand(click.Command):
    """A command on which several paths may follow one option, as a shell expands a pattern."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Repeat the option before each further path."""
        ctx.meta["streamlearn.arguments"] = list(args)
        spelled: list[str] = []
        for is_option, group in groupby(args, lambda word: word.startswith("-")):
            words = list(group)
            takes_paths = spelled[-1:] in (["--spam"], ["--ham"], ["--mailboxes"])
            if not is_option and takes_paths and not _has_source(words):
                words = [word for path in words for word in (spelled[-1], path)][1:]
            spelled += words
        return super().parse_args(ctx, spelled)


def _has_source(paths: list[str]) -> bool:
    """Whether these are one mailbox and then SOURCE, which no pattern would match with it."""
    if len(paths) != 2:
        return False
    mailbox, other = map(Path, paths)
    alike = mailbox.name == other.name or (mailbox.suffix and mailbox.suffix == other.suffix)
    return (other / "index").is_file() or not (other.is_dir() or alike)


def _matching(_: click.Context, __: click.Parameter, given: tuple[Path, ...]) -> tuple[Path, ...]:
    """Expand the patterns that no shell has, as in a settings file."""
    found = []
    for path in given:
        paths = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not paths:
            raise click.BadParameter(f"Path {str(path)!r} does not exist.")
        found += paths
    return tuple(found)


_MAILBOXES: dict[str, Any] = {
    "type": click.Path(path_type=Path),
    "multiple": True,
    "callback": _matching,
}


def _examples(decoder: str | None, **sources: Any) -> Any:
    """Open the sources. Naming none is an error only once they are read, as `replay` may not."""
    from streamlearn.mail.mapping import import_decoder
    from streamlearn.mailboxes import labelled
    from streamlearn.mailboxes.advice import UnreadTable

    try:
        return labelled(decoder=import_decoder(decoder) if decoder else None, **sources)
    except UnreadTable as error:
        if not error.options:
            raise
        raise StreamlearnError(f"{error}. Most likely: {_command_with(error.options)}") from None


def _command_with(options: list[str]) -> str:
    """The command as it was given, with these in place of its choice of columns and labels."""
    context = click.get_current_context()
    replaced = ("--label-column", "--text-column", "--spam-label", "--sasl-password")
    given = context.meta["streamlearn.arguments"]
    kept = [
        word
        for before, word in pairwise(["", *given])
        if before not in replaced and word.partition("=")[0] not in replaced
    ]
    return shlex.join(["streamlearn", str(context.command.name), *kept, *options])


source_options = option_group(
    "examples",
    _examples,
    click.argument("source", type=_PATH, required=False),
    option("--spam", help=f"Spam: {_MAILBOX}", **_MAILBOXES),
    option("--ham", help=f"Wanted mail: {_MAILBOX}", **_MAILBOXES),
    option(
        "--mailboxes",
        help="Users' whole mailboxes: junk folders are spam, and inboxes and archives are ham. "
        "Several may follow, or a pattern.",
        **_MAILBOXES,
    ),
    option("--lines", is_flag=True, help="The files of --spam and --ham hold a message a line."),
    option("--label-column", metavar="COLUMN", help=f"SOURCE's labels, {_COLUMN}"),
    option("--text-column", metavar="COLUMN", help=f"SOURCE's texts, {_COLUMN}"),
    option(
        "--feature-column",
        "feature_columns",
        type=WholeText(),
        metavar="NAME",
        multiple=True,
        help="A further column of SOURCE to learn from, such as an account's age. Repeatable.",
    ),
    field_option,
    decoder_option,
    option(
        "--spam-label",
        "spam_labels",
        type=WholeText(),
        multiple=True,
        help="A label in SOURCE that means spam; all others are then ham. Repeatable.",
    ),
    option("--encoding", default="utf-8", help="The text encoding of SOURCE, or of --lines."),
    option(
        "--attached/--no-attached",
        default=None,
        help="Use the mail that is attached to a forwarded report, or the report as it is. "
        "With neither, a mailbox of such reports is refused.",
    ),
    ignore_header_option,
    ignore_text_option,
)


def for_service(source: "LabelledMail", examples: "Iterable[Example]") -> "Iterator[Example]":
    """Pass on the examples of `source` to a service, and say what the service must ignore.

    Ignored headers are out of the mails already. A text lies in an encoded body, so only the
    service can leave it out, and it must be told to first.
    """
    from streamlearn.mailboxes.batches import read_batches

    if source.found_texts:
        options = " ".join(f"--ignore-text {shlex.quote(text)}" for text in source.found_texts)
        raise StreamlearnError(
            f"the service would learn a gateway's text as the mark of spam; start it with {options}"
            ", and then give this command the same"
        )
    if source.found_headers:
        options = " ".join(f"--ignore-header {name}" for name in source.found_headers)
        click.echo(
            f"To leave that out of live mail too, start the service with {options}.", err=True
        )
    # Reading the mails draws the same warning about their labels as training a file does.
    return (example for batch, _ in read_batches(examples) for example in batch)
