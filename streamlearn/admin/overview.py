"""The plain figures that `status` and the page lead with."""

from collections.abc import Iterator
from typing import NamedTuple

from streamlearn.engine.audit import Estimate
from streamlearn.engine.report import Report
from streamlearn.filter.regret import TRUSTED_COVERAGE

LEAST_FOR_RATE = 1000  # mails
LEAST_FOR_SHARE = 100  # labelled mails of the class


class Figure(NamedTuple):
    """A number under its name, and the words that follow it."""

    name: str
    number: str
    words: str


def plain_figures(report: Report) -> list[Figure]:
    """The mail, what was blocked, and the mistakes that people have pointed out."""
    mails, verdicts = sum(report.verdicts.values()), report.verdicts
    blocked = f"called spam ({verdicts['spam'] / mails:.1%})" if mails else "called spam"
    return [
        Figure("Mail", f"{mails:,}", f"judged, {verdicts['unsure']:,} of them unsure"),
        Figure("Blocked", f"{verdicts['spam']:,}", blocked),
        _mistakes(report, "Rescued", "ham_lost", "ham", "blocked, then labelled ham"),
        _mistakes(report, "Reported", "spam_missed", "spam", "delivered, then labelled spam"),
    ]


def _mistakes(report: Report, name: str, kind: str, label: str, words: str) -> Figure:
    count, mails, labelled = report.mistakes[kind], sum(report.verdicts.values()), report.labelled
    if mails >= LEAST_FOR_RATE:
        words += f"; {1000 * count / mails:,.1f} in 1,000 mails"
    # People label mostly mistakes, so a share of the labelled mail alone would be near 100%.
    if sum(labelled.values()) > TRUSTED_COVERAGE * mails and labelled[label] >= LEAST_FOR_SHARE:
        words += f"; {count / labelled[label]:.2%} of all {label}"
    return Figure(name, f"{count:,}", words)


def audit_estimates(report: Report) -> Iterator[Figure]:
    """What the reviews of drawn mail say of all mail, once there are any."""
    if report.regrets and (audit := report.regrets.audit).leader:
        yield _estimate("Ham lost", audit.ham_lost)
        yield _estimate("Spam missed", audit.spam_missed)
        regret = _estimate("Regret", audit.regret)
        yield regret._replace(words=f"{regret.words} {audit.leader.in_words()}")


def _estimate(name: str, one: Estimate) -> Figure:
    return Figure(
        name, f"about {one.estimate:,.0f}", f"(95%: {one.lower:,.0f} to {one.upper:,.0f})"
    )
