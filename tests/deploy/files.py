"""The deployment's files, read for the tests."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.prometheus import program

ROOT = Path(__file__).parents[2]
RULE_FILE = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD_FILE = ROOT / "deploy/grafana/dashboards/streamlearn.json"

RULES = [
    rule for group in yaml.safe_load(RULE_FILE.read_text())["groups"] for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
DASHBOARD = json.loads(DASHBOARD_FILE.read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
MANIFESTS = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all((ROOT / "deploy/kubernetes/streamlearn.yml").read_text())
}
POD = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]
(WORKER,) = POD["containers"]
DOCKERFILE = [
    tuple(line.split(maxsplit=1))
    for line in (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "").splitlines()
    if line and not line.startswith("#")
]
IMAGE = dict(DOCKERFILE)  # the last of each instruction
IMAGE_VARIABLES = dict(word.split("=", 1) for word in shlex.split(IMAGE["ENV"]))


def tool(name, package):
    return shutil.which(name) or pytest.skip(f"install {name} ({package})")


def promtool(*arguments):
    """Prometheus 2 and 3 must both agree."""
    for major in 2, 3:
        command = [program("promtool", major), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"Prometheus {major}: {done.stdout}{done.stderr}"


def compose_config(**variables):
    """Compose's own reading of the file, with every profile and none of the user's settings."""
    compose = tool("docker-compose", "Compose 2 or later; conda-forge: docker-compose")
    options = ["--file", ROOT / "docker-compose.yml", "--env-file", os.devnull, "--profile", "*"]
    command = [compose, *options, "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def compose_services():
    done = compose_config(GRAFANA_ADMIN_PASSWORD="chosen")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def filled_in(query, job="streamlearn", window="15m", step=885):
    """With the variables as Grafana would set them, for a step in seconds and 15 s scrapes."""
    query = query.replace("$__rate_interval", f"{max(step + 15, 60)}s").replace("$job", job)
    return query.replace("$__interval", f"{step}s").replace("$window", window)


def panel_queries(**variables):
    return {
        (panel["title"], target["legendFormat"]): filled_in(target["expr"], **variables)
        for panel in PANELS
        for target in panel["targets"]
    }
