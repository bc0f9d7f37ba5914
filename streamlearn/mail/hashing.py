"""An excerpt's features, as rows of a table of fixed size."""

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel

BITS = 20
ROWS = 1 << BITS

Hashed = tuple[NDArray[np.uint32], NDArray[np.float32]]


@kernel
def hashed(excerpt: bytes) -> Hashed:
    """The words of each section, scaled to unit length."""
    indices = np.empty(len(excerpt) + 1, np.uint32)
    values = np.empty(len(excerpt) + 1, np.float32)
    count = start = section = length = 0
    word = np.uint64(0)
    for i in range(len(excerpt) + 1):
        byte = excerpt[i] if i < len(excerpt) else 0
        if byte > 47:
            word = (word + np.uint64(byte | 32)) * np.uint64(0x9E3779B97F4A7C15)
            length += 1
            continue
        if length:
            indices[count] = word >> np.uint64(64 - BITS)
            count += 1
        if byte == 0:
            distinct = np.unique(indices[start:count])
            count = start + len(distinct)
            indices[start:count] = distinct
            values[start:count] = 1 / np.sqrt(len(distinct))
            start = count
            section += 1
        word, length = np.uint64(section), 0
    return indices[:count], values[:count]
