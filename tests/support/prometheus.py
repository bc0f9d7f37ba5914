"""A real Prometheus on loopback."""

import json
import os
import shutil
import subprocess
from functools import cache
from urllib.parse import urlencode

import pytest

from tests.support.broker import free_port, wait_until
from tests.support.service import fetch


@cache
def program(name, major=3):
    """The path of `prometheus` or `promtool` of this major version. Compose runs version 3."""
    for folder in os.environ.get("STREAMLEARN_PROMETHEUS"), None:
        if path := shutil.which(name, path=folder):
            said = subprocess.run([path, "--version"], capture_output=True, text=True, check=True)
            if f"version {major}." in (said.stdout + said.stderr).splitlines()[0]:
                return path
    return pytest.skip(f"install {name} {major}, on the PATH or in STREAMLEARN_PROMETHEUS")


class Prometheus:
    """Scrapes the ports every second, as the job `streamlearn`."""

    def __init__(self, folder, ports, rule_files=(), evaluation_interval="1s"):
        self._program = program("prometheus")
        self._folder, self._address = folder, f"127.0.0.1:{free_port()}"
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": evaluation_interval},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [{"job_name": "streamlearn", "static_configs": targets}],
        }
        folder.mkdir(exist_ok=True)
        (folder / "prometheus.yml").write_text(json.dumps(config))

    def backfill(self, lines):
        """Before the start, store past samples given as lines of OpenMetrics."""
        (self._folder / "past.txt").write_text("".join(lines) + "# EOF\n")
        command = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=9999h"]
        files = ["--quiet", "past.txt", "data"]
        subprocess.run([program("promtool"), *command, *files], cwd=self._folder, check=True)

    def __enter__(self):
        flags = [f"--web.listen-address={self._address}", "--log.level=error"]
        files = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        flags += ["--storage.tsdb.retention.time=35d"]
        self._process = subprocess.Popen([self._program, *flags, *files], cwd=self._folder)
        wait_until(lambda: fetch(f"http://{self._address}/-/ready")[0] == 200, "Prometheus")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def query(self, expression):
        """A list of (labels, value)."""
        return [(s["metric"], float(s["value"][1])) for s in self._ask("query", query=expression)]

    def query_range(self, expression, start, end, step):
        """The value at each moment that has one, of a query that gives at most one series."""
        found = self._ask("query_range", query=expression, start=start, end=end, step=step)
        assert len(found) <= 1, found
        return {moment: float(value) for series in found for moment, value in series["values"]}

    def _ask(self, path, **parameters):
        status, text = fetch(f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]["result"]
