"""The figures of a finished run, named as in the service's metrics."""

import msgspec
import numpy as np

from streamlearn.errors import StreamlearnError
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.history import History
from streamlearn.evaluation.ranking import log_loss, one_minus_roca
from streamlearn.filter.limit import HamLoss
from streamlearn.filter.regret import Regret, leader
from streamlearn.filter.scoreboard import VERDICTS
from streamlearn.models.figures import LearnerFigures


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
    caution: bool
    probation: int  # the reviews that the filter still needs at the end
    ham_loss: HamLoss | None  # under `max_ham_loss`
    verdicts: dict[str, dict[str, int]]  # by true label, then by verdict
    mistakes: dict[str, int]
    held_back: dict[str, dict[str, int]]  # what the filter knew too little to block, by reason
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
    added: dict[str, LearnerFigures]  # the same for each added expert and shadow
    set_aside: dict[str, str]  # the added models that failed, and how


def figures_of(history: History) -> Figures:
    """Compute the figures of a finished run."""
    if not history.mails:
        raise StreamlearnError("there is no mail to evaluate")
    model, rows = history.model, history.rows()
    scores, is_spam = rows["score"], rows["is_spam"]
    misranked = one_minus_roca(scores, is_spam)
    weights = dict(zip(model.expert_names, model.aggregator.weights.tolist(), strict=True))
    tally, regrets = history.tally, history.regrets()

    def verdicts(codes: np.ndarray) -> dict[str, int]:
        counts = np.bincount(codes, minlength=len(VERDICTS)).tolist()
        return dict(zip(VERDICTS, counts, strict=True))

    def voter(name: str) -> VoterFigures:
        wrong, on_ham = tally.wrong_votes.get(name, 0), tally.wrong_on_ham.get(name, 0)
        return VoterFigures(wrong, on_ham, wrong - on_ham, weights.get(name))

    return Figures(
        mails=history.mails,
        **tally.labelled,
        unparsed=history.unparsed,
        untrained=history.untrained,
        regime=history.regime,
        labels_given=history.labels,
        silent_lessons=history.silent_lessons,
        spam_threshold=model.spam_threshold,
        ham_threshold=model.ham_threshold,
        caution=model.caution,
        probation=model.probation,
        ham_loss=model.ham_loss,
        verdicts={
            "spam": verdicts(rows["verdict"][is_spam]),
            "ham": verdicts(rows["verdict"][~is_spam]),
        },
        mistakes=tally.mistakes,
        held_back=tally.held_back,
        score_mistakes=tally.score_mistakes,
        one_minus_roca_percent=None if misranked is None else 100 * misranked,
        log_loss=log_loss(scores, is_spam),
        ham_cost=history.ham_cost,
        cost=tally.cost(history.ham_cost),
        regret=leader(regrets).regret,
        leader=leader(regrets),
        regret_against={one.comparator: one.regret for one in regrets},
        experts={name: voter(name) for name in model.ensemble.lineup.names},
        learner=model.learner_figures,
        added=model.added_figures,
        set_aside=model.set_aside,
    )
