"""The hashing and weighing kernels, against plain Python."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import linear_model, optim

from streamlearn import MailFeatures
from streamlearn.linear import AdaptiveLogistic
from streamlearn.linear.kernels import sigmoid
from streamlearn.mail.hashing import ROWS, hash_features
from streamlearn.models.rule.state import Constants

FUZZ = """
import random
from streamlearn.mail.hashing import ROWS, hash_features
chance = random.Random(0)
pieces = [b"\\0", b"\\n", b":", b" ", b"a", b"subject", b"subject: ", b"\\xe4", b"\\xe4" * 900]
for _ in range(20000):
    rows, ends = hash_features(b"".join(chance.choices(pieces, k=chance.randrange(12))))
    assert rows.max() < ROWS and len(set(rows.tolist())) == len(rows) == ends[-1]
"""


def views(headers=b"", text=b"", markup=b"", facts=b""):
    rows, ends = hash_features(b"\0".join([headers, text, markup, facts]))
    return [set(view.tolist()) for view in np.split(rows, ends[:-1])]


@given(st.text("abAB$. \n", max_size=40).map(str.encode))
def test_each_distinct_word_pair_and_gram_is_one_feature(text):
    words, padded = text.lower().split(), b"\0" + text + b"\0"
    grams = {padded[i : i + 5] for i in range(len(padded) - 4)}
    expected = [set(words), set(zip([b"", *words], words, strict=False)), grams]
    assert list(map(len, views(text=text)[1:])) == list(map(len, expected))


def test_a_word_is_another_feature_in_each_place_but_the_subject_is_text():
    places = [
        views(b"to: word\n"),
        views(b"cc: word\n"),
        views(markup=b"word"),
        views(facts=b"word"),
    ]
    assert len({row for place in places for row in place[0] - views()[0]}) == 2 * len(places)
    assert views(b"subject: WORD\n")[1] == views(text=b"word")[1] != set()
    assert views(b"x-subject: word\n")[1] == set()


def test_text_without_spaces_is_split_into_characters():
    assert views(text="免费发票".encode())[1] == views(text="票 发 费 免".encode())[1]


def test_no_bytes_take_the_hashing_out_of_bounds(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", FUZZ], env=os.environ | checked, check=True)


def test_mail_features_are_four_views_of_unit_length(stream):
    features = MailFeatures().transform_one(stream[0][0])
    assert sum(value**2 for value in features.values()) == pytest.approx(4)
    assert all(0 <= row < ROWS for row in features)


def test_the_score_equals_its_formula(trained, stream):
    arrays, c = trained.ensemble.scorer.dump(), Constants()
    balance = math.sqrt((arrays["counted"][0] + 0.5) / (arrays["counted"][1] + 0.5))
    short = [mail for mail, _ in stream[1000:1100] if len(mail.excerpt.sections.text) < 900]
    for mail in [mail for mail in short if b"disguise" not in mail.excerpt][:40]:
        rows, ends = hash_features(mail.excerpt)
        margins = []
        for view in np.split(rows, ends[:-1]):
            ham, spam, logistic, _ = arrays["table"][view].T.astype(float)
            ham, spam = ham / balance, spam * balance
            lean = (spam - ham) / (spam + ham + c.prior)
            value = ((abs(spam - ham) + c.prior / 2) / (spam + ham + c.prior)) ** 2
            length = math.sqrt(value @ value + c.short_view)
            margins.append(c.sharpness * (logistic + lean * c.bayes / length) @ value / length)
        log_odds = trained.ensemble.scorer.log_odds(mail.excerpt)
        assert log_odds == pytest.approx(sum(margins), abs=1e-3)
        assert list(trained.shares(mail).values()) == pytest.approx([*margins, 0], abs=1e-3)
        assert trained.serve(mail).served.votes == (log_odds > 0)
    assert len(short) > 40


@given(st.floats(-690, 690))
def test_sigmoid_agrees_with_the_library(margin):
    assert sigmoid(margin) == pytest.approx(1 / (1 + math.exp(-margin)), rel=1e-12, abs=0)


def test_adaptive_logistic_agrees_with_rivers_adagrad(stream):
    ours = AdaptiveLogistic(rate=0.4, epsilon=1e-5)
    theirs = linear_model.LogisticRegression(optim.AdaGrad(0.4, eps=1e-5), intercept_lr=0)
    for mail, y in stream[:100]:
        x = MailFeatures().transform_one(mail)
        assert ours.predict_proba_one(x) == pytest.approx(theirs.predict_proba_one(x))
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
