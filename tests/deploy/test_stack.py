"""The containers' own settings and command lines, run as plain processes on loopback."""

import json
import os
import re
import subprocess
from contextlib import ExitStack

import pytest

from tests.deploy.files import IMAGE, IMAGE_VARIABLES, WORKER, compose_services, tool
from tests.support.broker import free_port, kafka_jars, wait_until
from tests.support.service import COMMAND, fetch, samples, total

pytestmark = pytest.mark.long


class Container:
    """Moves a container's paths into a folder, and its addresses to free ports of loopback."""

    def __init__(self, stack, folder, ports, variables):
        self._stack, self._ports, self.folder = stack, ports, folder
        (folder / "scratch").mkdir(parents=True)
        self.environment = {name: self.moved(text) for name, text in variables.items()}
        self.environment["PATH"] = f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"
        # Compiling anew is slow, and check_image.py covers the cache.
        self.environment.pop("NUMBA_CACHE_DIR", None)

    def moved(self, text):
        text = re.sub(r"^/(state|scratch|var/lib/kafka)", rf"{self.folder}/\1", str(text))
        text = re.sub(r"(?<=//)(?=:)|\bkafka(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(r"\d+", lambda number: str(self._ports.get(number[0], number[0])), text)

    def start(self, command):
        process = subprocess.Popen(list(map(self.moved, command)), env=self.environment)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def passes(self, healthcheck):
        form, *command = map(self.moved, healthcheck["test"])
        assert form == "CMD"
        return subprocess.run(command, env=self.environment, capture_output=True).returncode == 0


def start_kafka(container):
    """With the class by which Kafka's image turns variables into settings and formats its disk."""
    java = ["java", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    java += ["-cp", f"{kafka_jars()}/*"]
    folders = {name: container.folder / name for name in ("default", "mounted", "final")}
    for folder in folders.values():
        folder.mkdir()
    for name in ("server.properties", "log4j2.yaml", "tools-log4j2.yaml"):
        (folders["default"] / name).touch()
    options = [f"--{name}-configs-dir={folder}" for name, folder in folders.items()]
    assert (
        container.start([*java, "kafka.docker.KafkaDockerWrapper", "setup", *options]).wait() == 0
    )
    container.start([*java, "kafka.Kafka", folders["final"] / "server.properties"])


@pytest.fixture
def stack():
    with ExitStack() as processes:
        yield processes


def test_stack_serves_generated_traffic(stack, tmp_path):
    services, program = compose_services(), json.loads(IMAGE["ENTRYPOINT"])
    kafka_ports = {port: free_port() for port in ("19092", "9092", "9093", "7830", "7831", "7832")}
    tool("java", "17 or later")
    tool("mvn", "Maven, which fetches Kafka")

    def container(name, variables):
        port = free_port()
        variables = {**IMAGE_VARIABLES, **variables, "STREAMLEARN_METRICS_PORT": port}
        made = Container(stack, tmp_path / name, {**kafka_ports, "9464": port}, variables)
        return made, f"http://127.0.0.1:{port}"

    kafka = Container(stack, tmp_path / "kafka", kafka_ports, services["kafka"]["environment"])
    assert not kafka.passes(services["kafka"]["healthcheck"])
    start_kafka(kafka)
    wait_until(lambda: kafka.passes(services["kafka"]["healthcheck"]), "Kafka's health check")

    # Compose's worker reaches Kafka by the inner listener, and the pod by the host's.
    replica, _ = container("replica", services["streamlearn"]["environment"])
    pod, pod_url = container("pod", {entry["name"]: entry["value"] for entry in WORKER["env"]})
    traffic, _ = container("traffic", services["traffic"]["environment"])
    server, _ = container("server", services["server"]["environment"])
    assert not replica.passes(services["streamlearn"]["healthcheck"])
    workers = [
        replica.start(program + services["streamlearn"]["command"]),
        pod.start(program + WORKER["args"]),
        server.start(program + services["server"]["command"]),
    ]
    generator = traffic.start(program + services["traffic"]["command"])

    def learning():
        assert [process.poll() for process in (*workers, generator)] == [None] * 4
        metrics = samples(fetch(f"{pod_url}/metrics")[1])
        return metrics.get("ready") and metrics.get("trained") and total(metrics, "labels_total")

    wait_until(learning, "the pod to learn from the traffic")
    wait_until(lambda: replica.passes(services["streamlearn"]["healthcheck"]), "the health check")
    wait_until(lambda: server.passes(services["server"]["healthcheck"]), "the server's check")
    assert fetch(f"http://127.0.0.1:{kafka_ports['7832']}/v1/status")[0] == 401
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        url = pod_url + WORKER[probe]["httpGet"]["path"]
        wait_until(lambda url=url: fetch(url)[0] == 200, probe, 30)
    assert (replica.folder / "state/worker/state.sqlite").exists()
    for worker in workers:
        worker.terminate()
    assert [worker.wait(45) for worker in workers] == [0, 0, 0]
