"""The audit: draws served mail by lot, and estimates from its reviews how all mail has fared."""

import hashlib
import sqlite3
import struct
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from streamlearn.engine.ledger import Ledger, RegretCounts, Reviewed
from streamlearn.filter import Served
from streamlearn.filter.regret import Regret, Switch, leader, regrets, saved_and_added
from streamlearn.filter.scoreboard import LOST_HAM, MISSED_SPAM, Tally
from streamlearn.journal.entries import Block, Review

if TYPE_CHECKING:  # `status` must not wait for numba
    from streamlearn.engine.earlier_model import EarlierModel
    from streamlearn.engine.store.mails import MailStore, StoredMail


class Drawn(msgspec.Struct, array_like=True, frozen=True):
    """What the audit needs of a drawn mail."""

    chance: float
    epoch: int
    served: Served
    earlier_differs: bool


def lots(journal_name: str, block_id: int, time: int, mails: int) -> list[float]:
    """A number from 0 to 1 for each mail of a block.

    It comes from the journal's random name and the block's place and time. Nothing in a mail
    changes it, and all engines get the same.
    """
    digest = hashlib.shake_128(f"{journal_name}/{block_id}/{time}".encode()).digest(4 * mails)
    return [number / 2**32 for number in struct.unpack(f"<{mails}I", digest)]


class Audit:
    """The drawn mail, for as long as it is stored.

    Only a `Review` is counted. Other labels are volunteered, mostly for mistakes, so they neither
    count nor spare a mail its review.
    """

    def __init__(self, db: sqlite3.Connection, ledger: Ledger, earlier: "EarlierModel") -> None:
        self._db, self._ledger, self._earlier = db, ledger, earlier

    def draw(self, block_id: int, block: Block) -> None:
        """Draw each of the block's served mails with the chance that the settings give."""
        ledger, chance = self._ledger, self._ledger.settings.audit
        if not chance:
            return
        for slot, lot in enumerate(lots(ledger.name, block_id, ledger.time, len(block.mails))):
            if lot < chance and (served := block.mails[slot].served):
                differs = self._earlier.differs(block_id, block.excerpt(slot), served)
                drawn = msgspec.msgpack.encode(Drawn(chance, block.epoch, served, differs))
                row = (block_id, slot, drawn)
                self._db.execute("INSERT INTO audits VALUES (?, ?, ?, 0, NULL)", row)
                ledger.regret.drawn += 1

    def has_drawn(self, mail: "StoredMail") -> bool:
        """Whether the mail was drawn by lot."""
        query = "SELECT 1 FROM audits WHERE block = ? AND slot = ?"
        return bool(self._db.execute(query, (mail.block_id, mail.slot)).fetchone())

    def review(self, review: Review) -> None:
        """Count a reviewer's answer, in place of any earlier one."""
        place, where = (review.block, review.slot), "WHERE block = ? AND slot = ?"
        query = f"SELECT drawn, reviewed, value FROM audits {where}"
        if row := self._db.execute(query, place).fetchone():
            drawn = msgspec.msgpack.decode(row[0], type=Drawn)
            if row[1]:
                self._count(drawn, row[2], -1)
            self._count(drawn, review.value, 1)
            update = f"UPDATE audits SET reviewed = 1, value = ? {where}"
            self._db.execute(update, (review.value, *place))

    def expire(self) -> None:
        """Let go of drawn mail that has left the store."""
        if self._ledger.regret.drawn:
            gone = "FROM audits WHERE block < coalesce((SELECT min(id) FROM blocks), 1 << 62)"
            if rows := self._db.execute(f"SELECT reviewed {gone}").fetchall():
                self._ledger.regret.expired += rows.count((0,))
                self._db.execute(f"DELETE {gone}")

    def expire_erased(self, mails: "MailStore", blocks: Iterable[int]) -> None:
        """Let go of the drawn mail in these blocks that `forget` has erased."""
        for block in blocks:
            query = "SELECT slot, reviewed FROM audits WHERE block = ?"
            for slot, reviewed in self._db.execute(query, (block,)).fetchall():
                if mails.at(block, slot).summary.is_erased:
                    self._ledger.regret.expired += not reviewed
                    self._db.execute(
                        "DELETE FROM audits WHERE block = ? AND slot = ?", (block, slot)
                    )

    def restart_regret(self) -> None:
        """Keep only what the reviews say of ham lost and spam missed."""
        for reviewed in self._ledger.regret.reviewed.values():
            reviewed.tally = Tally(reviewed.tally.mails)

    def _count(self, drawn: Drawn, is_spam: bool | None, step: int) -> None:
        reviewed = self._ledger.regret.reviewed.setdefault(drawn.chance, Reviewed())
        if is_spam is None:
            reviewed.unclear += step
        else:
            standings = self._ledger.standings
            lineup, compare = (
                standings.lineup_at(drawn.epoch),
                drawn.epoch >= standings.compared_from,
            )
            reviewed.tally.count(
                drawn.served, lineup, is_spam, drawn.earlier_differs, step, compare
            )


class Estimate(NamedTuple):
    """An estimate, and an interval that holds the truth at all times with a chance of 95%."""

    estimate: float = 0.0
    lower: float = 0.0
    upper: float = 0.0


class AuditFigures(msgspec.Struct, frozen=True):
    """The drawn mails by their state, and the estimates for the mail that the reviews cover."""

    mails: dict[str, int]  # reviewed, unclear, waiting or expired
    covered: float = 0.0  # about how many mails the reviewed and the unclear ones stand for
    ham_lost: Estimate = Estimate()
    spam_missed: Estimate = Estimate()
    regret: Estimate = Estimate()
    leader: Regret | None = None


def audit_figures(counts: RegretCounts, choices: Sequence[Switch], ham_cost: float) -> AuditFigures:
    """Estimate from the reviews alone. Drawn mail with no review stands for nothing."""
    answered = sum(reviewed.count for reviewed in counts.reviewed.values())
    unclear = sum(reviewed.unclear for reviewed in counts.reviewed.values())
    mails = {
        "reviewed": answered - unclear,
        "unclear": unclear,
        "waiting": counts.drawn - counts.expired - answered,
        "expired": counts.expired,
    }
    if not counts.reviewed:
        return AuditFigures(mails)
    regret, best = _regret(counts, choices, ham_cost)
    return AuditFigures(
        mails,
        covered=sum(reviewed.count / chance for chance, reviewed in counts.reviewed.items()),
        ham_lost=_mistakes(counts, LOST_HAM),
        spam_missed=_mistakes(counts, MISSED_SPAM),
        regret=regret,
        leader=best,
    )


def _mistakes(counts: RegretCounts, cell: int) -> Estimate:
    from streamlearn.experts import AuditEstimate  # `status` must not wait for numba

    total = AuditEstimate(floor=min(counts.reviewed))
    for chance, reviewed in counts.reviewed.items():
        total.add_total(reviewed.tally.mails[cell], chance)
    return Estimate(total.estimate, *total.interval)


def _regret(
    counts: RegretCounts, choices: Sequence[Switch], ham_cost: float
) -> tuple[Estimate, Regret]:
    import numpy as np

    from streamlearn.experts import AuditedRegret

    audited = AuditedRegret(len(choices), floor=min(counts.reviewed))
    unit = max(ham_cost, 1)  # the estimator takes losses of at most 1
    for chance, reviewed in counts.reviewed.items():
        gaps = [saved_and_added(one.differing(reviewed.tally), ham_cost) for one in choices]
        saved, added = np.transpose(gaps) / unit
        audited.add_totals(saved, added, chance)
    samples = [(reviewed.tally, 1 / chance) for chance, reviewed in counts.reviewed.items()]
    best = leader(regrets(samples, choices, ham_cost))
    return Estimate(best.regret, *(unit * end for end in audited.interval)), best
