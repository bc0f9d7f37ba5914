import numpy as np
import pytest
from prometheus_client import generate_latest
from rich.console import Console

from streamlearn.demo.run import SHADOWS, Demo
from streamlearn.demo.view import view
from streamlearn.engine.embedded import embedded_engine
from streamlearn.evaluation.figures import figures_of
from streamlearn.evaluation.report import report_html
from streamlearn.journal.settings import SettingsChange
from streamlearn.monitoring.metrics import registry_for
from tests.support.service import samples


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    change = SettingsChange(roles=dict.fromkeys(SHADOWS, "shadow"), named=list(SHADOWS))
    with embedded_engine(tmp_path_factory.mktemp("demo"), change) as engine:
        demo = Demo(engine, mails=6000, seed=0)
        while not demo.finished:
            demo.step()
    return demo


def test_the_report_and_the_metrics_count_alike(demo):
    figures = figures_of(demo.history)
    assert demo.report.labels["joined"] == figures.labels_given == 6000
    assert (demo.report.mistakes, demo.report.regret) == (figures.mistakes, figures.regret)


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
        assert 0 < figures.experts[name].mistakes == metrics[f"shadow_mistakes:{name}"]


def test_the_view_fits_a_small_terminal(demo):
    lines = Console(width=200).render_lines(view(demo, 24), pad=False)
    texts = ["".join(segment.text for segment in line).rstrip() for line in lines]
    assert len(texts) <= 21 and max(map(len, texts)) <= 80
    assert "6,000 of 6,000" in texts[0]
