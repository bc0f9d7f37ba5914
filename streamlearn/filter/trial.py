"""A trial mail that needs every kernel of the filter, to compile them ahead of time."""

from streamlearn.filter.spam_filter import SpamFilter
from streamlearn.mail.hashing import hash_features

_MAIL = b"""Subject: =?utf-8?q?Tr=C3=ADal?=
Content-Type: multipart/mixed; boundary=b

>From a mailbox
--b
Content-Type: text/html

<p>&#x202E;lairt<p>www.google.com %b
--b
Content-Transfer-Encoding: base64

VHJpYWw=
"""


def compile_kernels() -> None:
    """Compile or load every kernel of reading, scoring and learning, so that no mail waits."""
    words = b" ".join(b"word%d" % number for number in range(3000))
    model = SpamFilter()
    model.learn(receipt := model.serve(_MAIL % words), True)
    model.serve(receipt.mail)  # the aggregator weighs only votes for spam
    hash_features(receipt.mail.excerpt)  # for added models
