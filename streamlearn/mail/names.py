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
    """Two rows, sorted keys and their values. A last key above all others ends every search."""
    by_key = {KEY_MASK + 1: 0}
    for name, value in values.items():
        key = 0
        for byte in name.encode():
            key = (key * KEY_BASE + byte) & KEY_MASK
        by_key[key] = value
    return np.array(sorted(by_key.items()), np.int64).T.copy()
