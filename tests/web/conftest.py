import shutil

import pytest

from tests.support.web import WebServer, chromium


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A trained filter that draws all of its mail for the audit."""
    options = "--caution", "off", "--audit", "1", "--shadow", "winnow", "--web-host", "mail.test"
    with WebServer(tmp_path_factory.mktemp("web"), *options) as running:
        running.ready().teach()
        yield running


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()
