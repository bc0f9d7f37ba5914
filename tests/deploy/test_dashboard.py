import pytest

from deploy.grafana.dashboard import generated
from tests.deploy.files import DASHBOARD_FILE, PANELS, panel_queries
from tests.deploy.scenarios import becoming, expect, input_series, only, restarted, worker

MINUTES = 50
# Those that take a change over time, of metrics that the scenarios have.
CHANGES = {
    *("Traffic by verdict", "Ham lost", "Spam missed"),
    *("Recent regret", "Recent mistakes", "Label outcomes"),
}


def test_committed_json_is_what_the_generator_gives():
    assert DASHBOARD_FILE.read_text() == generated(), "run python -m deploy.grafana.dashboard"


def test_first_row_answers_whether_it_works():
    top = min(panel["gridPos"]["y"] for panel in PANELS)
    titles = [panel["title"] for panel in PANELS if panel["gridPos"]["y"] == top]
    assert titles == ["Traffic by verdict", "Ham lost", "Spam missed", "Label coverage"]


@pytest.mark.parametrize(
    "workers",
    [
        [restarted(worker(), 25, 26, 28), restarted(worker(), 42, 43, 44)],
        [worker(), only(worker(), lambda minute: minute > 25)],
        [worker(), only(worker(), lambda minute: minute < 25)],
    ],
    ids=["restart in turn", "scale up", "scale down"],
)
def test_lines_match_those_of_one_undisturbed_worker(workers, tmp_path):
    series = [*input_series(workers, MINUTES), *input_series([worker()], MINUTES, job="calm")]
    calm, results = panel_queries(job="calm"), {}
    for key, query in panel_queries().items():
        if key[0] in CHANGES:
            close = f"abs(({query}) / ignoring (job) ({calm[key]}) - 1) < bool 0.02"
            results[f"min(min_over_time(({close})[30m:1m]))", MINUTES] = ["{}"]
    assert len(results) > len(CHANGES)
    expect(tmp_path, series, results)


@pytest.mark.parametrize("ham_after", [3100, 3000, 2600])
def test_flipped_labels_show_as_all_ham_lost(ham_after, tmp_path):
    flipped = {
        'mistakes{kind="ham_lost"}': becoming(20, 0, 800),
        'labelled_emails{label="ham"}': becoming(20, 3000, ham_after),
    }
    results = {(panel_queries()["Ham lost", "recent"], 25): ['{job="streamlearn"}']}
    expect(tmp_path, input_series([worker(flipped)], 25), results)
