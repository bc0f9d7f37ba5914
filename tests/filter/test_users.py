"""Users' labels in the library: votes, preferences and well-known senders."""

import pickle
import random
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import users as measured
from streamlearn import SpamFilter
from streamlearn.filter import ModelFileError, model_file
from streamlearn.filter.users import preferences, reputations, votes
from streamlearn.filter.users.records import Records
from streamlearn.filter.users.sources import Source, sources_of
from streamlearn.filter.users.votes import Vote, Votes
from streamlearn.linear import Perceptron
from streamlearn.mail import read_mail
from streamlearn.usernames import user_name
from tests.support.scorers import CountingScorer
from tests.support.users import TRAINING, bulletin

SIGNED = "Authentication-Results: mx.example.com; dkim=pass header.d={}\n"


def knowing(label, scorer=None, **kind):
    """A trained filter that has learned six bulletins under this label."""
    model = SpamFilter(scorer=scorer) if scorer else SpamFilter()
    for mail, y in TRAINING + [(bulletin(n, **kind), label) for n in range(6)]:
        model.teach(mail, y)
    return model


def report(model, user, label, numbers, **kind):
    receipts = [model.serve(bulletin(number, **kind), user) for number in numbers]
    for receipt in receipts:
        model.learn(receipt, label)
    return receipts


def verdict(model, user, **kind):
    return model.serve(bulletin(99, **kind), user).served.verdict


@pytest.mark.parametrize("scorer", [None, CountingScorer])
@pytest.mark.parametrize(("label", "wanted"), [(True, "spam"), (False, "ham")])
def test_one_users_word_against_a_known_sender_holds_for_them_alone(scorer, label, wanted):
    model = knowing(not label, scorer)
    shared, learned = model.serve(bulletin(99)).served, model.learned
    report(model, "sales", label, [99] * 3)
    assert verdict(model, "<Sales>") == wanted != shared.verdict
    assert model.serve(bulletin(99), "sales").served.score == shared.score
    assert (verdict(model, "support"), model.learned) == (shared.verdict, learned)


def test_one_click_junks_nothing_and_taking_a_report_back_undoes_it():
    model = knowing(False)
    before = model.digest()
    [first] = report(model, "sales", True, [10])
    model.learn(first, True)
    assert verdict(model, "sales") == "ham"
    [second] = report(model, "sales", True, [11])
    assert verdict(model, "sales") == "spam"
    for receipt in first, second:
        model.learn(receipt, None)
    assert model.digest() == before


def test_changing_ones_own_label_is_no_way_around_a_senders_good_name():
    model = knowing(False)
    [receipt] = report(model, "sales", False, [10])
    model.learn(receipt, True)
    assert (receipt.label, receipt.heard.taught, verdict(model, "support")) == (True, None, "ham")


@pytest.mark.parametrize(("between", "taught"), [(0, True), (reputations.DISPUTE_MAILS, None)])
def test_a_second_user_is_heard_unless_much_unreported_mail_lies_between(between, taught):
    model = knowing(False)
    report(model, "sales", True, [10])
    model.teach_unlabelled([bulletin(100 + n) for n in range(between)])
    assert report(model, "support", True, [11])[0].heard.taught is taught


def test_unreported_mail_makes_a_sender_well_known_too():
    model = knowing(False, address="other@news.example")
    assert report(pickle.loads(pickle.dumps(model)), "sales", True, [10])[0].heard.taught
    model.teach_unlabelled([bulletin(n) for n in range(5)])
    assert report(model, "sales", True, [10])[0].heard.taught is None


@pytest.mark.parametrize("members", [True, False])
def test_reports_of_its_members_junk_a_list_but_strangers_spam_does_not(members):
    on_list = {"headers": "List-Id: Gardening <garden.lists.example>\n"}
    model, addresses = knowing(False, **on_list), [f"member{n}@x.example" for n in range(3)]
    model.teach_unlabelled([bulletin(0, address, **on_list) for address in addresses * 2 * members])
    for address in addresses:
        [receipt] = report(model, "sales", True, [1], address=address, **on_list)
        assert bool(receipt.heard.taught) != members
    newcomers = read_mail(bulletin(2, "new@x.example", **on_list)).excerpt
    wishes = [model.users.wish(newcomers, user) for user in ("sales", "support")]
    assert wishes == [("spam", "this user junks this list") if members else None, None]


@pytest.mark.parametrize(
    ("signed", "forgery"),
    [
        (False, {"host": "bulk.example"}),
        (False, {"headers": SIGNED.format("news.example")}),
        (True, {"headers": SIGNED.format("bulk.example")}),
        (True, {"headers": SIGNED.format("news.example").replace("pass", "fail")}),
        (True, {}),
    ],
)
def test_a_forged_from_neither_gains_a_rescue_nor_junks_the_real_sender(signed, forgery):
    real = {"headers": SIGNED.format("news.example") * signed}
    model = knowing(True, **real)
    report(model, "sales", False, [10], **real)
    assert (verdict(model, "sales", **real), verdict(model, "sales", **forgery)) == ("ham", "spam")

    model = knowing(False, **real)
    report(model, "sales", True, range(10, 13), **forgery)
    assert verdict(model, "sales", **forgery) == "spam"
    assert model.users.wish(read_mail(bulletin(99, **real)).excerpt, "sales") is None


def test_mail_from_ones_own_address_is_never_rescued():
    model = knowing(True)
    report(model, "desk@news.example", False, range(10, 13))
    assert verdict(model, "desk@news.example") == "spam"


def test_a_dict_names_its_user_in_every_method():
    model = knowing(False)
    for n in range(10, 12):
        model.learn_one({"raw": bulletin(n), "User": "sales"}, True)
    mails = [{"raw": bulletin(99), "user": user} for user in ("sales", "support", None)]
    assert [served.verdict for served in model.serve_many(iter(mails))] == ["spam", "ham", "ham"]
    assert [model.predict_one(mail) for mail in mails] == [True, False, False]
    assert model.predict_many(pd.DataFrame(mails)).tolist() == [True, False, False]


def test_an_id_of_any_usual_type_names_its_user_and_no_other_passes_for_the_operator():
    model, unique = knowing(False, CountingScorer), uuid.UUID(int=7)
    given = np.int64(17), 17.0, unique
    assert [model.serve(bulletin(1), one).user for one in given] == ["17", "17", str(unique)]
    for wrong in {"id": 17}, ["sales"], True, 0.5:
        with pytest.raises(ValueError, match="neither text nor"):
            model.serve(bulletin(1), wrong)
    rows = [{"raw": bulletin(n), "user": user} for n, user in ((10, 17), (11, 17), (12, None))]
    model.learn_many(pd.DataFrame(rows), [True, True, False])
    assert verdict(model, 17) == "spam" != verdict(model, 18)


def test_a_verdict_that_a_preference_gave_counts_toward_no_experts_say():
    model = SpamFilter(scorer=CountingScorer, experts={"added": Perceptron()})
    for mail, y in TRAINING + [(bulletin(n), False) for n in range(6)]:
        model.teach(mail, y)
    report(model, "sales", True, [10, 11])
    before = pickle.dumps(model.scoreboard.standings.trust)
    [receipt] = report(model, "sales", True, [12])
    assert receipt.served.reason == "this user junks this sender"
    assert pickle.dumps(model.scoreboard.standings.trust) == before


def test_the_model_file_and_the_digest_cover_preferences_until_they_are_forgotten():
    model = knowing(False)
    before = model.digest()
    report(model, "sales", True, range(10, 12))
    loaded = SpamFilter.from_bytes(model.to_bytes())
    assert loaded.to_bytes() == model.to_bytes()
    assert (verdict(loaded, "sales"), loaded.digest()) == ("spam", model.digest())
    assert model.digest() != before
    loaded.forget("Sales")
    assert (verdict(loaded, "sales"), loaded.digest()) == ("ham", before)


@pytest.mark.parametrize(
    "damage", [lambda a: a[:-1], lambda a: ~a, lambda a: a.astype(np.float64), lambda a: a[:0]]
)
@pytest.mark.parametrize("name", ["preferences", "preferences_keys", "preferences_sizes"])
def test_damaged_preferences_are_refused(name, damage):
    model = SpamFilter(scorer=CountingScorer)
    report(model, "sales", True, [1])
    report(model, "support", True, [2])
    header, arrays = model_file.decode(model.to_bytes())
    arrays[f"users/{name}"] = damage(arrays[f"users/{name}"])
    with pytest.raises(ModelFileError, match="damaged"):
        SpamFilter.from_bytes(model_file.encode(header, arrays), scorer=CountingScorer)


def test_rows_and_users_are_bounded_and_single_reports_push_out_no_wish(monkeypatch):
    monkeypatch.setattr(preferences, "MAX_USERS", 50)
    wishes, junked = preferences.Preferences(), [Source(1, False)]
    for key in [1, 1, *range(2, 1000)]:
        wishes.learn(
            0, [Source(key * 0x9E3779B97F4B % 2**56 if key > 1 else 1, False)], True, None, 0
        )
    assert (wishes.count(0), wishes.wish(0, junked)) == (preferences.MAX_ROWS, (True, junked[0]))
    for invented in range(1, 500):
        wishes.learn(invented, junked, True, None, 0)
    assert list(wishes.stored) == list(range(450, 500))


@pytest.mark.parametrize("seed", range(5))
def test_records_that_were_saved_go_on_exactly_like_those_that_were_not(seed):
    chance, kept, saved = random.Random(seed), Records("r", 8, 1, 3), Records("r", 8, 1, 3)
    for _ in range(300):
        change = chance.randrange(12), chance.randbytes(chance.randrange(4))
        kept.put(*change)
        saved.put(*change)
        saved.fill(sorted(saved.stored.items()))
        assert (saved.stored, saved.checksum) == (kept.stored, kept.checksum)


LABELS = st.sampled_from([True, False, None])


@given(st.lists(st.tuples(LABELS, st.sampled_from("abcd"))), LABELS, LABELS)
def test_the_effective_label_is_the_operators_else_the_majority_else_the_automatic(
    said, operator, automatic
):
    standing = Votes()
    for vote in Vote(operator), *(Vote(v, False, user) for v, user in said), Vote(automatic, True):
        standing, _ = standing.cast(vote)
    last = [value for value in {user: value for value, user in said}.values() if value is not None]
    majority = last.count(True) > last.count(False) if last else None
    expected = [label for label in (operator, majority, automatic) if label is not None]
    assert standing.effective == (expected[0] if expected else None)


def test_a_mail_keeps_a_hundred_votes():
    standing, outcomes = Votes(), []
    for n in range(150):
        standing, outcome = standing.cast(Vote(True, user=f"u{n}"))
        outcomes.append(outcome)
    assert outcomes == ["joined"] * votes.MAX_VOTES + ["overruled"] * 50
    assert standing.cast(Vote(False, user="u0"))[1] == "corrected"


@given(st.one_of(st.text(max_size=300), st.binary(max_size=300)))
def test_a_name_is_printable_and_bounded_and_any_headers_give_sources(given_name):
    name = user_name(given_name)
    assert name is None or (name.isprintable() and len(name) <= 254)
    head = f"From: {given_name}\nList-Id: {given_name}\nMessage-ID: {given_name}\n\n"
    assert len(sources_of(read_mail(head).excerpt)) <= 2


@pytest.fixture
def stream(corpus):
    corpus("spamassassin")
    return measured.corpus()


def test_on_real_senders_reports_hold_for_the_reporter_and_not_for_others(stream):
    counts = measured.preference_counts(stream, measured.sender_of, True)
    assert counts["reporter"] >= 0.9 * counts["later"] > 300
    assert counts["others"] <= 0.01 * counts["later"]


def test_on_real_mail_a_site_with_one_user_learns_as_well_as_with_none(stream):
    operator, user = (measured.site_counts(stream, [u], measured.few_reports) for u in (None, "u"))
    assert user[True, "wrong"] <= operator[True, "wrong"] + 0.01 * user[True]
    assert user[False, "wrong"] <= operator[False, "wrong"] + 0.001 * user[False]
