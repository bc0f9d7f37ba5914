"""Every query of the dashboard and the alerts, in a real Prometheus that scrapes real workers."""

import math
import re
import subprocess

import pytest

from streamlearn.cli.review import PROMPT
from tests.deploy.files import (
    ALERTS,
    DASHBOARD,
    ROOT,
    RULE_FILE,
    RULES,
    filled_in,
    panel_queries,
)
from tests.support.broker import wait_until
from tests.support.prometheus import Prometheus, program
from tests.support.service import COMMAND, Service
from tests.support.terminal import Terminal

pytestmark = pytest.mark.long

MAILS = 3000
SHADOW = "plain=river.dummy:PriorClassifier"
OPTIONS = ("--shadow", SHADOW, "--snapshot-interval", "3s", "--audit", "0.05")
OPTIONS += ("--learner", "hedge")
QUERIES = panel_queries()
# The panels and lines that show what differs from one worker to the next.
PER_WORKER = {"Lag", "Verdict latency", "Workers", "Snapshot age", "reconnects", "reloads"}
FOLD_QUERIES = {key: query for key, query in QUERIES.items() if PER_WORKER.isdisjoint(key)}
EVENTS = [filled_in(event["expr"], step=2) for event in DASHBOARD["annotations"]["list"]]
EVERY_QUERY = [*QUERIES.values(), *EVENTS, *(rule["expr"] for rule in RULES)]


def without_thresholds(expression):
    """With `bool` a comparison drops no series, so only a wrong name or label leaves nothing."""
    recent = re.sub(r" offset \w+", "", expression)  # this Prometheus is only seconds old
    return re.sub(r"(?<=\s)([<>]=?|[=!]=)(?=\s)", r"\1 bool", recent)


def values(server, query):
    return {str(labels): value for labels, value in server.query(query)}


def value(server, query):
    """The one value, or None while there is none."""
    return next((number for _, number in server.query(query)), None)


@pytest.fixture(scope="module")
def live(broker, tmp_path_factory):
    """Two workers that have served all mail; a Prometheus that scrapes both, and one the first."""
    program("prometheus")
    folder = tmp_path_factory.mktemp("live")
    with Service(broker.address, folder) as service:
        workers = [service.worker(*OPTIONS), service.worker(*OPTIONS, "--max-ham-loss", "0.01")]
        ports = [worker.ready().port for worker in workers]
        with (
            Prometheus(folder / "both", ports, [RULE_FILE]) as both,
            Prometheus(folder / "first", ports[:1], [RULE_FILE]) as first,
        ):

            def scraped(condition):
                for server, count in ((both, 2), (first, 1)):
                    wait_until(lambda s=server, n=count: len(s.query(condition)) == n, condition)

            scraped("streamlearn_ready == 1")
            replay = [COMMAND, "replay", "--generate", str(MAILS), "--rate", "1000"]
            subprocess.run([*replay, "--wrong", "0.05"], env=service.environment, check=True)
            scraped(f'streamlearn_labels_total{{outcome="joined"}} offset 2s == {MAILS}')
            with Terminal(service.environment, "review", "--limit", 1) as terminal:
                terminal.screen(PROMPT)
                terminal.press("h")
                terminal.finish()
            scraped("streamlearn_audit_covered_emails offset 2s == 20")
            scraped("streamlearn_snapshot_digest > 0")
            scraped("count_over_time(streamlearn_regret[5m]) > 10")
            yield workers, both, first


def test_both_workers_served_mail(live):
    _, both, _ = live
    served = values(both, "streamlearn_verdict_latency_seconds_count").values()
    assert len(served) == 2
    assert min(served) > 0
    assert sum(served) == MAILS


def test_every_dashboard_query_gives_numbers(live):
    _, both, _ = live
    for query in [*QUERIES.values(), *map(without_thresholds, EVENTS)]:
        found = values(both, query)
        assert found and all(map(math.isfinite, found.values())), (query, found)


def test_every_alert_has_data_to_judge(live):
    _, both, _ = live
    for rule in RULES:
        assert both.query(without_thresholds(rule["expr"])), rule["expr"]


def test_every_selector_matches_a_series(live):
    """An `or` would hide one that matches none."""
    _, both, _ = live
    selectors = set(re.findall(r"[\w:]*streamlearn_[\w:]+(?:{[^}]*})?", " ".join(EVERY_QUERY)))
    assert len(selectors) > len(ALERTS)
    assert [selector for selector in selectors if not both.query(selector)] == []


def test_second_worker_changes_no_figure(live):
    _, both, first = live
    assert value(both, QUERIES["Label coverage", "all time"]) == 1
    for query in FOLD_QUERIES.values():
        # Each Prometheus scrapes at its own moments, and extrapolates a change from them.
        tolerance = 0.3 if "[" in query else 1e-9
        assert values(both, query) == pytest.approx(values(first, query), rel=tolerance), query


def test_every_metric_is_in_the_manual(live):
    (worker, _), _, _ = live
    exported = re.findall(r"^# TYPE streamlearn_(\w+)", worker.get("/metrics")[1], re.M)
    listed = re.findall(r"^\| `(\w+)", (ROOT / "docs/reference/metrics.md").read_text(), re.M)
    assert sorted(listed) == sorted(exported)


def test_totals_stay_when_a_worker_stops(live):
    (_, second), both, _ = live
    totals = [query for query in FOLD_QUERIES.values() if "[" not in query]
    before = [values(both, query) for query in totals]
    second.stop()
    wait_until(lambda: value(both, "count(streamlearn_regret)") == 1, "one worker to be left")
    assert [values(both, query) for query in totals] == before
