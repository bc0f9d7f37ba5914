import numpy as np
import pytest
from prometheus_client import generate_latest
from rich.console import Console

from streamlearn.demo.run import SHADOWS, SILENCE_SECONDS, Clock, Demo
from streamlearn.demo.view import view
from streamlearn.engine.embedded import embedded_engine
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.report import report_html
from streamlearn.filter.scoreboard import VERDICTS
from streamlearn.journal.settings import SettingsChange
from streamlearn.monitoring.metrics import registry_for
from tests.support.service import samples


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    roles, clock = dict.fromkeys(SHADOWS, "shadow"), Clock()
    change = SettingsChange({"silence": SILENCE_SECONDS}, roles, named=list(SHADOWS))
    with embedded_engine(tmp_path_factory.mktemp("demo"), change, clock=clock) as engine:
        demo = Demo(engine, mails=6000, seed=0, clock=clock)
        while not demo.finished:
            demo.step()
    return demo


def test_the_report_and_the_metrics_count_alike(demo):
    figures = figures_of(demo.history)
    assert demo.report.labels["joined"] == figures.labels_given > 6000 - demo.review_at
    rows, lost, missed = demo.history.rows(), *demo.report.mistakes.values()
    unlabelled_spam = rows["is_spam"].sum() - demo.report.labelled["spam"]  # all on probation
    assert {"ham_lost": lost, "spam_missed": missed + unlabelled_spam} == figures.mistakes


def test_it_blocks_nothing_on_reports_alone_and_most_spam_once_reviewed(demo):
    rows = demo.history.rows()
    before, after = rows[: demo.review_at], rows[demo.review_at : demo.review_at + 100]
    assert not (before["verdict"] == VERDICTS.index("spam")).any()
    blocked = after["verdict"] == VERDICTS.index("spam")  # before any later label has come
    assert blocked[after["is_spam"]].mean() > 0.6 and not blocked[~after["is_spam"]].any()
    assert (demo.reviews, demo.report.probation) == (100, 0)


def test_the_campaign_hurts_and_the_filter_recovers(demo):
    rows = demo.history.rows()
    wrong = ((rows["score"] > 0.5) != rows["is_spam"]).reshape(-1, 200).sum(axis=1)
    onset = demo.campaign_at // 200
    assert wrong[onset] > 3 * np.mean(wrong[onset - 5 : onset])
    assert wrong[onset] > 2 * np.mean(wrong[-5:])


def test_each_shadow_stays_under_a_bound_that_the_report_and_the_metrics_give(demo):
    figures = figures_of(demo.history)
    page = report_html(demo.history, figures, "demo").decode()
    metrics = samples(generate_latest(registry_for(lambda: demo.report)).decode())
    for name in SHADOWS:
        own = figures.added[name]
        assert own.measured <= own.bound == metrics[f"learner_bound:{name}"] < own.labels / 4
        assert f"{name} against its bound" in page and f"bound: {own.bound:,.1f}" in page
        wrong = demo.history.wrong_votes()[name]  # of which the metrics know the labelled mail
        assert 0 < wrong[demo.review_at :].sum() <= metrics[f"shadow_mistakes:{name}"] < wrong.sum()


def test_the_view_fits_a_small_terminal(demo):
    lines = Console(width=200).render_lines(view(demo, 24), pad=False)
    texts = ["".join(segment.text for segment in line).rstrip() for line in lines]
    assert len(texts) <= 21 and max(map(len, texts)) <= 80
    assert "6,000 of 6,000" in texts[0]
