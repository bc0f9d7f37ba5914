"""How a command ends when something is raised that it does not expect."""

import subprocess
import sys

import pytest

RAISING = """
from streamlearn.cli import main, streamlearn
@streamlearn.command()
def fail():
    raise {}
main()
"""


@pytest.mark.parametrize(
    ("error", "code", "last_line"),
    [("EOFError('cut short')", 3, "EOFError: cut short"), ("KeyboardInterrupt", 130, "")],
)
def test_only_an_interrupt_ends_in_silence(error, code, last_line):
    command = [sys.executable, "-c", RAISING.format(error), "fail"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (code, last_line)
