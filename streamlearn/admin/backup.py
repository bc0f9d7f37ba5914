"""Backups: takes the model out of a service, puts one back in, and copies an embedded journal."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from streamlearn.admin.inspection import current_fold
from streamlearn.atomic import remove_unfinished, replacing
from streamlearn.engine.fold import swap_entries
from streamlearn.engine.ledger import read_ledger
from streamlearn.engine.live_model import Models
from streamlearn.engine.report import last_report
from streamlearn.engine.state_folder import STATE_FILE, database_errors_in_words, last_checkpoint
from streamlearn.engine.store.database import read_state
from streamlearn.engine.store.user_state import read_user_state
from streamlearn.errors import StreamlearnError
from streamlearn.filter import SpamFilter
from streamlearn.journal.base import Journal
from streamlearn.journal.entries import Configure
from streamlearn.journal.log import JOURNAL_FILE, JournalDamaged, JournalUnavailable
from streamlearn.journal.release import require_upgraded
from streamlearn.journal.settings import Role, Settings, SettingsChange
from streamlearn.journal.sqlite_file import format_of, only_writer, read_only
from streamlearn.journal.sqlite_journal import SqliteJournal


class Export(NamedTuple):
    """A model without its added experts, and where it came from."""

    model: SpamFilter
    origin: str | None  # the journal's name
    is_current: bool  # whether it is known to be that journal's latest model
    left_out: str | None = None  # the import path of a live learner that no model file can hold

    def save(self, path: Path, force: bool = False) -> None:
        """Write the model file, unless that would destroy a better backup.

        A file that has learned more is replaced only if it is an earlier export from this journal.
        """
        if not force and path.is_file() and path.stat().st_size:
            old = SpamFilter.load(path)
            superseded = self.is_current and self.origin and old.origin == self.origin
            if old.learned > self.model.learned and not superseded:
                raise StreamlearnError(
                    f"{path} was not written: it has learned {old.learned:,} labels, and this "
                    f"model only {self.model.learned:,}. If the service has lost its model, "
                    f"`streamlearn import {path}` restores it; --force replaces the file"
                )
        self.model.save(path, origin=self.origin)


def export_from_journal(journal: Journal, models: Models | None = None) -> Export:
    """The model that this journal's engines have now."""
    models = models or Models()
    with current_fold(journal, models) as fold:
        model = SpamFilter.from_bytes(fold.model.filter.to_bytes(), scorer=models.scorer)
        return Export(model, fold.ledger.name or None, True, fold.ledger.settings.own_learner)


def export_from_folder(path: Path) -> Export:
    """The model at a state folder's last checkpoint. It needs no journal, and changes nothing."""
    with database_errors_in_words(path), closing(last_checkpoint(path)) as db:
        if (saved := read_state(db, "model")) is None:
            raise StreamlearnError(f"the state folder {path} holds no model yet")
        model, ledger = SpamFilter.from_bytes(saved), read_ledger(db)
        if format_of(db, path) > 1:
            model.users = read_user_state(db)
        return Export(model, ledger.name or None, False, ledger.settings.own_learner)


def import_model(journal: Journal, model: SpamFilter) -> None:
    """Make every engine take this model at one point of the journal.

    The ledger, the waiting mail and the settings stay. What the model ignores is added to the
    settings, and its named learners and its encoder get the roles that they had. The journal may
    be new.
    """
    if report := last_report(journal):
        require_upgraded(report.release)
    ignored = {name: sorted(getattr(model, name)) for name in ("ignored_headers", "ignored_texts")}
    lineup, named = model.ensemble.lineup, model.ensemble.named
    roles: dict[str, Role | None] = {
        named[name].name: "expert" if name in lineup.experts else "shadow"
        for name in model.ensemble.added.keys() & named.keys()
    }
    learner = {"learner": model.learner} if model.learner else {}
    encoder = {"encoder": model.encoding.id} if model.encoding else {}
    change = SettingsChange(learner | encoder, roles, ignored, sorted(roles))
    journal.append([Configure.of(change), *swap_entries("import", model.to_bytes())])


def change_settings(journal: Journal, values: dict[str, Any]) -> Settings:
    """Change any of these shared settings from outside the engines, and give the settings then."""
    report, change = last_report(journal), SettingsChange(values)
    if values:
        if report:
            require_upgraded(report.release)
        journal.append([Configure.of(change)])
    # The last report lacks the changes that came after it, or while no engine ran.
    settings, offset = (report.settings, report.journal_offset) if report else (Settings(), 0)
    first, end = journal.bounds()
    for record in journal.read(max(first, offset), end):
        for entry in record.entries:
            if isinstance(entry, Configure):
                settings = entry.change.applied_to(settings)
    return change.applied_to(settings)  # on Kafka, it may not be readable yet


def copy_journal(journal: SqliteJournal, folder: Path) -> None:
    """Make `folder` a state folder that a server can start from, with the journal as it is now.

    An earlier backup is replaced only once the new one is verified.
    """
    file = folder / JOURNAL_FILE
    if (folder / STATE_FILE).exists():
        raise StreamlearnError(f"{folder} is a state folder that a server has used: choose another")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with database_errors_in_words(folder, JOURNAL_FILE), only_writer(folder):
        if file.exists() and not _includes(journal, file):
            raise StreamlearnError(f"{folder} holds a backup that this one does not include")
        remove_unfinished(folder)
        with replacing(file, private=True) as fresh:
            try:
                journal.copy_to(Path(fresh.name))
            except JournalDamaged:
                raise
            except JournalUnavailable as error:  # mostly the fault of the backup's own disk
                problem = f"the journal could not be copied to {folder}: {error.__cause__}"
                raise StreamlearnError(problem) from error


def _includes(journal: SqliteJournal, backup: Path) -> bool:
    try:
        with closing(read_only(backup)) as db:
            query = "SELECT value, next FROM identity, bounds WHERE log = 'entries'"
            identity, end = db.execute(query).fetchone()
    except sqlite3.DatabaseError as error:
        raise StreamlearnError(f"the backup {backup} is damaged ({error}): move it away") from error
    return bool(identity == journal.identity() and end <= journal.bounds()[1])
