"""The figures of a finished run, named as in the service's metrics."""

import msgspec
import numpy as np

from streamlearn.engine.ledger import VERDICTS
from streamlearn.engine.regret.figures import Regret, leader
from streamlearn.errors import StreamlearnError
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.history import History
from streamlearn.evaluation.ranking import log_loss, one_minus_roca
from streamlearn.filter.learner_figures import LearnerFigures


class VoterFigures(msgspec.Struct):
    """The mistakes of one expert's or shadow's votes, and its final weight."""

    mistakes: int
    ham_lost: int
    spam_missed: int
    weight: float | None  # at the end; None for a shadow


class Figures(msgspec.Struct, kw_only=True):
    """The results of a run, as `streamlearn evaluate --json` prints them.

    Mistakes and regret are counted against the true labels of all mails. The weights come only
    from the labels that the filter was given.
    """

    mails: int
    spam: int
    ham: int
    unparsed: int
    untrained: int  # mails that came while the filter was too new to give any verdict but unsure
    regime: Regime
    labels_given: int
    silent_lessons: int  # mails without a label that the filter learned from
    spam_threshold: float
    ham_threshold: float
    verdicts: dict[str, dict[str, int]]  # by true label, then by verdict
    mistakes: dict[str, int]
    score_mistakes: int
    one_minus_roca_percent: float | None  # None without both spam and ham
    log_loss: float
    ham_cost: float
    cost: float
    regret: float
    leader: Regret
    regret_against: dict[str, float]  # by comparator
    experts: dict[str, VoterFigures]
    learner: LearnerFigures | None  # on the labels that it was given, which its bound is about
    set_aside: dict[str, str]  # the added models that failed, and how


def figures_of(history: History) -> Figures:
    """Compute the figures of a finished run."""
    if not history.mails:
        raise StreamlearnError("there is no mail to evaluate")
    model, rows = history.model, history.rows()
    scores, is_spam = rows["score"], rows["is_spam"]
    blocked = rows["verdict"] == VERDICTS.index("spam")
    misranked = one_minus_roca(scores, is_spam)
    weights = dict(zip(model.expert_names, model.aggregator.weights.tolist(), strict=True))
    regret, regrets = history.regret, history.regret.regrets()

    def verdicts(codes: np.ndarray) -> dict[str, int]:
        counts = np.bincount(codes, minlength=len(VERDICTS)).tolist()
        return dict(zip(VERDICTS, counts, strict=True))

    return Figures(
        mails=history.mails,
        spam=int(is_spam.sum()),
        ham=int((~is_spam).sum()),
        unparsed=history.unparsed,
        untrained=history.untrained,
        regime=history.regime,
        labels_given=history.labels,
        silent_lessons=history.silent_lessons,
        spam_threshold=model.spam_threshold,
        ham_threshold=model.ham_threshold,
        verdicts={
            "spam": verdicts(rows["verdict"][is_spam]),
            "ham": verdicts(rows["verdict"][~is_spam]),
        },
        mistakes={
            "ham_lost": int((blocked & ~is_spam).sum()),
            "spam_missed": int((~blocked & is_spam).sum()),
        },
        score_mistakes=int(((scores > 0.5) != is_spam).sum()),
        one_minus_roca_percent=None if misranked is None else 100 * misranked,
        log_loss=log_loss(scores, is_spam),
        ham_cost=regret.ham_cost,
        cost=regret.tally.cost(regret.ham_cost),
        regret=leader(regrets).regret,
        leader=leader(regrets),
        regret_against={one.comparator: one.regret for one in regrets},
        experts={
            name: VoterFigures(
                mistakes=int((votes != is_spam).sum()),
                ham_lost=int((votes & ~is_spam).sum()),
                spam_missed=int((~votes & is_spam).sum()),
                weight=weights.get(name),
            )
            for name, votes in history.votes().items()
        },
        learner=model.learner_figures,
        set_aside=model.set_aside,
    )
