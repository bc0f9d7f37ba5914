"""The examples in the README and the docs run, and their links lead somewhere."""

import mailbox
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from docs import api
from streamlearn.cli import streamlearn
from tests.support.docs import make_files
from tests.support.service import COMMAND
from tests.support.traffic import generated

ROOT = Path(os.environ.get("STREAMLEARN_DOCS") or Path(__file__).parents[1])  # or a release's
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("streamlearn ")]


def lay_out_mail(folder):
    """The files that the examples name."""
    inbox = mailbox.Maildir(folder / "Maildir")
    junk, archive = inbox.add_folder("Junk"), mailbox.mbox(folder / "archive.mbox")
    for example in generated(60):
        (junk if example.label else inbox).add(example.mail)
        archive.add(example.mail)
    archive.close()
    for name in ("mail.eml", "suspicious.eml"):
        (folder / name).write_bytes(example.mail)
    (folder / "messages.csv").write_text("label,text\nspam,Win a prize\nham,See you at noon\n")
    (folder / "class.csv").write_text("0,0\n0,1\n1,1\n")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tmp_path):
    subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=tmp_path, check=True
    )


# tests/kafka_service/test_own_records_pages.py runs these, with the records that they need.
RUN_ELSEWHERE = {"comments.md", "records.md"}


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) and p not in RUN_ELSEWHERE])
def test_commands_run(page, service):
    lay_out_mail(service.folder)
    make_files(PAGES[page], service.folder)
    for line in commands(page):
        _, name, *arguments = shlex.split(line.replace("localhost:9092", service.address), True)
        if name in ("run", "serve", "demo"):
            # These name hosts and ports of the reader's; other tests run them.
            streamlearn.commands[name].make_parser(click.Context(streamlearn)).parse_args(arguments)
            if name == "run" and not service.workers:
                service.worker().ready()
            continue
        script = f"{COMMAND.parent}/{line.replace('localhost:9092', service.address)}"
        # A tie between a model file and servers must not come from the test's own settings.
        environment = dict(service.environment)
        if name == "train":
            del environment["STREAMLEARN_BOOTSTRAP_SERVERS"]
        done = subprocess.run(
            script, shell=True, cwd=service.folder, env=environment, input=b"", capture_output=True
        )
        # These two tell of verdicts, and of whether any worker runs.
        codes = {"classify": (0, 1, 2), "status": (0, 1)}.get(name, (0,))
        assert done.returncode in codes, (line, done.stderr)
        assert done.stdout, line


def test_the_api_reference_is_up_to_date():
    if api.PAGE.read_text(encoding="utf-8") != api.render():
        pytest.fail("docs/api.md is stale: run `python -m docs.api`", pytrace=False)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", PAGES[page].read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path


@pytest.mark.parametrize("page", PAGES)
def test_no_table_runs_into_another(page):
    for table in re.findall(r"(?:^\|.*\n)+", PAGES[page].read_text(), re.M):
        rules = re.findall(r"^\|[-:|]+$", table, re.M)
        assert len(rules) <= 1, table
