import base64
import hashlib
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.engine.receipts import label_entry
from streamlearn.engine.records import read_email, read_feedback
from streamlearn.journal.ids import clean_id, id_key, source_key
from streamlearn.mail import read_mail

RAW = b"Message-ID: <m1@example.com>\nFrom: desk@example.com\nSubject: Hello\n\nSome text\n"
WRAPPED = json.dumps({"id": "from-json", "raw": RAW.decode()}).encode()


def email(key, value, id_source="auto"):
    found = read_email(value, id_source)
    return found._replace(id=found.id_given(clean_id(key)))


def label_of(key, value):
    return label_entry(read_feedback(value).with_key(clean_id(key)))


def test_the_id_is_the_first_that_a_record_has():
    assert email(b"from-key", WRAPPED).id == "from-json"
    assert email(b"from-key", RAW).id == "from-key"
    assert id_key(email(None, RAW).id) == id_key("<m1@example.com>") == id_key("m1@example.com")
    assert email(None, b"no headers").id == "sha256:" + hashlib.sha256(b"no headers").hexdigest()


def test_a_setting_picks_one_source_and_the_hash_stands_in_for_a_missing_one():
    assert email(b"from-key", WRAPPED, "key").id == "from-key"
    assert "m1@example.com" in email(b"from-key", WRAPPED, "message-id").id
    assert email(b"from-key", WRAPPED, "hash").id.startswith("sha256:")
    assert email(b"from-key", RAW, "json").id.startswith("sha256:")


@pytest.mark.parametrize("name", ["x" * 257, "é" * 200, 12345, "\udc80", " padded "])
def test_a_label_reaches_its_mail_by_the_id_as_sent_and_as_the_verdict_gives_it(name):
    served_id = email(None, json.dumps({"id": name, "body": "text"}).encode()).id
    assert len(served_id.encode()) <= 256
    for spelling in (name, served_id):
        feedback = json.dumps({"id": spelling, "label": "spam"}).encode()
        assert label_of(None, feedback).key == id_key(served_id)


@given(st.binary(min_size=1, max_size=400))
def test_any_record_key_gives_an_id_that_names_itself(key):
    name = clean_id(key)
    assert name is None or clean_id(name) == name


@pytest.mark.parametrize(
    "value",
    [
        json.dumps({"raw": RAW.decode()}).encode(),
        json.dumps({"raw_base64": base64.b64encode(RAW).decode()}).encode(),
        b"\xef\xbb\xbf\n " + json.dumps({"raw": RAW.decode()}, indent=2).encode(),
    ],
)
def test_wrapping_a_mail_in_json_changes_nothing(value):
    assert email(None, value).mail == read_mail(RAW)
    assert email(None, value).problem is None


@pytest.mark.parametrize(
    "value",
    [None, b"", b'{"secret', b'{"body": {"secret": 1}}', b'{"a":' * 100_000],
    ids=range(5),
)
def test_a_bad_email_record_is_still_a_mail_and_its_problem_quotes_nothing(value):
    found = email(b"key", value)
    assert found.id == "key"
    assert found.mail == read_mail(value or b"")
    assert found.problem
    assert "secret" not in found.problem


def test_json_is_refused_for_its_many_values_and_not_for_its_size():
    assert (
        "JSON of more than" in email(None, b'{"body": "", "x": [%b0]}' % (b"[]," * 10**6)).problem
    )
    assert email(None, json.dumps({"body": '[{"a",\\' * 10**6}).encode()).problem is None


@pytest.mark.parametrize(
    ("spellings", "meaning"),
    [
        (["spam", "SPAM", "True", "1", True, 1, 1.0], True),
        (["ham", "Ham", "FALSE", "0", False, 0], False),
        (["retract", "Retract"], None),
    ],
)
def test_labels_in_every_spelling(spellings, meaning):
    for word in spellings:
        forms = [(None, json.dumps({"id": "m", "label": word}))]
        if not isinstance(word, float):
            forms += [(b"m", f"{word}\r\n"), (b"m", json.dumps(word))]
        for key, value in forms:
            label = label_of(key, value.encode())
            assert (label.key, label.value, label.automatic) == (id_key("m"), meaning, False)


@given(
    st.dictionaries(
        st.sampled_from(["raw", "raw_base64", "RAW"]), st.sampled_from(["", 5, [1], "A"])
    )
)
def test_no_mix_of_raw_fields_raises_anything_but_a_stated_fault(fields):
    assert email(None, json.dumps(fields).encode()).id
    with suppress(ValueError):
        read_feedback(json.dumps({"label": "spam", "mail": fields}).encode())


def test_a_delivery_outranks_an_id():
    feedback = b'{"id": "m", "delivery": "emails/3/17", "label": "ham", "source": "auto"}'
    label = label_of(None, feedback)
    assert (label.key, label.number, label.automatic) == (source_key("emails/3"), 17, True)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (b"m", None, "label"),
        (b"m", b"secret", "label"),
        (b"m", b'{"label": null}', "label"),
        (b"m", b'{"label": 2}', "label"),
        (b"m", b'{"label": 0.5}', "label"),
        (b"m", b'{"label": "spam", "source": "secret"}', "source"),
        (b"m", b'{"label": "spam", "delivery": "secret"}', "delivery"),
        (b"m", b'{"secret', "JSON"),
        (None, b"spam", "names no mail"),
    ],
)
def test_bad_feedback_names_its_fault_and_quotes_nothing(key, value, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        label_of(key, value)
    assert "secret" not in str(raised.value)


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("body"), inner),
    max_leaves=3,
)
_names = st.sampled_from(
    ["id", "label", "source", "delivery", "mail", "raw", "raw_base64", "to", "subject", "html"]
)


@given(st.binary() | st.dictionaries(_names, _json).map(lambda d: json.dumps(d).encode()))
def test_no_record_raises_anything_but_a_stated_fault(value):
    assert email(None, value).id.encode()
    try:
        assert label_of(b"key", value).value in (True, False, None)
    except ValueError as error:
        assert str(error).encode()
