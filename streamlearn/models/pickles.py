"""The file that keeps a model which was given as `MODULE:ATTRIBUTE`.

These are the only pickles that are ever read, and only if nobody else can have written them.
A file is a line of JSON, and then the pickle.
"""

import hashlib
import io
import os
import pickle
import sys
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import IO, Any

import msgspec

from streamlearn.atomic import replacing
from streamlearn.models.versions import VERSIONS

# Where the names are now that the files of format 2 refer to.
_MOVED = {
    ("streamlearn.filter.live_learner", "RiverLearner"): ("streamlearn.models.adapter", "Adapter"),
    ("streamlearn.filter.river_models", "_feature_dict"): (
        "streamlearn.models.adapter",
        "_feature_dict",
    ),
    ("streamlearn.filter.decision", "Experience"): ("streamlearn.models.experience", "Experience"),
}


class Unusable(Exception):
    """There is no checkpoint to go on from. The message says why."""


class _Header(msgspec.Struct):
    code: str  # identifies the code that defines the learner
    history: str  # and the labels that it is meant to have learned
    offset: int  # it has learned the journal's labels before this
    checksum: str


class _Pickler(pickle.Pickler):
    """Stores a function that has no importable name, such as a lambda, as its place in a list."""

    def __init__(self, file: IO[bytes], functions: list[Any], may_add: bool = False) -> None:
        super().__init__(file)
        self._functions, self._may_add = functions, may_add

    def persistent_id(self, value: Any) -> int | None:
        if not (type(value) is FunctionType and "<" in value.__qualname__):
            return None
        if self._may_add and value not in self._functions:
            self._functions.append(value)
        return self._functions.index(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], functions: list[Any]) -> None:
        super().__init__(file)
        self._functions = functions

    def persistent_load(self, place: int) -> Any:
        return self._functions[place]

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(*_MOVED.get((module, name), (module, name)))


class Pickles:
    """Writes and reads the files of one learner. `new` is that learner before any label."""

    def __init__(self, import_path: str, new: object) -> None:
        module = sys.modules.get(import_path.partition(":")[0])
        source = Path(module.__file__).read_bytes() if module and module.__file__ else b""
        about = ascii((import_path, version("river"), VERSIONS.hashing)).encode()
        self._code = hashlib.sha256(about + source).hexdigest()
        # The same source makes the same functions, and pickle meets them in the same order.
        self._functions: list[Any] = []
        try:
            _Pickler(io.BytesIO(), self._functions, may_add=True).dump(new)
        except Exception:
            self._functions = []  # `write` will say that it cannot be pickled

    def write(self, path: Path, learner: object, history: str, offset: int) -> None:
        """Replace the file in one step."""
        _Pickler(buffer := io.BytesIO(), self._functions).dump(learner)
        data = buffer.getbuffer()
        header = _Header(self._code, history, offset, hashlib.sha256(data).hexdigest())
        if path.is_symlink() or (path.exists() and not _is_private(path.stat())):
            path.unlink()
        with replacing(path, private=True) as file:
            file.write(msgspec.json.encode(header) + b"\n")
            file.write(data)

    def read(self, path: Path, history: str) -> tuple[Any, int]:
        """The learner in the file, and the journal offset that it has reached."""
        try:
            with path.open("rb") as file:
                if not _is_private(os.fstat(file.fileno())):
                    raise Unusable("another user could have written its checkpoint")
                header, data = msgspec.json.decode(file.readline(), type=_Header), file.read()
            if header.code != self._code:
                raise Unusable("its module or River has changed since its checkpoint")
            if header.history != history:
                raise Unusable("its checkpoint is from before a rollback or a change of learner")
            if header.checksum != hashlib.sha256(data).hexdigest():
                raise Unusable("its checkpoint is damaged")
            return _Unpickler(io.BytesIO(data), self._functions).load(), header.offset
        except Unusable:
            raise
        except FileNotFoundError:
            raise Unusable("it has no checkpoint") from None
        except Exception as error:
            raise Unusable(f"its checkpoint cannot be read ({type(error).__name__})") from None


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.getuid() and not status.st_mode & 0o022
