"""Each form of a mail, its headers, its identity and its parts."""

import base64
import email
import email.policy
import random
from email.message import EmailMessage

import pytest

from streamlearn.mail import fields, read_mail, read_mails, sender
from streamlearn.mail.mime import transfer
from streamlearn.mail.reading import read_excerpt
from tests.support.disguises import as_mail
from tests.support.excerpts import sections
from tests.support.hostile import MIXED, forwarded, with_attachment

LETTER = (
    "From: Zoë <Zoe@Example.org>\nTo: a@example.net,\n b@example.net\nCc: c@example.net\n"
    f"Subject: Café {'at noon ' * 12}today\nMessage-ID: <1@example.org>\n"
    "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\nÀ bientôt\n"
)


@pytest.mark.parametrize("policy", [email.policy.default, email.policy.compat32])
def test_every_form_of_a_mail_reads_alike(policy):
    raw = LETTER.encode()
    mail = read_mail(raw)
    forms = [
        LETTER,
        email.message_from_bytes(raw, policy=policy),
        email.message_from_string(LETTER, policy=policy),
        {"raw": LETTER, "subject": "ignored"},
        {"raw_base64": base64.encodebytes(raw).decode()},
        mail,
    ]
    assert [read_mail(form) for form in forms] == [mail] * len(forms)
    assert read_mails([raw, raw]) == [mail, mail]


def test_a_composed_message_reads_as_its_bytes():
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.org>", "Привет " * 20
    message.set_content("plain")
    message.add_alternative("<p>rich</p>", subtype="html")
    assert read_mail(message) == read_mail(message.as_bytes())


def test_a_str_is_not_decoded_again_by_its_old_charset():
    mail = "Content-Type: text/plain; charset=koi8-r\n\nПривет"
    assert sections(mail).text == sections(mail.encode("koi8-r")).text == "Привет"


def test_fields_and_sender():
    mail = read_mail(LETTER)
    assert fields(mail.excerpt) == {
        "sender": "Zoë <Zoe@Example.org>",
        "recipients": "a@example.net, b@example.net, c@example.net",
        "subject": f"Café {'at noon ' * 12}today",
        "body": "À bientôt",
    }
    assert (sender(mail.excerpt), mail.message_id) == (b"zoe@example.org", "<1@example.org>")


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ('From: "bank@example.org" <thief@example.net>', b"thief@example.net"),
        ("From: a@example.org (Ann)", b"a@example.org"),
        ("From: nobody\nTo: b@example.org", b""),
        ("To: b@example.org", b""),
    ],
)
def test_sender_is_the_address_and_not_the_name(header, address):
    assert sender(read_mail(header + "\n\nx").excerpt) == address


@pytest.mark.parametrize(
    "text", ["Ok see you", "URGENT: call now", "From here it is 10:30\nthen home", "a: b\nc: d"]
)
def test_text_without_headers_is_a_body(text):
    assert sections(text)[:2] == ("", text)
    assert read_mail(text) == read_mail({"text": text})


def test_json_fields_read_as_the_mail_they_describe():
    raw = "From: a@example.org\nTo: b@example.org, c@example.org\nSubject: Hi\n\nThere"
    recipients = ["b@example.org", "c@example.org"]
    long = {"sender": "a@example.org", "recipients": recipients, "subject": "Hi", "body": "There"}
    short = {"from": "a@example.org", "to": ", ".join(recipients), "subject": "Hi", "text": "There"}
    assert read_mail(long) == read_mail(short | {"id": 7, "html": None}) == read_mail(raw)
    assert sections({"html": "<p>a&amp;b"}).text == "a&b"
    assert sections({"body": "x\ud800y"}).text == "x?y"


def test_a_field_cannot_forge_a_header_or_a_section():
    for mail in {"subject": "a\nfrom: b\0c"}, "Subject: =?utf-8?q?a=0Afrom:_b=00c?=\n\n":
        assert sections(mail).headers == "subject: a from: b c\n"


@pytest.mark.parametrize(
    "mapping",
    [
        {},
        {"unknown": "secret"},
        {"body": ["secret"]},
        {"to": ["secret", 1]},
        {"raw_base64": "secret!"},
    ],
)
def test_a_mapping_that_is_no_mail_is_refused_without_its_content(mapping):
    with pytest.raises(ValueError) as error:
        read_mail(mapping)
    assert "secret" not in str(error.value)


def test_the_fingerprint_covers_sender_subject_and_the_whole_body():
    raw = b"From: a@example.org\nSubject: s\n" + with_attachment(900_000)
    middle = len(raw) // 2
    others = [b"From: b" + raw[7:], raw.replace(b": s", b": t"), raw[:middle] + raw[middle + 4 :]]
    assert len({read_mail(mail).fingerprint for mail in [raw, *others]}) == 4
    assert read_mail(b"Received: by relay\n" + raw).fingerprint == read_mail(raw).fingerprint
    assert -(2**63) <= read_mail(raw).fingerprint < 2**63


def test_key_headers_survive_kilobytes_of_routing():
    routing = b"Received: from %b\nDKIM-Signature: %b\nARC-Seal: x\n" % (b"a" * 900, b"b" * 900)
    key = ["from: a@example.org", "subject: Hi", "to: b@example.org", "reply-to: c@example.org"]
    headers = sections(routing * 50 + "\n".join(key).encode() + b"\n\nx").headers
    assert set(key) < set(headers.split("\n"))


def test_key_headers_survive_when_every_header_is_long():
    names = ["To", "Cc", "Date", "Sender", "List-Id", "X-Mailer", "User-Agent", "Message-ID"]
    long = b"".join(b"%b: %b\n" % (name.encode(), b"\xe9" * 900) for name in names)
    headers = sections(long + b"Subject: Hi\nReply-To: c@example.org\n\nx").headers
    assert {"subject: Hi", "reply-to: c@example.org"} < set(headers.split("\n"))


def test_encoded_words_are_decoded_even_against_other_text():
    subject = "Subject: =?utf-8?q?Vi?= =?utf-8?b?YWdyYQ==?= and=?iso-8859-1?q?caf=E9?=\n\n"
    assert sections(subject).headers == "subject: Viagra andcafé\n"


def test_a_broken_line_among_headers_does_not_end_them():
    read = sections("From: a@example.org\nbroken line\nSubject: Hi\n\nThere")
    assert read[:2] == ("from: a@example.org\nsubject: Hi\n", "There")


def alternatives(plain, html):
    return (
        b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\n%b\n"
        b"--b\nContent-Type: text/html\n\n%b\n--b--\n" % (plain, html)
    )


def test_the_alternative_that_a_reader_sees_is_the_one_read():
    assert sections(alternatives(b"decoy", b"<p>offer</p>")).text == "offer"
    assert sections(alternatives(b"caption", b"<img src=x>&nbsp;")).text == "caption"


def test_forwarded_mail_is_opened():
    inner = as_mail("<p>inner words", "html", "base64", b"Subject: Inner\n")
    read = sections(MIXED + b"--b\n\nouter words\n--b\n" + forwarded(inner) + b"--b--")
    assert read.text == "outer words\nInner\ninner words"


def test_attachments_give_their_names_and_types():
    part = (
        b"--b\nContent-Type: application/zip\nContent-Disposition: attachment;\n filename*=%b\n\n"
    )
    facts = sections(MIXED + part % b"utf-8''My%20Bill%E2%80%AE.PDF.exe").facts
    assert facts == ["part:application/zip", "file:my_bill.pdf.exe", "extension:exe"]


@pytest.mark.parametrize("size", [50_000, 200_000, 3_000_000])
def test_text_after_a_large_attachment_is_read(size):
    read = sections(with_attachment(size))
    assert read.text == "words after the attachment"
    assert "file:big.pdf" in read.facts


@pytest.mark.parametrize("line_end", [b"\n", b""])
def test_a_large_text_in_base64_still_decodes(line_end):
    headers, _, body = as_mail(f"first{' ' * 700_001}last", encoding="base64").partition(b"\n\n")
    assert sections(headers + b"\n\n" + body.replace(b"\n", line_end)).text == "first last"


def test_links_give_their_hosts():
    page = (
        '<a href="https://bank.example@Evil.example/x">www.Shown.example.</a>'
        "<img src=http://&#105;mg.example:81/a><a href='https://evil.example/again'>"
    )
    links = [fact for fact in sections(as_mail(page, "html")).facts if fact.startswith("link:")]
    assert links == ["link:evil.example", "link:img.example:81", "link:www.shown.example"]


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("word", ["がんばって", "привет", "🎉🎈"])
def test_a_long_line_is_never_cut_inside_a_character(word, shift):
    body = "x" * shift + f" {word}" * 30_000 + " y" * shift
    assert word in read_mail({"body": body}).excerpt.decode()


def test_field_names_in_any_letter_case():
    lower = {"from": "desk@example.com", "subject": "Lunch", "body": "At noon?"}
    assert read_mail({name.title(): value for name, value in lower.items()}) == read_mail(lower)


def test_long_base64_decodes_alike_whether_or_not_it_is_tidy():
    chance = random.Random(0)
    for _ in range(300):
        text = bytearray(base64.encodebytes(chance.randbytes(chance.randint(3100, 3400))))
        for _ in range(chance.choice([0, 1, 2])):
            at = chance.choice([chance.randrange(len(text)), len(text) - chance.randrange(4)])
            text[at : at + chance.randrange(2)] = chance.choice(
                [b"", b"=", b"\n", b" ", b"==", b"!"]
            )
        assert transfer.decode(bytes(text), b"base64") == transfer.decode_base64(bytes(text))[0]


def test_the_excerpt_alone_is_that_of_the_whole_reading():
    head = b"From: =?utf-8?q?Zo=C3=AB?=\r\nSubject: [SPAM] s\r\nX-Own: 1\r\n"
    for ignored in frozenset(), frozenset({"x-own"}):
        for raw in head + b"\r\nHello", head + with_attachment(9000), b"":
            assert read_excerpt(raw, ignored) == read_mail(raw, ignored).excerpt
