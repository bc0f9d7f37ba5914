"""Small random classes, slow but plain oracles, and adversaries that try everything."""

from copy import deepcopy
from functools import cache

import numpy as np
from hypothesis import strategies as st

from streamlearn.hypotheses import FiniteClass
from streamlearn.learner import prediction


@st.composite
def tables(draw, points=5, rows=12, values=(0, 1)):
    """Distinct rows. A seed gives far more varied tables than drawing cell by cell."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = random.integers(2, rows + 1), random.integers(1, points + 1)
    table = random.choice(values, shape, p=random.dirichlet([4] * len(values)))
    return tuple(dict.fromkeys(map(tuple, table.tolist())))


def examples(rows, most):
    point = st.integers(0, len(rows[0]) - 1)
    return st.lists(st.tuples(point, st.booleans()), min_size=1, max_size=most)


def table_of(hypotheses):
    """The same class, with no closed form."""
    return FiniteClass(np.array(list(hypotheses.all_votes())).T)


@cache
def plain_dimension(rows, margin=0.5, middle=0.5):
    """The Littlestone dimension straight from its definition."""
    if not rows:
        return -1
    depths = [0]
    for x in range(len(rows[0])):
        zero = tuple(row for row in rows if row[x] <= middle - margin)
        one = tuple(row for row in rows if row[x] >= middle + margin)
        if zero and one:
            depths.append(1 + min(plain_dimension(side, margin, middle) for side in (zero, one)))
    return max(depths)


def taught(learner, x, y):
    shared = [getattr(learner, name, None) for name in ("hypotheses", "experts")]
    copy = deepcopy(learner, {id(part): part for part in shared})
    copy.learn_one(x, y)
    return copy


def worst_realizable_loss(learner, sides):
    """The most that any realizable sequence costs. `sides(space)` lists the moves."""
    known = {}

    def worst(learner):
        if learner.space not in known:
            losses = [0]
            for x, y, space in sides(learner.space):
                loss = abs(prediction(learner, x) - y)
                if space == learner.space:
                    assert loss == 0, "it erred where all its hypotheses agree"
                elif space:
                    losses.append(loss + worst(taught(learner, x, y)))
            known[learner.space] = max(losses)
        return known[learner.space]

    return worst(learner)


def moves_of(hypotheses):
    def sides(space):
        for x in hypotheses.instances():
            for y, side in enumerate(hypotheses.split(space, x)):
                yield x, y, side

    return sides


def worst_regret(learner, hypotheses, rounds):
    """The most regret on any sequence, for a learner that acts on the hypotheses' losses alone."""
    moves = [(x, y, hypotheses.votes(x) != y) for x in hypotheses.instances() for y in (0, 1)]
    known = {}

    def worst(learner, losses, left):
        if left == 0:
            return -losses.min()
        key = tuple(losses - losses.min()), left
        if key not in known:
            known[key] = losses.min() + max(
                abs(prediction(learner, x) - y)
                + worst(taught(learner, x, y), losses + wrong, left - 1)
                for x, y, wrong in moves
            )
        return known[key] - losses.min()

    return worst(learner, np.zeros(len(hypotheses), dtype=int), rounds)


def run(learner, stream):
    """Predict and then learn each example; return the predictions."""
    predictions = []
    for x, y in stream:
        predictions.append(prediction(learner, x))
        learner.learn_one(x, y)
    return predictions


def loss_on(learner, stream):
    stream = list(stream)
    return sum(abs(p - y) for p, (_, y) in zip(run(learner, stream), stream, strict=True))


def voters(n):
    """Experts whose votes are the instance itself."""
    return [lambda x, i=i: x[i] for i in range(n)]


def noisy_votes(random, rounds, error_rates):
    """Fair labels, and the votes of experts that err independently at these rates."""
    labels = random.random(rounds) < 0.5
    return labels[:, None] ^ (random.random((rounds, len(error_rates))) < error_rates), labels
