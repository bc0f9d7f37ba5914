import pytest

from streamlearn.experts import Aggregator


def serve(aggregator, votes):
    return votes, aggregator.share(votes), aggregator.clock


def test_golden_case():
    aggregator = Aggregator(3)
    first, second = serve(aggregator, 0b001), serve(aggregator, 0b011)
    aggregator.charge(*second, True)
    third = serve(aggregator, 0b110)
    aggregator.charge(*first, True)
    serve(aggregator, 0b101)
    aggregator.charge(*third, True)
    aggregator.charge(*second, False, previous=True)
    figures = aggregator.served_loss, aggregator.losses.min(), aggregator.bound, aggregator.envelope
    assert figures == pytest.approx((1.755297, 1, 1.631710, 12.841216), abs=1e-6)
