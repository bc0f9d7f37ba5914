"""The default filter on real mail. The peers' figures are from benchmarks/accuracy.py."""

from functools import cache
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import SILENCE, LabelQueue, Regime
from streamlearn.mail import read_mail
from tests.support.corpora import labelled_mail

# The fewest mistakes and the least (1-ROCA)% of any peer, with labels at once and 100 mails late.
BEST_PEER = {
    "spamassassin": [(68, 0.097), (211, 0.507)],
    "enron1": [(98, 0.244), (129, 0.348)],
    "enron2": [(73, 0.103), (103, 0.165)],
    "enron3": [(71, 0.095), (78, 0.135)],
}
PROMPT, LATE = Regime(), Regime(delay=100)


@pytest.fixture(scope="module")
def play(corpus):
    @cache
    def mails(name):
        return [(read_mail(raw), y) for raw, y in labelled_mail(corpus(name))]

    @cache
    def outcome(name, regime):
        """A row each of labels, scores and whether the verdict was spam."""
        model, queue, rows = SpamFilter(), LabelQueue(regime, SILENCE), []
        for mail, y in mails(name):
            receipt = model.serve(mail)
            rows.append((y, receipt.served.score, receipt.served.verdict == "spam"))
            said_spam = None if model.untrained else receipt.served.score > 0.5
            for earlier, label in queue.step(receipt, y, said_spam):
                model.learn(earlier, label)
            if queue.silent:
                model.learn_unlabelled(queue.silent)
        return np.array(rows).T

    return outcome


def errors(outcome):
    labels, scores, _ = outcome
    return ((scores > 0.5) != labels).sum(), 100 * (1 - roc_auc_score(labels, scores))


def test_spamassassin_within_70_mistakes_and_015_of_the_area(play):
    mistakes, area = errors(play("spamassassin", PROMPT))
    assert mistakes <= 70
    assert area <= 0.15


def test_well_under_the_errors_of_the_best_peer(play):
    ratios = [
        np.divide(errors(play(name, regime)[:, regime.delay :]), best)
        for name, bests in BEST_PEER.items()
        for regime, best in zip((PROMPT, LATE), bests, strict=True)
    ]
    mistakes, area = map(geometric_mean, np.transpose(ratios))
    assert mistakes <= 0.59
    assert area <= 0.3


def test_the_default_thresholds_spare_ham_and_the_score_is_calibrated(play):
    labels, scores, blocked = np.hstack([play(name, LATE)[:, 1000:] for name in BEST_PEER])
    assert blocked[labels == 0].mean() <= 0.002
    assert blocked[labels == 1].mean() >= 0.92
    for power in 0.7, 1.4:  # flatter or sharper odds would be worse
        other = scores**power / (scores**power + (1 - scores) ** power)
        assert log_loss(labels, scores) < log_loss(labels, other)


@pytest.mark.parametrize("regime", [PROMPT, LATE])
def test_a_start_on_almost_only_spam_spares_the_first_ham(play, regime):
    labels, _, blocked = play("spamassassin", regime)
    assert not blocked[labels == 0][:100].any()


@pytest.mark.parametrize(
    ("regime", "best"),
    [
        (Regime(wrong=0.05), (140, 0.589)),
        (Regime(labelled=0.1), (232, 0.949)),
        (Regime(only_mistakes=True), (128, 0.297)),
    ],
    ids=str,
)
def test_ahead_of_every_peer_on_imperfect_feedback(play, regime, best):
    assert (np.array(errors(play("spamassassin", regime))) < best).all()


@pytest.mark.parametrize("seed", range(1, 5))
def test_silence_does_not_run_away_with_few_labels_and_a_start_on_spam(play, seed):
    """Its first ham is guessed wrongly there, and much later spam has the headers of lists."""
    assert errors(play("spamassassin", Regime(labelled=0.1, seed=seed)))[1] < 1.5
