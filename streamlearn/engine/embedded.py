"""An engine that needs nothing but a folder."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamlearn.engine.engine import Engine
from streamlearn.engine.live_model import Models
from streamlearn.engine.state_folder import StateFolder, state_folder
from streamlearn.errors import StreamlearnError
from streamlearn.journal.log import JOURNAL_FILE
from streamlearn.journal.settings import SettingsChange
from streamlearn.journal.sqlite_journal import Clock, SqliteJournal


def journal_in(folder: StateFolder, clock: Clock = time.time) -> SqliteJournal:
    """Open the folder's own journal, or create it if the folder is new."""
    file = folder.path / JOURNAL_FILE
    if folder.recall("journal") and not file.exists():
        raise StreamlearnError(
            f"{folder.path} has been used, but has no {JOURNAL_FILE}: if its journal is in Kafka, "
            f"give --bootstrap-servers. Otherwise `streamlearn export FILE --state-dir "
            f"{folder.path}` saves its model, to import into a new folder"
        )
    return SqliteJournal(file, clock)


@contextmanager
def embedded_engine(
    path: Path,
    change: SettingsChange | None = None,
    models: Models | None = None,
    clock: Clock = time.time,
) -> Iterator[Engine]:
    """A started engine whose journal is in its state folder. That folder is the only copy.

    >>> import tempfile
    >>> from streamlearn.engine.records import Feedback, read_email
    >>> with tempfile.TemporaryDirectory() as folder, embedded_engine(Path(folder)) as engine:
    ...     [verdict] = engine.score([read_email(b"Subject: Win\\n\\nA prize")])
    ...     outcomes = engine.label([Feedback(True, delivery=verdict.delivery)])
    ...     verdict.served.verdict, outcomes, engine.report().mistakes
    ('unsure', ['joined'], {'ham_lost': 0, 'spam_missed': 1})
    """
    with (
        state_folder(path) as folder,
        closing(journal_in(folder, clock)) as journal,
    ):
        engine = Engine(journal, folder, models)
        engine.start(change)
        yield engine
        engine.stop()
