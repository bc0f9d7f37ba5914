"""Compiles every kernel ahead of the mail, in two processes at once."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from streamlearn.filter.spam_filter import SpamFilter
from streamlearn.jit import kernel
from streamlearn.jit_cache import awaits_compiling
from streamlearn.mail import read_mail
from streamlearn.mail.gateways.banner_box import without_banner_box
from streamlearn.mail.hashing import hash_features
from streamlearn.mail.html import read_html

_PLAIN = b"Subject: Trial\n\nA plain mail"
_ODD = b"""Subject: =?utf-8?q?Tr=C3=ADal?=
Content-Type: multipart/mixed; boundary=b

>From a mailbox
--b

\xe2\x80\xaelairt
www.google.com %b
--b
Content-Transfer-Encoding: base64

VHJpYWw=
--b
Content-Type: application/pdf
Content-Transfer-Encoding: base64

%b
""" % (b" ".join(b"word%d" % number for number in range(3000)), b"JVBERi0x" * 1000)


def _learn() -> None:
    model = SpamFilter()
    model.learn(receipt := model.serve(_PLAIN), True)
    model.serve(receipt.mail)  # the aggregator weighs only votes for spam
    model.aggregator.charge_losses([0.0], 0.0, 0.0)  # for an expert that has no answer
    model.frozen()


# Between them they call every kernel. The largest are at the ends.
_TRIALS = (
    _learn,
    lambda: read_mail(_ODD),
    lambda: hash_features(b"\0\0\0"),  # for added models
    lambda: read_html(without_banner_box(b"<p>Trial"), 0),
)


def compile_kernels() -> None:
    """Compile or load every kernel of reading, scoring and learning, so that no mail waits."""
    with _second_process() if is_first_start() else nullcontext():
        for trial in _TRIALS:
            trial()
    _last()


def is_first_start() -> bool:
    """Whether `compile_kernels` has yet to fill the cache for this installation."""
    return awaits_compiling(_last)


@kernel
def _last() -> None:
    """It is in the cache only once all others are."""


@contextmanager
def _second_process() -> Iterator[None]:
    """It starts from the other end, so that each process finds the other's half in the cache."""
    quiet = subprocess.DEVNULL  # whatever it fails to do, this process does
    command = sys.executable, "-P", "-m", __name__
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    import gc

    gc.set_threshold(100_000)  # as the command does
    for trial in reversed(_TRIALS):
        trial()
