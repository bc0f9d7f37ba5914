"""The ledger's regret, as the metrics and `status` show it."""

import msgspec

from streamlearn.engine.ledger import Ledger
from streamlearn.engine.regret.estimates import AuditFigures, audit_figures
from streamlearn.engine.regret.figures import Regret, leader, regrets
from streamlearn.engine.regret.tally import Tally


class RegretReport(msgspec.Struct, frozen=True):
    """The leaders, the audit, and by sample (`labelled` or `drawn`) the cost and every regret."""

    total: Regret
    recent: Regret  # since `recent_since`, when the earlier model was frozen, or else the same
    recent_since: float | None
    audit: AuditFigures
    costs: dict[str, float]
    against: dict[str, list[Regret]] = {}

    def brief(self) -> "RegretReport":
        """Without the long lists, which only the metrics need."""
        return msgspec.structs.replace(self, against={})


def regret_report(ledger: Ledger) -> RegretReport:
    """Price the ledger's counts with the settings in force."""
    counts, settings = ledger.regret, ledger.settings
    terms = ledger.voters_at(ledger.epoch), settings.spam_threshold, settings.ham_cost
    drawn = sum((reviewed.tally for reviewed in counts.reviewed.values()), Tally())
    samples = {"labelled": counts.tally, "drawn": drawn}
    against = {name: regrets(tally, *terms) for name, tally in samples.items()}
    total, since = leader(against["labelled"]), counts.earlier
    return RegretReport(
        total=total,
        recent=leader(regrets(counts.tally - since.tally, *terms)) if since else total,
        recent_since=ledger.clock.date_of(since.time) / 1000 if since else None,
        audit=audit_figures(counts, *terms),
        costs={name: tally.cost(settings.ham_cost) for name, tally in samples.items()},
        against=against,
    )
