"""The one way this package compiles a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on first use, and keep the result on disk where a folder is writable.

    A kernel calls only kernels of its own file: numba's cache misses edits to any other.
    """
    try:
        return cast(Kernel, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # no writable cache folder, as in a read-only container
        return cast(Kernel, numba.njit(error_model="numpy")(function))
