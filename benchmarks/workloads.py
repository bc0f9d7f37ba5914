"""The mail that speed is measured on, as lists of (raw bytes, is spam)."""

import email
import email.policy
import random
import re
from itertools import cycle, islice

from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.sources import labelled
from tests.support.corpora import labelled_mail, unpacked
from tests.support.daemons import on_the_wire


def sms():
    """Each message as the body of a mail, which is the only input that all the filters take."""
    head = b"Content-Type: text/plain; charset=utf-8\n\n"
    rows = labelled(unpacked("sms") / "SMSSpamCollection")
    return [(head + row.mail["body"].encode(), row.label) for row in rows]


# A PDF file of one page with a link. Its picture stands for all that is compressed in a real one.
_PDF = b"""%%PDF-1.4
1 0 obj << /Type /Catalog /Pages 2 0 R >> endobj
2 0 obj << /Type /Pages /Kids [3 0 R] /Count 1 >> endobj
3 0 obj << /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Annots [5 0 R] >> endobj
4 0 obj << /Subtype /Image /Length %d >> stream
%b
endstream endobj
5 0 obj << /Subtype /Link /Rect [0 0 99 99] /A << /S /URI /URI (https://example.org/) >> >> endobj
trailer << /Root 1 0 R >>
%%%%EOF
"""


def with_attachment(raw, content):
    message = email.message_from_bytes(raw, policy=email.policy.SMTP)
    pdf = _PDF % (len(content), content)
    message.add_attachment(pdf, "application", "pdf", filename="document.pdf")
    return message.as_bytes()


def attachments():
    """100 generated mails, each with a PDF file of 0.1 to 2 MB."""
    chance, mails = random.Random(0), []
    for example in islice(generated_mail(), 100):
        content = chance.randbytes(chance.randint(100_000, 2_000_000))
        mails.append((with_attachment(example.mail, content), example.label))
    return mails


LINE_ENDS = {"CRLF": b"\r\n", "LF": b"\n"}
WORKLOADS = {
    "sms": sms,
    "enron1": lambda: labelled_mail(unpacked("enron1")),
    "spamassassin": lambda: labelled_mail(unpacked("spamassassin")),
    "modern-spam": lambda: labelled_mail(unpacked("modern-spam")),
    "attachments": attachments,
}


def mail_of(workload, line_ends="CRLF"):
    """A workload as it comes off the wire, or with the line ends that most mailboxes have."""
    mails = ((on_the_wire(raw), label) for raw, label in WORKLOADS[workload]())
    return [(raw.replace(b"\r\n", LINE_ENDS[line_ends]), label) for raw, label in mails]


def write_mbox(path, raws, count):
    """`count` mails, going round `raws` as often as it takes."""
    with path.open("wb") as mbox:
        for raw in islice(cycle(raws), count):
            quoted = re.sub(rb"\n(>*From )", rb"\n>\1", raw)
            mbox.write(b"From sender@example.com Thu Jan  1 00:00:00 2026\n" + quoted + b"\n\n")
    return path
