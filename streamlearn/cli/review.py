"""`streamlearn review`."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from streamlearn.cli.quantities import utc
from streamlearn.cli.service_options import Service, service_options
from streamlearn.errors import StreamlearnError
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.admin.review import Item
    from streamlearn.engine.store.mails import StoredMail
    from streamlearn.journal.base import Journal

ANSWERS = {"s": True, "h": False, "c": None}
WORDS = {True: "spam", False: "ham", None: "cannot tell"}
PROMPT = "[s]pam  [h]am  [c]annot tell  [m]ore  [b]ack  [q]uit: "
HEADER_LINES, OTHER_LINES = 2, 15  # for each header, and for all but the body


def _queue(service: Service, journal: "Journal", only: str | None, limit: int) -> list["Item"]:
    from streamlearn.admin.inspection import current_fold
    from streamlearn.admin.review import review_queue
    from streamlearn.journal.release import require_upgraded

    with current_fold(journal, folder=service.nearby_folder()) as fold:
        if fold.ledger.epoch:
            require_upgraded(fold.ledger.release)
        if needed := fold.model.filter.probation:
            click.echo(f"The filter is on probation, and needs {needed:,} more reviews.")
        return review_queue(fold, limit, only)


def _lines(mail: "StoredMail", whole: bool) -> Iterator[str]:
    """The mail as text behind a margin, so that none of it can pose as this command's own."""
    from streamlearn.mail.given_features import read_features

    excerpt, size = mail.excerpt, shutil.get_terminal_size()

    def wrapped(text: str, most: int) -> list[str]:
        width, lines = max(size.columns - 4, 20), None if whole else most
        return textwrap.wrap(printable(text), width, max_lines=lines)

    for name in "From", "To", "Subject":
        yield from wrapped(
            f"{name}: {excerpt.header(name.lower().encode()).decode()}", HEADER_LINES
        )
    yield ""
    text = " ".join(excerpt.sections.text.decode().split())
    yield from wrapped(text, max(size.lines - OTHER_LINES, 3))
    if features := read_features(excerpt.sections.features):
        shown = ", ".join(f"{name}: {value}" for name, value in features.items())
        yield from wrapped(f"Features: {shown}", HEADER_LINES)
    if facts := excerpt.sections.facts.decode().split():  # links, attachments and disguises
        yield from wrapped(f"Also: {' '.join(facts)}", HEADER_LINES)


def _ask(item: "Item", heading: str) -> str:
    """Show a mail, without the verdict and the labels, which would sway the answer."""
    key = ""
    while key not in (*ANSWERS, "b", "q"):
        click.secho(f"\n{heading}", bold=True)
        click.echo("".join(f"| {line}\n" for line in _lines(item.mail, whole=key == "m")), nl=False)
        click.echo(PROMPT, nl=False)
        try:
            while (key := click.getchar().lower()) not in (*ANSWERS, "m", "b", "q"):
                if not key:  # the terminal has gone
                    raise EOFError
        except (KeyboardInterrupt, EOFError):
            key = "q"
        click.echo(WORDS[ANSWERS[key]] if key in ANSWERS else "")
    return key


@click.command()
@click.option("--only", type=click.Choice(["drawn", "unsure"]), help="Show just this kind of mail.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, show_default=True, help="Mails to show."
)
@service_options()
def review(service: Service, only: str | None, limit: int) -> None:
    """Label mail in the terminal: first what --audit drew by lot, then unsure mail.

    On probation, the unsure mail starts with what ends that soonest. Each answer is stored at
    once, and the filter learns from it. Stop whenever you like.
    """
    from streamlearn.admin.review import answer_entries

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise StreamlearnError("review needs a terminal; a script can use `streamlearn label`")
    journal = service.journal()
    items, answers, position = _queue(service, journal, only, limit), dict[int, bool | None](), 0
    if not items:
        click.echo("No mail waits for a review.")
        return
    while position < len(items):
        item = items[position]
        kind, served = "drawn by lot" if item.drawn else "unsure", utc(item.date)
        key = _ask(item, f"{position + 1} of {len(items)}, {kind}, served {served}")
        if key == "q":
            break
        if key == "b":
            position = max(position - 1, 0)
            continue
        if entries := answer_entries(item.mail, item.drawn, ANSWERS[key], answers.get(position)):
            journal.append(entries)
        answers[position] = ANSWERS[key]
        position += 1
    counts = Counter(answers.values())
    said = ", ".join(f"{counts[value]} {word}" for value, word in WORDS.items())
    click.echo(f"\nReviewed {len(answers)} of {len(items)}: {said}.")
