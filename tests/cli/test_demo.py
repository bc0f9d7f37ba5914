import re
import socket
import subprocess
from pathlib import Path

from tests.support.service import COMMAND, fetch, samples, total


def test_the_demo_serves_metrics_on_another_port_and_ends_with_a_report(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        arguments = [COMMAND, "demo", "--mails", "1000", "--seconds", "3", "--metrics-port", port]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(arguments, cwd=tmp_path, **pipes) as demo:
            assert "generated" in demo.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:(\d+)/metrics", demo.stderr.readline())
            metrics = samples(fetch(url[0])[1])
            log, out = demo.stderr.read(), demo.stdout.read()
    assert demo.returncode == 0
    assert url[1] != port
    assert total(metrics, "emails_total") > 0 and "regret" in metrics
    assert "1,000 mails, " in log and "on probation" in log and "\x1b" not in log + out
    report = tmp_path / "streamlearn-demo.html"
    assert report.as_uri() in out
    assert "new campaign" in report.read_text()


def test_the_demo_spares_a_page_that_is_not_its_own(command):
    Path("streamlearn-demo.html").write_text("<!doctype html><p>mine")
    assert command("demo").refused("is not a report")
