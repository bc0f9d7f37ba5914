"""Teach a model file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from streamlearn.errors import StreamlearnError
from streamlearn.evaluation.batches import read_batches
from streamlearn.evaluation.sources import Example
from streamlearn.filter import SpamFilter


class Trained(NamedTuple):
    model: SpamFilter
    taught: Counter[bool]
    continued: bool


def train_file(
    path: Path, examples: Iterable[Example], new: bool, thresholds: dict[str, Any]
) -> Trained:
    """The file changes in one step, and only once every example has been learned."""
    with _lock_for(path):
        exists = path.exists() and path.stat().st_size > 0
        # Even a model that is to be forgotten is read, to refuse any other file before the work.
        saved = SpamFilter.load(path, **({} if new else thresholds)) if exists else None
        model = saved if saved and not new else SpamFilter(**thresholds)
        taught: Counter[bool] = Counter()
        for batch, mails in read_batches(examples):
            for example, mail in zip(batch, mails, strict=True):
                model.learn_one(mail, example.label)
                taught[bool(example.label)] += 1
        if not taught:
            raise StreamlearnError("there is no mail to learn from")
        model.save(path)
    return Trained(model, taught, model is saved)


def _lock_for(path: Path) -> FileLock:
    """Mail clients start a training for each mail that is moved; none may undo another's."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise StreamlearnError(f"cannot write {path}: its folder does not exist")
    return FileLock(target.with_name(f".{target.name}.lock"))
