"""A real Prometheus on loopback."""

import json
import shutil
import subprocess
from urllib.parse import urlencode

from tests.support.broker import free_port, wait_until
from tests.support.service import fetch


class Prometheus:
    """Scrapes the ports every second, as the job `streamlearn`."""

    def __init__(self, folder, ports, rule_files=()):
        if not (shutil.which("prometheus") and shutil.which("promtool")):
            raise FileNotFoundError("install Prometheus and promtool (Debian: prometheus)")
        self._folder, self._address = folder, f"127.0.0.1:{free_port()}"
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rule_files],
            "scrape_configs": [{"job_name": "streamlearn", "static_configs": targets}],
        }
        folder.mkdir(exist_ok=True)
        (folder / "prometheus.yml").write_text(json.dumps(config))

    def __enter__(self):
        flags = [f"--web.listen-address={self._address}", "--log.level=error"]
        files = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        self._process = subprocess.Popen(["prometheus", *flags, *files], cwd=self._folder)
        wait_until(lambda: fetch(f"http://{self._address}/-/ready")[0] == 200, "Prometheus")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def query(self, expression):
        """A list of (labels, value)."""
        query = urlencode({"query": expression})
        status, text = fetch(f"http://{self._address}/api/v1/query?{query}")
        assert status == 200, text
        return [(s["metric"], float(s["value"][1])) for s in json.loads(text)["data"]["result"]]
