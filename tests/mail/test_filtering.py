"""What reading is for: disguised spam is still caught, and any script can be learned."""

import random

import pytest

from streamlearn import SpamFilter
from tests.support.corpora import labelled_mail
from tests.support.disguises import DISGUISES, as_mail, points_lost


def test_no_disguise_saves_more_than_five_points_of_unseen_spam(corpus):
    stream = labelled_mail(corpus("enron1"))
    assert sum(is_spam for _, is_spam in stream) < len(stream) / 3
    losses = points_lost(stream, DISGUISES, unseen=200)
    assert min(caught for caught, _ in losses.values()) >= 100
    assert {name: lost for name, (_, lost) in losses.items() if lost > 5} == {}


@pytest.mark.parametrize(
    ("first_letter", "space"),
    [("中", ""), ("あ", ""), ("가", " "), ("а", " "), ("ا", " ")],
    ids=["Chinese", "Japanese", "Korean", "Cyrillic", "Arabic"],
)
def test_mail_in_any_script_is_learned(first_letter, space):
    """Spam and ham share their letters and half their words."""
    choose = random.Random(0)
    letters = [chr(ord(first_letter) + offset) for offset in range(20)]
    words = ["".join(choose.choices(letters, k=3)) for _ in range(300)]
    model, right = SpamFilter(), 0
    for number in range(400):
        is_spam = choose.random() < 0.5
        mail = as_mail(space.join(choose.sample(words[100:] if is_spam else words[:200], 25)))
        right += number >= 300 and (model.predict_proba_one(mail)[True] > 0.5) == is_spam
        model.learn_one(mail, is_spam)
    assert right >= 95
