"""What River's users expect of the filter: `predict_one`, `mutate` and data frames."""

import pandas as pd
import polars as pl
import pytest

from streamlearn import SpamFilter

COLUMNS = {
    "subject": ["You won", None, "Minutes", None],
    "body": ["Claim your prize", "Lunch at noon?", None, None],
    "features.age": [1.0, None, 900.0, None],
    "note": ["a", "b", "c", None],
}
ROWS = [
    {"subject": "You won", "body": "Claim your prize", "features": {"age": 1.0}},
    {"body": "Lunch at noon?"},
    {"subject": "Minutes", "features": {"age": 900.0}},
    {"body": ""},
]
LABELS = ["spam", "ham", "ham", "spam"]


def trained():
    model = SpamFilter()
    for row, label in zip(ROWS, LABELS, strict=True):
        model.learn_one(row, label)
    return model


def test_predict_one_follows_the_spam_threshold_as_it_is_mutated():
    model, mail = trained(), b"Subject: Your prize\n\n"
    score, digest = model.predict_proba_one(mail)[True], model.digest()
    assert 0.5 < score < 1
    for threshold, expected in (1, False), (score, False), (score - 1e-9, True):
        model.mutate({"spam_threshold": threshold})
        assert model.predict_one(mail) is expected
    for bad in {"ham_threshold": 0.99}, {"spam_threshold": 0.9, "scorer": None}:
        with pytest.raises(ValueError, match="threshold"):
            model.mutate(bad)
    assert (model.ham_threshold, model.spam_threshold) == (0.2, score - 1e-9)
    assert model.digest() == digest


@pytest.mark.parametrize(
    "frame_of", [pd.DataFrame, lambda cells: pd.DataFrame(cells).convert_dtypes(), pl.DataFrame]
)
def test_a_frame_with_missing_cells_is_its_rows(frame_of):
    by_row, model, frame = trained(), SpamFilter(), frame_of(COLUMNS)
    model.learn_many(frame, LABELS)
    assert model.digest() == by_row.digest()
    scores = [by_row.predict_proba_one(row)[True] for row in ROWS]
    assert model.predict_proba_many(frame).to_numpy()[:, 1].tolist() == scores
    assert model.predict_many(frame).to_list() == list(map(by_row.predict_one, ROWS))
    texts = [by_row.predict_proba_one(text or "")[True] for text in COLUMNS["body"]]
    assert model.predict_proba_many(frame["body"]).to_numpy()[:, 1].tolist() == texts


@pytest.mark.parametrize("columns", [{"Nachricht": ["a", "b"]}, {"body": ["a", 5]}])
def test_a_frame_that_is_not_mail_is_refused_before_any_row_is_learned(columns):
    model = SpamFilter()
    with pytest.raises(ValueError, match=r"its keys are|must be text"):
        model.learn_many(pd.DataFrame(columns), [True, False])
    assert model.learned == 0
