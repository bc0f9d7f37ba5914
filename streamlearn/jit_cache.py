"""Keeps compiled kernels on disk, and loads them quickly.

numba checks only a kernel's own file before it reuses compiled code, so it would miss an edit to
a function or constant that the kernel takes from another. Here the cache is keyed on all kernel
sources, which are the files that import `jit` or `bytes_kernel`. Keep the constants of
kernels in such a file.

numba has no public way to key or replace a cache: hence its upper bound in pyproject.toml.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.runtime import _nrt_python

log = logging.getLogger(__name__)


def cache_for(function: Callable[..., Any]) -> Any:
    """The cache for a kernel's dispatcher."""
    try:
        found = _Cache(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        return _MissingCache()
    index = found._cache_file
    index._source_stamp = index._source_stamp, _sources_digest()
    return found


@cache
def _sources_digest() -> bytes:
    digest = hashlib.sha256()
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


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing the compiler, which takes a quarter of a second."""

    _impl_class = _Stored

    def load_overload(self, sig: object, target_context: object) -> object:
        _name_the_runtime()
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None


class _MissingCache(NullCache):  # type: ignore[misc]
    """Stands in where nothing can be cached, to explain the wait when a kernel is first called."""

    def load_overload(self, sig: object, target_context: object) -> None:
        _warn_once()


@cache
def _warn_once() -> None:
    log.warning(
        "No folder for compiled code is writable, so every start compiles for several seconds. "
        "Set NUMBA_CACHE_DIR to a writable folder."
    )
