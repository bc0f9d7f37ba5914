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
KAFKA = "4.2.2"
KAFKA_THAT_SKIPS_MARKERS = "4.3.2"
OLDEST_KAFKA = "3.6.2"
CLUSTER_ID = "c3RyZWFtbGVhcm4tdGVzdA"
PORTS = range(20_000, 32_000)
TURN = Path(tempfile.gettempdir(), f"streamlearn-test-ports-{os.getuid()}")


def free_port():
    """A port that nothing listens on, and that no other test is given before it is used.

    One that the kernel chose could be chosen again, for any socket, as soon as it was closed. So
    these are below the kernel's range, and all test processes take turns through them.
    """
    with FileLock(TURN.with_suffix(".lock")):
        TURN.touch()
        last = int(TURN.read_text() or 0)
        for turn in range(last + 1, last + len(PORTS)):
            port = PORTS[turn % len(PORTS)]
            with contextlib.suppress(OSError), socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
                TURN.write_text(str(turn))
                return port
    raise OSError("every port for tests is taken")


def wait_until(condition, what, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return value


def kafka_jars(version=KAFKA):
    """The folder of Kafka's jars, fetched by Maven on first use."""
    if not (shutil.which("java") and shutil.which("mvn")):
        raise FileNotFoundError("install Java 17 or later and Maven to run a Kafka broker")
    jars = CACHE / f"kafka-{version}"
    with FileLock(CACHE / "kafka.lock"):
        if not jars.exists():
            fetching = CACHE / f"kafka-{version}-fetching"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetching}"]
            options = ["--quiet", "--batch-mode", "--file", POM, f"-Dkafka.version={version}"]
            subprocess.run(["mvn", *options, *goal], check=True)
            fetching.rename(jars)
    return jars


def listener_properties(public, controller=None):
    """`public` maps listener names to (protocol, port). `controller` is that listener's port."""
    every = {**public, "CONTROLLER": ("PLAINTEXT", controller)}

    def addresses(named):
        return ",".join(f"{name}://127.0.0.1:{port}" for name, (_, port) in named.items() if port)

    return {
        "controller.listener.names": "CONTROLLER",
        "listeners": addresses(every),
        "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, (p, _) in every.items()),
        **({"advertised.listeners": addresses(public)} if public else {}),
        **({"inter.broker.listener.name": "PLAIN"} if public else {}),
    }


class Node:
    """One Kafka process that listens on `port`. It formats its folder at its first start."""

    def __init__(self, folder, port, properties, version=KAFKA):
        self.folder, self.port = Path(folder), port
        self.address = f"127.0.0.1:{port}"
        self.process = None
        self._jars = kafka_jars(version)
        properties = {
            "log.dirs": self.folder / "data",
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.num.partitions": 2,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2**23,
            **properties,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self._config = self.folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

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
            if not (self.folder / "data").exists():
                storage = ["format", "--cluster-id", CLUSTER_ID, "--config", self._config]
                command = self._java("kafka.tools.StorageTool", *storage)
                subprocess.run(command, check=True, stdout=log, stderr=log)
            self.process = subprocess.Popen(
                self._java("kafka.Kafka", self._config), stdout=log, stderr=log
            )
        wait_until(self._accepts, "Kafka to listen")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


class Broker(Node):
    """A cluster of one. `listeners` maps further listener names to (protocol, port)."""

    def __init__(self, folder, port=None, listeners=None, settings=None, version=KAFKA):
        port, controller = port or free_port(), free_port()
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            **listener_properties({"PLAIN": ("PLAINTEXT", port), **(listeners or {})}, controller),
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **(settings or {}),
        }
        super().__init__(folder, port, properties, version)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = int(sys.argv[1]) if sys.argv[1:] else 9092
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch, chosen) as broker:
        print(f"Kafka is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            broker.process.wait()
