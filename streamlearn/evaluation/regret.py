"""Regret in an offline run, which has no clock, and so freezes its model by a count of mails."""

from collections.abc import Sequence

from streamlearn.engine.regret.earlier import COPIES, differs
from streamlearn.engine.regret.figures import Regret, regrets
from streamlearn.engine.regret.tally import Tally, Voters
from streamlearn.filter import Served, SpamFilter
from streamlearn.filter.frozen import FrozenFilter

FREEZE_MAILS = 1000
FREEZE_SHARE = 0.1  # of the mails so far, once that is more: a long run makes few copies


class OfflineRegret:
    """Counts what a filter serves against the true labels."""

    def __init__(self, model: SpamFilter, ham_cost: float) -> None:
        self.ham_cost, self.tally = ham_cost, Tally()
        self._model, self._voters = model, Voters(model.expert_names, model.shadow_names)
        self._frozen: list[FrozenFilter] = []
        self._next_freeze: float = FREEZE_MAILS

    def earlier_model(self) -> FrozenFilter | None:
        """The frozen copy that judges the next batch. It makes a new one if that is due."""
        mails = sum(self.tally.mails)
        if mails >= self._next_freeze and not self._model.untrained:
            del self._frozen[: 1 - COPIES]  # first, so that memory never holds one more
            self._frozen.append(self._model.frozen())
            self._next_freeze = mails + max(FREEZE_MAILS, FREEZE_SHARE * mails)
        return self._frozen[0] if self._frozen else None

    def count(
        self, batch: Sequence[Served], truths: Sequence[bool], earlier_blocks: Sequence[bool]
    ) -> None:
        """Count a batch. `earlier_blocks` is empty if there is no earlier model."""
        others = list(map(differs, earlier_blocks, batch)) or [False] * len(batch)
        count, voters = self.tally.count, self._voters
        for served, other, is_spam in zip(batch, others, truths, strict=True):
            count(served, voters, other, is_spam)

    def regrets(self, tally: Tally | None = None) -> list[Regret]:
        """The regret to each comparator, so far or by an earlier tally."""
        return regrets(tally or self.tally, self._voters, self._model.spam_threshold, self.ham_cost)
