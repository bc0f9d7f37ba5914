import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from streamlearn.evaluation.ranking import log_loss, one_minus_roca, reliability, tradeoff

scored = st.tuples(st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1), st.booleans())
streams = st.lists(scored, min_size=1, max_size=40)


def columns(stream):
    return [np.array(column) for column in zip(*stream, strict=True)]


@given(streams)
def test_one_minus_roca_agrees_with_scikit_learn(stream):
    scores, is_spam = columns(stream)
    if is_spam.all() or not is_spam.any():
        assert one_minus_roca(scores, is_spam) is None
    else:
        expected = 1 - metrics.roc_auc_score(is_spam, scores)
        assert one_minus_roca(scores, is_spam) == pytest.approx(expected, abs=1e-12)


@given(streams, st.sampled_from([0.0, 0.25, 0.5, 0.9, 1.0]))
def test_a_score_equal_to_the_threshold_is_delivered(stream, threshold):
    _, [lost], [missed] = tradeoff(*columns(stream), np.array([threshold]))
    assert lost == sum(score > threshold and not spam for score, spam in stream)
    assert missed == sum(score <= threshold and spam for score, spam in stream)


def test_a_certain_mistake_has_a_finite_log_loss():
    assert log_loss(*columns([(1.0, False), (0.0, False)])) == pytest.approx(15 * np.log(10) / 2)


def test_reliability_leaves_out_empty_bands_and_keeps_a_score_of_one():
    bands = reliability(*columns([(0.02, False), (0.04, True), (0.9, True), (1.0, True)]))
    assert bands.mails.tolist() == [2, 2]
    assert bands.mean_score == pytest.approx([0.03, 0.95])
    assert bands.spam_share.tolist() == [0.5, 1.0]
    expected = [binomtest(spam, 2).proportion_ci(method="wilson") for spam in (1, 2)]
    assert np.transpose(bands.interval()) == pytest.approx(np.array(expected), abs=1e-4)
