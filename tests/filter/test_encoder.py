"""A filter with a sentence encoder."""

import math
import pickle
import random
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.filter import BuiltinScorer, ModelFileError, model_file
from streamlearn.mail import fields, read_mail
from streamlearn.mail.encoder import RECOMMENDED
from streamlearn.models.encoded import EncodedScorer
from tests.formats.lessons import lessons as odd_lessons
from tests.formats.lessons import padded_lessons, samples
from tests.support.encoder import encoder, folder_of_encoder, lessons, without_vector


def trained(**parameters):
    model = SpamFilter(**{"encoder": RECOMMENDED} | parameters)
    model.serve_and_learn(*zip(*lessons()[:100], strict=True))
    return model


def scores(model, mails=None):
    return [one.score for one in model.serve_many(mails or [mail for mail, _ in lessons()[100:]])]


def test_it_knows_a_pitch_that_shares_no_word_with_the_old_ones():
    pitches = "Cheap pills", "Pharmacy discount", "Order drugs online", "No prescription needed"
    notes = "Meeting at noon", "Agenda attached", "Minutes of the board", "See you in the office"
    gaps = []
    for model in SpamFilter(), SpamFilter(encoder=RECOMMENDED):
        for pitch, note in [*zip(pitches, notes, strict=True)] * 3:
            model.learn_one({"body": pitch}, True)
            model.learn_one({"body": note}, False)
        new = "Inexpensive medication", "Conference schedule"
        spam, ham = (sum(model.shares({"body": text}).values()) for text in new)
        gaps.append(spam - ham)
    assert gaps[1] > max(gaps[0], 0) + 2


@pytest.mark.parametrize("taught", [lambda: odd_lessons(samples()), padded_lessons])
def test_the_rule_learns_and_scores_to_the_bit_as_if_there_were_no_vectors(taught):
    """This holds under the stage, and alone once the encoder is off."""
    known, chance = encoder().id, random.Random(0)
    plain, alone, staged = BuiltinScorer(), BuiltinScorer(), EncodedScorer(BuiltinScorer(), known)
    for excerpt, y, previous in taught():
        encoded = excerpt.with_vector(known.packed(chance.randbytes(known.dimensions)))
        assert plain.score([excerpt]) == alone.score([encoded]) == staged.score([excerpt])
        for scorer, mail in (plain, excerpt), (alone, encoded), (staged, encoded):
            if y is previous is None:
                scorer.learn_unlabelled([mail])
            else:
                scorer.learn(mail, y, previous)
    assert plain.digest() == alone.digest() == staged.scorer.digest()
    assert staged.weights.any()


def test_the_weights_are_those_of_ridge_regression_and_a_lesson_can_be_taken_back():
    class Exact(EncodedScorer):
        constants = EncodedScorer.constants._replace(forgetting=0, discount=0)

    def solved(taught):
        x = np.array([stage.input_of(mail.excerpt) for mail, _ in taught])
        aims = [stage.constants.aim * (2 * y - 1) for _, y in taught]
        return np.linalg.solve(x.T @ x + np.eye(385) / stage.constants.prior, x.T @ aims)

    stage = Exact(BuiltinScorer(), encoder().id)
    for mail, y in lessons():
        stage.learn(mail.excerpt, y, None)
    assert stage.weights == pytest.approx(solved(lessons()), abs=1e-9)
    (mail, y), *rest = lessons()
    stage.learn(mail.excerpt, None, y)
    assert stage.weights == pytest.approx(solved(rest), abs=1e-9)


def test_a_correction_moves_the_share_to_the_other_side():
    model, mail = trained(), {"body": "Seedlings and compost for your allotment"}
    model.teach(mail, True)
    before = model.shares(mail)["encoder"]
    model.teach(mail, False, True)
    assert model.shares(mail)["encoder"] < before - 1


def test_batches_single_mails_and_frozen_copies_agree():
    model, single = trained(), SpamFilter(encoder=RECOMMENDED)
    for mail, y in lessons()[:100]:
        single.learn_one(without_vector(mail), y)
    assert single.digest() == model.digest()
    frozen, before = model.frozen(), scores(model)
    model.serve_and_learn(*zip(*lessons()[100:], strict=True))
    assert frozen.scorer.chances([m.excerpt for m, _ in lessons()[100:]]) == before != scores(model)


def test_the_shares_add_up_to_the_log_odds_of_the_score():
    model = trained()
    for mail, y in lessons()[100:110]:
        shares, [score] = model.shares(mail), scores(model, [mail])
        assert (shares["encoder"] > 0) == y
        assert 1 / (1 + math.exp(-sum(shares.values()))) == pytest.approx(score, rel=1e-9)
    assert "= encoder " in model.debug_one(mail)


def test_innocent_text_around_a_pitch_does_not_speak_for_it():
    class Young(BuiltinScorer):
        constants = BuiltinScorer.constants._replace(grown=10)

    model, plain = trained(scorer=Young), trained(scorer=Young, encoder=None)
    ham, spam = ([fields(m.excerpt)["body"] for m, y in lessons() if y == c] for c in (0, 1))
    mail = {"body": "\n".join([*ham[:12], *spam[:2], *ham[12:24]])}
    assert scores(model, [mail]) == scores(plain, [mail]) > [0.5]
    assert "encoder" not in model.shares(mail)


def test_silence_teaches_no_spam_until_it_knows_some_ham():
    """A filter that has only had reports sees spam in everything."""
    model = SpamFilter(encoder=RECOMMENDED)
    for mail, y in lessons()[:100]:
        model.teach(mail, y or None)
    stage, reports = model.ensemble.scorer, model.learned
    model.teach_unlabelled([mail for mail, y in lessons()[100:] if not y][:5])
    assert stage.lessons[1] == reports


def test_ignored_text_does_not_reach_the_encoder():
    model = SpamFilter(encoder=RECOMMENDED, ignored_texts=["Caution, external mail"])
    mails = ({"body": f"{banner}Lunch today?"} for banner in ("", "Caution, external mail "))
    assert len({model.read(mail).excerpt.sections.vector for mail in mails}) == 1


def test_a_model_keeps_its_encoder_and_can_drop_or_gain_one():
    model, plain = trained(), trained(encoder=None)
    raw = [without_vector(mail) for mail, _ in lessons()[100:110]]
    for copy in SpamFilter.from_bytes(model.to_bytes()), pickle.loads(pickle.dumps(model)):
        assert (copy.digest(), scores(copy, raw)) == (model.digest(), scores(model, raw))
    assert scores(SpamFilter.from_bytes(model.to_bytes(), encoder=None)) == scores(plain)
    assert scores(SpamFilter.from_bytes(plain.to_bytes(), encoder=RECOMMENDED)) == scores(plain)
    assert scores(model) != scores(plain)
    assert model.clone().encoding.id == encoder().id


def test_another_encoders_vectors_and_weights_are_never_used(tmp_path):
    other = folder_of_encoder(tmp_path, is_another=True)
    switched = SpamFilter.from_bytes(trained().to_bytes(), encoder=other)
    for mail, y in lessons():
        switched.teach(mail.excerpt, y)
    assert not switched.ensemble.scorer.weights.any()
    foreign = [switched.read(mail).excerpt for mail, _ in lessons()[100:110]]
    assert scores(trained(), foreign) == scores(trained(encoder=None), foreign)


def test_a_model_whose_encoder_is_gone_warns_and_scores_as_one_that_never_had_it(tmp_path, caplog):
    saved = trained(encoder=folder_of_encoder(tmp_path / "encoder")).to_bytes()
    shutil.rmtree(tmp_path / "encoder")
    raw = [without_vector(mail) for mail, _ in lessons()[100:]]
    assert scores(SpamFilter.from_bytes(saved), raw) == scores(trained(encoder=None))
    assert caplog.text.count("judged without the encoder") == 1


def test_a_model_file_holds_no_mails_vector():
    model = SpamFilter(encoder=RECOMMENDED)
    model.learn_one(mail := lessons()[0][0], True)
    _, arrays = model_file.decode(model.to_bytes())
    assert not any(encoder().id.vector_in(mail.excerpt) in one.tobytes() for one in arrays.values())


@pytest.mark.parametrize("damage", ["size", "nan", "lacking", "huge"])
def test_a_damaged_stage_is_refused(damage):
    header, arrays = model_file.decode(trained().to_bytes())
    name = next(name for name in arrays if name.endswith(".covariance"))
    array = arrays.pop(name)
    if damage == "huge":
        header = replace(header, encoder=replace(header.encoder, dimensions=10**6))
    if damage != "lacking":
        arrays[name] = {"size": array[1:], "nan": array * np.nan}.get(damage, array)
    with pytest.raises(ModelFileError, match="damaged"):
        SpamFilter.from_bytes(model_file.encode(header, arrays))


def test_features_and_a_vector_go_together():
    mail = {"body": "Hello there", "features": {"age": 3}}
    sections = SpamFilter(encoder=RECOMMENDED).read(mail).excerpt.sections
    assert sections.vector and sections[:5] == read_mail(mail).excerpt.sections[:5]


def test_only_a_name_or_a_folder_will_do():
    with pytest.raises(StreamlearnError, match="a name or a folder"):
        SpamFilter(encoder=True)
