"""The options that name labelled mail on disk, shared by `evaluate`, `train` and `replay`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from streamlearn.cli.options import option

Command = Callable[..., Any]

_PATH = click.Path(exists=True, path_type=Path)
_MAILBOX = "an mbox, a Maildir, a folder of mail or one mail. Repeatable."
_COLUMN = "by name, or by number in a table with no header."
_OPTIONS = [
    click.argument("source", type=_PATH, required=False),
    option("--spam", type=_PATH, multiple=True, help=f"Spam: {_MAILBOX}"),
    option("--ham", type=_PATH, multiple=True, help=f"Wanted mail: {_MAILBOX}"),
    option("--label-column", metavar="COLUMN", help=f"SOURCE's labels, {_COLUMN}"),
    option("--text-column", metavar="COLUMN", help=f"SOURCE's texts, {_COLUMN}"),
    option("--encoding", default="utf-8", help="SOURCE's text encoding."),
]


def source_options(command: Command) -> Command:
    """Add SOURCE and its options to a command, and pass it one argument, `examples`.

    That no mail was named is an error only once `examples` is read.
    """

    @functools.wraps(command)
    def with_examples(
        source: Path | None, spam: tuple[Path, ...], ham: tuple[Path, ...], **arguments: Any
    ) -> Any:
        from streamlearn.evaluation.sources import labelled

        table = {name: arguments.pop(name) for name in ("label_column", "text_column", "encoding")}
        return command(examples=labelled(source, spam, ham, **table), **arguments)

    decorated: Command = with_examples
    for add in reversed(_OPTIONS):
        decorated = add(decorated)
    return decorated
