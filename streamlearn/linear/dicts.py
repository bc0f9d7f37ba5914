"""Kernels that read a feature dict where it lies, through CPython's stable C API.

In Python, turning a dict into arrays takes longer than River's whole prediction. A dict is passed
as its `id`, which is its address; the caller keeps it alive, and the kernel holds the GIL.
"""

import math

import numpy as np
from numba import types

from streamlearn.jit import kernel
from streamlearn.linear.kernels import Floats, Indices, dot

UNSEEN = 0  # the row read for features never learned from; it is never written

_P = types.intp  # a pointer
_size = types.ExternalFunction("PyDict_Size", types.intp(_P))
_next = types.ExternalFunction("PyDict_Next", types.intc(_P, _P, _P, _P))
_get = types.ExternalFunction("PyDict_GetItemWithError", _P(_P, _P))
_as_int = types.ExternalFunction("PyLong_AsSsize_t", types.intp(_P))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(_P))
_hold = types.ExternalFunction("Py_IncRef", types.void(_P))
_release = types.ExternalFunction("Py_DecRef", types.void(_P))
_error = types.ExternalFunction("PyErr_Occurred", _P())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())


@kernel
def read_dict(features: int, row_of: int) -> tuple[Indices, Floats, bool]:
    """Each feature's row and value, and whether all the values are finite numbers."""
    size = _size(features)
    rows, values = np.empty(size, np.uint32), np.empty(size)
    found = np.zeros(3 * size + 1, np.intp)  # keys, values and rows as objects; then a cursor
    at, width = np.intp(found.ctypes.data), found.itemsize
    # Short loops let the processor wait for several objects at once, which saves a third.
    for i in range(size):
        _next(features, at + 3 * size * width, at + i * width, at + (size + i) * width)
    for i in range(2 * size):
        _hold(found[i])  # a `__float__` or `__hash__` written in Python could change the dict
    fits = True
    for i in range(size):
        values[i] = _as_float(found[size + i])
        if not math.isfinite(values[i]) or (values[i] == -1 and _error()):
            fits = False
            break
    for i in range(size if fits else 0):
        found[2 * size + i] = _get(row_of, found[i])
        if not found[2 * size + i] and _error():
            fits = False
            break
    _clear_error()
    for i in range(size):
        rows[i] = _as_int(found[2 * size + i]) if found[2 * size + i] else UNSEEN
    for i in range(2 * size):
        _release(found[i])
    return rows, values, fits


@kernel
def dot_dict(table: Floats, features: int, row_of: int) -> float:
    """`dot` of the table's first column with a dict, in one call. NaN if a value is refused."""
    rows, values, finite = read_dict(features, row_of)
    return dot(table[:, 0], rows, values) if finite else math.nan
