"""A real Apache Kafka broker on loopback. `python -m tests.support.broker` starts one to keep."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from filelock import FileLock

from tests.support.corpora import CACHE

POM = Path(__file__).with_name("kafka-pom.xml")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return value


def kafka_jars():
    """The folder of Kafka's jars, fetched by Maven on first use."""
    if not (shutil.which("java") and shutil.which("mvn")):
        raise FileNotFoundError("install Java 17 or later and Maven to run a Kafka broker")
    jars = CACHE / "kafka"
    with FileLock(CACHE / "kafka.lock"):
        if not jars.exists():
            fetching = CACHE / "kafka-fetching"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetching}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
            fetching.rename(jars)
    return jars


class Broker:
    """One KRaft node. `listeners` maps further listener names to (protocol, port)."""

    def __init__(self, folder, port=None, listeners=None, settings=None):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process = None
        self._jars = kafka_jars()
        controller = free_port()
        public = {"PLAIN": ("PLAINTEXT", self.port), **(listeners or {})}
        every = {**public, "CONTROLLER": ("PLAINTEXT", controller)}

        def addresses(named):
            return ",".join(f"{name}://127.0.0.1:{port}" for name, (_, port) in named.items())

        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": addresses(every),
            "advertised.listeners": addresses(public),
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, (p, _) in every.items()),
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 2,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        storage = ["format", "--cluster-id", "c3RyZWFtbGVhcm4tdGVzdA", "--config", self._config]
        subprocess.run(
            self._java("kafka.tools.StorageTool", *storage), check=True, stdout=subprocess.DEVNULL
        )

    def _java(self, *arguments):
        logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        small = ["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return ["java", *small, logging, "-cp", f"{self._jars}{os.sep}*", *arguments]

    def _accepts(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"Kafka exited:\n{(self.folder / 'kafka.log').read_text()[-2000:]}")
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def start(self):
        with (self.folder / "kafka.log").open("a") as log:
            self.process = subprocess.Popen(
                self._java("kafka.Kafka", self._config), stdout=log, stderr=log
            )
        wait_until(self._accepts, "Kafka to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = int(sys.argv[1]) if sys.argv[1:] else 9092
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch, chosen) as broker:
        print(f"Kafka is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            broker.process.wait()
