"""Keeps compiled kernels on disk, and loads them quickly.

numba checks only a kernel's own file before it reuses compiled code, so it would miss an edit to
a function or constant that the kernel takes from another. Here the cache is keyed on all kernel
sources, which are the files that import `jit` or `bytes_kernel`. Keep the constants of
kernels in such a file.

`benchmarks/kernels.py` measures what loading only the machine code saves over numba's loader.

numba has no public way to key or replace a cache: hence its upper bound in pyproject.toml.
"""

import hashlib
import logging
import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import xxhash
from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import _nrt_python

COMPILING = "Compiling the filter for this machine. That takes up to half a minute, once."

log = logging.getLogger(__name__)


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache for a kernel's dispatcher."""
    try:
        return _Cache(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        return _MissingCache()


def awaits_compiling(kernel: Any) -> bool:
    """Whether a kernel with no parameters is missing from a cache that could keep it."""
    can_keep = isinstance(kernel._cache, _Cache)
    return can_keep and not kernel._cache.load_overload((), kernel.targetctx)


@cache
def _sources_digest() -> bytes:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py"), key=str):
        source = path.read_bytes()
        if b"streamlearn.jit" in source or b"bytes_kernel" in source:  # true of this file too
            digest.update(source)
    return digest.digest()


@cache
def _name_the_runtime() -> None:
    """Tell LLVM where numba's C functions are. Compiled code needs no more of the compiler."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Stored(CompileResultCacheImpl):  # type: ignore[misc]
    """A kernel as it is stored. To run it takes only the machine code.

    numba would also parse its bitcode, which only a caller that is being compiled needs, and
    import the module behind each function in it.
    """

    def reduce(self, compiled: Any) -> Any:
        (name, kind, (code, bitcode)), description, *rest, _ = super().reduce(compiled)
        entry = f'define void @"{description.llvm_cpython_wrapper_name}"() {{ ret void }}'
        names_only = binding.parse_assembly(entry).as_bitcode()
        return ((name, kind, (code, names_only)), description, *rest, ()), bitcode

    def rebuild(self, target_context: Any, stored: Any) -> Any:
        compiled = super().rebuild(target_context, stored[0])
        compiled.library._get_module_for_linking = cache(partial(binding.parse_bitcode, stored[1]))
        return compiled


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """One file for each signature of a kernel, with a checksum of itself and the kernel sources.

    numba writes an index and then the code, and checks only the index. After a failed write, that
    would vouch for an earlier release's machine code.
    """

    def save(self, key: object, data: object) -> None:
        content = self._dump((key, data))
        with self._open_for_write(self._path(key)) as file:
            file.write(self._checksum(content) + content)

    def load(self, key: object) -> object:
        whole = self._path(key).read_bytes()
        checksum, content = whole[:16], whole[16:]
        if checksum != self._checksum(content):
            return None
        stored_key, data = pickle.loads(content)
        return data if stored_key == key else None

    def _path(self, key: object) -> Path:
        name = self._data_name(xxhash.xxh3_64_intdigest(repr(key).encode()))
        return Path(self._data_path(name))

    def _checksum(self, content: bytes) -> bytes:
        return xxhash.xxh3_128_digest(self._source_stamp + content)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing the compiler. A fault of the cache costs only time."""

    _impl_class = _Stored

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A kernel outside this package is not among the sources, so its own file counts too.
        name, own_file = self._impl.filename_base, self._impl.locator.get_source_stamp()
        stamp = repr((name, own_file, _sources_digest())).encode()
        self._cache_file = _Files(self.cache_path, name, stamp)

    def load_overload(self, sig: object, target_context: object) -> object:
        _name_the_runtime()
        try:
            found = self._load_overload(sig, target_context)
        except Exception:  # no file, or one that names a class which has since moved
            found = None
        if found is None:
            _log_once(logging.INFO, COMPILING)
        return found

    def save_overload(self, sig: object, data: object) -> None:
        try:
            self._save_overload(sig, data)
        except OSError as error:
            _log_once(
                logging.WARNING,
                f"Compiled code cannot be saved ({error.strerror}), so the next start compiles "
                "again. Make room, or set NUMBA_CACHE_DIR to a writable folder.",
            )


class _MissingCache(NullCache):  # type: ignore[misc]
    """Stands in where nothing can be cached, to explain the wait when a kernel is first called."""

    def load_overload(self, sig: object, target_context: object) -> None:
        _log_once(
            logging.WARNING,
            "No folder for compiled code is writable, so every start compiles for up to a minute. "
            "Set NUMBA_CACHE_DIR to a writable folder.",
        )


@cache
def _log_once(level: int, message: str) -> None:
    log.log(level, message)
