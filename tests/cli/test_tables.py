"""Tables of comments and SMS as people keep them, and the advice when one cannot be read."""

import json
import shlex
from pathlib import Path

import pytest

from streamlearn import StreamlearnError
from streamlearn.mailboxes import labelled

HAM, SPAM = "See you at nine", "Win a prize now"
EXPECTED = [({"body": HAM}, False), ({"body": SPAM}, True), ({"body": HAM}, False)]


def table(header, ham, spam):
    return "".join(f"{line}\n" for line in (header, ham, spam, ham) if line) % (HAM, SPAM, HAM)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "table").write_text(content, encoding="utf-8")
        return [example[:2] for example in labelled(path, **options)]

    return read


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            table("Message;Group;GroupText", "%s;2;Normal", "%s;1;Spam"),
            "--label-column GroupText --text-column Message --spam-label spam",
        ),
        (
            table("Export, 2024\nid,from,isi,label", "a1,@one,%s,0", "a2,@two,%s,1"),
            "--label-column label --text-column isi",
        ),
        (
            table("words\tis_ham", "%s\t1", "%s\t0"),
            "--label-column is_ham --text-column words --spam-label 0",
        ),
        (table("", "7|%s|ok", "8|%s|junk"), "--label-column 3 --text-column 2 --spam-label junk"),
        (
            table("text,label", "%s,Not phishing", "%s,Phishing mail"),
            "--label-column label --text-column text --spam-label 'phishing mail'",
        ),
        (
            table("", *(f'{{"c": {{"words": "%s"}}, "m": {{"bad": {y}}}}}' for y in "01")),
            "--field label=m.bad --field body=c.words",
        ),
    ],
)
def test_the_error_shows_the_columns_and_a_command_that_works(command, content, options):
    Path("my table").write_text(content)
    refused = command("evaluate", "my table", "--text-column", "typo", "--json")
    assert refused.refused(" are '")
    advice = refused.err.partition("Most likely: ")[2].strip()
    assert advice == f"streamlearn evaluate 'my table' --json {options}"
    assert command("evaluate", "my table", "--json").refused(advice)
    figures = json.loads(command(*shlex.split(advice)[1:]).out)
    assert (figures["spam"], figures["ham"]) == (1, 2)


def test_no_command_is_advised_that_would_fail_and_none_repeats_a_password(command):
    Path("t.csv").write_text('a,b\nSee you,ok\nWin now,junk\n"unclosed,ok\n')
    assert "Most likely" not in command("evaluate", "t.csv").err
    Path("t.csv").write_text("text,label\nSee you,ham\nWin now,spam\nWin more,spma\n")
    assert "Most likely" not in command("evaluate", "t.csv").err
    Path("t.csv").write_text("a,b\nSee you,ok\nWin now,junk\n")
    said = command("train", "t.csv", "--sasl-password", "secret", "--sasl-password=secret").err
    assert "Most likely: streamlearn train t.csv --label-column b" in said
    assert "secret" not in said


def test_a_column_of_comments_is_found_unless_a_usual_one_is_there(read):
    assert read(table("comment_id,author,comment_text,label", "a,@a,%s,0", "b,@b,%s,1")) == EXPECTED
    assert read(table("comment,message,label", "a,%s,0", "b,%s,1")) == EXPECTED


def test_text_after_a_stray_delimiter_is_kept_or_warned_of(read, caplog):
    found = read("spam|Win\nspam|Sale|half price\n", label_column="1", text_column="2")
    assert [mail["body"] for mail, _ in found] == ["Win", "Sale|half price"]
    read("spam|Win|2024\nspam|Sale|half price|2024\n", label_column="1", text_column="2")
    assert "table:2: has more cells than other rows" in caplog.text


@pytest.mark.parametrize("number", ["1 200,5", "1\xa0200", "1\u202f200.5", "-12'000'000.25"])
def test_a_number_with_groups_of_thousands_is_refused(read, number):
    with pytest.raises(StreamlearnError, match=r"table:2: .* is ambiguous"):
        read(f"label;text;features.age\nspam;Win;{number}\n")


def test_fields_name_columns_and_nested_keys_alike(read, caplog):
    fields = ["id=n", "label=m.bad", "body=c.text", "sender=c.by", "features.age=c.days"]
    record = {"text": "other", "m": {"bad": True}, "c": {"text": "Win", "by": 12, "days": 3}}
    expected = [({"body": "Win", "sender": "12", "features.age": 3}, True)]
    assert read(json.dumps(record), fields=fields) == expected
    assert read("text,m.bad,c.text,c.by,c.days\nother,true,Win,12,3", fields=fields) == expected
    assert read(json.dumps(record), fields=fields, decoder=json.loads) == expected
    with pytest.raises(StreamlearnError, match=r"no 'c.typo' for the body; .*'c.text'"):
        read(json.dumps(record), fields=[*fields, "body=c.typo"])
    with pytest.raises(StreamlearnError, match="--field sender=typo names no column"):
        read("text,label\nWin,spam", fields=["sender=typo"])
    read(json.dumps(record), fields=[*fields, "sender=c.typo"])
    assert "no record has 'c.typo'" in caplog.text


def test_the_public_comments_and_sms_are_read_as_they_are(corpus):
    for name, counts in ("comments-id.csv", (37_216, 8549)), ("sms-th.csv", (683, 278)):
        labels = [example.label for example in labelled(corpus("messages") / name)]
        assert (len(labels), sum(labels)) == counts
