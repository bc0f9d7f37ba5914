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
from streamlearn.filter.users import debts, preferences, reputations, rescues, votes
from streamlearn.filter.users.records import Records
from streamlearn.filter.users.sources import Source, sources_of
from streamlearn.filter.users.state import Envelope
from streamlearn.filter.users.votes import Heard, Vote, Votes
from streamlearn.linear import Perceptron
from streamlearn.mail import fields, read_mail
from streamlearn.usernames import user_key, user_name
from tests.support.scorers import CountingScorer
from tests.support.users import RELAYS, TRAINING, bulletin, invoice, relayed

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


def wish(model, mail, to):
    return model.users.wish(read_mail(mail).excerpt, to, model.ensemble.scorer)


@pytest.mark.parametrize("scorer", [None, CountingScorer])
@pytest.mark.parametrize(("label", "wanted"), [(True, "spam"), (False, "ham")])
def test_one_users_word_against_a_known_sender_holds_for_them_alone(scorer, label, wanted):
    model = knowing(not label, scorer)
    for n in range(100):  # the counting scorer takes many to be sure
        model.teach(bulletin(n), not label)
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
    model.teach_unlabelled([bulletin(n) for n in range(5)], ["support"])
    assert report(model, "sales", True, [10])[0].heard.taught is None


def test_a_site_with_no_users_keeps_reputations_only_of_its_training():
    model = knowing(False)
    before = model.users.reputations.newcomers.checksum
    mails = [bulletin(n, f"{n}@x.example") for n in range(3)]
    model.learn_one(mails[0], False)
    model.serve_and_learn(mails[1:2], [False])
    model.teach_unlabelled(mails[2:])
    assert model.users.reputations.newcomers.checksum == before != 0


@pytest.mark.parametrize("members", [True, False])
def test_reports_of_its_usual_mail_junk_a_list_but_reports_of_its_spam_do_not(members):
    on_list = {"headers": "List-Id: Gardening <garden.lists.example>\n"}
    model = knowing(False, **on_list)
    for n, text in enumerate((NOTES if members else PITCHES)[:3]):
        mail = bulletin(n, f"member{n}@x.example", **on_list) + text.encode()
        model.learn(receipt := model.serve(mail, "sales"), True)
        assert bool(receipt.heard.taught) != members
    newcomers = bulletin(2, "new@x.example", **on_list)
    wishes = [wish(model, newcomers, user) for user in ("sales", "support")]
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
    assert wish(model, bulletin(99, **real), "sales") is None


def test_mail_from_ones_own_address_is_never_rescued():
    model = knowing(True)
    report(model, "desk@news.example", False, range(10, 13))
    assert verdict(model, "desk@news.example") == "spam"


PITCHES = [mail.excerpt.sections.text.decode() for mail, y in TRAINING if y][:20]
NOTES = [mail.excerpt.sections.text.decode() for mail, y in TRAINING if not y][:20]


@pytest.mark.parametrize("kind", RELAYS)
def test_spam_through_a_source_with_many_writers_junks_none_of_the_others(kind):
    model = knowing(False, CountingScorer)  # which two reports do not turn
    for n, text in enumerate(NOTES):
        model.teach(relayed(kind, n, text), False)
    for n in 50, 51, 52:
        receipt = model.serve(relayed(kind, n, f"{NOTES[0]} Ask for price list {n}."), "sales")
        assert receipt.served.verdict != "spam"
        model.learn(receipt, True)
    assert wish(model, relayed(kind, 2, NOTES[2]), "sales") is None
    model.learn(model.serve(relayed(kind, 2, NOTES[0] + " Price list?"), "sales"), False)
    assert wish(model, relayed(kind, 53, "Ask for our price list."), "sales") is None


@pytest.mark.parametrize("reply_to", ["help@desk.example", "reply-{}@news.example"])
def test_a_newsletter_that_has_replies_sent_elsewhere_can_be_junked(reply_to):
    model = knowing(False)
    for n in 10, 11:
        report(model, "sales", True, [n], headers=f"Reply-To: {reply_to.format(n)}\n")
    mail = bulletin(12, headers=f"Reply-To: {reply_to.format(12)}\n")
    assert wish(model, mail, "sales") == ("spam", "this user junks this sender")


def rescuing(headers=""):
    """A filter that takes invoices for spam, of which `sales` has rescued two."""
    model = knowing(False)
    for n in range(6):
        model.teach(headers.encode() + invoice(n), True)
    for n in 6, 7:
        model.learn(model.serve(headers.encode() + invoice(n), "sales"), False)
    return model


@pytest.mark.parametrize("headers", ["", SIGNED.format("power.example"), "List-Id: <a.example>\n"])
def test_a_rescue_vouches_for_similar_mail_and_not_for_spam_with_the_same_headers(headers):
    model, honest = rescuing(headers), headers.encode() + invoice(8)
    head = honest.partition(b"\n\n")[0]
    if "List" in headers:
        honest, head = (raw.replace(b"billing@", b"other@") for raw in (honest, head))
    assert wish(model, honest, "sales")[0] == "ham"
    forgeries = [b"%b\n\n%b" % (head, pitch.encode()) for pitch in PITCHES]
    forgeries += [honest + pitch.encode() for pitch in PITCHES]
    assert {wish(model, forgery, "sales") for forgery in forgeries} == {None}
    proven = wish(model, forgeries[0], Envelope(("sales",), authenticated=True))
    assert proven == (None if "List" in headers else ("ham", "this user wants this sender"))


def test_a_host_that_differs_by_a_digit_or_a_dash_is_new_to_a_rescue():
    words = rescues.RescuedWords()
    for host in "power.example", "power1.example", "pow-er.example", "power.example":
        before = len(words.get(1))
        words.add(
            1, read_mail(invoice(1).replace(b"//power.example", b"//" + host.encode())).excerpt
        )
        assert (len(words.get(1)) > before) == (not before or host != "power.example")


def test_a_rescue_holds_among_other_recipients_and_junk_needs_them_all():
    model = rescuing()
    crowd = "sales", *map(str, range(10))
    wishes = [wish(model, invoice(8), Envelope(to)) for to in (("a", "sales"), ("a", "b"), crowd)]
    assert wishes == [("ham", "this user wants this sender"), None, None]
    model = knowing(False, CountingScorer)
    for user in "a", "b":
        report(model, user, True, [10, 11])
    wishes = [wish(model, bulletin(12), Envelope(to)) for to in (("a", "b"), ("a", "sales"))]
    assert wishes == [("spam", "this user junks this sender"), None]


def test_a_rescue_follows_its_user_through_an_alias_from_which_they_have_reported():
    model = rescuing()
    report(model, "sales", True, [10, 11])
    assert wish(model, invoice(8), "info") is None
    model.hear(TRAINING[0][0], Vote(TRAINING[0][1], user="sales", alias="info"), Heard())
    assert wish(model, invoice(8), "info") == ("ham", "this user wants this sender")
    assert wish(model, bulletin(12), "info") is None
    model.forget("sales")
    assert (wish(model, invoice(8), "info"), model.users.rescued.stored) == (None, {})


def test_preferences_as_format_2_stored_them_still_hold():
    model, form = knowing(False), relayed("a contact form", 1, "Hello")
    stored = {
        invoice(1): "8140f100c61c44ff",
        bulletin(1): "7c12afc712684302",
        form: "9a4f163bdaa5eb02",
    }
    model.users.preferences.put(user_key("sales"), bytes.fromhex("".join(stored.values())))
    model = SpamFilter.from_bytes(model.to_bytes())
    assert [wish(model, mail, "sales")[0] for mail in stored] == ["ham", "spam", "spam"]
    head = invoice(1).partition(b"\n\n")[0]
    assert {wish(model, b"%b\n\n%b" % (head, text.encode()), "sales") for text in PITCHES} == {None}
    model.learn(model.serve(form, "sales"), False)
    assert wish(model, relayed("a contact form", 2, "Hello"), "sales") is None


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([True, False, None])), max_size=12))
def test_words_are_kept_for_exactly_the_rescues_that_stand(labels):
    model = SpamFilter(scorer=CountingScorer)
    receipts = [model.serve(mail(n), "sales") for mail in (invoice, bulletin) for n in (1, 2)]
    for which, label in labels:
        model.learn(receipts[which], label)
    users, key = model.users, user_key("sales")
    assert {key ^ source for source in users.preferences.rescued(key)} == {*users.rescued.stored}
    assert all(len(users.rescued.get(one)) <= 2 * rescues.MAX_WORDS for one in users.rescued.stored)


def spoil(model, label, automatic=False, count=60):
    """Give training mail the wrong label, as `vandal`. Say how many of the labels were learned."""
    mails = [mail for mail, y in TRAINING if y != label][:count]
    # Each has a sender of its own, so that no reputation protects it.
    texts = [
        {"sender": f"a@{n}.example", "body": fields(m.excerpt)["body"]} for n, m in enumerate(mails)
    ]
    heard = [model.hear(text, Vote(label, automatic, "vandal"), Heard()) for text in texts]
    return sum(one.taught is not None for one in heard)


@pytest.mark.parametrize("automatic", [False, True])
@pytest.mark.parametrize("label", [True, False])
@pytest.mark.parametrize("other", ["labels", "gets mail"])
def test_a_user_who_keeps_contradicting_the_model_stops_teaching_it(label, automatic, other):
    model = knowing(False)
    receipt = model.serve(bulletin(7), "sales")
    model.learn(receipt, False) if other == "labels" else model.learn_unlabelled(receipt)
    assert spoil(model, label, automatic) in (range(1, 16) if label else [0])
    standing_out = [model.users.debts.stands_out(user_key(name)) for name in ("vandal", "sales")]
    assert standing_out == [True, False]


@pytest.mark.parametrize(
    ("rescues", "believed"),
    [  # the user, the score, and the mails before it
        ([("a", 0.98, 0), ("a", 0.98, 0)], [True, True]),
        ([("a", 0.995, 0), ("b", 0.995, 0)], [False, True]),
        ([("a", 0.995, 0), ("b", 0.995, 501)], [False, False]),
        ([("a", 0.995, 0), ("a", 0.98, 99), ("a", 0.995, 1)], [False, False, True]),
        ([("a", 1, 0), ("b", 1, 400), ("a", 1, 400), ("a", 1, 0)], [False, False, True, False]),
    ],
)
def test_a_rescue_of_sure_spam_is_believed_once_it_follows_others(rescues, believed):
    site, answers = debts.Debts(), []
    for user, score, mails in rescues:
        site.advance(mails, {1, 2})
        answers.append(site.believes_rescue(user_key(user), score))
    assert answers == believed


@pytest.mark.parametrize("asked", [{}, {"reviewed": True}, {"sampled": True}])
def test_a_first_rescue_of_sure_spam_teaches_only_if_its_user_was_asked(asked):
    model = knowing(False)
    report(model, "support", False, [7])
    receipt = model.serve({"sender": "new@x.example", "body": " ".join(PITCHES[:3])}, "sales")
    model.learn(receipt, False, **asked)
    assert receipt.heard.taught is (False if asked else None)
    assert model.serve(receipt.mail, "sales").served.verdict == "ham"


@pytest.mark.parametrize("label", [True, False])
def test_a_sites_only_user_is_always_believed(label):
    assert spoil(model := knowing(False), label) == 60
    assert not model.users.debts.stands_out(user_key("vandal"))


def test_a_user_in_debt_changes_only_their_own_mail_until_enough_mail_has_passed():
    model = rescuing()
    spoil(model, True)
    model.hear(invoice(8), Vote(False, user="vandal", alias="info"), Heard())
    recipients = ("vandal",), ("vandal", "a"), ("info",)
    wishes = [wish(model, invoice(9), Envelope(to)) for to in recipients]
    assert wishes == [("ham", "this user wants this sender"), None, None]
    held = model.hear(PITCHES[0], Vote(True, user="vandal"), Heard())
    assert (held.taught, model.hear(PITCHES[0], Vote(True, user="a"), held).taught) == (None, True)
    model.teach_unlabelled([read_mail(bulletin(1))] * 60 * debts.CONTRADICTION)
    assert model.hear(PITCHES[1], Vote(True, user="vandal"), Heard()).taught


def test_one_users_flag_and_move_are_one_word_against_a_known_sender():
    model, heard = knowing(False), Heard()
    for automatic, user, taught in (True, "a", None), (False, "a", None), (True, "b", True):
        heard = model.hear(bulletin(10), Vote(True, automatic, user), heard)
        assert heard.taught is taught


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
    wishes, junked = preferences.Preferences(), Source(1)
    for key in [1, 1, *range(2, 1000)]:
        wishes.learn(0, Source(key * 0x9E3779B97F4B % 2**56 if key > 1 else 1), True, None, True)
    assert wishes.count(0) == preferences.MAX_ROWS
    assert list(wishes.wishes(0, [junked])) == [(True, junked)]
    for invented in range(1, 500):
        wishes.learn(invented, junked, True, None, True)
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
    head = "".join(f"{h}: {given_name}\n" for h in ("From", "Reply-To", "List-Id", "Message-ID"))
    assert len(sources_of(read_mail(head).excerpt)) <= 3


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
    diligent = measured.site_counts(stream, measured.HONEST, measured.few_reports, reporter="u0")
    for site in user, diligent:
        assert site[True, "spam"] >= operator[True, "spam"] - 0.01 * site[True]
        assert site[False, "spam"] <= operator[False, "spam"] + 0.001 * site[False]


def test_on_real_mail_500_wrong_labels_from_one_user_cost_the_others_little(stream):
    clean = measured.spoiling_counts(stream, True, moved=0)
    junked, rescued = (measured.spoiling_counts(stream, label) for label in (True, False))
    assert (clean["named"], junked["named"], rescued["named"]) == (False, True, True)
    assert junked[False, "spam"] <= clean[False, "spam"] + 0.001 * clean[False]
    assert rescued[True, "spam"] >= clean[True, "spam"] - 0.001 * clean[True]
