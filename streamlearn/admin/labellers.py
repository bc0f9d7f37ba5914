"""Who labels how much, and how often against the others."""

import shlex

import msgspec

from streamlearn.engine.fold import Fold
from streamlearn.engine.store.labels import FORGOTTEN
from streamlearn.journal.settings import HOUR, Settings
from streamlearn.usernames import user_key

MAX_MAILS = 100_000  # that are counted, the last labelled first


class Labeller(msgspec.Struct):
    """One user's standing labels on the stored mail, with those of their mail program."""

    user: str
    stands_out: bool  # they contradict the shared model far more than honest users do
    undo: str  # the command that unlearns their labels
    spam: int = 0
    ham: int = 0
    against_others: int = 0  # somebody else has given the mail the opposite label
    not_learned: int = 0  # the shared model does not have this label for the mail
    since: float = 0.0  # the first of them, in seconds since 1970


def undo_command(user: str, settings: Settings) -> str:
    """The command that unlearns a user's labels, as far back as a rollback reaches.

    >>> print(undo_command("o'neil@example.com", Settings()))
    streamlearn rollback --before 48h --except-user 'o'"'"'neil@example.com'
    """
    hours = settings.rollback_horizon / HOUR
    return f"streamlearn rollback --before {hours:g}h --except-user {shlex.quote(user)}"


def labellers(fold: Fold) -> list[Labeller]:
    """The users who have labels on stored mail: those who stand out, then the most active."""
    found: dict[str, Labeller] = {}

    def row_of(user: str) -> Labeller:
        if user not in found:
            stands_out = fold.model.users.debts.stands_out(user_key(user))
            found[user] = Labeller(user, stands_out, undo_command(user, fold.ledger.settings))
        return found[user]

    for name in fold.model.standing_out:  # their mail may have left the store
        row_of(name)
    for label, taught in fold.join.labels.last_labelled(MAX_MAILS):
        last = {note.user: note for note in label.history}
        said = {note.value for note in last.values()}
        for user, note in last.items():
            if user is not None and user != FORGOTTEN and note.value is not None:
                row, time = row_of(user), fold.ledger.clock.date_of(note.time) / 1000
                row.spam += note.value
                row.ham += not note.value
                row.against_others += (not note.value) in said
                row.not_learned += note.value != taught
                row.since = min(row.since or time, time)
    return sorted(found.values(), key=lambda row: (not row.stands_out, -row.spam - row.ham))
