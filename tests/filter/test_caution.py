"""A young filter, or one that was taught mostly one class, loses little ham all the same."""

import pickle

import pytest

from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import Regime
from tests.support import feedback
from tests.support.disguises import disguised, undisguised
from tests.support.feedback import ENRON, figures_of, settled


@pytest.mark.parametrize("taught", [20, 50, 200])
def test_a_young_filter_loses_little_ham(enron, taught):
    runs = (feedback.young(stream, taught, taught, seed) for stream in enron for seed in range(4))
    assert figures_of(runs).ham_lost <= 0.5


def test_a_mailbox_of_mostly_spam_loses_little_ham(enron):
    streams = [feedback.mostly_spam(name, ENRON) for name in ENRON]
    lost, caught, _ = settled(streams, Regime(delay=100), draws=1)
    assert (lost < 0.35, caught > 94) == (True, True)


def test_a_purged_junk_folder_still_teaches_to_catch_most_spam(enron):
    runs = []
    for stream in enron:
        kept = feedback.with_junk_purged(stream[:3400])
        mixed = feedback.interleaved(*(feedback.of_class(kept, y) for y in (False, True)))
        runs.append(feedback.frozen_run(mixed, stream[3400:4400]))
    lost, caught, _ = figures_of(runs)
    assert (lost < 0.3, caught > 84) == (True, True)


def test_a_disguise_that_only_ham_has_used_lowers_no_score():
    model = SpamFilter()
    for number in range(30):
        model.learn_one(disguised("entities", f"Minutes of meeting {number}"), False)
        model.learn_one(undisguised("entities", f"Claim prize {number}"), True)
    plain, hidden = (form("entities", "Your voucher") for form in (undisguised, disguised))
    assert model.serve(hidden).served.score == model.serve(plain).served.score


def test_a_pickle_is_about_as_large_as_the_model_file_and_holds_no_mail(trained):
    trained.predict_one(b"Subject: A secret\n\n")
    pickled = pickle.dumps(trained)
    assert len(pickled) < 1.1 * len(trained.to_bytes())
    assert b"secret" not in pickled
    assert pickle.loads(pickled).digest() == trained.digest()
