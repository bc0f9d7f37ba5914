"""Who labels how much, and how often against the others. `MailHistory` adds it up."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from streamlearn.engine.store.labels import FORGOTTEN, CurrentLabel, LabelNote
from streamlearn.journal.settings import HOUR, Settings


class Labeller(NamedTuple):
    """One user's standing labels on the stored mail, with those of their mail program."""

    name: str
    labels: int = 0
    spam: int = 0
    compared: int = 0  # somebody else has labelled the mail too
    against: int = 0  # and has said the opposite


def users_labels(label: CurrentLabel) -> Iterator[tuple[LabelNote, bool | None]]:
    """Each user's last word on a mail, and whether anybody says the opposite. None if all alone."""
    last = {note.user: note for note in label.history}
    said = [note.value for note in last.values() if note.value is not None]
    for user, note in last.items():
        if user not in (None, FORGOTTEN) and note.value is not None:
            yield note, (not note.value) in said if len(said) > 1 else None


def undo_command(user: str, settings: Settings, folder: Path | None = None) -> str:
    """The command that unlearns a user's labels, as far back as a rollback reaches.

    >>> print(undo_command("o'neil@example.com", Settings()))
    streamlearn rollback --before 48h --except-user 'o'"'"'neil@example.com'
    """
    hours = settings.rollback_horizon / HOUR
    # In fish a backslash can escape the closing quote, so each gets quotes of the other kind.
    quoted = shlex.quote(user).replace("\\", "'\"\\\\\"'")
    where = f" --state-dir {shlex.quote(str(folder))}" if folder else ""
    return f"streamlearn rollback --before {hours:g}h --except-user {quoted}{where}"
