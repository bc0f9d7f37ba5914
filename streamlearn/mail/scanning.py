"""What the compiled scanners share: tables of names, a byte search, cheap inner calls."""

from collections.abc import Mapping
from typing import cast

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.jit import Kernel

Bytes = NDArray[np.uint8]
Table = NDArray[np.int64]

# The scanners' compiled cache holds these two: after changing one, delete it.
KEY_BASE = 131
KEY_MASK = (1 << 55) - 1

# A plain 0 would have numba compile each step twice: for that literal, and for any integer.
ZERO = cast(int, np.int64(0))

# The C library's byte search: (address, byte, length) to the address found, or 0.
memchr = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


def name_table(values: Mapping[str, int]) -> Table:
    """Rows of key and value. A key is in the row of its low bits, or the next that was free."""
    rows = 8 << len(values).bit_length()
    table = np.zeros((rows, 2), np.int64)
    for name, value in values.items():
        key = 0
        for byte in name.encode():
            key = (key * KEY_BASE + byte) & KEY_MASK
        row = key % rows
        while table[row, 0]:
            row = (row + 1) % rows
        table[row] = key, value
    return table


def step(function: Kernel) -> Kernel:
    """Compile a kernel's inner step, which allocates nothing and so need not count references.

    Counting them costs two atomic operations an array a call, more than most steps' own work.
    """
    return cast(Kernel, numba.njit(_nrt=False, no_cpython_wrapper=True)(function))
