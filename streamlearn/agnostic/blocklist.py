"""Hedge over every finite blocklist of senders, in constant time a message."""

import math
from array import array
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from xxhash import xxh3_64_intdigest

from streamlearn.errors import require
from streamlearn.guarantee import Measure
from streamlearn.learner import Features, Learner, require_count, require_positive

# The table's first row holds these totals, and each later row one sender.
_SENDERS, _SPAM, _HAND = range(3)
_KEY, _NUMBER, _BALANCE, _RECENT, _COLUMNS = range(5)
_SIGN = {True: 1, False: -1, None: 0}


class BlocklistLearner(Learner):
    """Learns which senders to block, and does nearly as well as the best blocklist of any length.

    The j-th sender to be labelled is on the list with prior chance 1/(j+1)^2, independently, so
    Hedge over all lists factorizes. For every list B with L mistakes, the expected mistakes are at
    most `(eta L + ln 2 + sum of ln(j(j+2)) over B) / (1 - exp(-eta))`; `guarantee()` is the least
    of these. It needs immediate labels, and is infinite once a sender has been forgotten.

    Parameters
    ----------
    feature
        The feature that names the sender. A message without it is never blocked.
    eta
        The learning rate. Sender j is blocked once its spam exceeds its ham by ln(j(j+2))/eta.
    capacity
        How many senders are kept. Past that, one that was not labelled lately is forgotten.
    seed
        Makes `predict_one` draw its prediction. Without it, it gives the likelier one.

    Examples
    --------
    >>> learner = BlocklistLearner()
    >>> for _ in range(2):
    ...     learner.learn_one({"sender": "prizes@example.com"}, True)
    >>> learner.predict_one({"sender": "prizes@example.com"})
    True
    >>> learner.predict_one({"sender": "ann@example.org"}), round(learner.guarantee(), 2)
    (False, 2.83)
    """

    bounded = Measure.EXPECTED_MISTAKES

    def __init__(
        self,
        feature: Hashable = "sender",
        eta: float = 1.0,
        capacity: int = 2**16,
        seed: int | None = None,
    ) -> None:
        require_positive(eta=eta)
        require_count(1, capacity=capacity)
        self.feature = feature
        self.eta = eta
        self.capacity = capacity
        self.seed = seed
        self.rounds = 0
        self._cells = array("q", [0]) * (_COLUMNS * (capacity + 1))  # quicker one at a time
        self._rows: dict[int, int] = {}

    @property
    def state(self) -> NDArray[np.int64]:
        """A copy of all that was learned, as one flat array that can be assigned back."""
        return self._table[: len(self._rows) + 1].flatten()

    @state.setter
    def state(self, state: ArrayLike) -> None:
        flat = np.asarray(state, dtype=np.int64)
        complaint = f"this is not the state of a blocklist of {self.capacity} senders"
        require(flat.ndim == 1 and flat.size >= _COLUMNS, complaint)
        kept = min(flat.item(_SENDERS), self.capacity)
        require(flat.size == (kept + 1) * _COLUMNS and 0 <= flat[_HAND] <= kept, complaint)
        table = flat.reshape(-1, _COLUMNS)
        rows = dict(zip(table[1:, _KEY].tolist(), range(1, kept + 1), strict=True))
        require(len(rows) == kept and (table[1:, _NUMBER] > 0).all(), complaint)
        self._table[: kept + 1] = table
        self._rows = rows

    @property
    def _table(self) -> NDArray[np.int64]:
        return np.frombuffer(self._cells, np.int64).reshape(-1, _COLUMNS)

    @staticmethod
    def key(sender: bytes) -> int:
        """The signed 64-bit key of a sender."""
        return xxh3_64_intdigest(sender) - 2**63

    def log_odds(self, key: int) -> float:
        """The log odds that the sender with this signed 64-bit key is on the list."""
        at, cells = self._rows.get(key, 0) * _COLUMNS, self._cells
        number = cells[at + _NUMBER] if at else cells[_SENDERS] + 1
        balance = cells[at + _BALANCE] if at else 0
        return self.eta * balance - math.log(number * (number + 2))

    def probability(self, key: int) -> float:
        """The weight of the lists that block this sender."""
        odds = self.log_odds(key)
        return math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))

    def teach(self, key: int, y: bool | None, previous: bool | None = None) -> None:
        """Count the label `y` for a sender, in place of `previous`; None is no label."""
        at, cells = self._rows.get(key, 0) * _COLUMNS, self._cells
        cells[_SPAM] += bool(y) - bool(previous)
        if at:
            cells[at + _BALANCE] += _SIGN[y] - _SIGN[previous]
            cells[at + _RECENT] = 1
        elif y is not None:  # any previous label was forgotten with the sender
            row = self._rows[key] = self._free_row()
            cells[_SENDERS] += 1
            at = row * _COLUMNS
            cells[at : at + _COLUMNS] = array("q", (key, cells[_SENDERS], _SIGN[y], 0))

    def guarantee(self) -> float:
        """The most expected mistakes so far. It is infinite once a sender has been forgotten."""
        totals, senders = self._table[0], self._table[1 : len(self._rows) + 1]
        if totals[_SENDERS] > self.capacity:
            return math.inf
        numbers = senders[:, _NUMBER]
        gains = self.eta * senders[:, _BALANCE] - np.log(numbers * (numbers + 2.0))
        best = self.eta * totals[_SPAM] + math.log(2) - gains[gains > 0].sum()
        return float(best / -math.expm1(-self.eta))

    def _free_row(self) -> int:
        """An empty row, or that of the next sender not labelled since the hand last passed."""
        if len(self._rows) < self.capacity:
            return len(self._rows) + 1
        row: int = self._table.item(0, _HAND) % self.capacity + 1
        while self._table[row, _RECENT]:
            self._table[row, _RECENT] = 0
            row = row % self.capacity + 1
        self._table[0, _HAND] = row
        del self._rows[self._table.item(row, _KEY)]
        return row

    def _key_of(self, x: Features) -> int | None:
        require(hasattr(x, "get"), 'an instance is a dict, such as {"sender": address}')
        sender = x.get(self.feature)
        return None if sender is None else self.key(str(sender).encode(errors="surrogatepass"))

    def _probability(self, x: Features) -> float:
        key = self._key_of(x)
        return 0.0 if key is None else self.probability(key)

    def _learn(self, x: Features, y: bool) -> None:
        key = self._key_of(x)
        if key is None:
            self._table[0, _SPAM] += y
        else:
            self.teach(key, y)
        self.rounds += 1

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"feature": "https", "capacity": 2}
