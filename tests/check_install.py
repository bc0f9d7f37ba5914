"""The demo runs when installed outside the checkout: `make install-check`.

It installs every dependency anew, twice, so the default run leaves it out.
"""

import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs(source, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv" / "bin"
    subprocess.run([programs / "pip", "install", "--quiet", source(tmp_path)], check=True)
    start = time.monotonic()
    subprocess.run([programs / "streamlearn", "demo"], cwd=tmp_path, check=True)
    print(f"The first demo took {time.monotonic() - start:.0f} s")
    assert "<svg" in (tmp_path / "streamlearn-demo.html").read_text()
