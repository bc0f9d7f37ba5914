"""The bounds that `certify` gives, with no facts, on any stream."""

import math
import random
from functools import partial

import numpy as np
import pytest
from river import checks

from streamlearn import StreamlearnError
from streamlearn.linear import Perceptron, Winnow, certificate
from streamlearn.linear.sparse import SparseVector

SIZE = 40
KINDS = [Perceptron, Winnow, partial(Winnow, SIZE), partial(Winnow, factor=1.3)]
kinds = pytest.mark.parametrize("kind", KINDS)


def instance(draw):
    keys = draw.sample(range(SIZE), draw.randrange(8))
    values = [draw.choice([0, 0.03, 0.5, 1, 1]) for _ in keys]
    return SparseVector(np.array(keys, np.uint32), np.array(values, np.float64), SIZE)


def stream(seed, rounds):
    draw = random.Random(seed)
    return [(instance(draw), draw.random() < 0.5) for _ in range(rounds)]


@kinds
@pytest.mark.parametrize("labels", ["contrary", "coins", "an OR"])
@pytest.mark.parametrize("weights", [[1], [0.1, 1, 7]])
def test_it_is_finite_and_true_and_changes_no_prediction(kind, labels, weights, monkeypatch):
    monkeypatch.setattr(certificate, "MAX_UPDATES", 30)
    draw, model, plain, mistakes = random.Random(0), kind(certify=True), kind(), 0
    for _ in range(400):
        x, w = instance(draw), draw.choice(weights)
        assert model.margin_one(x) == plain.margin_one(x)
        said = model.predict_one(x)
        y = {"contrary": not said, "coins": draw.random() < 0.5, "an OR": x.get(0, 0) > 0}[labels]
        mistakes += w * (said != y)
        for learner in model, plain:
            learner.learn_one(x, y, w=w)
        assert mistakes <= model.guarantee() < math.inf


@kinds
@pytest.mark.parametrize("seed", range(20))
def test_the_theorem_holds_for_every_comparator_before_rounding(kind, seed):
    draw, model = random.Random(seed), kind(certify=True)
    for x, y in stream(seed, draw.choice([3, 10, 100])):
        model.learn_one(x, y, w=draw.choice([0.2, 1, 3]))
    if model.updates:
        stretch = model._certificate._stretch()
        for reach in np.linspace(-1, 5, 25):
            assert model._theorem(stretch, reach) >= model.updates - 1e-9


def test_the_perceptrons_is_tight_on_orthogonal_examples():
    model = Perceptron(certify=True)
    for i in range(100):
        model.learn_one({i: 3}, True)
    assert (model.updates, model.guarantee()) == (100, 101)


def test_winnows_is_the_relative_entropy_bound():
    model = Winnow(8, certify=True)
    for _ in range(9):
        model.learn_one({"a": 1}, True)
    # Against u = 8, the entropy is 8 ln 8 - 7. The gains are 8 ln 2 less 1, 2 and 4, of 2 wanted.
    bound = (8 * math.log(8) - 7) / 2 + 1 - (8 * math.log(2) - 4) / 2
    assert model._theorem(model._certificate._stretch(), 1) == pytest.approx(bound)
    assert model.updates == 3 < model.guarantee() <= math.ceil(bound)
    assert model.guarantee(relevant=1) == 14


@kinds
def test_it_is_the_same_after_a_load_at_any_moment(kind, monkeypatch):
    monkeypatch.setattr(certificate, "MAX_VALUES", 50)
    steady, reloaded = kind(certify=True), kind(certify=True)
    for x, y in stream(0, 150):
        arrays, reloaded = reloaded.dump(SIZE), kind(certify=True)
        reloaded.load(arrays, SIZE)
        assert len(arrays["stretch_rows"]) < 50
        assert reloaded.guarantee() == steady.guarantee()
        for model in steady, reloaded:
            model.learn_one(x, y)


@pytest.mark.parametrize("kind", [Perceptron, Winnow])
def test_updates_that_were_not_certified_count_as_they_stand(kind):
    old, model = kind(), kind(certify=True)
    for x, y in stream(0, 100):
        old.learn_one(x, y)
    model.load(old.dump(SIZE), SIZE)
    assert model.guarantee() == old.updates > 0
    checks.check_estimator(kind(certify=True))


@pytest.mark.parametrize("name", ["bound", "stretch_rows", "stretch_values", "stretch_updates"])
@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: a.astype(np.int8)])
def test_a_damaged_certificate_is_refused(name, damage):
    model = Perceptron(certify=True)
    for i in range(5):
        model.learn_one(SparseVector(np.uint32([i]), np.ones(1), SIZE), True)
    arrays = model.dump(SIZE)
    with pytest.raises(StreamlearnError, match="bound"):
        Perceptron(certify=True).load(arrays | {name: damage(arrays[name])}, SIZE)
