"""How a mail was stored never changes what is read of it."""

import re

import pytest

from streamlearn.mail import read_mail
from tests.support.excerpts import sections

ADDED = b"""\
Status: RO
X-Status: A
X-Keywords: $Junk
X-UID: 7
Content-Length: 120
X-Mozilla-Status: 0001
X-Mozilla-Keys:
X-Apple-MailScanner-Information: x
X-Gmail-Labels: Spam,Unread
X-GM-THRID: 1
X-Spam-Flag: YES
x-spam-status: Yes, score=9.1
\ttests=BAYES_99
X-Spamd-Result: default: True
X-Rspamd-Action: reject
X-DSPAM-Result: Spam
X-Bogosity: Spam, tests=bogofilter
X-CRM114-Status: SPAM
X-MS-Exchange-Organization-SCL: 9
X-Microsoft-Antispam: BCL:8;
X-Forefront-Antispam-Report: SFV:SPM
"""


def without_mbox_line(raw):
    return raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw


STORAGE = {
    "CRLF": lambda raw: raw.replace(b"\n", b"\r\n"),
    "CR": lambda raw: raw.replace(b"\r", b"").replace(b"\n", b"\r"),
    "mbox line": lambda raw: b"From spammer@example.org Mon Jan  4 10:00:00 2021\n" + raw,
    "byte-order mark": lambda raw: b"\xef\xbb\xbf" + raw,
    "blank lines at the end": lambda raw: raw + b"\n\n",
    "mboxo quoting": lambda raw: raw.replace(b"\nFrom ", b"\n>From "),
    "mboxrd quoting": lambda raw: re.sub(rb"\n(>*From )", rb"\n>\1", raw),
    "status and verdicts above": lambda raw: ADDED + raw,
    "status and verdicts below": lambda raw: raw.replace(b"\n\n", b"\n" + ADDED + b"\n", 1),
    "final delivery": lambda raw: b"Return-Path: <a@example.org>\nDelivered-To: me\n" + raw,
    "subject tag": lambda raw: raw.replace(b"\nSubject:", b"\nSubject: ***SPAM*** ", 1),
}
LETTER = b"From: a@example.org\nSubject: Hi\n\nOne\nFrom now on\n>From then on\n"


@pytest.mark.parametrize("way", STORAGE)
def test_a_stored_letter_reads_as_it_did_on_the_wire(way):
    stored = STORAGE[way](LETTER)
    assert stored != LETTER
    assert read_mail(stored) == read_mail(LETTER)


@pytest.mark.parametrize("way", STORAGE)
def test_real_mail_reads_as_it_did_on_the_wire(way, real_mail):
    for raw in map(without_mbox_line, real_mail):
        assert read_mail(STORAGE[way](raw)) == read_mail(raw)


@pytest.mark.parametrize(
    "tag", ["*****SPAM*****", "[SPAM]", "[spam 7.2]", "{Spam?}", "[Possible Spam]", "[SPAM] [SPAM]"]
)
def test_a_verdict_in_the_subject_is_dropped(tag):
    assert sections(f"Subject: {tag} Hello\n\n").headers == "subject: Hello\n"


@pytest.mark.parametrize("subject", ["[spam-list] Hello", "Spam is rising", "[Spamassassin] Hi"])
def test_a_subject_about_spam_is_kept(subject):
    assert sections(f"Subject: {subject}\n\n").headers == f"subject: {subject}\n"


def test_an_earlier_hop_s_delivery_header_stays():
    assert "delivered-to: list" in sections("Received: x\nDelivered-To: list\n\n").headers
