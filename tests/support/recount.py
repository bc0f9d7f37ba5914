"""The ledger worked out the plain way, from verdicts and labels, under the metrics' short names."""

from collections import Counter

from streamlearn.filter.scoreboard import THRESHOLDS


def recount_regrets(judged, ham_cost=10):
    """The regret to each threshold and to no filter, from (verdict, is spam) pairs."""

    def cost(blocks):
        return sum((1 if spam else ham_cost) for v, spam in judged if blocks(v) != spam)

    def plain(threshold):
        def blocks(v):
            reason = v.get("reason") or ""
            is_overruled = reason and v["verdict"] != "unsure"
            if is_overruled or reason.startswith("no "):  # or it has not yet learned both kinds
                return v["verdict"] == "spam"
            return v["score"] > threshold

        return blocks

    comparators = {f"threshold {t:g}": t for t in THRESHOLDS} | {"deliver everything": 1}
    served = cost(lambda v: v["verdict"] == "spam")
    return {name: served - cost(plain(threshold)) for name, threshold in comparators.items()}


def recount(verdicts, labels, upgrade_epoch=0):
    """`labels` gives the last word on each id. Regret starts at an upgrade."""
    figures = Counter(f"emails_total:{verdict['verdict']}" for verdict in verdicts)
    judged = [
        (verdict, labels[verdict["id"]] == "spam")
        for verdict in verdicts
        if labels.get(verdict["id"]) in ("spam", "ham")
    ]
    wrong_votes = {
        name: sum(verdict["votes"].get(name, spam) != spam for verdict, spam in judged)
        for name in max(verdicts, key=lambda verdict: verdict["epoch"])["votes"]
    }
    score_mistakes = sum((verdict["score"] > 0.5) != spam for verdict, spam in judged)
    compared = [pair for pair in judged if pair[0]["epoch"] >= upgrade_epoch]
    return {
        **figures,
        **{f"expert_mistakes:{name}": count for name, count in wrong_votes.items()},
        "labelled_emails:spam": sum(spam for _, spam in judged),
        "labelled_emails:ham": sum(not spam for _, spam in judged),
        "mistakes:ham_lost": sum(v["verdict"] == "spam" and not spam for v, spam in judged),
        "mistakes:spam_missed": sum(v["verdict"] != "spam" and spam for v, spam in judged),
        "score_mistakes": score_mistakes,
        "regret": max(0, *recount_regrets(compared).values()),  # 0 is the earlier model, on day one
    }


def assert_equals_recount(metrics, verdicts, labels, upgrade_epoch=0):
    expected = recount(verdicts, labels, upgrade_epoch)
    assert {name: metrics[name] for name in expected} == expected
