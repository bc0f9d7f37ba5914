"""The built-in experts: how they vote, and what a label teaches them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from streamlearn.agnostic import BlocklistLearner
from streamlearn.filter.decision import Experience
from streamlearn.filter.kernels import HAM, SPAM
from streamlearn.filter.noise import LabelNoise
from streamlearn.filter.runs import Runs
from streamlearn.filter.table import Reading, Table
from streamlearn.learner import require
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail import sender

FEATURE_VERSION = 1  # raise it whenever the same lessons would give another model
NAMES = ("combined", "logistic", "bayes", "perceptron", "winnow", "blocklist")

SHARPNESS = 1.5  # the log odds of spam for each unit of margin
ENOUGH = 5.0  # mail that is right by this margin teaches nothing: faster, and more accurate too
HARMLESS_STEP = 0.25  # the least share of a step for a feature never seen in the other class
BLOCKLIST_RATE = 25.0  # one spam lists a sender, among the first 250,000 of them
MAX_CORRECTION_STEPS = 50


class Panel:
    """A function of the lessons it was taught and of their order, and of nothing else."""

    def __init__(self) -> None:
        self.experience = Experience()
        self._table = Table()
        self._noise = LabelNoise()
        self._runs = Runs()
        self._blocklist = BlocklistLearner(eta=BLOCKLIST_RATE)

    def judge(self, excerpt: bytes) -> tuple[float, int]:
        """The chance of spam, and the experts' votes as a bit mask in the order of `NAMES`."""
        mail, address, blocklist = self._table.read(excerpt), sender(excerpt), self._blocklist
        score = sigmoid(SHARPNESS * mail.combined)
        return score, (
            (score > 0.5)
            | (mail.logistic > 0) << 1
            | (mail.bayes > 0) << 2
            | (mail.perceptron > 0) << 3
            | (mail.winnow > 0) << 4
            | (bool(address) and blocklist.log_odds(blocklist.key(address)) > 0) << 5
        )

    def log_odds(self, excerpt: bytes) -> float:
        return SHARPNESS * self._table.read(excerpt).combined

    def teach(self, excerpt: bytes, y: bool | None, previous: bool | None) -> None:
        self.experience.note(y, previous)
        if address := sender(excerpt):
            self._blocklist.teach(self._blocklist.key(address), y, previous)
        if previous is not None:
            self._retract(excerpt, previous)
        if y is not None:
            mail = self._table.read(excerpt)
            self._table.mend_mistakes(mail, y)
            if previous is None:
                self._learn(mail, y)
            else:
                self._insist(mail, y)

    def _learn(self, mail: Reading, y: bool) -> None:
        ham, spam, runs = self.experience.ham, self.experience.spam, self._runs
        agreement = mail.combined if y else -mail.combined
        runs.hear(y, ham if y else spam)
        if agreement < ENOUGH:
            chance, leeway = sigmoid(agreement), runs.leeway(y)
            trust = self._noise.trust(chance)
            runs.push(y, 1 - chance, trust)
            self._table.count(mail, y, trust * leeway if runs.established(y) else trust)
            self._step(mail, y, (1 - chance) * trust, leeway)
        elif not runs.established(y):  # it is too early to tell which mail is easy
            self._table.count(mail, y, 1.0)
        self._noise.note(agreement)

    def _step(self, mail: Reading, y: bool, error: float, leeway: float) -> None:
        values = mail.values
        if leeway < HARMLESS_STEP and self._runs.established(y):
            # Even if only spam is ever reported, a new campaign has to be learned.
            harmless = self._table.counts(mail, not y) == 0
            values = values * np.where(harmless, HARMLESS_STEP, leeway).astype(np.float32)
            leeway = 1.0
        self._table.step(mail.rows, values, leeway * (error if y else -error))

    def _retract(self, excerpt: bytes, y: bool) -> None:
        """Undo a lesson as nearly as can be done without a record of what it changed."""
        table = self._table
        mail = table.read(excerpt)
        # If the mail was never counted, one of its features almost surely was not either.
        counted = min(1.0, table.counted[y], float(table.counts(mail, y).min()))
        if counted > 0:
            table.count(mail, y, -counted)
            mail = table.read(excerpt)
            table.step(mail.rows, mail.values, counted * (sigmoid(mail.combined) - y))

    def _insist(self, mail: Reading, y: bool) -> None:
        """Someone has looked twice, so see to it that this mail ends on their side."""
        self._table.count(mail, y, 1.0)
        for _ in range(MAX_CORRECTION_STEPS):
            mail = self._table.read(mail.excerpt)
            error = y - sigmoid(mail.combined)
            if abs(error) < 0.25:
                return
            self._table.step(mail.rows, mail.values, error)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that was learned. The table is not a copy."""
        return {
            "table": self._table.cells,
            "counted": np.array(self._table.counted),
            "experience": np.array(astuple(self.experience), np.int64),
            "noise": np.array(astuple(self._noise)),
            "runs": self._runs.state,
            "blocklist": self._blocklist.state,
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Give a new panel saved arrays. Kernels check no bounds, so all is checked here."""
        for name, own in self.arrays().items():
            saved = arrays[name]
            require(saved.dtype == own.dtype, f"its {name} has the wrong type")
            if name != "blocklist":  # which varies in size, and checks itself
                require(saved.shape == own.shape, f"its {name} has the wrong size")
                least = -1e15 if name == "table" else 0
                require(least <= saved.min() and saved.max() < 1e15, f"its {name} is out of range")
        table = arrays["table"]
        require(min(table[:, HAM].min(), table[:, SPAM].min()) >= 0, "its counts are negative")
        self._table.cells[:], self._table.counted = table, arrays["counted"].tolist()
        self.experience = Experience(*arrays["experience"].tolist())
        self._noise = LabelNoise(*arrays["noise"].tolist())
        self._runs.state = arrays["runs"]
        self._blocklist.state = arrays["blocklist"]
