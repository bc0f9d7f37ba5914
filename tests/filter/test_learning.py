"""What labels do to the filter, above all the awkward ones."""

import random

import pytest

from streamlearn import SpamFilter
from streamlearn.mail import fields, read_mail
from tests.support.corpora import labelled_mail

ATTACHMENT_ONLY = (
    b"Content-Type: application/zip; name=scan.zip\nContent-Transfer-Encoding: base64\n\nUEsDBAo=\n"
)


def score(model, mail):
    return model.predict_proba_one(mail)[True]


def scores(model, stream):
    return [served.score for served in model.serve_many([mail.excerpt for mail, _ in stream])]


def mistakes(model, stream):
    return sum((p > 0.5) != y for p, (_, y) in zip(scores(model, stream), stream, strict=True))


def ham_lost(model, stream):
    return sum(model.serve(mail).served.verdict == "spam" for mail, y in stream if not y)


@pytest.mark.parametrize("mail", [ATTACHMENT_ONLY, {"body": "call me back"}, b""])
@pytest.mark.parametrize("y", [False, True])
def test_a_label_moves_the_score_of_a_mail_with_almost_nothing_in_it(trained, mail, y):
    for model in SpamFilter(), trained:
        before = score(model, mail)
        model.learn_one(mail, y)
        assert (score(model, mail) - before) * (1 if y else -1) > 0


@pytest.mark.parametrize("with_other_mail", [True, False])
def test_padded_spam_loses_little_ham_and_takes_no_memory(trained, stream, with_other_mail):
    chance = random.Random(0)
    texts = {y: [fields(m.excerpt)["body"] for m, z in stream[:1000] if z == y] for y in (0, 1)}
    size = trained.ensemble.scorer.dump()["table"].nbytes
    for other in stream[1000:2000]:
        for _ in range(2):
            words = [chance.randbytes(4).hex() for _ in range(60)]
            text = [chance.choice(texts[1]), *chance.choices(texts[0], k=4), *words]
            trained.learn_one({"body": " ".join(text)}, True)
        if with_other_mail:
            trained.learn_one(*other)
    assert ham_lost(trained, stream[2000:]) <= (2 if with_other_mail else 10)  # of about 600
    assert sum(array.nbytes for array in trained.ensemble.scorer.dump().values()) < size * 1.01


@pytest.mark.parametrize(("y", "missing"), [(True, "ham"), (False, "spam")])
def test_one_class_alone_gives_unsure_with_the_reason(stream, y, missing):
    model = SpamFilter()
    assert model.serve(b"").served.reason == "no mail learned yet"
    for mail in [mail for mail, label in stream if label == y][:500]:
        model.learn_one(mail, y)
    served = model.serve_many([mail.excerpt for mail, _ in stream[:200]])
    assert {(one.verdict, one.reason) for one in served} == {
        ("unsure", f"no {missing} learned yet")
    }


def test_retracting_the_only_ham_makes_it_unsure_again(stream):
    model = SpamFilter()
    model.learn_one(b"Subject: prize\n\n", True)
    receipt = model.serve(b"Subject: lunch\n\n")
    model.learn(receipt, False)
    assert model.untrained is None
    model.learn(receipt, None)
    assert model.untrained == "no ham learned yet"


def test_one_word_100000_times_has_a_finite_score(trained):
    mail = {"body": "winner " * 100_000}
    for _ in range(200):
        trained.learn_one(mail, True)
    assert 0.5 < score(trained, mail) < 1


def test_predictions_change_nothing(trained, stream):
    before = trained.to_bytes()
    for mail, _ in stream[1000:2000]:
        trained.predict_proba_one(mail)
    trained.debug_one(stream[0][0])
    assert trained.to_bytes() == before


def test_the_experts_depend_on_their_lessons_alone(trained, stream):
    taught = SpamFilter()
    for mail, y in stream[:1000]:
        taught.serve_many([stream[-1][0].excerpt, mail.excerpt][:: 1 if y else -1])
        taught.teach(mail.excerpt, y)
    assert taught.digest() == trained.digest() != SpamFilter().digest()
    assert scores(taught, stream[1000:1100]) == scores(trained, stream[1000:1100])


def test_a_correction_wins_and_a_retraction_moves_back(trained, stream):
    for mail, y in stream[1000:1040]:
        receipt, sign = trained.serve(mail), 1 if y else -1
        trained.learn(receipt, y)
        trained.learn(receipt, not y)
        corrected = score(trained, mail)
        assert (corrected > 0.5) != y
        trained.learn(receipt, None)
        assert (score(trained, mail) - corrected) * sign > 0
        trained.learn(receipt, y)


def test_retracting_a_label_that_taught_nothing_undoes_nothing(trained, stream):
    mail = max((mail for mail, _ in stream[1000:1100]), key=lambda mail: score(trained, mail))
    receipt = trained.serve(mail)
    trained.learn(receipt, True)
    trained.learn(receipt, None)
    assert score(trained, mail) == receipt.served.score


@pytest.mark.parametrize("spam_first", [False, True])
def test_whole_folders_can_be_taught_one_after_the_other(corpus, spam_first):
    real = random.Random(0).sample(labelled_mail(corpus("enron1")), 3000)
    model, mails = SpamFilter(), [(read_mail(raw), y) for raw, y in real]
    for mail, y in sorted(mails[:2000], key=lambda pair: pair[1], reverse=spam_first):
        model.learn_one(mail, y)
    assert mistakes(model, mails[2000:]) < 50


def test_a_campaign_is_learned_though_only_spam_is_ever_reported(trained, stream):
    chance = random.Random(0)
    for _ in range(300):
        trained.learn_one({"body": chance.randbytes(99).hex(" ", 3)}, True)
    pitch = "Vortex turbines pay dividends nightly; reserve shares through our Zurich desk, ref {}"
    for number in range(10):
        trained.learn_one({"body": pitch.format(number)}, True)
    assert trained.serve({"body": pitch.format(99)}).served.verdict == "spam"


def test_wrong_labels_are_doubted_but_one_that_keeps_coming_wins(stream):
    model, chance = SpamFilter(), random.Random(0)
    for mail, y in stream[:2000]:
        model.learn_one(mail, y != (chance.random() < 0.1))
    assert mistakes(model, stream[2000:]) < 30
    mail = max((mail for mail, _ in stream[2000:2100]), key=lambda mail: score(model, mail))
    model.learn_one(mail, False)
    assert score(model, mail) > 0.99
    for _ in range(30):
        model.learn_one(mail, False)
    assert score(model, mail) < 0.5
