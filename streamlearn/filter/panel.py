"""The built-in experts, which share one table of hashed features."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from streamlearn.agnostic import BlocklistLearner
from streamlearn.filter import kernels
from streamlearn.filter.decision import Experience
from streamlearn.filter.kernels import HAM, LOGISTIC, PERCEPTRON, SPAM, SQUARES, WINNOW, Floats
from streamlearn.filter.noise import LabelNoise
from streamlearn.learner import require
from streamlearn.linear.kernels import adapt, add, multiply, sigmoid
from streamlearn.mail import sender
from streamlearn.mail.hashing import ROWS, Rows, hashed

FEATURE_VERSION = 1  # raise it whenever the same lessons would give another model
NAMES = ("combined", "logistic", "bayes", "perceptron", "winnow", "blocklist")

ENOUGH = 5.0  # mail that is right by this margin teaches nothing: faster, and more accurate too
RATE, EPSILON = np.float32(0.43), np.float32(1e-3)  # single precision halves a step's time
WINNOW_FACTOR = 1.2
BLOCKLIST_RATE = 12.0  # one or two spam put a sender on the list
SHARPNESS = 1.5  # the log odds of spam for each unit of margin
WARM_UP = 10  # lessons of each class before the filter may doubt a label
MAX_CORRECTION_STEPS = 50


class _Reading(msgspec.Struct, frozen=True, gc=False):
    """A mail as the table now sees it."""

    excerpt: bytes
    rows: Rows
    values: Floats
    margins: kernels.Margins
    combined: float  # the logistic learner is trained on this, so it learns what Bayes gets wrong
    sender: int | None


class Panel:
    """A function of the lessons it was taught and of their order, and of nothing else."""

    def __init__(self) -> None:
        self.experience = Experience()
        self._table = np.zeros((ROWS, kernels.COLUMNS), np.float32)
        self._table[:, WINNOW] = 1
        self._counted = [0.0, 0.0]  # ham and spam in the table's counts
        self._noise = LabelNoise()
        self._blocklist = BlocklistLearner(eta=BLOCKLIST_RATE)
        self._last: _Reading | None = None  # a label often follows its mail at once

    def judge(self, excerpt: bytes) -> tuple[float, int]:
        """The chance of spam, and the experts' votes as a bit mask in the order of `NAMES`."""
        mail = self._read(excerpt)
        logistic, bayes, perceptron, winnow = mail.margins
        score = sigmoid(SHARPNESS * mail.combined)
        blocked = mail.sender is not None and self._blocklist.log_odds(mail.sender) > 0
        votes = (score > 0.5) | (logistic > 0) << 1 | (bayes > 0) << 2 | (perceptron > 0) << 3
        return score, votes | (winnow > 0) << 4 | blocked << 5

    def log_odds(self, excerpt: bytes) -> float:
        return SHARPNESS * self._read(excerpt).combined

    def teach(self, excerpt: bytes, y: bool | None, previous: bool | None) -> None:
        mail, experience = self._read(excerpt), self.experience
        experience.note(y, previous)
        if mail.sender is not None:
            self._blocklist.teach(mail.sender, y, previous)
        if previous is not None:
            self._retract(excerpt, previous)
            if y is not None:
                self._learn(self._read(excerpt), y, may_doubt=False)
                self._insist(excerpt, y)
        elif y is not None:
            self._learn(mail, y, may_doubt=min(experience.ham, experience.spam) > WARM_UP)

    def _learn(self, mail: _Reading, y: bool, may_doubt: bool) -> None:
        sign = 1.0 if y else -1.0
        _, _, perceptron, winnow = mail.margins
        if sign * perceptron <= 0:
            add(self._column(PERCEPTRON), mail.rows, mail.values, sign)
        if (winnow > 0) != y:
            factor = WINNOW_FACTOR if y else 1 / WINNOW_FACTOR
            multiply(self._column(WINNOW), mail.rows, mail.values, factor)
        agreement = sign * mail.combined
        if agreement < ENOUGH:
            chance = sigmoid(agreement)
            trust = self._noise.trust(chance) if may_doubt else 1.0
            self._count(mail, y, trust)
            self._step(mail, sign * (1 - chance) * trust)
        if may_doubt:
            self._noise.note(agreement)

    def _retract(self, excerpt: bytes, y: bool) -> None:
        """Undo a lesson as nearly as can be done without a record of what it changed."""
        mail = self._read(excerpt)
        # If the mail was never counted, one of its features almost surely was not either.
        counted = min(
            1.0, self._counted[y], float(self._table[mail.rows, SPAM if y else HAM].min())
        )
        if counted > 0:
            self._count(mail, y, -counted)
            mail = self._read(excerpt)
            self._step(mail, counted * (sigmoid(mail.combined) - y))

    def _insist(self, excerpt: bytes, y: bool) -> None:
        """Someone has looked twice, so see to it that this mail ends on their side."""
        for _ in range(MAX_CORRECTION_STEPS):
            mail = self._read(excerpt)
            error = y - sigmoid(mail.combined)
            if abs(error) < 0.4:
                return
            self._step(mail, error)

    def _count(self, mail: _Reading, y: bool, amount: float) -> None:
        add(
            self._column(SPAM if y else HAM), mail.rows, np.ones(len(mail.rows), np.float32), amount
        )
        self._counted[y] += amount

    def _step(self, mail: _Reading, error: float) -> None:
        weights, squares = self._column(LOGISTIC), self._column(SQUARES)
        adapt(weights, squares, mail.rows, mail.values, np.float32(error), RATE, EPSILON)

    def _column(self, column: int) -> Floats:
        """A column to write to, which makes the last reading stale."""
        self._last = None
        return self._table[:, column]

    def _read(self, excerpt: bytes) -> _Reading:
        last = self._last
        if last is not None and last.excerpt == excerpt:
            return last
        rows, ends = hashed(excerpt)
        values = np.empty(len(rows), np.float32)
        ham, spam = self._counted
        margins = kernels.weigh(self._table, rows, ends, (ham + 0.5) / (spam + 0.5), values)
        address = sender(excerpt)
        key = self._blocklist.key(address) if address else None
        self._last = last = _Reading(excerpt, rows, values, margins, margins[0] + margins[1], key)
        return last

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that was learned. The arrays are not copies."""
        return {
            "table": self._table,
            "experience": np.array(astuple(self.experience), np.int64),
            "counted": np.array(self._counted),
            "noise": np.array(astuple(self._noise)),
            "blocklist": self._blocklist.state,
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over saved arrays. Kernels check no bounds, so everything is checked here."""
        for name, own in self.arrays().items():
            saved = arrays[name]
            require(saved.dtype == own.dtype, f"its {name} has the wrong type")
            if name != "blocklist":  # which varies in size, and checks itself
                require(saved.shape == own.shape, f"its {name} has the wrong size")
                least = -1e15 if name == "table" else 0
                require(least <= saved.min() and saved.max() < 1e15, f"its {name} is out of range")
        table = arrays["table"]
        require(min(table[:, HAM].min(), table[:, SPAM].min()) >= 0, "its counts are negative")
        self._table[:] = table
        self._noise = LabelNoise(*arrays["noise"].tolist())
        self.experience = Experience(*arrays["experience"].tolist())
        self._counted = arrays["counted"].tolist()
        self._blocklist.state = arrays["blocklist"]
        self._last = None
