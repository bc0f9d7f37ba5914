"""The record of a run: each mail's score, votes, verdict and true label, in 18 bytes."""

import struct
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.evaluation.feedback import Regime
from streamlearn.filter import Served, SpamFilter
from streamlearn.filter.ensemble import FrozenFilter
from streamlearn.filter.regret import FROZEN_COPIES, HAM_COST, Regret, differs, regrets, switches
from streamlearn.filter.scoreboard import LEARNER, VERDICTS, Tally
from streamlearn.models.figures import LearnerFigures

CHECKPOINT_GROWTH = 1.03  # a billion mails leave under 700 checkpoints
# A run has no clock, so it freezes its model for regret by a count of mails.
FREEZE_MAILS = 1000
FREEZE_SHARE = 0.1  # of the mails so far, once that is more: a long run makes few copies

_ROW = np.dtype(
    [("score", "<f8"), ("votes", "<u4"), ("abstained", "<u4"), ("verdict", "u1"), ("is_spam", "?")]
)
_pack_row = struct.Struct("<dIIB?").pack
_VERDICT_CODES = {verdict: code for code, verdict in enumerate(VERDICTS)}


class Checkpoint(NamedTuple):
    """The counts, the aggregator's weights and the learners' bounds after a number of mails."""

    mails: int
    tally: Tally
    weights: NDArray[np.float64]
    learners: dict[str, LearnerFigures]  # by voter, on the labels that each has been given


class History:
    """Each mail's result beside its true label, even if the filter never got that label.

    `counted` is a tally in which the filter itself counts each of these mails against that label.
    """

    def __init__(
        self,
        model: SpamFilter,
        regime: Regime,
        ham_cost: float = HAM_COST,
        counted: Tally | None = None,
    ) -> None:
        self.model = model
        self.regime = regime
        self.ham_cost = ham_cost
        self.tally, self._is_counted = counted or Tally(), counted is not None
        self.mails = 0
        self.labels = 0  # that reached the filter
        self.silent_lessons = 0
        self.unparsed = 0
        self.untrained = 0  # the first mails, which met a filter too new to give verdicts
        self._rows = bytearray()
        self._checkpoints = [self._now()]
        self._frozen: list[FrozenFilter] = []
        self._next_freeze: float = FREEZE_MAILS

    def earlier_model(self) -> FrozenFilter | None:
        """The frozen copy that judges the next batch. It makes a new one if that is due."""
        if self.mails >= self._next_freeze and not self.model.untrained:
            del self._frozen[: 1 - FROZEN_COPIES]  # first, so that memory never holds one more
            self._frozen.append(self.model.frozen())
            self._next_freeze = self.mails + max(FREEZE_MAILS, FREEZE_SHARE * self.mails)
        return self._frozen[0] if self._frozen else None

    def record(
        self, batch: Sequence[Served], truths: Sequence[bool], earlier_blocks: Sequence[bool] = ()
    ) -> None:
        """Add a batch of results with their true labels, and any earlier model's verdicts."""
        count, lineup = self.tally.count, self.model.ensemble.lineup
        for served, is_spam in zip(batch, truths, strict=True):
            verdict = _VERDICT_CODES[served.verdict]
            self._rows += _pack_row(served.score, served.votes, served.abstained, verdict, is_spam)
            if not self._is_counted:
                count(served, lineup, is_spam)
        for at in compress(range(len(batch)), map(differs, earlier_blocks, batch)):
            count(batch[at], lineup, truths[at], step=-1)
            count(batch[at], lineup, truths[at], earlier_differs=True)
        self.mails += len(batch)
        if self.mails >= CHECKPOINT_GROWTH * self._checkpoints[-1].mails:
            self._checkpoints.append(self._now())

    def rows(self) -> NDArray[Any]:
        """Return each mail's row, as `_ROW` has it. A verdict indexes VERDICTS."""
        return np.frombuffer(bytes(self._rows), _ROW)

    def blocking_scores(self) -> NDArray[np.float64]:
        """The scores, but 0 where the filter was too new for any threshold to block mail."""
        return np.where(np.arange(self.mails) < self.untrained, 0.0, self.rows()["score"])

    def wrong_votes(self) -> dict[str, NDArray[np.bool_]]:
        """Whether each expert, and then each shadow, cast a wrong vote on each mail."""
        rows = self.rows()
        wrong = np.where(rows["is_spam"], ~rows["votes"], rows["votes"]) & ~rows["abstained"]
        names = self.model.ensemble.lineup.names
        return {name: wrong >> bit & 1 == 1 for bit, name in enumerate(names)}

    def checkpoints(self) -> list[Checkpoint]:
        """Return the checkpoints taken during the run, and one for the present."""
        return [*self._checkpoints, self._now()]

    def regrets(self, tally: Tally | None = None) -> list[Regret]:
        """The regret to each comparator, so far or by an earlier tally."""
        return regrets([(tally or self.tally, 1)], switches(self.model), self.ham_cost)

    def best_regrets(self, checkpoint: Checkpoint) -> dict[str, float]:
        """For each advice, the regret to the best comparator that calls for it."""
        best: dict[str, float] = {}
        for one in self.regrets(checkpoint.tally):
            best[one.advice] = max(one.regret, best.get(one.advice, one.regret))
        return best

    def _now(self) -> Checkpoint:
        model, live = self.model, self.model.learner_figures
        learners = ({LEARNER: live} if live else {}) | model.added_figures
        return Checkpoint(self.mails, self.tally.copy(), model.aggregator.weights, learners)
