"""The scanners that work on whole blocks agree with plain Python, wherever a block's edge falls."""

import email
import email.policy
import quopri
import random
import re

import pytest

from streamlearn.mail import read_mail
from streamlearn.mail.messages import message_bytes
from streamlearn.mail.mime.headers import split_headers
from streamlearn.mail.mime.storage import PIECE, as_sent
from streamlearn.mail.mime.transfer import decode_quoted_printable
from streamlearn.mail.text.cleaning import visible_text


def mixtures(*pieces, count=1500):
    chance = random.Random(0)
    for _ in range(count):
        filler = (b"x" * chance.randrange(70) for _ in range(3))
        yield b"".join(chance.choices([*pieces, *filler], k=chance.randrange(25)))


@pytest.mark.parametrize("before", [0, PIECE - 100, 8 * PIECE])
def test_returns_and_quoting_are_removed(before):
    for text in mixtures(b"\r", b"\r\n", b"\n>", b">", b"From ", b"F\rrom ", b"\r" * 70):
        raw = b"y" * before + b"\n" + text
        assert as_sent(raw) == re.sub(rb"\n>+(?=From )", b"\n", raw.replace(b"\r", b""))


def test_each_run_of_blanks_in_a_text_becomes_one():
    for text in mixtures(b" ", b"\t", b"\n", b" " * 40, "é".encode()):
        expected = re.sub(rb"\s+", lambda run: b"\n" if b"\n" in run[0] else b" ", text.strip())
        assert visible_text(text, 9999)[0] == expected


def test_each_run_of_blanks_in_a_header_becomes_one_and_a_long_value_is_cut():
    for value in mixtures(b" ", b"\t", b"\n ", b"\0", b" " * 40, b"\xe9"):
        expected = b" ".join(value.replace(b"\0", b" ").split())[:240].rstrip()
        assert split_headers(b"To:%b\n\nText" % value)[0][4] == b"to: %b\n" % expected


def test_quoted_printable_is_decoded():
    for text in mixtures(b"=3D", b"=\n", b"=C3=A9", b"\n"):
        assert decode_quoted_printable(text) == quopri.decodestring(text)


@pytest.mark.parametrize("policy", [email.policy.default, email.policy.compat32])
def test_a_parsed_message_is_written_as_the_standard_library_would(policy, corpus):
    unchanged = email.policy.EmailPolicy(utf8=True, refold_source="none", max_line_length=None)
    for path in sorted(corpus("modern-spam").glob("*/*"))[::25]:
        message = email.message_from_bytes(path.read_bytes(), policy=policy)
        assert message_bytes(message) == message.as_bytes(policy=unchanged)
        assert read_mail(message).excerpt
