"""The examples in the README and the docs run, and their links lead somewhere."""

import json
import mailbox
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import click
import pytest

from docs import api
from streamlearn.cli import streamlearn
from tests.support.docs import make_files
from tests.support.serve_process import NoKafka, Server
from tests.support.service import COMMAND
from tests.support.traffic import generated

RELEASE = os.environ.get("STREAMLEARN_DOCS")  # an earlier release's folder, to run its docs instead
ROOT = Path(RELEASE or Path(__file__).parents[1])
PAGES = {
    str(page.relative_to(ROOT)): page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SERVER_PAGES = [] if RELEASE else ["docs/guide/5-operating.md", "docs/runbook.md"]
EXAMPLE_ID = "local/5f0c1e7a9b2d4c6e/41"
# tests/kafka_service/test_own_records_pages.py runs these, with the records that they need.
RUN_ELSEWHERE = re.compile("comments.toml|avro_records")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [x for x in lines if x.startswith("streamlearn ") and not RUN_ELSEWHERE.search(x)]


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


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) and p not in SERVER_PAGES])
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


@pytest.mark.parametrize("page", SERVER_PAGES)
def test_an_operator_finds_the_invoice_and_puts_it_right(page, tmp_path):
    lay_out_mail(tmp_path)
    invoice = b"From: billing@example.com\nTo: sales@example.org\nSubject: Invoice 7\n\nEnclosed."
    printed = {}
    with Server(NoKafka(tmp_path), "state") as server:
        server.ready()
        with socket.create_connection(server.spamd.split(":")) as client:
            client.sendall(
                b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(invoice) + invoice
            )
            assert client.recv(100).startswith(b"SPAMD/1.1 0")
        server.counted(1)
        name = json.loads(server.command("history", "--json"))["delivery"]
        environment = server.service.environment | {"STREAMLEARN_STATE_DIR": str(server.state_dir)}
        for line in commands(page):
            script = f"{COMMAND.parent}/{line.replace(EXAMPLE_ID, name)}"
            done = subprocess.run(
                script, shell=True, cwd=tmp_path, env=environment, input=b"", capture_output=True
            )
            assert done.returncode == 0, (line, done.stderr)
            printed.setdefault(line.split()[1], done.stdout.decode())
    assert name in printed["history"]
    assert "billing@example.com" in printed["why"]
    assert "joined" in printed["label"]


def test_the_api_reference_is_up_to_date():
    if api.PAGE.read_text(encoding="utf-8") != api.render():
        pytest.fail("docs/api.md is stale: run `python -m docs.api`", pytrace=False)


@pytest.mark.parametrize("name", [*PAGES, "CHANGELOG.md"])
def test_links_lead_to_a_page_and_a_heading(name):
    page = ROOT / name
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            names = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
            repeats = [f"{name}-{names[:i].count(name)}" for i, name in enumerate(names)]
            assert anchor in names + repeats, (path, anchor)


@pytest.mark.parametrize("page", PAGES)
def test_no_table_runs_into_another(page):
    for table in re.findall(r"(?:^\|.*\n)+", PAGES[page].read_text(), re.M):
        rules = re.findall(r"^\|[-:|]+$", table, re.M)
        assert len(rules) <= 1, table
