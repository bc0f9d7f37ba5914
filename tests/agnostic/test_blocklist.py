import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import StreamlearnError
from streamlearn.agnostic import BlocklistLearner
from tests.support.theory import loss_on, run

labelled = st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=40)


def mails(pairs):
    return [({"sender": sender}, y) for sender, y in pairs]


@given(labelled, st.sampled_from([0.3, 1.0, 5.0]))
def test_it_equals_hedge_over_every_list(pairs, eta):
    lists = np.array(list(itertools.product((0, 1), repeat=7)))
    chances = 1 / np.arange(2, 9) ** 2
    weights = np.where(lists, chances, 1 - chances).prod(axis=1)
    costs = math.log(2) + lists @ np.log(1 / chances - 1)
    numbers, expected = {}, []
    for sender, y in pairs:
        blocks = lists[:, numbers.setdefault(sender, len(numbers))]
        expected.append(weights @ blocks / weights.sum())
        weights = weights * np.exp(-eta * (blocks != y))
        costs += eta * (blocks != y)
    learner = BlocklistLearner(eta=eta)
    assert run(learner.clone(), mails(pairs)) == pytest.approx(expected, abs=1e-13)
    assert loss_on(learner, mails(pairs)) <= learner.guarantee()
    assert learner.guarantee() == pytest.approx(costs.min() / (1 - math.exp(-eta)))


def test_it_finds_a_few_bad_senders_among_thousands():
    draw = random.Random(0)
    senders = [draw.randrange(20 if draw.random() < 0.3 else 5000) for _ in range(20_000)]
    pairs = [(sender, (sender < 20) != (draw.random() < 0.01)) for sender in senders]
    learner = BlocklistLearner()
    assert loss_on(learner, mails(pairs)) <= learner.guarantee() < 600


def test_memory_is_bounded_and_active_senders_are_kept():
    learner = BlocklistLearner(capacity=50)
    for key in range(1, 2000):
        learner.teach(key, False)
        if key % 20 == 0:
            learner.teach(-1, True)
    assert learner.state.size == 51 * 4
    assert learner.probability(-1) > 0.999
    assert learner.guarantee() == math.inf


@given(labelled, labelled)
def test_a_restored_learner_goes_on_exactly_as_the_original(before, after):
    original, restored = BlocklistLearner(capacity=3), BlocklistLearner(capacity=3)
    run(original, mails(before))
    restored.teach(99, True)
    restored.state = original.state
    assert run(original, mails(after)) == run(restored, mails(after))
    assert original.state.tolist() == restored.state.tolist()


def test_a_correction_leaves_only_the_final_label():
    corrected, direct = BlocklistLearner(), BlocklistLearner()
    corrected.teach(7, True)
    corrected.teach(7, False, previous=True)
    direct.teach(7, False)
    assert (corrected.probability(7), corrected.guarantee()) == (
        direct.probability(7),
        direct.guarantee(),
    )
    corrected.teach(7, None, previous=False)
    assert corrected.probability(7) == pytest.approx(1 / 4)


def test_a_mail_without_a_sender_is_never_blocked_and_still_counts():
    learner = BlocklistLearner()
    assert loss_on(learner, [({}, True)] * 10) == 10 <= learner.guarantee()


@pytest.mark.parametrize("state", [[], [1, 0, 0, 0], [0, 0, 9, 0], [1, 0, 0, 0, 5, 0, 0, 0]])
def test_a_damaged_state_is_refused(state):
    with pytest.raises(StreamlearnError):
        BlocklistLearner().state = state
