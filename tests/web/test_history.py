"""The index gives what a plain reading of the mail would, whatever has happened to the store."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest

from streamlearn.admin.history import MailHistory, Query, search_once
from streamlearn.engine.records import Feedback, read_email
from streamlearn.journal.entries import Forget

USERS = "ann@example.org", "bob@example.org", "straße@example.org"
WORDS = "Invoice", "Prize", "Größe", "100%"


def serve(one, **mail):
    [verdict] = one.engine.score([read_email(json.dumps(mail).encode())])
    return verdict.delivery


@pytest.fixture
def watched(site):
    one = site(label_window=600)
    with closing(MailHistory(one.engine.reading)) as history:
        one.engine.label_watchers.append(history.note_labels)
        yield one, history


def found(history, **query):
    while history.step():
        pass
    pages, (mails, end) = [], history.search(Query(**query), 7)
    while end:
        pages += mails
        mails, end = history.search(Query(**query), 7, end)
    return [mail.delivery for mail in pages + mails]


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_recount(watched, seed):
    (one, history), chance, mails = watched, random.Random(seed), {}
    for turn in range(60):
        one.now += 20
        for number in range(chance.randrange(20)):
            user, word = chance.choice(USERS), chance.choice(WORDS)
            delivery = serve(one, subject=f"{word} {turn} {number}", user=user)
            mails[delivery] = {"user": user, "word": word, "time": one.now, "label": None}
        one.append([])
        one.engine.sync()
        mails = {name: mail for name, mail in mails.items() if mail["time"] >= one.now - 600}
        for name in chance.sample(sorted(mails), min(len(mails), 3)):
            mails[name]["label"] = label = chance.choice([True, False, None])
            one.engine.label([Feedback(label, delivery=name, user=mails[name]["user"])])
        if chance.random() < 0.05:
            one.append([Forget(user := chance.choice(USERS))])
            mails = {name: mail for name, mail in mails.items() if mail["user"] != user}
        if turn > 10 * seed and chance.random() < 0.5:  # it may begin late, and lag
            history.step()

    def expected(keep):
        return [name for name, mail in reversed(mails.items()) if keep(mail)]

    assert found(history) == expected(lambda mail: True) != []
    for word in WORDS:
        assert found(history, words=word.upper()) == expected(lambda m, w=word: m["word"] == w)
    for word, label in {"spam": True, "ham": False, "none": None}.items():
        wanted = expected(lambda m, v=label: m["label"] is v and m["user"] == USERS[0])
        assert found(history, label=word, recipient="Ann+tag@example.org") == wanted
    assert found(history, since=900, until=1000) == expected(lambda m: 900 <= m["time"] <= 1000)
    assert sum(p.ham + p.unsure + p.spam for p in history.periods(300)) == len(mails)
    labels = Counter(mail["user"] for mail in mails.values() if mail["label"] is not None)
    assert {user.name: user.labels for user in history.labellers(9)} == labels
    with one.engine.reading() as fold:
        once = search_once(fold, Query(subject="prize"), 30)
    assert [mail.delivery for mail in once] == expected(lambda m: m["word"] == "Prize")[:30]


def test_forget_leaves_no_byte_of_a_user_in_the_index(watched):
    one, history = watched
    for number in range(300):
        serve(one, sender="lawyer@example.com", subject=f"Divorce {number}", user="ann")
        kept = serve(one, subject=f"Lunch {number}", user="bob")
    one.engine.label([Feedback(True, delivery=kept, user="annabel")])
    assert len(found(history, words="divorce")) == 300
    traces = b"divorce", b"lawyer", b"annabel"
    assert all(trace in history._db.serialize() for trace in traces)

    one.append([Forget("ann"), Forget("annabel")])
    assert history.search(Query("divorce"), 10)[0] == []  # even before the index has followed
    assert len(found(history)) == 300
    assert not any(trace in history._db.serialize() for trace in traces)


def test_a_mail_is_found_by_each_of_its_ids(watched):
    one, history = watched
    email = read_email(b"Message-ID: <m@example.com>\nSubject: A\n\nText")
    [verdict] = one.engine.score([email._replace(id="own", queue_id="4XyZ")])
    serve(one, subject="Another")
    one.engine.sync()
    for name in "own", "<m@example.com>", "4XyZ", f"id={verdict.delivery};":
        assert found(history, words=name) == [verdict.delivery]
        with one.engine.reading() as fold:
            assert [mail.delivery for mail in search_once(fold, Query(name), 9)] == [
                verdict.delivery
            ]


def test_a_label_that_came_with_its_mail_counts_once_when_that_is_served(watched):
    one, history = watched
    email = read_email(b"Subject: A\n\nText")
    one.engine.label([Feedback(True, mail=email.mail, user="ann")])
    assert (found(history), history.periods(60)) == ([], [])
    assert history.labellers(9) == [("ann", 1, 1, 0, 0)]
    [verdict] = one.engine.score([email])
    one.engine.sync()
    history.step()
    assert found(history, label="spam") == [verdict.delivery]
    assert history.labellers(9, ["gone"]) == [("gone", 0, 0, 0, 0), ("ann", 1, 1, 0, 0)]
