import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from streamlearn import StreamlearnError
from streamlearn.experts import Aggregator, DelayedHedge, LossAggregator
from streamlearn.hypotheses import Constants
from tests.support.theory import noisy_votes, voters

SLACK = 1e-9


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


def events(seed, n):
    """Serve, or label any earlier mail in any way, often so as to hurt."""
    draw = random.Random(seed)
    serving, served = draw.random(), 0
    for _ in range(150):
        if not served or draw.random() < serving:
            served += 1
            yield "serve", draw.getrandbits(n), None
        else:
            mail = draw.choice([served - 1, draw.randrange(served)])
            yield "label", mail, draw.choice([True, False, None, "against", "against"])


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 8, 32]), st.booleans())
def test_the_certificate_holds_after_every_event(seed, n, track):
    aggregator, records, labels, bound = Aggregator(n, track), [], {}, 0
    for kind, value, label in events(seed, n):
        if kind == "serve":
            records.append(serve(aggregator, value))
            continue
        label = records[value][1] < 0.5 if label == "against" else label
        aggregator.charge(*records[value], label, labels.get(value))
        labels[value] = label
        assert aggregator.regret - SLACK <= aggregator.bound <= aggregator.envelope + SLACK
        assert aggregator.bound >= bound
        bound = aggregator.bound

    final = [(*records[mail], y) for mail, y in labels.items() if y is not None]
    assert aggregator.served_loss == pytest.approx(
        sum(abs(p - y) for _, p, _, y in final), abs=1e-9
    )
    mistakes = [sum((votes >> i & 1) != y for votes, _, _, y in final) for i in range(n)]
    assert aggregator.losses.tolist() == mistakes


@given(st.integers(0, 2**32), st.booleans())
def test_weights_equal_a_plain_implementation_under_any_losses(seed, track):
    draw, n = np.random.default_rng(seed), 4
    aggregator, scale = LossAggregator(n, track), math.log(n) + 10 * track
    logs, gap, peak = np.full(n, -math.log(n)), 0, 0
    for step in range(1, 30):
        votes, y, cost = draw.random(n), draw.integers(2), draw.exponential(3)
        losses, served = cost * (votes - y) ** 2, cost * (aggregator.weights @ votes - y) ** 2
        aggregator.charge_losses(losses, served, aggregator.clock)
        eta = scale / (1 + peak)
        gap += served + logsumexp(logs - eta * losses) / eta
        peak = max(peak, gap)
        logs = (logs - eta * losses) * scale / (1 + peak) / eta
        logs -= logsumexp(logs)
        if track:
            logs = np.log((step * np.exp(logs) + 1 / n) / (step + 1))
        assert aggregator.weights == pytest.approx(np.exp(logs))
        assert aggregator.regret <= aggregator.bound + SLACK


def replay(aggregator, votes, labels, delays):
    """Serve each mail, and charge its label that many mails later. Returns the order charged."""
    masks = (votes @ (1 << np.arange(votes.shape[1]))).tolist()
    times = np.concatenate([np.arange(len(masks)), np.arange(len(masks)) + delays + 0.5])
    records, order = [], []
    for event in np.argsort(times, kind="stable").tolist():
        if event < len(masks):
            records.append(serve(aggregator, masks[event]))
        else:
            order.append(event - len(masks))
            aggregator.charge(*records[order[-1]], bool(labels[order[-1]]))
    return order


@pytest.mark.parametrize(("delay", "most"), [(0, 20), (1000, 60)])
def test_the_certificate_is_small_on_steady_mail(delay, most):
    draw = np.random.default_rng(0)
    votes, labels = noisy_votes(draw, 50_000, np.linspace(0.01, 0.05, 10))
    aggregator = Aggregator(10)
    replay(aggregator, votes, labels, draw.exponential(delay, len(labels)))
    assert 0 < aggregator.regret <= aggregator.bound < most
    assert aggregator.weights[0] > 0.99


def test_only_the_served_gap_keeps_the_rate_under_delayed_cover():
    def regret(on_served):
        aggregator, records = Aggregator(2), []
        for t in range(20_100):
            records.append(serve(aggregator, 0b10))
            if t >= 100:
                votes, share, clock = records[t - 100]
                charged = share if on_served else aggregator.share(votes)
                aggregator.charge(votes, charged, clock, share < 0.5)
        loss = sum(max(share, 1 - share) for _, share, _ in records[:-100])
        return loss - aggregator.losses.min(), aggregator.envelope

    ours, envelope = regret(on_served=True)
    ordinary, _ = regret(on_served=False)
    assert ours < envelope < ordinary


def test_tracking_follows_a_best_expert_that_changes():
    draw = np.random.default_rng(1)
    rates = [np.roll([0.01] + [0.1] * 9, shift) for shift in range(5)]
    votes, labels = map(
        np.concatenate, zip(*[noisy_votes(draw, 4000, r) for r in rates], strict=True)
    )
    tracking, static = Aggregator(10, track=True), Aggregator(10)
    for aggregator in tracking, static:
        replay(aggregator, votes, labels, 100)
    switching = (votes[np.arange(20_000), np.arange(20_000) // 4000] != labels).sum()
    assert tracking.served_loss - switching <= tracking.guarantee(switches=4) < 500
    assert static.served_loss > 3 * tracking.served_loss
    assert static.guarantee(switches=4) == math.inf


def test_state_can_be_assigned_back_and_is_checked():
    first, second = Aggregator(3), Aggregator(3)
    first.charge(*serve(first, 0b001), True)
    second.state = first.state
    for aggregator in first, second:
        aggregator.charge(*serve(aggregator, 0b011), False)
    assert first.state.tobytes() == second.state.tobytes()
    for bad in Aggregator(4).state, first.state * math.nan:
        with pytest.raises(StreamlearnError, match="3 experts"):
            second.state = bad


def test_agreement_and_spare_bits_move_no_weight():
    aggregator = Aggregator(3)
    assert (aggregator.share(0b11000), aggregator.share(0b10111)) == (0, 1)
    aggregator.charge(*serve(aggregator, 0b11000), True)
    assert (aggregator.regret, aggregator.bound, aggregator.clock) == (0, 1, 0)


@pytest.mark.parametrize("n", [0, 33])
def test_the_number_of_voters_is_limited(n):
    with pytest.raises(StreamlearnError):
        Aggregator(n)


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_the_classifier_agrees_with_the_aggregator_and_covers_missing_labels(seed):
    learner, aggregator, tickets, records = DelayedHedge(voters(3)), Aggregator(3), [], []
    for kind, value, label in events(seed, 3):
        if kind == "serve":
            tickets.append(learner.serve([value >> i & 1 for i in range(3)]))
            records.append(serve(aggregator, value))
        elif label != "against":
            aggregator.charge(*records[value], label, tickets[value].label)
            learner.learn(tickets[value], label)
    assert learner.aggregator.losses.tolist() == aggregator.losses.tolist()
    assert learner.guarantee() == pytest.approx(aggregator.bound)

    def regret_to(i):  # the worst missing label is the one that this expert gave
        pairs = [(t, t.votes[i] if t.label is None else t.label) for t in tickets]
        return sum(abs(t.probability - y) - abs(t.votes[i] - y) for t, y in pairs)

    assert learner.worst_case_regret() == pytest.approx(max(map(regret_to, range(3))))


def test_a_weight_scales_what_a_mail_costs():
    learner = DelayedHedge(Constants())
    learner.learn(learner.serve({}, weight=20), True)
    assert (learner.aggregator.losses.tolist(), learner.aggregator.served_loss) == ([20, 0], 10)
    assert learner.aggregator.regret <= learner.guarantee()
