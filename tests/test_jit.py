"""Compiled kernels are cached on disk, and the cache follows edits to any kernel source."""

import os
import shutil
import subprocess
import sys

import pytest

from streamlearn import jit, jit_cache

CALLEE = "from streamlearn.jit import step\n@step\ndef value():\n    return {}\n"
CALLER = """
from streamlearn.callee import value
from streamlearn.jit import kernel
@kernel
def first():
    return value()
@kernel
def second():
    return value()
@kernel
def doubled():
    return 2 * first()
"""
CALL = "from streamlearn.caller import *; print(first(), second(), len(first.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A package that holds the real compiler settings, and kernels that call into another file."""
    folder = tmp_path / "streamlearn"
    folder.mkdir()
    for module in jit, jit_cache:
        shutil.copy(module.__file__, folder)
    (folder / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def run(package, code=CALL, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=inherited | environment,
        capture_output=True,
        text=True,
        check=True,
    )


def test_the_cache_is_kept_until_a_callee_in_another_file_is_edited(package):
    first = run(package)
    assert (first.stdout, first.stderr) == ("1 1 0\n", "")
    (package / "plain.py").write_text("NO_KERNEL = True")
    assert run(package).stdout == "1 1 1\n"
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package).stdout == "2 2 0\n"


def test_a_kernel_that_was_loaded_can_be_compiled_into_another(package):
    run(package)
    code = f"{CALL}; print(doubled(), len(doubled.stats.cache_hits))"
    assert [run(package, code).stdout for _ in range(2)] == ["1 1 1\n2 0\n", "1 1 1\n2 1\n"]


def test_with_no_writable_cache_folder_kernels_run_and_it_is_said_once(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file where a folder is needed stops root too
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    done = run(package, **nowhere)
    assert done.stdout == "1 1 0\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1
    assert run(package, "import streamlearn.caller", **nowhere).stderr == ""


def cache_files(package):
    return sorted((package / "__pycache__").iterdir())


def test_after_a_failed_write_the_earlier_machine_code_is_not_run(package):
    run(package)
    (package / "callee.py").write_text(CALLEE.format(2))
    # Room for a small file, such as an index, but not for the code.
    limited = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2000, 2000)); {CALL}"
    failed = run(package, limited)
    assert failed.stdout == "2 2 0\n"
    assert failed.stderr.count("cannot be saved (File too large)") == 1
    assert [run(package).stdout for _ in range(2)] == ["2 2 0\n", "2 2 1\n"]
    assert len(cache_files(package)) == 2


def test_a_damaged_file_is_compiled_again_and_replaced(package):
    run(package)
    first, second = cache_files(package)
    whole = first.read_bytes()
    at = whole.index(b"ELF" if sys.platform == "linux" else b"first") + 100
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for damaged in b"", whole[: len(whole) // 2], flipped, second.read_bytes():
        first.write_bytes(damaged)
        done = run(package)
        assert (done.stdout, done.stderr) == ("1 1 0\n", "")
    assert run(package).stdout == "1 1 1\n"


def test_the_log_says_once_that_a_start_is_compiling(package):
    code = f"import logging; logging.basicConfig(level='INFO'); {CALL}"
    assert [run(package, code).stderr.count("Compiling") for _ in range(2)] == [1, 0]


def test_a_kernel_awaits_compiling_until_it_is_stored_and_only_where_it_can_be(package):
    ask = "print(awaits_compiling(first))"
    start = "from streamlearn.caller import first; from streamlearn.jit_cache import *"
    blocked = package / "__pycache__"
    blocked.touch()
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert run(package, f"{start}; {ask}", **nowhere).stdout == "False\n"
    blocked.unlink()
    assert run(package, f"{start}; {ask}; first(); {ask}").stdout == "True\nFalse\n"
