"""Untidy MIME, beside Python's `email` package."""

import base64
import email
import email.policy
import quopri
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.mail import fields, read_mail
from streamlearn.mail.mime import transfer
from streamlearn.mail.mime.charsets import codec_of
from tests.support.corpora import labelled_mail
from tests.support.excerpts import sections

SAMPLES = {
    "utf-8": "Grüße Привет 来週",
    "ISO-8859-1": "Grüße",
    "windows-1251": "Отчёт",
    "koi8-r": "неделю",
    "cp932": "来週の会議",
    "iso-2022-jp": "会議の資料",
    "euc-kr": "안녕하세요",
    "gb18030": "今天开会",
    "big5": "今天開會",
    "utf-7": "Отчёт",
}
ENCODINGS = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


def untidy_entity(choose, boundaries, words):
    """A MIME entity with its headers in one of their many spellings. Its words go to `words`."""

    def header(name, value, **parameters):
        value = choose.choice([value, value.upper(), value + " ", f"(a) {value} (b; charset=c)"])
        for key, text in parameters.items():
            forms = [f'{key}="{text}"', f'{key.upper()}="{text}"']
            forms += [f'{key}*0="{text[:2]}"; {key}*1="{text[2:]}"']
            forms += [f"{key}={text}"] * bool(re.fullmatch(r"[\w-]+", text))
            value += choose.choice(["; ", ";", ";\n\t"]) + choose.choice(forms)
        return f"{choose.choice([name, name.lower()])}:{choose.choice([' ', '', '  '])}{value}\n"

    kind = choose.choice(["text"] * 2 + ["mixed", "digest", "message"] * (len(boundaries) < 2))
    if kind == "text":
        charset, encoding = choose.choice(list(SAMPLES)), choose.choice(list(ENCODINGS))
        text = f"word{len(words)} {SAMPLES[charset]}\n--{boundaries[-1] if boundaries else ''}x=y"
        words += text.split()
        head = header("Content-Type", "text/plain", charset=charset)
        head += header("Content-Transfer-Encoding", encoding)
        return head.encode() + b"\n" + ENCODINGS[encoding](text.encode(charset))
    if kind == "message":
        inner = untidy_entity(choose, [*boundaries, *boundaries[-1:]] or ["none"], words)
        return header("Content-Type", "message/rfc822").encode() + b"\n" + inner
    boundary = (boundaries or ["part"])[-1] + choose.choice(["_alt", "1", ";x", " y", "=(z)"])
    line = f"\n--{boundary}{choose.choice(['', ' ', chr(9)])}\n".encode()
    parts = [
        line + b"\n" * (kind == "digest") + untidy_entity(choose, [*boundaries, boundary], words)
        for _ in range(choose.randint(1, 3))
    ]
    end = choose.choice([f"\n--{boundary}--\n", f"\n--{boundary}--\nepilogue", ""])
    head = header("Content-Type", f"multipart/{kind}", boundary=boundary) + "\npreamble"
    return head.encode() + b"".join(parts) + end.encode()


def python_texts(message):
    """The subtype and text of each part that Python can decode, without unshown alternatives."""
    if message.is_multipart():
        parts = message.get_payload()
        if message.get_content_subtype() == "alternative":
            parts = [part for part in parts if part.get_content_type() != "text/plain"] or parts
        for part in parts:
            yield from python_texts(part)
    elif message.get_content_type() in ("text/plain", "text/html"):
        try:
            text = message.get_payload(decode=True).decode(message.get_content_charset("ascii"))
        except (LookupError, ValueError):
            return
        yield message.get_content_subtype(), text.replace("\r", "")


def test_generated_mime_gives_exactly_its_words_and_all_that_python_finds():
    agreed = 0
    for seed in range(400):
        words = []
        raw = untidy_entity(random.Random(seed), [], words)
        assert (sections(raw).text.split(), read_mail(raw).refused) == (words, None), seed
        message = email.message_from_bytes(raw, policy=email.policy.default)
        agreed += [word for _, text in python_texts(message) for word in text.split()] == words
    assert agreed > 100  # it is misled by the comments and blanks in the rest


@pytest.mark.parametrize(
    ("name", "most"),
    [("spamassassin", 1), ("modern-spam", 0), ("enron1", 0), ("enron2", 0), ("enron3", 0)],
)
def test_real_mail_gives_the_text_that_python_finds(corpus, name, most):
    differing, compared = [], 0
    for number, (raw, _) in enumerate(labelled_mail(corpus(name))):
        ours = _letters(read_mail(raw).excerpt.sections.text)
        for subtype, text in python_texts(email.message_from_bytes(raw)):
            expected = read_mail({"html" if subtype == "html" else "text": text}).excerpt
            compared += 1
            if _letters(expected.sections.text)[:300] not in ours:
                differing.append(number)
    assert compared > 900
    assert len(differing) <= most, differing  # Python leaves one untidy base64 text undecoded


def _letters(text):
    """Python reads Latin-1 where mail readers read Windows' larger set, so ASCII is compared."""
    return text.translate(None, bytes([*range(48), *b">", *range(128, 256)]))


@given(st.binary(max_size=200), st.integers(1, 90))
def test_base64_decodes_whatever_its_lines_and_padding(data, width):
    encoded = base64.b64encode(data)
    lines = b" \n".join(encoded[at : at + width] for at in range(0, len(encoded), width))
    pieces = base64.b64encode(data[:width]) + b"\n" + base64.b64encode(data[width:])
    for form in encoded.rstrip(b"="), lines, pieces:
        assert transfer.decode(form, b"base64") == data


@given(st.binary(max_size=300))
def test_quoted_printable_decodes_with_padded_soft_breaks(data):
    encoded = quopri.encodestring(data.replace(b"\r", b""), quotetabs=True)
    for form in encoded, encoded.replace(b"=\n", b"= \t\n"):
        assert transfer.decode(form, b"quoted-printable") == data.replace(b"\r", b"")


@given(st.text("aé中 _?=", min_size=1, max_size=30), st.integers(1, 9), st.sampled_from("BQ"))
def test_a_subject_may_be_split_into_words_at_any_byte(subject, size, encoding):
    data = subject.encode()
    encode = base64.b64encode if encoding == "B" else lambda piece: b"=" + piece.hex("=").encode()
    words = (encode(data[at : at + size]).decode() for at in range(0, len(data), size))
    header = "\n ".join(f"=?UTF-8?{encoding}?{word}?=" for word in words)
    assert fields(read_mail(f"Subject: {header}\n\n").excerpt)["subject"] == " ".join(
        subject.split()
    )


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("shift_jis", "cp932", "①髙橋"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("x-windows-949", "cp949", "똠"),
        ("gb2312", "gb18030", "朱镕基😀"),
        ("CP936", "gbk", "镕"),
        ("ms950", "cp950", "會議"),
        ("cp874", "cp874", "สวัสดี"),
        ("iso-2022-kr", "iso2022_kr", "안녕"),
        ("hz-gb-2312", "hz", "开会"),
        ("ibm850", "cp850", "Grüße"),
        ("iso-8859-1", "cp1252", "“5 €”"),
    ],
)
def test_a_charset_is_read_as_mail_programs_write_it(label, codec, text):
    raw = f"Content-Type: text/plain; charset={label}\n\n".encode() + text.encode(codec)
    assert sections(raw).text == text.replace("①", "1")


def test_a_page_that_can_be_read_as_ascii_is_not_in_utf_16():
    assert sections(b"Content-Type: text/html\n\n<meta charset=unicode>Hello").text == "Hello"


def test_no_transformation_passes_for_a_charset():
    names = [b"zlib", b"hex", b"rot13", b"idna", b"punycode", b"unicode_escape", b"mbcs", b"\0"]
    assert set(map(codec_of, names)) == {"cp1252"}


def test_uuencoded_text_is_decoded():
    raw = b"Content-Transfer-Encoding: x-uuencode\n\nbegin 644 a\n&5'5L:7!S\n`\nend\n"
    assert sections(raw).text == "Tulips"


def test_a_long_digest_and_a_long_patch_are_not_refused():
    messages = b"".join(b"--b\n\nSubject: s\n\nword%d\n" % n for n in range(60))
    raw = b"Content-Type: multipart/digest; boundary=b\n\n" + messages + b"--- a/file\n" * 900
    assert read_mail(raw).refused is None
    assert "word59" in sections(raw).text


@pytest.mark.parametrize(
    ("raw", "fingerprint"),
    [
        (b'From: "=?utf-8?q?Zo=C3=AB?="<z@example.org>\n\nx', -101731216481566797),
        (b"Subject: caf\xe9\n\nx", -8197600790299900431),
        (b"Subject: [SPAM] =?latin1?b?6Q==?= =?utf-8?q?a_b?= c\n\nx", -1547834930679451907),
    ],
)
def test_stored_fingerprints_stay_valid(raw, fingerprint):
    assert read_mail(raw).fingerprint == fingerprint
