"""HTML as its reader sees it, disguises, padding and other scripts."""

import base64
import html
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.mail.excerpt_writing import TEXT_BUDGET
from tests.support.disguises import CHAT_STYLES, DISGUISES, as_mail, disguised
from tests.support.excerpts import sections

OFFER = "Cheap watches, order today at https://shop.example\nYour cheque awaits"
LONG = " ".join(f"word{number}" for number in range(5000))


def page(source):
    return sections(as_mail(source, "html"))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<p>one</p><p>two<br/>three", "one\ntwo\nthree"),
        ("one\n<b>two</b> th<made-up>ree", "one two three"),
        ("<title>no</title><STYLE>a>b{}</Style><script>'<p>'</script>yes", "yes"),
        ("<!doctype html><?xml ?>a<!-- <p> -->b<!-->c</ x>d", "abcd"),
        ("<a title='a > b' href=x>text</a>", "text"),
        ("1 < 2 <3 & 4 <", "1 < 2 <3 & 4 <"),
        (
            "&lt;&#65&#x42;&eacute;&nbsp;&nope; &#0; &#99999999999;",
            "<ABé &nope; &#0; &#99999999999;",
        ),
        ("a<div hidden><div>no</div>no</div>b", "ab"),
        ("a<span style='color:red; FONT-SIZE: 0px !important'>no</span>b", "ab"),
        ("<div style='font-size:0'>no<p style='font-size:9px'>yes</p></div>", "yes"),
        ("<div style='opacity:0.9'>yes</div>", "yes"),
        ("<img hidden>yes", "yes"),
        ("<p hidden>one<p>two", "two"),
        ("word " * 30 + "<table><td><div hidden>no</td>yes", "word " * 29 + "word\nyes"),
        ("word " * 30 + "<div hidden>filler that is never closed", "word " * 29 + "word"),
    ],
)
def test_html_gives_the_text_that_is_shown(source, text):
    assert page(source).text == text


def test_markup_gives_its_distinct_words():
    markup = page(
        '<FONT Color="RED"><font color="red"><a href="https://a.example/long/path">'
    ).markup
    assert markup == ["font", "color", "color=red", "a", "href"]


@given(st.text("ab<>&;#'\" é中", max_size=60))
def test_escaped_text_reads_as_that_text(text):
    assert page(html.escape(text)).text == " ".join(text.split())


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126) | st.sampled_from("\n\t")))
def test_ascii_keeps_its_words_and_lines(text):
    lines = (" ".join(line.split()) for line in text.split("\n"))
    assert sections({"body": text}).text == "\n".join(filter(None, lines))


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_is_undone(name):
    read = sections(disguised(name, OFFER))
    assert read.text.removeprefix("regards regards ") == OFFER
    assert "link:shop.example" in read.facts


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("invisible characters", "invisible"),
        ("look-alike letters", "look-alike"),
        ("full-width letters", "styled"),
        ("entities", "entity"),
        ("empty tags", "split"),
        ("comments", "split"),
        ("hidden prefix", "hidden"),
    ],
)
def test_a_disguise_is_itself_a_fact(name, fact):
    assert f"disguise:{fact}" in sections(disguised(name, OFFER)).facts


@pytest.mark.parametrize("name", ["base64", "quoted-printable"])
def test_the_transfer_encoding_leaves_no_trace(name):
    assert sections(disguised(name, OFFER + " é")) == sections(as_mail(OFFER + " é"))


def test_disguises_in_the_subject_and_sender_are_undone():
    read = sections("From: Pаy\u200bPаl <a@example.org>\nSubject: =?utf-8?b?77y2772J?=agra\n\n")
    assert read.headers.startswith("from: PayPal <a@example.org>\nsubject: Vi")


def test_look_alikes_go_to_the_script_of_their_word():
    assert sections("Cкидкa на тoвap").text == "Скидка на товар"
    assert sections("Frеe сору").text == "Free copy"
    assert sections("Сκидκα на тοвар").text == "Скидка на товар"


@pytest.mark.parametrize("style", CHAT_STYLES)
@pytest.mark.parametrize("indent", [0, 19, 27])
def test_the_styles_of_chat_spam_are_undone(style, indent):
    pitch = "claim a free prize, call 2468"
    read = sections("x" * indent + "\n" + CHAT_STYLES[style](pitch))
    assert read.text.lower().removeprefix("x" * indent).strip() == pitch


@pytest.mark.parametrize(
    "text",
    [
        "Он сказал: а вот и сор, купи iPhone у нас",
        "Το και είναι ο κόσμος",
        "Tiếng Việt, café, İstanbul",
        "ΔT of 5μm, Aβ and Δx",
        "مرحبا بالعالم",
        "Thanks😀see you at 5 👍 ok",
        "件名【重要】Meeting「A」and「B」",
        "Row: 1 2 3 4 5 6 7 8 9 10, in the u s a or so",
        "今天开会 abc。こんにちは 안녕하세요 👍",
    ],
)
def test_honest_text_is_left_alone(text):
    assert sections(text)[1:] == (text, [], [])


@pytest.mark.parametrize("words", [1, 50, 5000])
@pytest.mark.parametrize("word", ["café", "Việt", "ещёй", "κόσμος", "안녕하세요", "がんばって"])
def test_decomposed_letters_read_as_composed_ones(word, words):
    text = "\n".join(f"{word}{number}" for number in range(words))
    composed, decomposed = (
        sections({"subject": form(word), "body": form(text)})
        for form in (str, lambda text: unicodedata.normalize("NFD", text))
    )
    assert decomposed == composed
    assert word in decomposed.text


def test_a_mark_that_no_letter_takes_is_a_disguise():
    assert sections("fr\u0336e\u0336e cafe\u0301")[1:] == ("free café", [], ["disguise:invisible"])


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("今天开会", "gb2312"),
        ("今天開會", "big5"),
        ("こんにちは", "iso-2022-jp"),
        ("こんにちは", "shift_jis"),
        ("안녕하세요", "euc-kr"),
        ("Привет", "windows-1251"),
        ("مرحبا", "windows-1256"),
        ("Hello", "utf-16"),
    ],
)
def test_charsets_are_decoded(text, charset):
    head = b"Content-Type: text/plain; charset=%b\nContent-Transfer-Encoding: base64\n\n"
    raw = head % charset.encode() + base64.encodebytes(text.encode(charset))
    assert sections(raw).text == text


def test_html_may_name_its_own_charset():
    raw = b"Content-Type: text/html\n\n<meta charset=koi8-r>" + "Привет".encode("koi8-r")
    assert sections(raw).text == "Привет"


@pytest.mark.parametrize(
    ("before", "after"),
    [(LONG, ""), ("", LONG), (LONG, " \n" * 9000), ("la " * 9000, " la" * 9000), ("=" * 9000,) * 2],
    ids=["words before", "words after", "words and blanks", "repeated word", "repeated sign"],
)
def test_padding_does_not_push_the_text_out(before, after):
    text = sections(f"{before}\n{OFFER}\n{after}").text
    assert OFFER in text
    assert len(text.encode()) <= TEXT_BUDGET
