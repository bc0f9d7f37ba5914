"""`streamlearn serve --web` as a real process, with the clients that feed and read it."""

import http.client
import json
import shutil
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

from tests.support.broker import free_port, wait_until
from tests.support.serve_process import NoKafka, Server
from tests.support.traffic import generated

PASSWORD, TOKEN = "the page's own password", "the-token-of-the-api"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def ask(port, method, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read().decode())


class Visitor:
    """Signs in, and then asks as a browser would."""

    def __init__(self, port, password=PASSWORD):
        answer = ask(port, "POST", "/", urlencode({"password": password}), FORM)
        assert answer.status == 303, answer.text
        self.port, self.home = port, answer.headers["Location"]
        self.cookie = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}

    def get(self, page, **query):
        return ask(self.port, "GET", f"{self.home}{page}?{urlencode(query)}", None, self.cookie)

    def post(self, page, headers=None, **form):
        headers = FORM | self.cookie | (headers or {})
        return ask(self.port, "POST", self.home + page, urlencode(form), headers)


class WebServer(Server):
    def __init__(self, folder, *options):
        self.web_port, self.http_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.web_port}/"
        listeners = "--web", f"127.0.0.1:{self.web_port}", "--http", f"127.0.0.1:{self.http_port}"
        super().__init__(NoKafka(folder), "state", *listeners, *options)
        secrets = {"STREAMLEARN_WEB_TOKEN": PASSWORD, "STREAMLEARN_HTTP_TOKEN": TOKEN}
        self.service.environment |= secrets

    def api(self, path, **record):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        answer = ask(self.http_port, "POST", f"/v1/{path}", json.dumps(record), headers)
        assert answer.status == 200, answer.text
        return answer.json

    def teach(self, count=200):
        for example in generated(count):
            self.api("label", mail={"raw": example.mail.decode()}, label=example.label)

    def stored(self, **record):
        """Score a mail, and give its verdict once the store has it."""
        before = self.metrics()["stored_emails"]
        verdict = self.api("score", **record)
        wait_until(lambda: self.metrics()["stored_emails"] > before, "the mail to be stored")
        return verdict


@contextmanager
def chromium():
    """The system's Chromium, which can reach nothing but this machine."""
    from playwright.sync_api import sync_playwright

    rules = "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [f"--host-resolver-rules={rules}", "--no-proxy-server", "--disable-quic"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        with closing(browser):
            yield browser


def sign_in(page, url, password=PASSWORD):
    page.goto(url)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/s/*/")
