"""The filters that streamlearn is compared with, each set up as well as we know how."""

import math
import re
import shutil
import string
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Protocol

from fast_mail_parser import ParseError, parse_email

from streamlearn import StreamlearnError

READ_LIMIT = 6000  # of the headers, and again of the text
_WORD_BYTES = (string.ascii_letters + string.digits + "$'-").encode() + bytes(range(128, 256))
_TO_WORDS = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256)).lower()


class Peer(Protocol):
    def serve(self, raw: bytes) -> tuple[float, Any]:
        """A mail's chance of being spam, and whatever `learn` will need of it."""

    def learn(self, kept: Any, y: bool) -> None: ...


def headers_and_text(raw):
    """The start of a mail's headers and of its decoded text, by the parser streamlearn uses."""
    if raw.startswith(b"From "):
        raw = raw.partition(b"\n")[2]
    headers, *rest = re.split(rb"\r?\n\r?\n", raw[: 4 * READ_LIMIT], maxsplit=1)
    try:
        mail = parse_email(raw, mode="lazy")
        text = " ".join(mail.text_plain + mail.text_html)[:READ_LIMIT].encode()
    except ParseError:
        text = b"".join(rest)
    return headers[:READ_LIMIT], text[:READ_LIMIT]


class VowpalWabbit:
    """Logistic regression on the distinct lower-case words of the headers and of the text."""

    def __init__(self):
        from vowpalwabbit import Workspace

        self._model = Workspace("--loss_function logistic --link logistic -b 22 -l 2 --quiet")
        # Its first touch of each page belongs to start-up.
        for index in range(0, self._model.num_weights(), 256):
            self._model.set_weight(index, 0, 0.0)

    def serve(self, raw):
        headers, text = (
            b" ".join(dict.fromkeys(part.translate(_TO_WORDS).split()))
            for part in headers_and_text(raw)
        )
        line = (b"|h " + headers + b" |t " + text).decode("latin-1")
        return self._model.predict(line), line

    def learn(self, kept, y):
        self._model.learn(("1 " if y else "-1 ") + kept)


class River:
    """TF-IDF of the headers and text, then logistic regression by AdaGrad."""

    def __init__(self):
        from river import feature_extraction, linear_model, optim

        regression = linear_model.LogisticRegression(optim.AdaGrad(1.0))
        self._model = feature_extraction.TFIDF() | regression

    def serve(self, raw):
        text = b"\n".join(headers_and_text(raw)).decode(errors="replace")
        return self._model.predict_proba_one(text)[True], text

    def learn(self, kept, y):
        self._model.learn_one(kept, y)


class _Program:
    """A filter that is run once for each mail and keeps its state in a temporary folder."""

    def __init__(self, program, package):
        if not shutil.which(program):
            raise StreamlearnError(f"{program} is missing: install the package {package}")
        self._program = program
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)

    def _run(self, *arguments, mail=b"", accept=(0,)):
        command = [self._program, *arguments]
        done = subprocess.run(command, input=mail, cwd=self.folder, capture_output=True)
        if done.returncode not in accept:
            raise StreamlearnError(f"{self._program} failed: {done.stderr.decode()}")
        return done.stdout


class Bogofilter(_Program):
    """Trained on every label."""

    def __init__(self):
        super().__init__("bogofilter", "bogofilter")
        self._run("-C", "-d", ".", "-n")  # it cannot score until its word list exists

    def serve(self, raw):
        # The exit code is the verdict: spam, ham or unsure.
        return float(self._run("-C", "-d", ".", "-TT", mail=raw, accept=(0, 1, 2))), raw

    def learn(self, kept, y):
        self._run("-C", "-d", ".", "-s" if y else "-n", mail=kept)


class Crm114(_Program):
    """OSBF, trained on a mail unless it already leans the right way by a pR of 20."""

    _FLAGS = "<osbf unique microgroom>"

    def __init__(self):
        super().__init__("crm", "crm114")
        for y in False, True:
            self._train(b"", y)

    def serve(self, raw):
        mail = raw[:65536]
        return 1 / (1 + math.exp(-self._lean(mail) / 20)), mail

    def learn(self, kept, y):
        if self._lean(kept) * (1 if y else -1) < 20:
            self._train(kept, y)

    def _train(self, mail, y):
        self._run(f"-{{ learn {self._FLAGS} ({'spam' if y else 'ham'}.cfc) }}", mail=mail)

    def _lean(self, mail):
        classify = f"classify {self._FLAGS} (spam.cfc | ham.cfc) (:s:)"
        report = self._run(f"-{{ isolate (:s:); {{ {classify} }}; output /:*:s:/ }}", mail=mail)
        return float(re.search(rb"pR: *(\S+)", report)[1])


PEERS = {
    "Vowpal Wabbit": VowpalWabbit,
    "River": River,
    "bogofilter": Bogofilter,
    "CRM114": Crm114,
}
