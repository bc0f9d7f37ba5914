"""`streamlearn why`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from streamlearn.cli.options import option
from streamlearn.cli.quantities import utc
from streamlearn.cli.service_options import Service, service_options
from streamlearn.errors import StreamlearnError
from streamlearn.labels import LABEL_NAMES
from streamlearn.printable import printable

if TYPE_CHECKING:
    from streamlearn.admin.inspection import Case


def _labels(case: "Case") -> list[dict[str, Any]]:
    return [
        {
            "time": note.time / 1000,
            "label": "retract" if note.value is None else LABEL_NAMES[note.value],
            "source": "auto" if note.automatic else "user",
            "user": note.user,
            "outcome": note.outcome,
        }
        for note in case.labels
    ]


def _rows(case: "Case") -> Iterator[tuple[str, str]]:
    from streamlearn.admin.inspection import author_of
    from streamlearn.filter.explain import shares_in_words

    yield "Served", utc(case.time) + (f", for {case.user}" if case.user else "")
    yield "From", case.sender
    yield "Subject", case.subject
    because = f" ({case.reason})" if case.reason else ""
    yield "Verdict", f"{case.verdict}{because}, score {case.score:.6f}"
    yield "Label", case.label or "none"
    for label, note in zip(_labels(case), case.labels, strict=True):
        yield "", f"{utc(label['time'])}  {label['label']} by {author_of(note)}: {note.outcome}"
    whose = f"the built-in filter (not {case.stands_in_for}) gives " if case.stands_in_for else ""
    if case.preference:
        yield "Personal", f"{case.preference}, whatever the score"
    yield "Now", f"{whose}score {case.score_now:.6f}"
    yield "", shares_in_words(case.shares)
    yield "", "without each of these, the log odds would fall by:"
    for clue in case.clues:
        yield "", f"{clue.weight:+6.2f}  {clue.view:6}  {clue.text}"


@click.command()
@click.argument("name", metavar="ID")
@option("--json", "as_json", is_flag=True, help="Print a line of JSON for each mail.")
@service_options()
def why(service: Service, name: str, as_json: bool) -> None:
    """Show what was served for a mail, the words that weigh on it, and who has labelled it.

    ID is the id in its X-Streamlearn header, its verdict or `history`, its Message-ID, or its queue
    id. If several mails have it, the latest ten are shown.
    """
    import msgspec

    from streamlearn.admin.inspection import cases_named, current_fold

    with current_fold(service.journal(), folder=service.nearby_folder()) as fold:
        cases = cases_named(fold, name.strip().removeprefix("id=").removesuffix(";"))
    if not cases:
        raise StreamlearnError(f"no mail within the label window is known as {name}")
    for case in cases:
        if as_json:  # all in ASCII, so that no mail can drive a terminal
            click.echo(json.dumps(msgspec.to_builtins(case) | {"labels": _labels(case)}))
        else:
            click.echo("".join(f"{title:<8} {printable(text)}\n" for title, text in _rows(case)))
