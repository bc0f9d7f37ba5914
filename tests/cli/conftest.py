import io
import sys
from itertools import islice
from typing import NamedTuple

import pytest

from streamlearn.cli import main
from streamlearn.evaluation.generator import generated_mail


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def refused(self, cause):
        """Whether it failed as it should: in one line that names the cause, with no result."""
        return (self.code, self.out, self.err.count("\n")) == (3, "", 1) and cause in self.err


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `streamlearn ARGUMENTS` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["streamlearn", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def stored(tmp_path):
    """Generated mail in the folders spam/ and ham/, with an `index`. Gives the examples."""
    examples = list(islice(generated_mail(seed=5), 300))
    lines = []
    for number, example in enumerate(examples):
        folder = "spam" if example.label else "ham"
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / f"{number}.eml").write_bytes(example.mail)
        lines.append(f"{folder} {folder}/{number}.eml\n")
    (tmp_path / "index").write_text("".join(lines))
    return examples
