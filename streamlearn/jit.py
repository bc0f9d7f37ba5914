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
# numba's passes for what kernels do without: comprehensions, `with` and fused array expressions.
_NEEDLESS = {"inline_closure_likes", "with_lifting", "nopython_rewrites"}


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use, and keep the result on disk where a folder is writable."""
    compiled = _njit(function)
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


def _njit(function: Callable[..., Any], **options: bool) -> Any:
    return numba.njit(
        function, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=_Compiler, **options
    )


class _Helper:
    """A helper, which numba first hears of when it compiles a caller. Most runs compile nothing."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.py_func, self._options = function, options

    @cached_property
    def _numba_type_(self) -> Any:
        # It is kept, since the type refers to it only weakly.
        self._compiled = compiled = _njit(self.py_func, no_cpython_wrapper=True, **self._options)
        # numba would compile it once more for each constant that it is called with.
        template = compiled.get_call_template
        compiled.get_call_template = lambda args, kws: template(tuple(map(_unliteral, args)), kws)
        return compiled._numba_type_


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code. All of its helpers are linked in, and only then is the whole optimized.

    numba would link, optimize and assemble every helper, each time with all that the helper calls.
    """

    _final_module: Any
    _linking_libraries: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        # Each comes after all its callers, since the linker drops code that nothing has called.
        self._linking_libraries = list(reversed(self._callees({})))
        super().finalize()

    def _callees(self, found: dict[Any, None]) -> dict[Any, None]:
        for library in self._linking_libraries:
            if library not in found and isinstance(library, _HelperLibrary):
                library._callees(found)
            found[library] = None
        return found


class _HelperLibrary(_Library):
    """A helper's code, which stays as it is until a kernel links it."""

    def finalize(self) -> None:
        # numba stores the address of each function's environment in a global variable.
        names = [one.name for one in self._final_module.global_variables if "NumbaEnv" in one.name]
        stub = "".join(f'@"{name}" = common global ptr null\n' for name in names)
        whole, self._final_module = self._final_module, binding.parse_assembly(stub)
        self._finalize_final_module()
        self._stub, self._final_module = self._final_module, whole


class _Compiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        kind = _HelperLibrary if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = kind(self.state.targetctx.codegen(), "streamlearn")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [one for one in pipeline.passes if one[0].name() not in _NEEDLESS]
        return [pipeline]
