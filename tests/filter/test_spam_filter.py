"""The filter's interface: verdicts, receipts, explanations and added models."""

import copy
import email
import math
from email.message import EmailMessage
from functools import partial
from itertools import islice

import pandas as pd
import pytest
from river import compose, feature_extraction, linear_model, naive_bayes

from streamlearn import MailFeatures, SpamFilter, StreamlearnError
from streamlearn.evaluation.generator import generated_mail
from streamlearn.linear import Perceptron
from streamlearn.mail import read_mail
from tests.support.scorers import CountingScorer


class Fixed:
    """An added model with one answer, which records its lessons."""

    def __init__(self, answer):
        self.answer, self.lessons = answer, []

    def predict(self, excerpts):
        return [self.answer for _ in excerpts]

    def teach(self, excerpt, y):
        self.lessons.append(y)


def test_the_thresholds_divide_the_verdicts(trained, stream):
    trained.mutate({"caution": False})
    served = trained.serve_many([mail.excerpt for mail, _ in stream[1000:]])
    assert {one.verdict for one in served} == {"spam", "ham", "unsure"}
    for one in served:
        assert (one.verdict == "spam") == (one.score > trained.spam_threshold)
        assert (one.verdict == "ham") == (one.score <= trained.ham_threshold)
        assert (one.verdict == "unsure") == (one.reason is not None)
    assert served[:50] == [trained.serve(mail).served for mail, _ in stream[1000:1050]]


@pytest.mark.parametrize(
    "params",
    [
        {"spam_threshold": 0.1},
        {"spam_threshold": math.nan},
        {"ham_threshold": -1},
        {"experts": {"combined": Perceptron()}},
        {"shadows": "winnow"},
        {"shadows": ["winow"]},
        {"caution": "off"},
        {"experts": {"a": Perceptron()}, "shadows": {"a": Perceptron()}},
        {"experts": {"a": MailFeatures()}},
        {"shadows": {str(i): Fixed(0) for i in range(32)}},
    ],
)
def test_bad_parameters_are_refused(params):
    with pytest.raises(StreamlearnError):
        SpamFilter(**params)


@pytest.mark.parametrize("label", ["maybe", -1, None])
def test_a_bad_label_is_refused_and_teaches_nothing(label):
    model = SpamFilter()
    with pytest.raises(StreamlearnError, match="a label must be"):
        model.learn_one(b"Subject: hello\n\n", label)
    assert model.untrained == "no mail learned yet"


def test_every_form_of_a_mail_has_the_same_score(trained):
    raw = "From: a@example.com\nSubject: Your prize\n\nClaim it now\n"
    forms = raw, raw.encode(), email.message_from_string(raw), {"raw": raw}
    assert len({trained.predict_proba_one(form)[True] for form in forms}) == 1


@pytest.mark.parametrize(
    "one", ["ab", {"subject": "a", "body": "b"}, pd.DataFrame({"subject": "a", "body": ["b"] * 2})]
)
def test_no_method_for_many_mails_takes_letters_or_keys_for_them(one):
    model = SpamFilter()
    learn = partial(model.serve_and_learn, labels=[True, False])
    blocks = partial(model.blocks, frozen=model.frozen())
    for method in model.serve_many, blocks, model.teach_unlabelled, learn:
        with pytest.raises(ValueError, match="takes a list of mails"):
            method(one)


def test_teach_and_serve_many_read_every_form_of_a_mail():
    raws = [(one.mail, one.label) for one in islice(generated_mail(seed=4), 40)]
    forms = [
        lambda raw: read_mail(raw).excerpt,
        read_mail,
        bytes,
        bytes.decode,
        email.message_from_bytes,
        lambda raw: {"raw": raw},
    ]
    usual = SpamFilter()
    for raw, y in raws[:20]:
        usual.learn_one(raw, y)
    for form in forms:
        model = SpamFilter()
        for raw, y in raws[:20]:
            model.teach(form(raw), y)
        assert model.digest() == usual.digest()
        served = usual.serve_many(form(raw) for raw, _ in raws)
        assert served == [usual.serve(raw).served for raw, _ in raws]
        assert served[0] == usual.serve(form(raws[0][0])).served


def test_raw_mail_cannot_pose_as_an_excerpt(trained, stream):
    excerpt = stream[0][0].excerpt
    posing, real = trained.serve_many([bytes(excerpt), excerpt])
    assert posing == trained.serve(bytes(excerpt)).served != real


@pytest.mark.parametrize("mail", ["Subject: hi", b"Subject: hi", {"body": "hi"}, EmailMessage()])
def test_serve_many_refuses_a_single_mail(mail):
    with pytest.raises(StreamlearnError, match="a list of mails"):
        SpamFilter().serve_many(mail)


def test_teach_refuses_a_bad_label():
    model = SpamFilter()
    for y, previous in (-1, None), (True, "maybe"):
        with pytest.raises(StreamlearnError, match="a label must be"):
            model.teach(b"", y, previous)
    assert model.learned == 0


def test_a_dict_changed_after_its_prediction_is_learned_as_it_now_is():
    asked, direct, mail = SpamFilter(), SpamFilter(), {"body": "first"}
    asked.predict_proba_one(mail)
    mail["body"] = "second"
    for model in asked, direct:
        model.learn_one(mail, True)
    assert asked.digest() == direct.digest()


def test_a_late_label_is_charged_on_what_was_served(stream):
    model, (mail, y) = SpamFilter(), next(pair for pair in stream if pair[1])
    receipt = model.serve(mail)
    model.teach(mail.excerpt, y)
    model.learn(receipt, y)
    model.learn(receipt, y)
    assert model.aggregator.losses.tolist() == [1] * len(model.expert_names)
    model.learn(receipt, None)
    assert not model.aggregator.losses.any()


def test_a_copy_learns_apart_from_its_original(trained, stream):
    twin, before = copy.deepcopy(trained), trained.digest()
    twin.learn_one(stream[1000][0], not stream[1000][1])
    assert trained.digest() == before != twin.digest()


def test_a_clone_forgets_and_so_do_its_added_models():
    model = SpamFilter(0.8, experts={"a": Perceptron()}, shadows={"b": Perceptron()})
    model.learn_one("win", True)
    clone = model.clone()
    assert model.experts["a"].weights
    assert clone.experts["a"].weights == clone.shadows["b"].weights == {}
    assert (clone.spam_threshold, clone.digest()) == (0.8, SpamFilter().digest())


def test_the_explanation_finds_what_was_taught_and_prints_safely():
    model = SpamFilter()
    for number in range(5):
        model.learn_one({"body": f"note {number} jackpot\x9b2J"}, True)
        model.learn_one({"body": f"note {number} agenda"}, False)
    mail = {"subject": "hi \x1b[31m", "body": "unheard agenda jackpot\x9b2J note"}
    clues = sorted(model.explain(mail), key=lambda clue: clue.weight)
    assert clues[0].text == "agenda"
    assert clues[-1].text.startswith("jackpot")
    assert clues[0].weight < 0 < clues[-1].weight
    assert "header" in {clue.view for clue in clues}
    text = model.debug_one(mail)
    assert "agenda" in text
    assert text.replace("\n", "").isprintable()


def test_river_pipelines_and_bare_classifiers_learn_as_added_models(stream):
    words = feature_extraction.BagOfWords(on="body") | naive_bayes.MultinomialNB()
    hashed = compose.Pipeline(MailFeatures(), Perceptron())
    model = SpamFilter(
        experts={"words": words, "bare": linear_model.PAClassifier()}, shadows={"hashed": hashed}
    )
    wrong = dict.fromkeys(["words", "bare", "hashed"], 0)
    for mail, y in stream[:300]:
        receipt = model.serve(mail)
        for bit, name in enumerate(wrong, model.expert_names.index("words")):
            wrong[name] += bool(receipt.served.votes >> bit & 1) != y
        model.learn(receipt, y)
    assert model.set_aside == {}
    assert all(0 < count < 60 for count in wrong.values()), wrong
    assert model.aggregator.losses[-2:].tolist() == [wrong["words"], wrong["bare"]]


def test_neither_a_new_expert_nor_a_shadow_has_a_say():
    shadow = Fixed(1.0)
    shadowed, advised = SpamFilter(shadows={"s": shadow}), SpamFilter(experts={"e": Fixed(1.0)})
    assert shadowed.serve(b"").served.score == 0.5
    assert shadowed.serve(b"").served.spam_weight == 0
    assert advised.serve(b"").served.score == 0.5
    shadowed.learn_one(b"", True)
    assert shadow.lessons == [True]


class Broken(Fixed):
    def teach(self, excerpt, y):
        raise KeyError(excerpt)


@pytest.mark.parametrize(
    ("added", "why"),
    [
        (Broken(0.5), "KeyError while learning"),
        (Fixed(math.nan), None),
        (Fixed(2.0), None),
        (Fixed(None), None),
    ],
)
def test_an_added_model_that_fails_skips_the_mail_or_is_set_aside_and_the_mail_goes_on(
    stream, added, why
):
    model, plain = SpamFilter(experts={"added": added}), SpamFilter()
    for mail, y in stream[:50]:
        model.learn_one(mail, y)
        plain.learn_one(mail, y)
    assert model.set_aside.get("added") == why
    assert (model.added_figures["added"].errors >= 50) == (why is None)
    assert model.predict_proba_one(stream[50][0]) == plain.predict_proba_one(stream[50][0])


WITH_AN_EXPERT = {"experts": {"added": Perceptron()}}


@pytest.mark.parametrize(
    "settings", [{}, {"scorer": CountingScorer}, {"learner": "winnow"}, WITH_AN_EXPERT]
)
def test_a_batch_is_served_and_learned_exactly_as_its_mails_one_by_one(stream, settings):
    single, batched, served = (
        SpamFilter(**copy.deepcopy(settings)),
        SpamFilter(**copy.deepcopy(settings)),
        [],
    )
    for mail, y in stream[:1200]:
        single.learn(receipt := single.serve(mail), y)
        served.append(receipt.served)
    batches = [stream[:0], stream[:1], stream[1:700], stream[700:1200]]
    got = [batched.serve_and_learn([m for m, _ in one], [y for _, y in one]) for one in batches]
    assert [one for batch in got for one in batch] == served
    assert batched.to_bytes() == single.to_bytes()


@pytest.mark.parametrize("settings", [{}, {"scorer": CountingScorer}, {"learner": "winnow"}])
def test_a_frozen_copy_blocks_what_the_filter_blocked_when_it_was_made(stream, settings):
    model, (mails, labels) = SpamFilter(**settings), zip(*stream[:1500], strict=True)
    model.serve_and_learn(mails[:1000], labels[:1000])
    frozen, later = model.frozen(), mails[1000:]
    then = [served.verdict == "spam" for served in model.serve_many(later)]
    served, beside = model.serve_beside(frozen, later, [not y for y in labels[1000:]])
    assert beside == model.blocks(later, frozen) == then
    assert any(then)
    assert [one.verdict == "spam" for one in served] != then


def test_a_message_that_changes_after_its_prediction_is_learned_as_it_is_then():
    changed, plain, message = SpamFilter(), SpamFilter(), EmailMessage()
    changed.predict_one(message)
    message["Subject"] = "Your prize"
    for model in changed, plain:
        model.learn_one(message, True)
    assert changed.digest() == plain.digest()
