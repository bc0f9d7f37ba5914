"""Compile hot loops with numba, and keep the machine code on disk.

numba checks only a kernel's own file before it reuses compiled code, so it would miss an edit to
a function or constant that the kernel takes from another. Here the cache is keyed on all kernel
sources, which are the files that import this module or `bytes_kernel`. Keep the constants of
kernels in such a file.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

log = logging.getLogger(__name__)
_unliteral = numba.types.misc.unliteral


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use, and keep the result on disk where a folder is writable."""
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True)(function)
    # numba has no public way to key or replace a cache: hence its upper bound in pyproject.toml.
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # no writable cache folder, as in a read-only container
        compiled._cache = _MissingCache()
    else:
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _sources_digest()
    return cast(Kernel, compiled)


def step(function: Kernel) -> Kernel:
    """Compile a helper that only kernels call, and that allocates no array.

    It is compiled without reference counting, which costs more than most helpers' own work.
    """
    return _helper(function, _nrt=False)


def inlined_step(function: Kernel) -> Kernel:
    """Compile a `step` into its callers, where passing its arrays would cost more than its work."""
    return _helper(function, _nrt=False, forceinline=True)


def stage(function: Kernel) -> Kernel:
    """Compile a helper that only kernels call, and that allocates arrays."""
    return _helper(function, _nrt=True)


def _helper(function: Kernel, **options: bool) -> Kernel:
    compiled = numba.njit(
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=_HelperCompiler,
        **{"forceinline": False} | options,
    )(function)
    # numba would compile it once more for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(_unliteral, args)), kws)
    return cast(Kernel, compiled)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is optimized and turned into machine code only inside each kernel.

    numba would do both for every helper, each time together with all that the helper calls.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba stores the address of each function's environment in a global variable.
        names = [one.name for one in self._final_module.global_variables if "NumbaEnv" in one.name]
        stub = "".join(f'@"{name}" = common global ptr null\n' for name in names)
        whole, self._final_module = self._final_module, binding.parse_assembly(stub)
        super()._finalize_final_module()
        self._stub, self._final_module = self._final_module, whole


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")


@cache
def _sources_digest() -> bytes:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py"), key=str):
        source = path.read_bytes()
        if b"streamlearn.jit" in source or b"bytes_kernel" in source:  # true of this file too
            digest.update(source)
    return digest.digest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing the compiler, which takes a quarter of a second."""

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)  # all that compiled code needs of the compiler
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
