"""The record of a run: each mail's score, votes, verdict and true label, in 14 bytes."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.engine.ledger import VERDICTS
from streamlearn.engine.regret.tally import Tally
from streamlearn.engine.settings import HAM_COST
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.regret import OfflineRegret
from streamlearn.filter import Served, SpamFilter
from streamlearn.filter.learner_figures import LearnerFigures

CHECKPOINT_GROWTH = 1.03  # a billion mails leave under 700 checkpoints

_ROW = np.dtype([("score", "<f8"), ("votes", "<u4"), ("verdict", "u1"), ("is_spam", "?")])
_pack_row = struct.Struct("<dIB?").pack
_VERDICT_CODES = {verdict: code for code, verdict in enumerate(VERDICTS)}


class Checkpoint(NamedTuple):
    """The counts of regret and the aggregator's weights after a number of mails."""

    mails: int
    tally: Tally
    weights: NDArray[np.float64]
    learner: LearnerFigures | None  # on the labels that it has been given


class History:
    """Each mail's result beside its true label, even if the filter never got that label."""

    def __init__(self, model: SpamFilter, regime: Regime, ham_cost: float = HAM_COST) -> None:
        self.model = model
        self.regime = regime
        self.regret = OfflineRegret(model, ham_cost)
        self.mails = 0
        self.labels = 0  # that reached the filter
        self.silent_lessons = 0
        self.unparsed = 0
        self.untrained = 0  # the first mails, which met a filter too new to give verdicts
        self._rows = bytearray()
        self._checkpoints = [self._now()]

    def record(
        self, batch: Sequence[Served], truths: Sequence[bool], earlier_blocks: Sequence[bool] = ()
    ) -> None:
        """Add a batch of results with their true labels, and any earlier model's verdicts."""
        for served, is_spam in zip(batch, truths, strict=True):
            verdict = _VERDICT_CODES[served.verdict]
            self._rows += _pack_row(served.score, served.votes, verdict, is_spam)
        self.regret.count(batch, truths, earlier_blocks)
        self.mails += len(batch)
        if self.mails >= CHECKPOINT_GROWTH * self._checkpoints[-1].mails:
            self._checkpoints.append(self._now())

    def rows(self) -> NDArray[Any]:
        """Return score, votes, verdict and is_spam for each mail. A verdict indexes VERDICTS."""
        return np.frombuffer(bytes(self._rows), _ROW)

    def blocking_scores(self) -> NDArray[np.float64]:
        """The scores, but 0 where the filter was too new, or too short of ham, to block mail."""
        rows = self.rows()
        unblocked = rows["verdict"] != _VERDICT_CODES["spam"]
        held_back = unblocked & (rows["score"] > self.model.spam_threshold)
        return np.where(held_back | (np.arange(self.mails) < self.untrained), 0.0, rows["score"])

    def votes(self) -> dict[str, NDArray[np.bool_]]:
        """Whether each expert, and then each shadow, voted spam on each mail."""
        votes, names = self.rows()["votes"], self.model.expert_names + self.model.shadow_names
        return {name: votes >> bit & 1 == 1 for bit, name in enumerate(names)}

    def checkpoints(self) -> list[Checkpoint]:
        """Return the checkpoints taken during the run, and one for the present."""
        return [*self._checkpoints, self._now()]

    def best_regrets(self, checkpoint: Checkpoint) -> dict[str, float]:
        """For each advice, the regret to the best comparator that calls for it."""
        best: dict[str, float] = {}
        for one in self.regret.regrets(checkpoint.tally):
            best[one.advice] = max(one.regret, best.get(one.advice, one.regret))
        return best

    def _now(self) -> Checkpoint:
        model, tally = self.model, self.regret.tally.copy()
        return Checkpoint(self.mails, tally, model.aggregator.weights, model.learner_figures)
