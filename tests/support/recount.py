"""The ledger worked out the plain way, from verdicts and labels, under the metrics' short names."""

from collections import Counter

import pytest


def recount(verdicts, labels):
    """`labels` gives the last word (spam, ham or retract) on each id."""
    figures = Counter(f"emails_total:{verdict['verdict']}" for verdict in verdicts)
    judged = [
        (verdict, labels[verdict["id"]] == "spam")
        for verdict in verdicts
        if labels.get(verdict["id"]) in ("spam", "ham")
    ]
    wrong_votes = {
        name: sum(verdict["votes"][name] != spam for verdict, spam in judged)
        for name in verdicts[0]["votes"]
    }
    best = min(wrong_votes.values())
    score_mistakes = sum((verdict["score"] > 0.5) != spam for verdict, spam in judged)
    expected = sum(abs(verdict["spam_weight"] - spam) for verdict, spam in judged)
    return {
        **figures,
        **{f"expert_mistakes:{name}": count for name, count in wrong_votes.items()},
        "labelled_emails:spam": sum(spam for _, spam in judged),
        "labelled_emails:ham": sum(not spam for _, spam in judged),
        "mistakes:ham_lost": sum(v["verdict"] == "spam" and not spam for v, spam in judged),
        "mistakes:spam_missed": sum(v["verdict"] != "spam" and spam for v, spam in judged),
        "score_mistakes": score_mistakes,
        "regret": score_mistakes - best,
        "expected_regret": expected - best,
    }


def assert_equals_recount(metrics, verdicts, labels):
    expected = recount(verdicts, labels)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert metrics["expected_regret"] <= metrics["expected_regret_bound"]
