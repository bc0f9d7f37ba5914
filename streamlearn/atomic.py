"""Writing a file in one step, so that a crash or a full disk leaves the old one whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX, _NAME = ".streamlearn-", ".unfinished"


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` if the block ends without an error.

    A file that is replaced keeps its mode, and a link is written through. With `private`, a file
    that did not exist is readable by its owner alone.
    """
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=_PREFIX) as folder:
        fresh = Path(folder) / _NAME
        with fresh.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            fresh.chmod(target.stat().st_mode)
        elif private:
            fresh.chmod(0o600)
        fresh.replace(target)
    _sync_folder(target.parent)


def remove_unfinished(folder: Path) -> None:
    """Remove what writers that were killed have left in a folder. None may be at work there."""
    for file in list(folder.glob(f"{_PREFIX}*/{_NAME}")):
        shutil.rmtree(file.parent)


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
