"""A learner as the filter's live model."""

import random

import numpy as np
import pytest
from river import feature_extraction, linear_model, naive_bayes

from streamlearn import MailFeatures, SpamFilter
from streamlearn.agnostic import AgnosticLearner
from streamlearn.evaluation.feedback import LabelQueue, Regime
from streamlearn.experts import Hedge
from streamlearn.filter import ModelFileError, model_file
from streamlearn.hypotheses import Rules, Thresholds
from streamlearn.linear import Winnow
from streamlearn.mail import fields
from streamlearn.mail.features import feature_vector
from streamlearn.models.named import NAMED
from streamlearn.realizable import SOA


def plain_dict(mail):
    return MailFeatures().transform_one(mail)


def flat_dict(mail):
    return fields(mail.excerpt)


@pytest.mark.parametrize("name", NAMED)
def test_a_named_learner_scores_as_in_river_and_goes_on_from_its_file(stream, name):
    model, alone, builtin = SpamFilter(learner=name), NAMED[name](), SpamFilter()
    x_of = flat_dict if name == "blocklist" else plain_dict
    for number, (mail, y) in enumerate(stream[:50]):
        if number == 25:
            figures, digest = model.learner_figures, model.digest()
            model = SpamFilter.from_bytes(model.to_bytes())
            assert (model.learner_figures, model.digest()) == (figures, digest)
        assert model.predict_proba_one(mail)[True] == alone.predict_proba_one(x_of(mail))[True]
        for one in model, builtin:
            one.learn_one(mail, y)
        alone.learn_one(x_of(mail), y)
    assert model.learner_figures.bound in (None, alone.guarantee())
    assert model.digest() != builtin.digest()
    assert SpamFilter.from_bytes(model.to_bytes(), learner=None).digest() == builtin.digest()


@pytest.mark.parametrize(
    ("made", "x_of"),
    [
        (linear_model.LogisticRegression, plain_dict),
        (lambda: feature_extraction.BagOfWords(on="body") | naive_bayes.MultinomialNB(), flat_dict),
    ],
)
def test_a_river_model_scores_as_in_river(stream, made, x_of):
    model, alone = SpamFilter(learner=made()), made()
    for mail, y in stream[:40]:
        expected = alone.predict_proba_one(x_of(mail)) or {True: 0.5}
        assert model.serve(mail).served.score == expected.get(True, 0)
        model.learn_one(mail, y)
        alone.learn_one(x_of(mail), y)
    assert (model.learner_figures.labels, model.learner_figures.bound) == (40, None)
    assert model.clone().learner_figures.labels == 0
    assert model.explain(stream[0][0])[0].weight != 0


def aged(age):
    return {"features": {"age": age}}


@pytest.mark.parametrize("kind", [SOA, Hedge, AgnosticLearner])
@pytest.mark.parametrize("delay", [0, 100])
def test_what_was_served_stays_under_the_bound_however_late_the_labels(kind, delay):
    model = SpamFilter(learner=kind(Thresholds(31, feature="age")))
    chance, queue, lost = random.Random(0), LabelQueue(Regime(delay, random_delay=True)), 0
    for _ in range(400):
        age = chance.randrange(1, 32)
        y = age > 4 and (kind is SOA or chance.random() < 0.9)
        for receipt, label in queue.step(model.serve(aged(age)), y):
            model.learn(receipt, label)
            lost += abs(receipt.served.score - label)
        figures = model.learner_figures
        assert figures.mistakes == pytest.approx(lost)
        assert figures.measured <= figures.bound
    assert (figures.regret is None) == (kind is SOA)
    if kind is SOA:
        assert (figures.mistakes > 5) == (figures.stale > 0) == bool(delay)


def test_a_mistake_driven_learner_blocks_what_it_predicts_unless_the_threshold_is_moved(stream):
    model, unsure_scores = SpamFilter(learner="perceptron"), 0
    for mail, y in stream[:100]:
        served = model.serve(mail).served
        if model.untrained:
            assert served.verdict == "unsure"
        else:
            assert served.verdict == ("spam" if served.score > 0.5 else "ham")
            unsure_scores += 0.5 < served.score < 0.93
        model.learn_one(mail, y)
    assert unsure_scores > 5
    model.mutate({"spam_threshold": 0.8, "caution": False})
    for served in model.serve_many(mail for mail, _ in stream[100:200]):
        assert (served.verdict == "spam") == (served.score > 0.8)


def test_regret_judges_a_learner_s_own_experts_on_the_votes_that_they_cast(stream):
    model, late = SpamFilter(learner="hedge"), []
    hedge = model.ensemble.learner.model
    for mail, y in stream[:60]:
        receipt = model.serve(mail)
        late.append((receipt, y, hedge.votes(feature_vector(receipt.mail.excerpt))))
        if len(late) > 10:
            model.learn(late[-11][0], not late[-11][1])
    for receipt, y, _ in late:
        model.learn(receipt, y)
    best = min(sum(abs(votes - y) for _, y, votes in late))
    assert model.learner_figures.regret == pytest.approx(model.learner_figures.mistakes - best)


def test_the_built_in_filter_serves_where_the_learner_fails():
    rules = Rules([lambda x: x["age"] > 9, lambda x: x["age"] > 30])
    model, builtin = SpamFilter(learner=SOA(rules)), SpamFilter()
    lessons = [(aged(3), False), (aged(20), True), ({"body": "It has no age"}, True)]
    for mail, y in lessons:
        for one in model, builtin:
            one.learn_one(mail, y)
    assert model.serve("No age").served.score == builtin.serve("No age").served.score
    assert [one.verdict for one in model.serve_many([aged(2), aged(25)])] == ["ham", "spam"]
    assert (model.learner_figures.labels, model.learner_figures.failure) == (2, None)

    for one in model, builtin:
        one.learn_one(aged(25), False)  # no rule fits this label too
    assert model.learner_figures.failure == "NotRealizableError while learning"
    served = model.serve(aged(25)).served
    assert (served.score, served.votes & 1) == (builtin.serve(aged(25)).served.score, 0)


@pytest.mark.parametrize("learner", ["winow", MailFeatures(), Winnow, object()])
def test_what_is_no_learner_is_refused(learner):
    with pytest.raises(ValueError, match=r"no learner is named|must be a River classifier"):
        SpamFilter(learner=learner)


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays: {"hedge.1.index": arrays["hedge.1.index"] + 1},
        lambda arrays: {"hedge.1.index": arrays["hedge.1.index"][:-1]},
        lambda arrays: {"hedge.2.table": arrays["hedge.2.table"][:, :1].copy()},
        lambda arrays: {"hedge.0.table": arrays["hedge.0.table"] * np.nan},
        lambda arrays: {"hedge.0.numbers": arrays["hedge.0.numbers"] + np.inf},
        lambda arrays: {
            "hedge.1.index": np.full_like(arrays["hedge.1.index"], 2**32 - 1),
            "hedge.1.table": arrays["hedge.1.table"][:0],
        },
        lambda arrays: {"hedge.losses": np.zeros(2)},
    ],
)
def test_a_damaged_learner_is_refused(damage):
    model = SpamFilter(learner="hedge")
    model.learn_one("Hello", True)
    header, arrays = model_file.decode(model.to_bytes())
    with pytest.raises(ModelFileError, match="damaged"):
        SpamFilter.from_bytes(model_file.encode(header, arrays | damage(arrays)))
