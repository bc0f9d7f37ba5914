"""Tables in which a compiled scanner looks a name up by a key that it builds byte by byte."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Table = NDArray[np.int64]

# The scanners' compiled cache holds these two: after changing one, delete it.
KEY_BASE = 131
KEY_MASK = (1 << 55) - 1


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
