"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import length_hint
from typing import TypeVar

import click

Item = TypeVar("Item")

LOG_SECONDS = 5.0


def compile_once() -> None:
    """At the first start after an installation, compile the filter, and tell a terminal so."""
    from streamlearn.filter.compiling import compile_kernels, is_first_start
    from streamlearn.jit_cache import COMPILING

    if is_first_start():
        if sys.stderr.isatty():
            click.echo(COMPILING, err=True)
        compile_kernels()


@contextmanager
def progress(mails: Iterable[Item], doing: str) -> Iterator[Iterable[Item]]:
    """Gives the same mails, and shows how many of them have been taken."""
    total = length_hint(mails) or None
    if not sys.stderr.isatty():
        yield _logged(mails, doing, total)
        return
    from rich import progress as bars
    from rich.console import Console

    count = "{task.completed:,.0f}" + (f" of {total:,}" if total else "") + " mails"
    clock = bars.TimeRemainingColumn() if total else bars.TimeElapsedColumn()
    with bars.Progress(
        *(doing, bars.BarColumn(), count, clock),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as display:
        yield display.track(mails, total)


def _logged(mails: Iterable[Item], doing: str, total: int | None) -> Iterator[Item]:
    due = time.monotonic() + LOG_SECONDS
    for done, mail in enumerate(mails):
        if done % 256 == 0 and time.monotonic() >= due:
            click.echo(f"{doing}: {done:,}{f' of {total:,}' if total else ''} mails", err=True)
            due = time.monotonic() + LOG_SECONDS
        yield mail
