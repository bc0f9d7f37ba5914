"""A feature dict as arrays, in one compiled pass. In Python this is most of a learner's time."""

import math
from typing import Any

import numpy as np
from numba import types

from streamlearn.jit import kernel
from streamlearn.learner import InvalidArgumentError
from streamlearn.linear.kernels import Floats, Indices

UNSEEN = 0  # the row read for features never learned from; it is never written

# From CPython's stable interface. Objects go by address, and no reference is taken or given.
_Address = types.intp
_next_item = types.ExternalFunction("PyDict_Next", types.int32(*[_Address] * 4))
_look_up = types.ExternalFunction("PyDict_GetItem", _Address(_Address, _Address))
_as_int = types.ExternalFunction("PyLong_AsSsize_t", types.intp(_Address))
_as_float = types.ExternalFunction("PyFloat_AsDouble", types.float64(_Address))
_has_failed = types.ExternalFunction("PyErr_Occurred", _Address())
_clear_failure = types.ExternalFunction("PyErr_Clear", types.void())


@kernel
def _fill(x: int, rows: int, indices: Indices, values: Floats) -> bool:
    item = np.zeros(3, dtype=np.intp)  # the position in x, a key and its value
    at, step = item.ctypes.data, item.itemsize
    for i in range(len(indices)):
        if not _next_item(x, at, at + step, at + 2 * step):
            return False
        row = _look_up(rows, item[1])
        indices[i] = _as_int(row) if row else UNSEEN
        values[i] = _as_float(item[2])
        if not math.isfinite(values[i]) or (values[i] == -1 and _has_failed()):
            _clear_failure()
            return False
    return True


def gather(x: dict[Any, Any], rows: dict[Any, int]) -> tuple[Indices, Floats]:
    """The row and the value of each feature of `x`."""
    features = x if isinstance(x, dict) else dict(x)
    indices, values = np.empty(len(features), np.uint32), np.empty(len(features))
    if not _fill(id(features), id(rows), indices, values):
        raise InvalidArgumentError("a linear learner needs a finite number for every feature")
    return indices, values
