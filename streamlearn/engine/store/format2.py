"""Converts a ledger of format 1 or 2, which counted mistakes in an account for each lineup."""

from collections import Counter

import msgspec

from streamlearn.filter.scoreboard import RETIRED_VOTERS, Standings

_HALF = 65  # an account has its mails in 129 steps of score, and this is the first above 1/2


def standings_of(ledger: bytes) -> Standings:
    """The standings in such a ledger's JSON, without regret, which the upgrade restarts."""
    fields = msgspec.json.decode(ledger)
    lineups, wrong_votes, mails, score_mistakes = [], Counter[str](), [0] * 4, 0
    for account in fields.get("accounts", ()):
        own, added = account["experts"], []
        if RETIRED_VOTERS[0] in own[1:3]:
            first = own.index(RETIRED_VOTERS[0])
            own, added = own[:first], own[first + len(RETIRED_VOTERS) :]
        lineup = {"own": own, "experts": added, "shadows": account["shadows"]}
        lineups.append((account["first_epoch"], lineup))
        wrong_votes.update({n: account["wrong_votes"][n] for n in own + added + account["shadows"]})
        ham, spam = account["ham_by_score"], account["spam_by_score"]
        lost, missed = account["ham_lost"], account["spam_missed"]
        cells = sum(ham) - lost, missed, lost, sum(spam) - missed
        mails = [total + count for total, count in zip(mails, cells, strict=True)]
        score_mistakes += sum(spam[:_HALF]) + sum(ham[_HALF:])
    tally = {"mails": mails, "score_mistakes": score_mistakes, "wrong_votes": {**wrong_votes}}
    standings = {"lineups": lineups, "tally": tally, "trust": fields.get("says", {})}
    return msgspec.convert(standings, Standings)
