"""The fold's part in regret: it freezes the model daily, and counts each change of label."""

import sqlite3
from collections.abc import Callable

from msgspec.structs import replace

from streamlearn.engine.formats.snapshot import FROZEN_PREFIX, block_id
from streamlearn.engine.join import LabelChange
from streamlearn.engine.learn import LiveModel
from streamlearn.engine.ledger import Ledger
from streamlearn.engine.regret.counts import Freeze, RegretCounts
from streamlearn.engine.regret.earlier import COPIES, differs
from streamlearn.engine.settings import DAY
from streamlearn.engine.store.database import read_state, write_state
from streamlearn.engine.store.labels import LabelStore
from streamlearn.filter import Scorer, Served, SpamFilter
from streamlearn.filter.frozen import FrozenFilter
from streamlearn.mail import Excerpt

FREEZE_INTERVAL_MS = int(DAY * 1000)


class RegretCounter:
    """Keeps the ledger's tally, and the frozen models that it needs.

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
        self._labels = LabelStore(db)
        self._loaded: dict[str, FrozenFilter] = {}

    def freeze_if_due(self) -> None:
        """Freeze the model, if a day has passed."""
        ledger, counts = self._ledger, self._ledger.regret
        if counts.next_freeze is not None:
            if ledger.clock.age_of(counts.next_freeze - FREEZE_INTERVAL_MS) < FREEZE_INTERVAL_MS:
                return
            freeze = Freeze(ledger.offset, ledger.time, self._save(), counts.tally.copy())
            counts.freezes = [*counts.freezes, freeze][-COPIES:]
            self._drop_unused_models()
        counts.next_freeze = ledger.time + FREEZE_INTERVAL_MS

    def start_afresh(self) -> None:
        """Forget all counts, which engines may have reached under different releases."""
        self._ledger.regret = RegretCounts(first_epoch=self._ledger.epoch)
        self._drop_unused_models()

    def charge(self, change: LabelChange) -> None:
        """Count a served mail under its new label, and take back the count under the old one."""
        label, counts, mail = change.label, self._ledger.regret, change.mail
        served, other = label.served, label.earlier_differs
        if served is None or label.epoch < counts.first_epoch:
            return
        voters = self._ledger.voters_at(label.epoch)
        if change.charged is None:
            other = self.earlier_differs(mail.block_id, change.excerpt, served)
            if other != label.earlier_differs:  # a correction may outlast the frozen model
                self._labels.replace(mail.summary.key, mail, replace(label, earlier_differs=other))
        else:
            counts.tally.count(served, voters, other, change.charged, -1)
        if label.value is not None:
            counts.tally.count(served, voters, other, label.value)

    def earlier_differs(self, block: int, excerpt: Excerpt, served: Served) -> bool:
        """Whether the frozen model gives the other verdict. It judges only mail that came later."""
        freeze = self._ledger.regret.earlier
        if not (freeze and freeze.digest) or block < block_id(freeze.offset, 0):
            return False
        if self._ledger.settings.own_learner or freeze.offset <= self._ledger.learner_offset:
            return False  # the frozen model is not this learner as it was
        if freeze.digest not in self._loaded:
            self._loaded.clear()
            saved = read_state(self._db, FROZEN_PREFIX + freeze.digest) or b""
            self._loaded[freeze.digest] = SpamFilter.from_bytes(saved, scorer=self._scorer).frozen()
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

    def _drop_unused_models(self) -> None:
        kept = [f"{FROZEN_PREFIX}{freeze.digest}" for freeze in self._ledger.regret.freezes]
        self._db.execute(
            f"DELETE FROM state WHERE name GLOB ? AND name NOT IN ({','.join('?' * len(kept))})",
            (f"{FROZEN_PREFIX}*", *kept),
        )
        self._loaded.clear()
