"""Remembers roughly what the latest reports said, so that silence cannot undo them.

Most of a campaign is never reported. Without this, the silence on the rest of it would teach away
each report as it came. A report is kept as a MinHash sketch of its text's features.
"""

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import stage
from streamlearn.mail.hashing import ROWS
from streamlearn.models.rule.state import CLOCK, SKETCH, SKETCHES, State, Weighed

ALIKE = 12  # equal numbers in two sketches; unrelated texts have about three


@stage
def remember_report(state: State, mail: Weighed, y: int) -> None:
    """Keep a mail that was reported as class `y`, in place of the oldest such."""
    if not state.silence[CLOCK]:  # this filter does not learn from silence
        return
    slot = state.sketches_kept[y] % SKETCHES
    for bucket, least in enumerate(_sketch(mail)):
        state.sketches[y, slot, bucket] = least
    state.sketches_kept[y] += 1


@stage
def is_like_a_report(state: State, mail: Weighed, y: int) -> bool:
    """Whether the mail is like one of those that were lately reported as class `y`."""
    own = _sketch(mail)
    for slot in range(min(state.sketches_kept[y], SKETCHES)):
        other, equal = state.sketches[y, slot], 0
        for bucket in range(SKETCH):
            equal += (own[bucket] == other[bucket]) & (own[bucket] != 0)
        if equal >= ALIKE:
            return True
    return False


@stage
def _sketch(mail: Weighed) -> NDArray[np.uint32]:
    """For each bucket of rows, how far below `ROWS` the least is, or 0 if it has none."""
    sketch = np.zeros(SKETCH, np.uint32)
    for row in mail.rows[mail.ends[0] : mail.ends[3]]:
        sketch[row % SKETCH] = max(sketch[row % SKETCH], ROWS - row)
    return sketch
