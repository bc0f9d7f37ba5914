"""Each history is run through all the rules, so it also shows that the other alerts stay quiet."""

import re

import pytest

from tests.deploy.files import ALERTS, ROOT, promtool
from tests.deploy.scenarios import (
    AWAY,
    OLD,
    becoming,
    expect,
    input_series,
    latency,
    only,
    regret,
    restarted,
    run_checks,
    steady,
    turning,
    two_workers,
    worker,
)

HAM_LOST = 'mistakes{kind="ham_lost"}'
LABELLED_HAM = 'labelled_emails{label="ham"}'
JOINED, UNMATCHED = 'labels_total{outcome="joined"}', 'labels_total{outcome="unmatched"}'
COST, DRAWN_COST = 'cost{sample="labelled"}', 'cost{sample="drawn"}'
ALL_LABELLED = {LABELLED_HAM: steady(600, OLD), 'labelled_emails{label="spam"}': steady(400, OLD)}
LAG, GAP = 'lag_offsets{topic="emails"}', 'gap_offsets_total{topic="emails"}'
NO_LABELS = {JOINED: OLD, UNMATCHED: OLD}
NO_MAIL = {'emails_total{verdict="ham"}': OLD, 'emails_total{verdict="spam"}': OLD}
ONLY_MISTAKES_REPORTED = {HAM_LOST: turning(60, 1, 2.5), LABELLED_HAM: turning(60, 1, 2.5)}


def small_site(ham_lost):
    """200 users, who get 30 wanted mails a day each and report only the filter's mistakes."""
    mail = {name: steady(4, OLD) for name in NO_MAIL}
    return [worker(mail | {HAM_LOST: ham_lost, LABELLED_HAM: ham_lost})]


def poisoned(at):
    """The total stays far below zero, since the earlier model had long been the worse one."""
    earlier = regret("earlier model", "roll back")
    return {COST: turning(at, 4, 40, OLD), earlier: turning(at, -1, 36, -OLD)}


def one_of_two(changes):
    return [worker(), worker(changes)]


def replaced(histories, at):
    """One worker, and after a pause another, at a new address."""
    return [only(histories, lambda m: m < at), only(histories, lambda m: m > at)]


# What happens: the alert that fires, the minute at which it first does, and the workers.
FIRING = {
    "every worker vanishes": ("Down", 7, [only(worker(), lambda minute: minute < 5)]),
    "Kafka is out of reach": ("Down", 7, two_workers({"ready": becoming(5, 1, 0)})),
    "a worker does not answer": ("WorkerDown", 20, [worker(), restarted(worker(), 5, 99, 99)]),
    "a worker never catches up": ("WorkerDown", 20, [worker(), restarted(worker(), 5, 6, 99)]),
    "a loop stops": (
        "WorkerStuck",
        9,
        one_of_two({"last_loop_timestamp_seconds": turning(5, 60, 0)}),
    ),
    "the fold stops": ("JournalStalled", 12, one_of_two({"journal_offset": turning(5, 600, 0)})),
    "a transaction hangs": (
        "TransactionHanging",
        7,
        one_of_two({"hanging_transactions": becoming(5, 0, 3)}),
    ),
    "a backlog shared by two": ("Lagging", 15, two_workers({LAG: becoming(5, 0, 6000)})),
    "a fifth of the verdicts are slow": ("VerdictsSlow", 11, two_workers(latency(0.2))),
    "digests stay apart": ("WorkersDisagree", 10, one_of_two({"snapshot_digest": 7})),
    "a worker reloads": ("WorkersDisagree", 15, one_of_two({"reloads_total": becoming(5, 0, 1)})),
    "a shadow fails on one worker": (
        "ModelSetAside",
        10,
        one_of_two({'set_aside{model="bayes"}': becoming(5, 0, 1)}),
    ),
    "one worker of two has lost its encoder": (
        "EncoderSkipped",
        43,
        two_workers({'emails_unencoded_total{reason="missing"}': turning(20, 0, 600, OLD)}),
    ),
    "2,000 wrong labels in the second minute": (
        "HamLossRising",
        2,
        two_workers({HAM_LOST: becoming(2, 0, 800), LABELLED_HAM: becoming(2, 3000, 3800)}),
    ),
    "ham loss goes from 0.3% to 10%": (
        "HamLossRising",
        44,
        two_workers({HAM_LOST: turning(40, 0.2, 6, OLD)}),
    ),
    "a small site loses a mail every ten minutes": (
        "HamLossRising",
        110,
        small_site(lambda minute: OLD + max(minute - 50, 0) // 10),
    ),
    "a model is poisoned where all mail is labelled": (
        "RegretRising",
        95,
        two_workers(ALL_LABELLED | poisoned(70)),
    ),
    "a review of drawn mail finds five lost ham": (
        "RegretRising",
        35,
        two_workers({DRAWN_COST: becoming(20, 0, 60), regret(sample="drawn"): becoming(20, 0, 50)}),
    ),
    "a shift after calm hours": ("Drift", 121, two_workers({"drifts_total": becoming(121, 3, 4)})),
    "labels carry the wrong id": (
        "LabelsNotMatching",
        11,
        two_workers({JOINED: OLD, UNMATCHED: steady(100, OLD)}),
    ),
    "a new service understands no record": (
        "RecordsNotUnderstood",
        5,
        two_workers({"emails_not_understood_total": becoming(5, AWAY, 300)}),
    ),
    "a record is too large": (
        "RecordsNotRouted",
        5,
        two_workers({"emails_not_routed_total": becoming(5, 0, 1)}),
    ),
    "only spam is reported": ("Untrained", 60, two_workers({"trained": 0, LABELLED_HAM: 0})),
    "the store fills": ("StoreNearCap", 20, two_workers({"store_bytes": becoming(5, 8e9, 9.5e9)})),
    "a journal is damaged": (
        "JournalDamaged",
        10,
        two_workers({"journal_damaged": lambda minute: int(minute >= 10)}),
    ),
    "the clock is an hour ahead": (
        "ClockOff",
        5,
        two_workers({"journal_timestamp_seconds": steady(60, 3600)}),
    ),
    "a user junks a folder of good mail": (
        "UserStandsOut",
        5,
        two_workers({"users_standing_out": becoming(5, 0, 1)}),
    ),
    "snapshots fail": ("SnapshotStale", 46, two_workers({"last_snapshot_timestamp_seconds": 0})),
    "mail expires unread": ("RecordsLost", 5, two_workers({GAP: becoming(5, 0, 300)})),
    "a gap is there when the metric returns": (
        "RecordsLost",
        70,
        two_workers({GAP: lambda minute: 0 if minute < 5 else AWAY if minute < 70 else 300}),
    ),
}

# What happens: the alert that it comes near, for how many minutes it is watched, and the workers.
QUIET = {
    "all is understood": ("RecordsNotUnderstood", 10, two_workers({})),
    "all is routed": ("RecordsNotRouted", 10, two_workers({})),
    "the journal is whole": ("JournalDamaged", 10, two_workers({"journal_damaged": 0})),
    "the clock is 4 minutes ahead": (
        "ClockOff",
        15,
        two_workers({"journal_timestamp_seconds": steady(60, 240)}),
    ),
    "the only worker restarts": ("Down", 30, [restarted(worker(), 10, 11, 12)]),
    "the only worker moves": ("Down", 30, replaced(worker(), 10)),
    "a worker takes ten minutes to return": (
        "WorkerDown",
        45,
        [worker(), restarted(worker(), 10, 12, 20)],
    ),
    "a loop pauses": (
        "WorkerStuck",
        15,
        one_of_two({"last_loop_timestamp_seconds": lambda minute: minute // 3 * 180}),
    ),
    "an idle service": (
        "JournalStalled",
        70,
        two_workers({**NO_MAIL, **NO_LABELS, "journal_offset": steady(6)}),
    ),
    "a burst drains": ("Lagging", 20, two_workers({LAG: becoming(5, 0, 10**6, until=13)})),
    "a few verdicts are slow": ("VerdictsSlow", 20, two_workers(latency(0.05))),
    "a new worker has no digest": ("WorkersDisagree", 20, one_of_two({"snapshot_digest": 0})),
    "a worker sees snapshots late": (
        "WorkersDisagree",
        30,
        one_of_two({"snapshot_digest": lambda minute: 1000 + max(minute - 2, 0) // 10}),
    ),
    "a shadow is restarted at once": (
        "ModelSetAside",
        15,
        one_of_two({'set_aside{model="bayes"}': becoming(5, 0, 1, until=8)}),
    ),
    "one burst is too much for the encoder": (
        "EncoderSkipped",
        60,
        two_workers({'emails_unencoded_total{reason="late"}': becoming(20, OLD, OLD + 5000)}),
    ),
    "the encoder is late for one mail in twenty": (
        "EncoderSkipped",
        60,
        two_workers({'emails_unencoded_total{reason="late"}': steady(50, OLD)}),
    ),
    "a slow transaction ends after all": (
        "TransactionHanging",
        15,
        one_of_two({"hanging_transactions": becoming(5, 0, 1, until=6)}),
    ),
    "corrections lower the count": (
        "HamLossRising",
        30,
        two_workers({HAM_LOST: becoming(15, OLD, OLD - 500)}),
    ),
    "a small site loses a mail every two hours": (
        "HamLossRising",
        400,
        small_site(lambda minute: OLD + minute // 120),
    ),
    "a few lost among few labels": (
        "HamLossRising",
        20,
        two_workers({HAM_LOST: becoming(5, 0, 12), LABELLED_HAM: becoming(5, 0, 12)}),
    ),
    "ten times the traffic": (
        "HamLossRising",
        60,
        two_workers({HAM_LOST: turning(30, 0.5, 5), LABELLED_HAM: turning(30, 60, 600)}),
    ),
    "a busy hour where only mistakes are reported": (
        "HamLossRising",
        90,
        two_workers(ONLY_MISTAKES_REPORTED),
    ),
    "a threshold leads slightly": ("RegretRising", 90, two_workers(ALL_LABELLED)),
    "a comparator leads on reported mail": ("RegretRising", 90, two_workers(poisoned(20))),
    "a review finds two lost ham": (
        "RegretRising",
        60,
        two_workers({DRAWN_COST: becoming(20, 0, 20), regret(sample="drawn"): becoming(20, 0, 20)}),
    ),
    "a shadow as good as the filter is added": (
        "RegretRising",
        90,
        two_workers(ALL_LABELLED | {regret("shadow new"): becoming(50, AWAY, 0)}),
    ),
    "steady shifts, across a restart": (
        "Drift",
        130,
        [restarted(worker({"drifts_total": steady(2, 500)}), 100, 101, 102)],
    ),
    "a tenth of the labels are too late": (
        "LabelsNotMatching",
        30,
        two_workers({UNMATCHED: steady(11, OLD)}),
    ),
    "the first ham comes after half an hour": (
        "Untrained",
        70,
        two_workers({"trained": becoming(30, 0, 1)}),
    ),
    "the store is four fifths full": ("StoreNearCap", 20, two_workers({"store_bytes": 8e9})),
    "no user stands out": ("UserStandsOut", 20, two_workers({"users_standing_out": 0})),
    "snapshots are daily": (
        "SnapshotStale",
        60,
        two_workers({"last_snapshot_timestamp_seconds": 0, "snapshot_interval_seconds": 86400}),
    ),
    "a worker restarts with no gap": ("RecordsLost", 70, [restarted(worker(), 64, 65, 66)]),
}

FIRING_NOW = 'group by (alertname) (ALERTS{alertstate="firing"})'
FIRED_EVER = 'group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1d]))'


@pytest.mark.parametrize("case", FIRING)
def test_alert_fires_alone_and_on_time(case, tmp_path):
    name, minute, workers = FIRING[case]
    alone = [f'{{alertname="Streamlearn{name}"}}']
    results = {(FIRED_EVER, minute - 1): [], (FIRED_EVER, minute): alone}
    expect(tmp_path, input_series(workers, minute), results)


@pytest.mark.parametrize("case", QUIET)
def test_no_alert_fires(case, tmp_path):
    _, minutes, workers = QUIET[case]
    expect(tmp_path, input_series(workers, minutes), {(FIRED_EVER, minutes): []})


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("RecordsLost", {GAP: becoming(5, 0, 300)}),
        ("HamLossRising", {HAM_LOST: becoming(5, 0, 800)}),
    ],
)
def test_alert_for_an_event_ends_by_itself(name, changes, tmp_path):
    results = {(FIRING_NOW, 6): [f'{{alertname="Streamlearn{name}"}}'], (FIRING_NOW, 75): []}
    expect(tmp_path, input_series(two_workers(changes), 75), results)


def test_the_regret_alert_names_the_leader_and_what_to_do(tmp_path):
    name, minute, workers = FIRING["a model is poisoned where all mail is labelled"]
    summary = (
        '"earlier model" would have cost under half as much on recent labelled mail: roll back.'
    )
    alert = {
        "exp_labels": {"job": "streamlearn", "sample": "labelled", "severity": "warning"},
        "exp_annotations": ALERTS[f"Streamlearn{name}"]["annotations"] | {"summary": summary},
    }
    check = {"eval_time": f"{minute}m", "alertname": f"Streamlearn{name}", "exp_alerts": [alert]}
    run_checks(tmp_path, input_series(workers, minute), alert_rule_test=[check])


@pytest.mark.parametrize("cases", [FIRING, QUIET], ids=["firing", "quiet"])
def test_every_alert_has_cases(cases):
    covered = {name for name, _, _ in cases.values()} | {"NoLabels"}  # in test_no_labels.py
    assert {f"Streamlearn{name}" for name in covered} == set(ALERTS)


def test_every_alert_links_to_its_runbook_entry():
    page = "docs/reference/alerts.md"
    entries = re.findall(r"^## (Streamlearn\w+)$", (ROOT / page).read_text(), re.M)
    assert entries == list(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"{page}#{name.lower()}"


def test_prometheus_accepts_its_configuration():
    promtool("check", "config", "--lint-fatal", ROOT / "deploy/prometheus/prometheus.yml")
