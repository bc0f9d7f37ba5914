"""Metrics, health checks, and the errors that stop a worker from starting."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from streamlearn.monitoring import health
from streamlearn.monitoring.http import monitoring_app, serving
from streamlearn.monitoring.metrics import registry_for
from tests.support.broker import free_port, wait_until
from tests.support.service import Service, fetch, samples, total
from tests.support.traffic import generated, send_labelled

pytestmark = pytest.mark.long


def test_the_first_mistake_shows_and_a_restart_makes_no_spike(service, prometheus):
    worker = service.worker().ready()
    listening = [
        c.laddr.ip for c in psutil.Process(worker.process.pid).net_connections() if not c.raddr
    ]
    assert listening == ["127.0.0.1"]

    def value(expression):
        return max((value for _, value in server.query(expression)), default=None)

    with prometheus([worker.port]) as server:
        wait_until(lambda: value("streamlearn_mistakes") == 0, "the first scrape")
        service.send("emails", [("m", b"Subject: Offer\n\nWatches")])
        service.send("feedback", [("m", "spam")])
        wait_until(lambda: value("streamlearn_mistakes") == 1, "the first mistake")
        assert value("delta(streamlearn_mistakes[10m])") > 0
        assert value('rate(streamlearn_labels_total{outcome="joined"}[10m])') > 0

        send_labelled(service, generated(20_000))
        with ThreadPoolExecutor(4) as pool:
            scrapes = []
            while not scrapes or total(samples(scrapes[-1][1]), "labels_total") < 20_001:
                scrapes += pool.map(worker.get, ["/metrics"] * 8)
        assert {status for status, _ in scrapes} == {200}

        wait_until(
            lambda: value('streamlearn_labels_total{outcome="joined"}') == 20_001, "a scrape"
        )
        worker.kill()
        worker.wipe()
        first_seen = worker.start().counted(0)
        assert total(first_seen, "labels_total") == 20_001
        wait_until(lambda: value("streamlearn_ready") == 1, "a scrape after the restart")
        assert value("resets(streamlearn_labels_total[10m])") == 0
        assert value("resets(streamlearn_emails_total[10m])") == 0


def test_liveness_notices_a_stuck_loop(monkeypatch):
    monkeypatch.setattr(health, "STUCK_SECONDS", 0.5)
    state = health.Health()
    checks = {"/healthz": state.not_alive, "/readyz": state.not_ready}
    with serving(monitoring_app(registry_for(lambda: None), checks), "127.0.0.1", 0) as port:
        url = f"http://127.0.0.1:{port}"
        time.sleep(0.6)
        assert fetch(f"{url}/healthz")[0] == fetch(f"{url}/readyz")[0] == 503
        monkeypatch.setattr(health, "STUCK_SECONDS", 60)
        assert fetch(f"{url}/healthz") == (200, "ok\n")
        assert fetch(f"{url}/readyz") == (503, "catching up with the journal\n")
        assert fetch(f"{url}/other")[0] == 404


def one_line(service, *options):
    done = service.command("run", "--metrics-port", 0, *options, check=False)
    assert done.returncode != 0
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "connection was refused"),
        (("--label-window", "soon"), "'soon' is not a duration"),
        (("--label-window", "7"), "'7' is not a duration"),
        (("--store-cap", "1KB"), "the least is 1MB"),
        (("--bootstrap-servers", "localhost:99999"), "is not HOST:PORT"),
        (("--emails-topic", "same", "--verdicts-topic", "same"), "a name of its own"),
        (("--sasl-username", "filter"), "need --security-protocol"),
        (("--expert", "extra=no_such_module:model"), "No module named"),
    ],
)
def test_a_wrong_setting_or_no_broker_is_one_line(options, cause, tmp_path):
    assert cause in one_line(Service(f"127.0.0.1:{free_port()}", tmp_path), *options)


def test_a_port_or_folder_in_use_and_crossed_thresholds_are_one_line(service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in one_line(service, "--metrics-port", taken.getsockname()[1])
    assert "threshold" in one_line(service, "--ham-threshold", 0.8, "--spam-threshold", 0.2)
    worker = service.worker().ready()
    assert "in use by another worker" in one_line(service, "--state-dir", worker.state_dir)
    assert worker.metrics()["epoch"] == 1
