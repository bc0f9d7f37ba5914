"""The model as it was a day or two ago, which regret compares with: what a rollback would serve."""

import sqlite3
from collections.abc import Callable

from streamlearn.engine.ledger import Freeze, Ledger
from streamlearn.engine.live_model import LiveModel
from streamlearn.engine.store.database import read_state, write_state
from streamlearn.filter import Scorer, Served, SpamFilter
from streamlearn.filter.ensemble import FrozenFilter
from streamlearn.filter.regret import FROZEN_COPIES, differs
from streamlearn.journal.settings import DAY
from streamlearn.journal.snapshot_format import FROZEN_PREFIX, block_id
from streamlearn.mail import Excerpt

FREEZE_INTERVAL_MS = int(DAY * 1000)


class EarlierModel:
    """Freezes the live model daily, and asks the older copy about labelled mail.

    A frozen model is written to the database once, under its digest. Only the one that judges is
    in memory, from the first label that needs it.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        ledger: Ledger,
        live: LiveModel,
        scorer: Callable[[], Scorer],
    ) -> None:
        self._db, self._ledger, self._live, self._scorer = db, ledger, live, scorer
        self._loaded: dict[str, FrozenFilter] = {}

    def freeze_if_due(self) -> None:
        """Freeze the model, if a day has passed."""
        ledger, counts = self._ledger, self._ledger.regret
        if counts.next_freeze is not None:
            if ledger.clock.age_of(counts.next_freeze - FREEZE_INTERVAL_MS) < FREEZE_INTERVAL_MS:
                return
            freeze = Freeze(ledger.offset, ledger.time, self._save(), ledger.standings.tally.copy())
            self._keep([*counts.freezes, freeze][-FROZEN_COPIES:])
        counts.next_freeze = ledger.time + FREEZE_INTERVAL_MS

    def start_afresh(self) -> None:
        """Forget the frozen models, which engines may have made under different releases."""
        self._ledger.regret.next_freeze = None
        self._keep([])

    def differs(self, block: int, excerpt: Excerpt, served: Served) -> bool:
        """Whether the frozen model gives the other verdict. It judges only mail that came later."""
        freeze = self._ledger.regret.earlier
        if not (freeze and freeze.digest) or block < block_id(freeze.offset, 0):
            return False
        if self._ledger.settings.own_learner or freeze.offset <= self._ledger.learner_offset:
            return False  # the frozen model is not this learner as it was
        if freeze.digest not in self._loaded:
            self._loaded.clear()
            saved = read_state(self._db, FROZEN_PREFIX + freeze.digest) or b""
            model = SpamFilter.from_bytes(saved, scorer=self._scorer, experts=None, shadows=None)
            self._loaded[freeze.digest] = model.frozen()
        # With the live thresholds and what is now ignored, since a rollback keeps those.
        [blocks] = self._live.filter.blocks([excerpt], self._loaded[freeze.digest])
        return differs(blocks, served)

    def _save(self) -> str | None:
        if self._ledger.settings.own_learner or self._live.filter.untrained:
            return None
        digest = self._live.digest
        if digest not in [freeze.digest for freeze in self._ledger.regret.freezes]:
            write_state(self._db, FROZEN_PREFIX + digest, self._live.filter.to_bytes(users=False))
        return digest

    def _keep(self, freezes: list[Freeze]) -> None:
        self._ledger.regret.freezes = freezes
        kept = [f"{FROZEN_PREFIX}{freeze.digest}" for freeze in freezes]
        self._db.execute(
            f"DELETE FROM state WHERE name GLOB ? AND name NOT IN ({','.join('?' * len(kept))})",
            (f"{FROZEN_PREFIX}*", *kept),
        )
        self._loaded.clear()
