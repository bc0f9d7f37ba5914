"""Adds, removes and lists rules in a journal, from outside its engines."""

from collections.abc import Sequence
from pathlib import Path

from streamlearn.admin.checkpoints import saved_ledger
from streamlearn.engine.report import Report, last_report
from streamlearn.engine.rules import MAX_RULES, clean_pattern, why_none_is_authenticated
from streamlearn.errors import StreamlearnError
from streamlearn.journal.base import Journal
from streamlearn.journal.entries import Rule, RuleChange
from streamlearn.journal.release import require_upgraded
from streamlearn.journal.settings import Settings


def add_rules(journal: Journal, texts: Sequence[str], rule: Rule) -> list[str]:
    """Give these addresses and domains the rule, in place of any other. Gives them as stored."""
    changes = rule_entries(last_report(journal), texts, rule)
    journal.append(changes)
    return [change.pattern for change in changes]


def rule_entries(report: Report | None, texts: Sequence[str], rule: Rule) -> list[RuleChange]:
    """The entries that set a rule, or an error that says why the service would refuse it."""
    patterns = [clean_pattern(text) for text in texts]
    if report is None:
        raise StreamlearnError("the service has not run yet: start it first")
    require_upgraded(report.release)
    needs_proof = rule.action == "allow" and not rule.unauthenticated
    if needs_proof and (problem := why_none_is_authenticated(report.settings)):
        raise StreamlearnError(
            f"this rule could never apply, since {problem}. Only `streamlearn allow "
            "--unauthenticated` believes From alone, which anyone can forge"
        )
    if report.rules + len(patterns) > MAX_RULES:
        raise StreamlearnError(f"there can be at most {MAX_RULES:,} rules")
    return [RuleChange(pattern, rule) for pattern in patterns]


def sender_rule_entries(report: Report, address: str, rule: Rule) -> list[RuleChange]:
    """The same for a mail's From address, which its sender chose: *@example.com is no pattern."""
    if not address:
        raise StreamlearnError("this mail has no sender's address")
    if clean_pattern(address) != address:
        raise StreamlearnError(f"no rule can name just the address {address}")
    return rule_entries(report, [address], rule)


def allow_notice(journal: Journal) -> str | None:
    """Where the allow rules that need authentication do not apply, for the operator to read."""
    return allow_notice_under(report.settings if (report := last_report(journal)) else Settings())


def allow_notice_under(settings: Settings) -> str | None:
    """The same, for settings that are at hand."""
    if problem := why_none_is_authenticated(settings):
        return f"Only unauthenticated rules can apply, since {problem}."
    if not settings.authserv_cleaned:
        return (
            "Rules that need authentication apply only to mail that has passed the first pass and "
            "the milter, and not over spamd, HTTP or Kafka."
        )
    return None


def remove_rules(
    journal: Journal, texts: Sequence[str], action: str, folder: Path | None = None
) -> list[str]:
    """Remove the rules of these addresses and domains, or none if one has no such rule."""
    patterns, rules = [clean_pattern(text) for text in texts], list_rules(journal, action, folder)
    if missing := [pattern for pattern in patterns if pattern not in rules]:
        raise StreamlearnError(f"there is no rule to {action} {missing[0]}")
    journal.append(RuleChange(pattern, None) for pattern in patterns)
    return patterns


def list_rules(journal: Journal, action: str, folder: Path | None = None) -> dict[str, Rule]:
    """The rules that allow, or those that deny, by address or domain.

    `folder` may be an engine's state folder, whose checkpoint leaves less of the journal to read.
    """
    ledger, (first, end) = saved_ledger(journal, folder), journal.bounds()
    for record in journal.read(max(ledger.offset, first), end):
        for entry in record.entries:
            if isinstance(entry, RuleChange):
                ledger.change_rule(entry)
    return {name: rule for name, rule in sorted(ledger.rules.items()) if rule.action == action}
