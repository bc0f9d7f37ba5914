"""What a run served and what was true, kept in 15 bytes a mail."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.evaluation.feedback import Regime
from streamlearn.filter import Served, SpamFilter
from streamlearn.pipeline.ledger import VERDICTS, Account

MAX_CHECKPOINTS = 512

_ROW = np.dtype(
    [("score", "<f8"), ("votes", "<u4"), ("verdict", "u1"), ("untrained", "?"), ("is_spam", "?")]
)
_pack_row = struct.Struct("<dIB??").pack
_VERDICT_CODES = {verdict: code for code, verdict in enumerate(VERDICTS)}


class Checkpoint(NamedTuple):
    """The aggregator, after so many mails. It knows only the labels that it was given."""

    mails: int
    expected_regret: float
    bound: float
    weights: NDArray[np.float64]


class History:
    """Every mail of a run against its true label, whatever the regime told the filter."""

    def __init__(self, model: SpamFilter, regime: Regime) -> None:
        self.model = model
        self.regime = regime
        self.account = Account(model.expert_names, model.shadow_names)
        self.mails = 0
        self.labels = 0  # that reached the filter
        self.unparsed = 0
        self._rows = bytearray()
        self._checkpoints: list[Checkpoint] = []
        self._stride = 1

    def record(self, served: Served, is_spam: bool) -> None:
        """Call this before the model learns anything more."""
        if self.mails % self._stride == 0:
            self._add_checkpoint()
        self.mails += 1
        untrained = served.verdict == "unsure" and self.model.untrained is not None
        verdict = _VERDICT_CODES[served.verdict]
        self._rows += _pack_row(served.score, served.votes, verdict, untrained, is_spam)
        self.account.charge(served, is_spam)

    def rows(self) -> NDArray[Any]:
        """One row for each mail. Its `verdict` is an index into VERDICTS."""
        return np.frombuffer(bytes(self._rows), _ROW)

    def blocking_scores(self) -> NDArray[np.float64]:
        """The scores, but 0 where the filter was too new to block mail at any threshold."""
        rows = self.rows()
        return np.where(rows["untrained"], 0.0, rows["score"])

    def votes(self) -> dict[str, NDArray[np.bool_]]:
        """Whether each expert, and then each shadow, voted spam on each mail."""
        votes = self.rows()["votes"]
        return {name: votes >> bit & 1 == 1 for bit, name in enumerate(self.account.wrong_votes)}

    def checkpoints(self) -> list[Checkpoint]:
        """Evenly spaced over the run, and one for the present."""
        return [*self._checkpoints, self._now()]

    def _now(self) -> Checkpoint:
        aggregator = self.model.aggregator
        return Checkpoint(self.mails, aggregator.regret, aggregator.bound, aggregator.weights)

    def _add_checkpoint(self) -> None:
        if len(self._checkpoints) == MAX_CHECKPOINTS:
            del self._checkpoints[1::2]
            self._stride *= 2
        self._checkpoints.append(self._now())
