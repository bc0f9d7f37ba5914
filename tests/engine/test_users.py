"""Users in the engine: votes, preferences through restores and swaps, and `forget`."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
import zstandard

from streamlearn import SpamFilter
from streamlearn.admin.backup import export_from_folder, import_model
from streamlearn.admin.history import MailHistory
from streamlearn.admin.inspection import cases_named, current_fold
from streamlearn.admin.review import drawn_mail
from streamlearn.admin.rollback import RollbackRequest, rebuilt
from streamlearn.engine.records import Feedback, mail_feedback, raw_email, read_feedback
from streamlearn.journal.entries import Forget
from streamlearn.journal.settings import DAY
from streamlearn.usernames import user_key
from tests.engine.test_labels import outcomes, stop_for, wait
from tests.support.scorers import CountingScorer
from tests.support.users import TRAINING, bulletin, invoice

SALES, SUPPORT = "sales@example.com", "support@example.com"
KNOWN = [(mail, y) for mail, y in TRAINING[:40]] + [
    (raw_email(bulletin(n)).mail, False) for n in range(6)
]


@pytest.fixture
def trained(site):
    def start(scorer=CountingScorer, **settings):
        one = site(scorer, **settings)
        one.engine.label([Feedback(y, mail=mail) for mail, y in KNOWN])
        one.now += 10
        return one

    return start


def serve(one, number, user):
    [verdict] = one.engine.score([raw_email(bulletin(number), user)])
    one.engine.sync()
    return verdict


def vote(one, verdict, label, user=None, automatic=False):
    [outcome] = one.engine.label([Feedback(label, None, verdict.delivery, None, automatic, user)])
    return outcome


def junk(one, user, numbers=(10, 11)):
    for number in numbers:
        vote(one, serve(one, number, user), True, user)


def junks(one, user):
    [served] = one.engine.score_only([raw_email(bulletin(99), user)]).served
    return served.reason == "this user junks this sender"


def roll_back(one, *request):
    with rebuilt(one.journal, RollbackRequest(*request), one.running.models) as rebuild:
        rebuild.publish()
    one.engine.sync()


def lose_the_disk(one):
    one.running.crash()
    for file in one.running.path.glob("state.sqlite*"):
        file.unlink()
    one.running.start()


def test_a_mail_is_charged_once_on_its_effective_label(site):
    one = site(CountingScorer)
    verdict = serve(one, 1, None)
    for label, user, automatic, outcome, effective in (
        (False, None, True, "joined", "ham"),
        (True, "a", False, "joined", "spam"),
        (True, "A", False, "duplicate", "spam"),
        (False, "b", False, "joined", "ham"),
        (True, "c", False, "joined", "spam"),
        (False, None, False, "duplicate", "ham"),
        (None, None, False, "retracted", "spam"),
        (False, None, True, "overruled", "spam"),
        (False, "c", False, "corrected", "ham"),
    ):
        assert vote(one, verdict, label, user, automatic) == outcome
        assert one.report().labelled == {"spam": 0, "ham": 0, effective: 1}
        assert one.engine.filter.learned == 1


@pytest.mark.parametrize("user", [{"id": 17}, ["sales"], True])
def test_a_label_whose_user_is_no_name_is_refused_and_not_taken_for_the_operators(user):
    with pytest.raises(ValueError, match="the user is neither"):
        read_feedback(json.dumps({"id": "a", "label": "spam", "user": user}).encode())


def test_the_engine_and_the_library_reach_the_same_model(trained):
    one, model = trained(), SpamFilter(scorer=CountingScorer)
    for mail, y in KNOWN:
        model.teach(mail, y)
    for number, user in (10, SALES), (11, SALES), (12, SUPPORT):
        mail = {"raw": bulletin(number).decode(), "user": user, "id": number}
        one.emails([(None, json.dumps(mail).encode())])
        one.feedback([(None, json.dumps({"id": number, "label": "spam", "user": user}).encode())])
        model.learn(model.serve(mail), True)
    assert one.report().model_digest == model.digest()
    assert (junks(one, SALES), junks(one, SUPPORT), model.learned) == (True, False, len(KNOWN) + 1)


def test_a_label_that_is_withheld_is_counted_and_its_mail_is_not_silent(trained):
    one = trained(silence=60)
    one.engine.checkpoint()
    junk(one, SALES)
    wait(one, 600)
    assert (one.report().labelled["spam"], one.report().silent_lessons) == (2, 0)
    assert not one.engine._follower.fold.model.unsaved  # the checkpoint writes just their rows


def test_a_second_vote_on_the_same_mail_teaches_it(trained):
    one = trained()
    verdict = serve(one, 10, None)
    for user, learned in (SALES, 0), (SUPPORT, 1):
        vote(one, verdict, True, user)
        assert one.engine.filter.learned == len(KNOWN) + learned


@pytest.mark.parametrize(("served_for", "taught"), [("info@example.com", True), ("spamd", False)])
def test_who_gets_an_alias_mail_teaches_that_alias(trained, served_for, taught):
    one = trained()
    vote(one, serve(one, 8, served_for), True, SALES)
    vote(one, serve(one, 9, served_for), True, SALES)
    assert not junks(one, served_for)
    for number in 10, 11:
        stamp = f"X-Streamlearn: id={serve(one, number, served_for).delivery}; verdict=ham\n"
        one.engine.label([mail_feedback(True, stamp.encode() + bulletin(number), SALES)])
    assert junks(one, served_for) == taught


def test_preferences_survive_a_restart_a_restore_and_an_import_that_has_none(trained):
    one = trained()
    junk(one, SALES)
    one.engine.snapshot()
    junk(one, SUPPORT, [12, 13])
    before = one.report(), one.engine.filter.to_bytes()
    one.running.crash()
    assert (one.running.start().report(), one.engine.filter.to_bytes()) == before
    lose_the_disk(one)
    assert (one.report(), one.engine.filter.to_bytes()) == before
    import_model(one.journal, SpamFilter(scorer=CountingScorer))
    one.engine.snapshot()
    lose_the_disk(one)
    assert (one.engine.filter.learned, junks(one, SALES)) == (0, True)


def test_an_export_from_the_folder_has_the_preferences(site):
    one = site()
    junk(one, SALES)
    one.engine.checkpoint()
    assert export_from_folder(one.running.path).model.to_bytes() == one.engine.filter.to_bytes()


def test_rolling_back_one_user_gives_the_service_that_never_had_their_labels(trained):
    live, clean = trained(silence=120), trained(silence=120)
    for one in live, clean:
        verdicts = [serve(one, number, None) for number in range(10, 16)]
        for verdict in verdicts[:4] if one is live else ():
            vote(one, verdict, True, "vandal")
        vote(one, verdicts[0], True, SALES)
        vote(one, verdicts[1], False, SUPPORT)
        one.verdicts = verdicts
    with rebuilt(
        live.journal, RollbackRequest(5, True, None, (), ("vandal",)), live.running.models
    ) as r:
        swap = list(r._fold.as_swap("rollback"))
    for one in live, clean:  # all this comes while the model is on its way
        vote(one, one.verdicts[2], True, SALES)
        wait(one, 180)
        vote(one, one.verdicts[3], False, SUPPORT)
        vote(one, one.verdicts[2], None, SALES)
    assert live.report().model_digest != clean.report().model_digest
    live.append(swap)
    for one in live, clean:
        vote(one, one.verdicts[0], False, SUPPORT)
        vote(one, one.verdicts[1], True, "vandal")
    assert live.report().model_digest == clean.report().model_digest
    assert live.engine.filter.users.dump().keys() == clean.engine.filter.users.dump().keys()


@pytest.fixture
def spoiled(site):
    """One user has called 40 good mails spam. Another has called one of them ham."""
    one = site()
    one.engine.label([Feedback(y, mail=mail) for mail, y in TRAINING])
    one.now += 10
    texts = [mail.excerpt.sections.text for mail, y in TRAINING if not y][:40]
    mails = [raw_email(b"From: a@%d.example\n\n%b" % pair).mail for pair in enumerate(texts)]
    one.engine.label([Feedback(False, mail=mails[0], user=SUPPORT)])
    one.clean = one.report().model_digest
    one.engine.label([Feedback(True, mail=mail, user=SALES) for mail in mails])
    return one


def test_a_user_who_stands_out_is_named_also_after_a_restore(spoiled):
    spoiled.engine.snapshot()
    lose_the_disk(spoiled)
    assert spoiled.report().standing_out == [SALES]
    history = MailHistory(spoiled.engine.reading)
    while history.step():
        pass
    assert history.labellers(9, [SALES]) == [(SALES, 40, 40, 1, 1), (SUPPORT, 1, 0, 1, 1)]
    history.close()
    assert SALES.encode() not in b"".join(map(bytes, spoiled.engine.filter.users.dump().values()))


def test_rolling_that_user_back_ends_it(spoiled):
    roll_back(spoiled, 5, True, None, (), (SALES,))
    assert (spoiled.report().standing_out, spoiled.report().model_digest) == ([], spoiled.clean)


def test_forgetting_that_user_erases_their_name(spoiled):
    spoiled.append([Forget(SALES)])
    assert spoiled.engine.ledger.standing_out == []
    roll_back(spoiled, 5, True)
    assert spoiled.report().standing_out == []


@pytest.mark.parametrize("cleaned", [True, False])
def test_only_the_sites_own_authentication_lets_a_rescue_vouch_for_any_text(site, cleaned):
    one = site(authserv_id="mx.example.com")
    signed = b"Authentication-Results: mx.example.com; dkim=pass header.d=power.example\n"
    junked = [(raw_email(signed + invoice(n)).mail, True) for n in range(6)]
    one.engine.label([Feedback(y, mail=mail) for mail, y in TRAINING + junked])
    one.engine.label([mail_feedback(False, signed + invoice(6), SALES)])
    pitch = next(mail for mail, y in TRAINING if y).excerpt.sections.text
    envelope = {"cleaned": cleaned, "recipients": (SUPPORT, SALES)}
    emails = [raw_email(signed + invoice(7) + more)._replace(**envelope) for more in (b"", pitch)]
    wanted = [
        s.reason == "this user wants this sender" for s in one.engine.score_only(emails).served
    ]
    assert wanted == [True, cleaned]


@pytest.fixture
def forgotten(trained):
    """Two users with preferences and mail in one block. The first is then forgotten."""
    one = trained(audit=1.0)
    pairs = (20, SALES), (20, SUPPORT), (21, SALES), (22, None)
    one.verdicts = one.engine.score([raw_email(bulletin(n), user) for n, user in pairs])
    junk(one, SALES)
    junk(one, SUPPORT, [12, 13])
    vote(one, one.verdicts[3], True, SALES)
    one.engine.label([mail_feedback(True, bulletin(30), SALES), Feedback(True, "?", user=SALES)])
    one.engine.snapshot()
    one.export = SpamFilter.from_bytes(one.engine.filter.to_bytes(), scorer=CountingScorer)
    one.swap = list(one.engine._follower.fold.as_swap("rollback"))
    one.before = one.report()
    one.now += 10
    one.append([Forget(SALES)])
    return one


def assert_gone(one):
    fold = one.engine._follower.fold
    assert (junks(one, SALES), junks(one, SUPPORT)) == (False, True)
    assert one.report().stored_emails == one.before.stored_emails - 5
    texts = b"".join(mail.excerpt for mail in fold.join.mails.mentioning("Block"))
    assert [n for n in (10, 11, 12, 20, 21, 22, 30) if b"Issue %d." % n in texts] == [12, 20, 22]
    one.engine.checkpoint()
    for file in one.running.path.glob("state.sqlite*"):
        assert SALES.encode() not in file.read_bytes()


@pytest.mark.parametrize(
    "then",
    [
        lambda one: None,
        lose_the_disk,
        lambda one: (one.engine.snapshot(), lose_the_disk(one)),
        lambda one: roll_back(one, 15),
        lambda one: roll_back(one, 0, True),
        lambda one: one.append(one.swap),
        lambda one: (import_model(one.journal, one.export), one.engine.sync()),
    ],
    ids=["now", "old snapshot", "new snapshot", "rollback", "relearn", "earlier swap", "import"],
)
def test_nothing_brings_a_forgotten_user_back(forgotten, then):
    then(forgotten)
    assert_gone(forgotten)


@pytest.mark.parametrize("served_copy_stays", [True, False])
def test_copies_that_came_with_nobodys_label_are_erased_too(site, served_copy_stays):
    one = site(CountingScorer, label_window=600)
    one.engine.label([mail_feedback(False, bulletin(1))])  # before its mail was served
    for number, user in (1, SALES), (2, SALES), (3, SALES), (4, SUPPORT):
        serve(one, number, user)
    wait(one, 300)
    copies = {n: mail_feedback(True, bulletin(n)) for n in (2, 3, 4, 5, 6)}
    copies[3], copies[5] = copies[3]._replace(automatic=True), copies[5]._replace(owner=SALES)
    one.engine.label(list(copies.values()))
    wait(one, 0 if served_copy_stays else 360)
    count, before = one.engine._follower.fold.join.mails.count_for(user_key(SALES)), one.report()
    one.append([Forget(SALES)])
    assert before.stored_emails - one.report().stored_emails == count == 3 + 4 * served_copy_stays

    wait(one, 360 if served_copy_stays else 0)
    one.engine.snapshot()
    for _ in "as it is", "restored":
        one.engine.checkpoint()
        text = text_on_disk(one.running.path.glob("state.sqlite*"))
        assert [n for n in range(1, 7) if b"Issue %d." % n in text] == [4, 6]
        lose_the_disk(one)


def text_on_disk(files):
    """All that unpacks from these files, also from pages that are no longer in use."""
    texts = []
    for data in map(Path.read_bytes, files):
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
            with suppress(zstandard.ZstdError):
                unpacker = zstandard.ZstdDecompressor().decompressobj()
                texts.append(unpacker.decompress(data[frame.start() :]))
    return b"".join(texts)


def test_forgetting_changes_no_count_and_leaves_others_mail_usable(forgotten):
    one, (erased, copy, _, shared) = forgotten, forgotten.verdicts
    assert (one.report().mistakes, one.report().labelled) == (
        one.before.mistakes,
        one.before.labelled,
    )
    assert (one.report().labels_waiting, outcomes(one)["unmatched"]) == (0, 1)
    assert (vote(one, erased, True), vote(one, copy, True)) == ("waiting", "joined")
    with current_fold(one.journal, one.running.models) as fold:
        assert cases_named(fold, erased.delivery) == []
        assert [n.user for n in cases_named(fold, shared.delivery)[0].labels] == [
            "A forgotten user"
        ]
        assert {mail.summary.user for mail in drawn_mail(fold)} == {SUPPORT, None}
        audit = one.report().regrets.audit.mails
        assert (audit["waiting"], audit["expired"]) == (len(list(drawn_mail(fold))), 4)


def test_a_user_who_comes_back_starts_afresh_and_keeps_what_is_new(forgotten):
    junk(one := forgotten, SALES, [40, 41])
    one.engine.snapshot()
    before = one.report()
    lose_the_disk(one)
    assert one.report() == before
    roll_back(one, 15, True)
    assert junks(one, SALES)
    assert one.engine._follower.fold.join.mails.count_for(user_key(SALES)) == 2
    stop_for(one, 7 * DAY)
    assert (one.report().stored_emails, one.report().store_bytes) == (0, 0)
