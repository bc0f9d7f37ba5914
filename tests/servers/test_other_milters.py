"""Postfix with our milter among others."""

import os
import re
import subprocess

import pytest

from streamlearn.servers.milter import Milter
from tests.conftest import _or_skip
from tests.support.broker import free_port
from tests.support.daemons import DEPLOY, DEPLOYED_MILTER, installed, smtp
from tests.support.postfix import Postfix, recipe


def as_in_deploy(others, _):
    return f"{others} {recipe('main.cf', {})['smtpd_milters']}"


def as_in_the_readme(others, _):
    readme = (DEPLOY.parent / "README.md").read_text()
    assert "milter_default_action" not in readme
    return f"{others} {re.search('`({ inet:.*?})`', readme)[1]}"


def as_in_the_guide(others, folder):
    _or_skip(installed, "/usr/sbin/postconf", "postfix")
    guide = (DEPLOY.parent / "docs/guide/2-mail-server.md").read_text()
    command = re.search(r'^sudo postconf "smtpd_milters.*?"$', guide, re.M | re.S)[0]
    (folder / "main.cf").write_text(f"smtpd_milters = {others}\n")
    script = f"{command}; postconf -h smtpd_milters".replace("sudo ", "")
    environment = os.environ | {"MAIL_CONFIG": str(folder), "PATH": "/usr/sbin"}
    return subprocess.check_output(script, shell=True, env=environment, text=True).strip()


@pytest.mark.parametrize("added", [as_in_deploy, as_in_the_readme, as_in_the_guide])
def test_mail_passes_while_we_are_down_and_waits_while_another_milter_is(
    added, start, listen, gateway, folder
):
    up, down = str(listen(Milter(gateway).handle)), f"127.0.0.1:{free_port()}"
    lists = [
        added(f"inet:{other}", folder).replace(DEPLOYED_MILTER, ours)
        for other, ours in [(up, down), (down, up)]
    ]
    postfix = start(Postfix, lists)
    postfix.send(b"Subject: Lunch\n\nAt noon?\n")
    assert len(gateway.checked) == 1
    with smtp(postfix.ports[1]) as client:
        client.ehlo()
        assert client.mail("news@example.net")[0] == 451
