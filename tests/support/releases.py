"""The earlier releases, taken from the repository's history."""

import io
import subprocess
import sys
import tarfile

from tests.support.corpora import CACHE

RELEASES = {"0.1.0": "10e7ffd", "0.2.0": "0a3396b"}


def checked_out(commit):
    folder = CACHE / f"release-{commit}"
    if not folder.exists():
        archive = subprocess.run(
            ["git", "archive", commit], cwd=CACHE.parent, capture_output=True, check=True
        )
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder


def program_in(folder):
    start = (
        f"import sys; sys.path.insert(0, {str(folder)!r}); import streamlearn.cli as c; c.main()"
    )
    return sys.executable, "-c", start
