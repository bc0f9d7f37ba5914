"""Compile hot loops with numba, and keep the machine code on disk.

`streamlearn.jit_cache` says which edits make the kernels compile again.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from streamlearn.jit_cache import cache_for

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_unliteral = numba.types.misc.unliteral


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use, and keep the result on disk where a folder is writable."""
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True)(function)
    compiled._cache = cache_for(function)
    return cast(Kernel, compiled)


def step(function: Kernel) -> Kernel:
    """Compile a helper that only kernels call, and that allocates no array.

    It is compiled without reference counting, which costs more than most helpers' own work.
    """
    return cast(Kernel, _Helper(function, _nrt=False, forceinline=False))


def inlined_step(function: Kernel) -> Kernel:
    """Compile a `step` into its callers, where passing its arrays would cost more than its work."""
    return cast(Kernel, _Helper(function, _nrt=False, forceinline=True))


def stage(function: Kernel) -> Kernel:
    """Compile a helper that only kernels call, and that allocates arrays.

    An array is freed after its last mention, even if a record that was taken from it is used later.
    """
    return cast(Kernel, _Helper(function, _nrt=True, forceinline=False))


class _Helper:
    """A helper, which numba first hears of when it compiles a caller. Most runs compile nothing."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.py_func, self._options = function, options

    @cached_property
    def _numba_type_(self) -> Any:
        self._compiled = compiled = numba.njit(  # the type refers to it only weakly
            error_model="numpy",
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            pipeline_class=_HelperCompiler,
            **self._options,
        )(self.py_func)
        # numba would compile it once more for each constant that it is called with.
        template = compiled.get_call_template
        compiled.get_call_template = lambda args, kws: template(tuple(map(_unliteral, args)), kws)
        return compiled._numba_type_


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
