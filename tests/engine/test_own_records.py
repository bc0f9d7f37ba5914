"""Records in their users' own shape, and those in which no message is found."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import SpamFilter, StreamlearnError, TryAgain
from streamlearn.engine.records import raw_email, read_email, read_feedback
from streamlearn.engine.verdicts import dead_letter_json
from streamlearn.kafka.requirements import LEAST_OUTPUT_RECORD_BYTES
from streamlearn.mail import read_mail
from streamlearn.mail.mapping import RecordFormat, import_decoder

UNKNOWN = {"comment": "WIN a secret prize", "from": "u1"}
FRAMED = b"\0\0\0\0\x01\x0csecret"


def encoded(record):
    return json.dumps(record).encode() if isinstance(record, dict) else record


def email(record, *fields, decoder=None):
    return read_email(encoded(record), records=RecordFormat(fields, decoder))


def feedback(record, *fields):
    return read_feedback(encoded(record), RecordFormat(fields))


@pytest.mark.parametrize(
    ("record", "fields", "keys"),
    [
        (UNKNOWN, [], ("comment", "from")),
        ({"Comment": "secret"}, [], ("Comment",)),
        (FRAMED, [], ()),
        (UNKNOWN, ["sender=comment"], ("comment", "from")),
        ({"age": 3, "words": "secret"}, ["body=typo", "features.age=age"], ("age", "words")),
        ({"c": {"t": "secret"}}, ["body=c"], ("c",)),
    ],
)
def test_what_is_not_understood_shows_its_keys_and_no_values(record, fields, keys):
    found = email(record, *fields)
    assert found.not_understood == keys
    assert "secret" not in repr(found)


@pytest.mark.parametrize(
    "record",
    [
        *(b"", b"{}", b"{broken", bytes(100), "Subject: Hi".encode("utf-16-be"), b"\0\0\0"),
        *({"from": "u1", "id": 3}, {"body": "", "x": 1}, {"Subject": "Hi", "x": 1}),
        *({"features": {"age": 3}, "x": 1}, {"features.age": 3, "x": 1}),
    ],
)
def test_an_empty_or_broken_mail_is_understood(record):
    assert email(record).not_understood is None


def test_a_mail_servers_mail_is_always_understood():
    assert [raw_email(encoded(raw)).not_understood for raw in (UNKNOWN, FRAMED)] == [None, None]


@given(
    st.dictionaries(st.text(st.characters(), max_size=99).map("x{}".format), st.none(), min_size=1)
)
def test_a_dead_letter_fits_the_smallest_topic(record):
    found = email(record | {'"' * 99 + str(n): 0 for n in range(50)})
    letter = dead_letter_json("t" * 249, 0, 0, found.problem, found.not_understood)
    assert len(letter) < LEAST_OUTPUT_RECORD_BYTES - 1000


def test_in_python_it_is_an_error_that_lists_the_keys():
    model = SpamFilter()
    for call in model.serve, model.predict_one, lambda x: model.learn_one(x, True):
        with pytest.raises(ValueError, match=r"no body.*its keys are 'comment', 'from'"):
            call(UNKNOWN)


def test_it_is_unsure_whatever_the_model_says_and_never_teaches_or_counts(site):
    one = site(silence=60, audit=1.0)
    lessons = [{"mail": {"body": f"Hi {n}" * (n % 2)}, "label": 1 - n % 2} for n in range(40)]
    one.feedback([(None, encoded(lesson)) for lesson in lessons])
    before = one.report()
    one.emails([(b"k", encoded(UNKNOWN)), (b"avro", FRAMED)])
    [verdict] = one.engine.score([email(UNKNOWN)])
    assert (verdict.served.verdict, verdict.served.reason) == ("unsure", "record not understood")
    one.feedback([(b"k", b"spam"), (None, encoded({"delivery": verdict.delivery, "label": 0}))])
    for one.now in range(30, 300, 30):
        one.append([])
    after = one.report()
    assert (after.not_understood, after.verdicts["unsure"], after.labels_waiting) == (3, 3, 2)
    for name in "model_digest", "mistakes", "labelled":
        assert getattr(after, name) == getattr(before, name)
    assert (after.regrets.total, one.engine.ledger.regret.drawn) == (before.regrets.total, 0)


def test_a_mapped_record_is_the_same_mail_as_a_plain_one():
    record = {"n": 7, "user": 12, "text": {"parts": ["Hi"]}, "a.b": "Ann", "meta": {"age": 3}}
    fields = ["id=n", "from=user", "text=text.parts.0", "features.Age=meta.age"]
    found = email(record, *fields)
    assert found.mail == read_mail({"sender": "12", "body": "Hi", "features": {"Age": 3}})
    assert (found.id, found.user, found.problem) == ("7", None, None)
    assert email(record, *fields, "user=a.b").user == "ann"
    assert email(record, *fields, "features=meta").mail != found.mail
    assert email({"c": None}, "body=c").problem is None
    assert email({"text": "Hi"}, "body=c.text").mail == read_mail({"body": "Hi"})


def test_feedback_is_mapped_and_may_have_paths_of_its_own():
    report = {"id": 1, "on": {"id": 7}, "by": "Ann", "is": True, "source": "web", "owner": {}}
    found = feedback(report, "id=n", "feedback.id=on.id", "feedback.user=by", "label=is")
    assert (found.id, found.user, found.value, found.automatic) == ("7", "ann", True, False)
    usual = feedback({"id": "7", "label": "ham", "user": "bo", "source": "auto"}, "user=user.name")
    assert (usual.id, usual.user, usual.value, usual.automatic) == ("7", "bo", False, True)
    whole = feedback({"c": "Hi", "is": "spam"}, "body=c", "label=is")
    assert whole.mail == read_mail({"body": "Hi"})
    with pytest.raises(ValueError, match="no label; its keys are 'c'"):
        feedback({"c": "Hi"}, "label=is")


def test_a_decoder_may_decline_fail_or_ask_for_another_try():
    def later(value):
        raise TryAgain

    assert email(b"Subject: Hi", decoder=lambda value: None).mail == read_mail(b"Subject: Hi")
    assert email(FRAMED, decoder=lambda value: {"raw": value[6:]}).mail == read_mail(b"secret")
    assert email(b"secret", decoder=float).problem == "the decoder raised ValueError"
    assert email(b"secret", decoder=list).problem == "the decoder gave a list, not a dict"
    with pytest.raises(TryAgain):
        email(FRAMED, decoder=later)


def test_a_wrong_option_names_its_fault():
    for field, cause in ("body", "NAME=PATH"), ("author=a", "only features.NAME, id, body"):
        with pytest.raises(StreamlearnError, match=cause):
            RecordFormat([field])
    for path, cause in ("json:absent", "AttributeError"), ("json", "no function"):
        with pytest.raises(StreamlearnError, match=cause):
            import_decoder(path)


_keys = st.sampled_from(["a", "0", "id", "body", "label", "user", "features", "raw", "mail"])
_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_keys, inner, max_size=3),
    max_leaves=6,
)
_names = st.sampled_from(["id", "body", "to", "user", "label", "raw", "features", "features.a"])
_fields = st.builds("{}={}".format, _names, st.lists(_keys, min_size=1, max_size=2).map(".".join))


@given(st.dictionaries(_keys, _json), st.lists(_fields, max_size=4))
def test_no_record_under_any_mapping_raises_anything_but_a_stated_fault(record, fields):
    assert email(record, *fields).id
    try:
        assert feedback(record, *fields).value in (True, False, None)
    except ValueError as error:
        assert str(error)
