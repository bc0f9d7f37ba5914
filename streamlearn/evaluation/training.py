"""Teach a model file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from streamlearn.errors import StreamlearnError
from streamlearn.evaluation.batches import read_batches
from streamlearn.evaluation.sources import Example
from streamlearn.filter import SpamFilter


def train_file(
    path: Path, examples: Iterable[Example], new: bool, thresholds: dict[str, Any]
) -> tuple[SpamFilter, bool]:
    """Gives the model, and whether it continues a saved one.

    The file changes in one step, and only once every example has been learned.
    """
    with _lock_for(path):
        exists = path.exists() and path.stat().st_size > 0
        # Even a model that is to be forgotten is read, to refuse any other file before the work.
        saved = SpamFilter.load(path, **({} if new else thresholds)) if exists else None
        model = saved if saved and not new else SpamFilter(**thresholds)
        for batch, mails in read_batches(examples):
            for example, mail in zip(batch, mails, strict=True):
                model.learn_one(mail, example.label)
        model.save(path)
    return model, model is saved


def _lock_for(path: Path) -> FileLock:
    """Mail clients start a training for each mail that is moved; none may undo another's."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise StreamlearnError(f"cannot write {path}: its folder does not exist")
    return FileLock(target.with_name(f".{target.name}.lock"))
