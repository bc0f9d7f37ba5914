"""The page in real Chromium, at a phone's width."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support.traffic import generated
from tests.support.web import sign_in

expect.set_options(timeout=60_000)

SPAM_TEXT = " ".join(
    one.mail.decode().partition("\r\n\r\n")[2]
    for one in generated(30)
    if one.label and b"text/plain" in one.mail
)
MARKUP = (
    "\"'></title></textarea><script>window.ran=1</script><img src=/x onerror=window.ran=1>"
    "<a href=//evil.test>x</a>{{7*7}}"
)


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_review_by_keyboard_is_blind_and_feeds_the_audit(server, page):
    for subject in "First", "Second", "Third":
        verdict = server.stored(sender="a@example.com", subject=subject, body="Some text")
    server.api("label", delivery=verdict["delivery"], label="spam", user="someone")
    sign_in(page, server.url)
    follow(page, "Review")
    for key, then in ("h", "Second"), ("b", "First"), ("s", "Second"), ("c", "Third"):
        press(page, key)
        expect(page.get_by_role("article").get_by_role("heading")).to_have_text(then)
    assert "someone" not in page.content()
    assert f"{verdict['score']:.4f}" not in page.content()
    assert page.locator("mark, .badge").count() == 0
    press(page, "h")
    expect(page.get_by_text("No mail waits for a review")).to_be_visible()

    lines = server.command("history", "--sender", "a@example.com", "--json").splitlines()
    labels = {mail["subject"]: mail["label"] for mail in map(json.loads, lines)}
    assert labels == {"First": "spam", "Second": None, "Third": "ham"}
    server.wait_for(lambda metrics: metrics["audit_emails:reviewed"] == 2, "the figures")
    follow(page, "Overview")
    expect(page.get_by_text("3 reviews of mail drawn by lot")).to_be_visible()


def test_a_junked_invoice_is_found_and_rescued(server, page):
    invoice = {"sender": "Billing <billing@supplier.example>", "subject": "Invoice 4711"}
    assert server.stored(**invoice, body=SPAM_TEXT, user="buyer@example.org")["verdict"] == "spam"
    server.stored(**invoice, body="Another copy", user="other@example.org")
    sign_in(page, server.url)
    follow(page, "History")
    page.get_by_role("searchbox").fill("INVOICE buyer@")
    press(page, "Enter")
    expect(page.locator(".mails li")).to_have_count(1)
    follow(page, "Invoice 4711")
    expect(page.get_by_role("heading", level=1)).to_have_text("Called spam")
    assert page.locator(".letter mark.spam").first.inner_text() in SPAM_TEXT
    allow = page.get_by_role("button", name="Allow sender")
    expect(allow).to_be_disabled()
    assert "no --authserv-id" in page.locator("#no-allow").inner_text()

    page.get_by_role("button", name="This is ham").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Called spam, labelled ham")
    [line] = server.command("history", "invoice", "--label", "ham", "--json").splitlines()
    assert "ham by the operator" in server.command("why", json.loads(line)["delivery"])

    page.get_by_role("button", name="Deny sender").click()
    expect(page.get_by_role("status")).to_contain_text("billing@supplier.example is spam")
    assert server.api("score", **invoice)["reason"] == "deny billing@supplier.example"
    follow(page, "Rules")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("There are no rules")).to_be_visible()


def test_hostile_subjects_senders_and_user_names_stay_text(server, page, tmp_path):
    user = f"-x $(touch ran) `touch ran`; \\' {MARKUP}".lower()
    subject = f"hostile {MARKUP} {'W' * 90}"
    mail = {"sender": f"{MARKUP} <*@example.com>", "subject": subject, "user": user}
    verdict = server.stored(**mail, body=f"{MARKUP} https://evil.test/ {'W' * 900} {SPAM_TEXT}")
    server.api("label", delivery=verdict["delivery"], label="ham", user=user)
    server.api("label", delivery=verdict["delivery"], label="spam", user="\u202eturned")
    fetched = set()
    page.on("request", lambda request: fetched.add(request.url.split("/s/")[0] + "/"))
    sign_in(page, server.url)
    home = page.url

    def check(*texts):
        shown = page.locator("main").inner_text()
        assert all(text in shown for text in texts), shown
        assert "\u202e" not in page.content()
        assert page.locator("main :is(script, img, iframe, [onerror], a[href*='//'])").count() == 0
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    check()
    follow(page, "History")
    page.get_by_role("searchbox").fill(MARKUP)
    press(page, "Enter")
    check(MARKUP, user)
    expect(page.get_by_role("searchbox")).to_have_value(MARKUP)
    follow(page, "hostile")
    check(MARKUP, user, "\\u202eturned", "Cannot deny: no rule can name just")
    follow(page, "Review")
    while "hostile" not in page.get_by_role("article").inner_text():
        press(page, "c")
    check(MARKUP)
    follow(page, "Rules")
    page.get_by_label("Address or domain").fill(MARKUP)
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("alert")).to_contain_text("neither an address nor a domain")
    check("<script>")
    page.goto(home + "users")
    row = page.locator("li", has_text="touch ran")
    row.get_by_text("Undo").click()
    check(user, "against the others")
    assert all(url.startswith(server.url) for url in fetched)

    # Pasted into a shell, the command gets the name as one argument, and runs nothing else.
    script = f"streamlearn() {{ printf '%s\\n' \"$@\"; }}; {row.locator('code').inner_text()}"
    ran = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert user in ran.stdout.splitlines()
    assert not list(tmp_path.iterdir())
    assert "1 skipped" in server.service.command(*ran.stdout.splitlines()).stdout


@pytest.fixture
def neighbour():
    """Another program on another port of the same host. It notes the cookies that it gets."""
    cookies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.extend(self.headers.get_all("Cookie", []))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other:
        Thread(target=other.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{other.server_port}/", cookies
        other.shutdown()


def test_another_site_can_neither_read_nor_act(server, page, neighbour):
    url, cookies = neighbour
    sign_in(page, server.url)
    home = page.url
    page.goto(url)
    page.goto(url + "s/")
    assert cookies == []

    # Even if it knew the session's path:
    read = "url => fetch(url, {credentials: 'include'}).then(one => one.text(), () => 'refused')"
    assert page.evaluate(read, home + "history") == "refused"
    page.set_content(f"<iframe src='{server.url}'></iframe>")
    assert page.frames[1].get_by_label("Password").count() == 0
    fields = "<input name=for value=forged.example><input name=action value=deny>"
    page.set_content(f"<form method=post action='{home}rules'>{fields}<button>Go</button></form>")
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("another site")
    assert "forged" not in server.command("deny")

    assert page.goto(server.url.replace("127.0.0.1", "rebound.test")).status == 421

    page.goto(server.url, wait_until="commit")  # the operator's session has outlasted all that
    page.wait_for_url(home)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.goto(home).status == 401
