"""What a gateway adds to a mail is not read."""

from email import message_from_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn import SpamFilter, StreamlearnError
from streamlearn.mail import read_mail
from streamlearn.mail.gateways.banners import without_banners
from streamlearn.mail.keywords import holds_keyword, keywords
from streamlearn.mail.mime import body
from tests.support.gateways import BANNER, UNKNOWN_BANNER, with_banner

TEXT = "Hello,\n\nThe tulips are out. Please open the gate."
BANNERS = [
    BANNER,
    BANNER.replace("links or ", "links or\n"),
    "[EXTERNAL EMAIL] DO NOT CLICK links unless you know the sender.",
    "*** External Sender ***\n________________",
    "This Message Is From an External Sender\nThis message came from outside your organization.",
    "You don’t often get email from a@example.net. Learn why this is important",
    "WARNING: This e-mail was sent from outside Acme Widgets Ltd. Be careful with links, and "
    "report anything suspicious to help@acme.example. Never give out your password.",
    "ACHTUNG: Diese E-Mail stammt von außerhalb. Öffnen Sie keine Anhänge.",
    "ATTENTION : Ce courriel provient de l’extérieur. Ne cliquez pas sur les liens.",
    "PRECAUCIÓN: Este correo proviene de fuera de la organización. No abra archivos adjuntos.",
]


def text_of(content, kind="plain"):
    return read_mail(f"Content-Type: text/{kind}; charset=utf-8\n\n{content}").excerpt.sections.text


@pytest.mark.parametrize("banner", BANNERS)
def test_a_banner_above_or_below_the_text_is_not_read(banner):
    for marked in f"{banner}\n\n{TEXT}", f"{TEXT}\n\n{banner}\n", f"\n{banner}\n{TEXT}\n{banner}":
        assert text_of(marked) == text_of(TEXT)
    page = f"<table><tr><td>{banner}</td></tr></table>&nbsp;<p>{TEXT}"
    assert text_of(page, "html") == text_of(f"<p>{TEXT}", "html")


@pytest.mark.parametrize("start", ["", "<html><head><title>Hi</title></head><BODY lang=en>"])
def test_the_markup_of_a_banner_s_box_is_not_read(start):
    mail = f"Subject: Hi\nContent-Type: text/html\n\n{start}<p>{TEXT}".encode()
    assert read_mail(with_banner(mail)).excerpt == read_mail(mail).excerpt
    linked = with_banner(mail, f'<a href="https://claim.example/">{BANNER}</a>')
    assert b"link:claim.example" in read_mail(linked).excerpt


@pytest.mark.parametrize("disposition", ["inline", "attachment"])
def test_a_mail_of_many_pages_is_not_searched_for_a_box_in_each(monkeypatch, disposition):
    pages = []
    monkeypatch.setattr(body, "without_banner_box", lambda page: pages.append(page) or b"")
    part = f"--b\nContent-Type: text/html\nContent-Disposition: {disposition}\n\n<p>Hi\n"
    read_mail(f"Content-Type: multipart/mixed; boundary=b\n\n{part * 20}--b--")
    assert len(pages) <= 1


@pytest.mark.parametrize(
    "text",
    [
        "The message from the external auditor is attached.",
        "Caution: it is icy outside, so walk slowly to the car park.",
        f"Look what our gateway writes:\n{BANNER}\nIs that not silly?",
        "CAUTION: external email. Unless you click https://claim.example/win it is not safe.",
        "CAUTION: this email is from outside so buy cheap watches, pills and designer bags today.",
    ],
)
def test_honest_text_and_a_pitch_dressed_as_a_banner_are_kept(text):
    assert text_of(text).endswith(text.split(". ")[-1].encode())


@given(st.lists(st.sampled_from([*BANNER.encode().split(), b"\n", b"\xff", b"x" * 400, b"pitch"])))
def test_only_a_few_other_words_can_be_lost_and_only_at_the_ends(words):
    text = b" ".join(words)
    kept = without_banners(text)
    assert kept in text
    assert kept.count(b"pitch") >= text.count(b"pitch") - 12


@given(st.text("abAB-", max_size=80), st.integers(0, 9), st.text("ab", min_size=4, max_size=6))
def test_the_keyword_search_agrees_with_python_s(text, start, word):
    found = holds_keyword(text.encode(), start, 70, keywords("zzzzzzzz", word))
    assert found == (word in text[start:70].lower())


@pytest.mark.parametrize(
    "tagged",
    [
        "[EXTERNAL] Re: Hi",
        "[Ext]: Re: Hi",
        "EXTERNAL: Re: [EXTERNAL] Hi",
        "*EXTERN* Re: Hi",
        "[CAUTION: External Email] Re: Hi",
        "***SPAM*** [Suspicious Message] Re: Hi",
        "<<BULK>> SPAM: Re: Hi",
    ],
)
def test_a_gateway_s_subject_tag_changes_nothing(tagged):
    assert read_mail(f"Subject: {tagged}\n\nx") == read_mail("Subject: Re: Hi\n\nx")


@pytest.mark.parametrize("subject", ["External disks", "[extensions] Hi", "Re: [team] [EXT]"])
def test_other_subjects_are_kept(subject):
    assert read_mail(f"Subject: {subject}\n\n").excerpt.header(b"subject") == subject.encode()


def test_known_verdict_headers_change_nothing():
    added = "X-Mox-Reason: junk-content\nX-SASI-Hits: URI_LISTED 8.0\nX-VR-Score: 300\n"
    assert read_mail(f"{added}Subject: Hi\n\nx") == read_mail("Subject: Hi\n\nx")


PLAIN = b"".join(b"Received: by relay%d.example.org %b\n" % (n, b"x" * 150) for n in range(9))
PLAIN += b"From: a@example.org\nSubject: Hi\n\nX-Verdict: in the body\nThe tulips are out."
HEADERS = b"X-Verdict: junk\n\tfolded\nx-gate-hits: %b\nX-VERDICT: again\n" % (b"rule " * 40)


@pytest.fixture(scope="module")
def model():
    ignoring = SpamFilter(
        ignored_headers=["X-Verdict", "X-Gate-*"], ignored_texts=[UNKNOWN_BANNER, "[ULKOINEN]"]
    )
    ignoring.learn_one(HEADERS + b"Subject: [ULKOINEN] Win\n\n" + UNKNOWN_BANNER.encode(), True)
    ignoring.learn_one(PLAIN, False)
    return SpamFilter.from_bytes(ignoring.to_bytes())


def test_what_is_ignored_is_not_learned(model):
    clean = SpamFilter()
    clean.learn_one(b"Subject: Win\n\n", True)
    clean.learn_one(PLAIN, False)
    assert model.digest() == clean.digest()
    assert model.clone().ignored_headers == {"x-gate-*", "x-verdict"}


def test_what_is_ignored_does_not_move_a_score_in_any_form_of_mail(model):
    marked = HEADERS + with_banner(PLAIN, UNKNOWN_BANNER.replace(". ", ".\n"), "[ULKOINEN]")
    forms = marked, marked.decode(), {"raw": marked}, message_from_bytes(marked)
    assert set(model.serve_many(forms)) == {model.serve(PLAIN).served}
    assert model.explain(marked) == model.explain(PLAIN)


def test_an_excerpt_that_was_read_elsewhere_is_cleaned_too(model):
    plain = b"Subject: Win\n\nx"
    marked, similar = (read_mail(start + plain).excerpt for start in (HEADERS, b"X-Verdicts: a\n"))
    assert model.serve(marked).served == model.serve(plain).served != model.serve(similar).served


@pytest.mark.parametrize("name", ["", "*", "X-A, X-B", "Subject", "Content-*", "X-*-Score"])
def test_a_name_that_cannot_be_ignored_is_refused(name):
    with pytest.raises(StreamlearnError, match=r"header's name|cannot be ignored"):
        SpamFilter(ignored_headers=[name])
