"""Broken and hostile mail is read all the same."""

import base64
import os
import subprocess
import sys
from pathlib import Path

import pytest

from streamlearn import SpamFilter
from streamlearn.mail import read_mail
from tests.formats import guard
from tests.support.corpora import CACHE
from tests.support.excerpts import sections
from tests.support.hostile import HTML, MIXED, PAST_LIMITS, WITHIN_LIMITS, forwarded, nested

ROOT = Path(__file__).parents[2]
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
FUZZ = "from tests.support.fuzz import fuzz; print(fuzz({}))"

# name: (mail, its text, why it is refused)
BROKEN = {
    "empty": (b"", "", None),
    "empty Message-ID": (b"Message-ID: <>\n\nword", "word", None),
    "open quote": (b'To: "\n\nword', "word", None),
    "parameter with no value": (b"Content-Type: text/plain; name*\n\nword", "word", None),
    "misspelt charset": ("Content-Type: text/plain; charset=uft-8\n\né".encode(), "é", None),
    "empty charset": (b"Content-Type: text/plain; charset=\n\ncaf\xe9", "café", None),
    "iso-8859-8-i": (b"Content-Type: text/plain; charset=iso-8859-8-i\n\n\xf9", "ש", None),
    "codec that is no charset": (b"Content-Type: text/plain; charset=idna\n\na", "a", None),
    "UTF-8 with no charset": ("Subject: s\n\nПривет".encode(), "Привет", None),
    "no blank line": (b"Subject: s\nsome words\nmore", "some words\nmore", None),
    "first line indented": (b" Subject: s\n\nword", "Subject: s\nword", None),
    "base64 without padding": (BASE64 + b"d29yZA", "word", None),
    "plain text called base64": (BASE64 + b"Buy now, please!", "Buy now, please!", "malformed"),
    "boundary that never occurs": (MIXED + b"<b>word</b>", "word", "malformed"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_mail_gives_its_words_and_can_be_learned(name):
    raw, text, refused = BROKEN[name]
    mail = read_mail(raw)
    assert (sections(raw).text, mail.refused, mail.message_id) == (text, refused, None)
    assert (f"refused:{refused}" in sections(raw).facts) == bool(refused)
    model = SpamFilter()
    before = model.serve(raw).served.score
    model.learn_one(raw, True)
    assert model.serve(raw).served.score > before


def test_one_broken_part_does_not_hide_the_next():
    raw = (
        MIXED + b"--b\n" + BASE64 + b"a!\n--b\n" + BASE64 + base64.encodebytes(b"offer") + b"--b--"
    )
    assert sections(raw).text.endswith("offer")


@pytest.mark.parametrize("name", WITHIN_LIMITS)
def test_costly_mail_within_the_limits_is_parsed(name):
    raw = WITHIN_LIMITS[name]()
    sections(raw)
    assert read_mail(raw).refused in (None, "costly-styles")


BOMB = nested(2000)
HIDDEN_FORWARD = forwarded(BOMB)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (nested(33), "too-many-parts"),
        (MIXED + b"--b\n\nx\n" * 501, "too-many-parts"),
        (MIXED + b"--b\n\n" + b"--\n" * 20_000, "too-many-parts"),
        (MIXED + (b"--b\nContent-Type: a/b" + b";" * 8000 + b"\n\n") * 20, "costly-headers"),
        (MIXED + b"--b\nContent-Type: a/b; name=" + b" =?" * 2000, "costly-headers"),
        (HTML + b"<style>" + b"* * x *{top:0}" * 999 + b"</style>" + b"<i>" * 999, "costly-styles"),
        (HIDDEN_FORWARD, "too-many-parts"),
        (HIDDEN_FORWARD.replace(b"message/rfc822", b"\n MESSAGE/RFC822"), "too-many-parts"),
        (
            HIDDEN_FORWARD.replace(b"message/rfc822", b"=?utf-8?q?message/rfc=3822?="),
            "too-many-parts",
        ),
        (
            b"Content-Type: multipart/mixed; boundary*=''b%0A%0Ac\n\n--b\n\nc\n" + HIDDEN_FORWARD,
            "malformed",
        ),
        (forwarded(forwarded(forwarded(forwarded(b"\nx")))), "too-many-forwards"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mail_past_a_limit_says_which(raw, reason):
    assert read_mail(raw).refused == reason


def test_a_page_too_costly_to_style_still_gives_its_text():
    page = b"<style>" + b"* * x *{top:0}" * 999 + b"</style>" + b"<i>" * 999 + b"<p>offer"
    assert sections(HTML + page).text == "offer"


def test_long_parts_leave_room_for_a_later_one():
    raw = MIXED + (b"--b\n" + HTML + b"<br>" * 100_000 + b"\n") * 9
    offer = " ".join(f"word{number}" for number in range(200))
    assert sections(raw + b"--b\n\n" + offer.encode()).text.endswith(offer)


def test_a_message_in_a_digest_is_held_to_the_limits():
    raw = MIXED.replace(b"mixed", b"digest") + b"--b\n" + BASE64 + base64.encodebytes(BOMB)
    assert read_mail(raw).refused == "too-many-parts"


def test_text_that_only_resembles_costly_headers_is_not_refused():
    raw = MIXED + b"--b\n\n" + b"Content-Type: multipart/mixed =? a: b\n" * 3000
    assert read_mail(raw).refused is None


def run(code, **environment):
    """In a process of its own: the failure sought is a crash."""
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return done.stdout.decode().split()


def test_mail_past_the_limits_gets_a_verdict_and_the_process_lives():
    verdicts = run(
        "from streamlearn import SpamFilter\n"
        "from tests.support.hostile import PAST_LIMITS\n"
        "for build in PAST_LIMITS.values(): print(SpamFilter().serve(build()).served.verdict)"
    )
    assert verdicts == ["unsure"] * len(PAST_LIMITS)


@pytest.mark.slow
def test_the_scanners_stay_in_bounds():
    code = "import numba; assert numba.config.BOUNDSCHECK; " + FUZZ.format(10_000)
    assert run(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(CACHE / "checked")) == ["10000"]


def test_no_kernel_uses_memory_that_it_has_freed_or_not_written():
    """This allocator fills such memory with a pattern, and checks the edges of each block."""
    code = FUZZ.format(2000) + "; import tests.formats.guard as g; print(*g.checksums().values())"
    assert run(code, PYTHONMALLOC="debug") == ["2000", *guard.checksums().values()]
