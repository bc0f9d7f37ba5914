import shutil
from html.parser import HTMLParser
from itertools import islice

import pytest
from river import dummy

from streamlearn import SpamFilter
from streamlearn.evaluation.feedback import Regime
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.generator import generated_mail
from streamlearn.evaluation.offline import run_offline
from streamlearn.evaluation.report import report_html
from tests.support.browser import render

HOSTILE = "<script>alert(1)</script> $x^$ &amp;"


class Page(HTMLParser):
    def __init__(self, examples, title="mail", **settings):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        history = run_offline(SpamFilter(**settings), examples, Regime(delay=20))
        self.figures = figures_of(history)
        self.html = report_html(history, self.figures, title).decode()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def page():
    mail = islice(generated_mail(), 600)
    shadows = {HOSTILE: dummy.PriorClassifier()}
    return Page(mail, HOSTILE, spam_threshold=0.4, ham_threshold=0.2, shadows=shadows)


def test_the_page_needs_nothing_else(page):
    assert page.tags.count("svg") == 7
    assert page.links and all(link.startswith("#") for link in page.links)


def test_titles_and_names_stay_text(page):
    assert "script" not in page.tags
    assert page.texts.count(HOSTILE) == 2  # the heading, and a row among the experts
    assert f"{HOSTILE}: {page.figures.experts[HOSTILE].mistakes}" in page.texts  # in a legend


def test_the_plots_and_the_threshold_table_agree_with_the_figures(page):
    assert f"filter: {page.figures.score_mistakes}" in page.texts
    row = page.texts.index("This run")
    lost, _, missed = page.texts[row + 1 : row + 4]
    assert {"ham_lost": int(lost), "spam_missed": int(missed)} == page.figures.mistakes


@pytest.mark.skipif(not shutil.which("chromium"), reason="install Chromium")
def test_a_browser_shows_the_regret_with_its_leader_and_what_to_do(page):
    [runs] = render([page.html])
    shown, leader = [text.strip() for text, seen in runs if seen], page.figures.leader
    assert leader.regret > 0 and leader.in_words() in shown
    assert {f"{name}: {leader.regret:,.0f}" for name in ("regret", leader.advice)} <= set(shown)


def test_a_single_mail_makes_a_page():
    assert "This needs both spam and ham." in Page(islice(generated_mail(), 1)).texts
