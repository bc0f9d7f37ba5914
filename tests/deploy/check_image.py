"""The Dockerfile's steps without Docker: `pytest tests/deploy/check_image.py`.

It installs every dependency anew, so the default run leaves it out. Bubblewrap makes an empty
folder the root, with this machine's Python in place of the base image, and runs each step there
as the image's user. What it then starts can write to the volumes alone.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.deploy.files import DOCKERFILE, IMAGE, IMAGE_VARIABLES, ROOT, tool
from tests.support.broker import free_port, wait_until
from tests.support.service import fetch, samples

MAILS = 500
VOLUMES = json.loads(IMAGE["VOLUME"])
SHADOW = "from river import dummy\n\nmodel = dummy.PriorClassifier()\n"


class Image:
    def __init__(self, root):
        self.root = root
        self.folder = "/"
        pip = {name: text for name, text in os.environ.items() if name.startswith("PIP_")}
        self.variables = {**pip, "PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin"}

    def path(self, inside):
        return self.root / inside.removeprefix("/")

    def sandbox(self, *mounts):
        user, group = IMAGE["USER"].split(":")
        command = [tool("bwrap", "Debian: bubblewrap"), "--die-with-parent", *mounts]
        command += ["--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL"]
        for base in ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix):
            command += ["--ro-bind-try", base, base]
        command += ["--proc", "/proc", "--dev", "/dev", "--chdir", self.folder, "--clearenv"]
        for name, text in self.variables.items():
            command += ["--setenv", name, text]
        return command

    def build(self):
        self.path("/tmp").mkdir(parents=True)
        allowed = (ROOT / ".dockerignore").read_text().split()
        for instruction, rest in DOCKERFILE:
            if instruction == "COPY":
                *sources, target = shlex.split(rest)
                for source in sources:
                    assert f"!{source}" in allowed
                    self.copy(ROOT / source, self.path(target))
            elif instruction == "ENV":
                path = self.variables["PATH"]
                self.variables |= {n: v.replace("$PATH", path) for n, v in IMAGE_VARIABLES.items()}
            elif instruction == "WORKDIR":
                self.folder = rest
                self.path(rest).mkdir()
            elif instruction == "RUN":
                writable = self.sandbox("--bind", self.root, "/")
                subprocess.run([*writable, "sh", "-c", rest], check=True)
            else:
                assert instruction in ("FROM", "USER", "VOLUME", "EXPOSE", "ENTRYPOINT", "CMD")

    @staticmethod
    def copy(source, target):
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            target.mkdir(exist_ok=True)
            shutil.copy(source, target)

    def read_only(self):
        volumes = [word for volume in VOLUMES for word in ("--bind", self.path(volume), volume)]
        return self.sandbox("--ro-bind", self.root, "/", *volumes)

    def command(self, *arguments):
        return [*self.read_only(), *json.loads(IMAGE["ENTRYPOINT"]), *map(str, arguments)]

    def output(self, *arguments):
        return subprocess.check_output(self.command(*arguments), text=True)

    def compiled_kernels(self):
        cache = self.path(IMAGE_VARIABLES["NUMBA_CACHE_DIR"])
        return {file.name: file.stat().st_mtime_ns for file in cache.rglob("*.nbc")}


@pytest.mark.timeout(1200)
def test_image_serves_with_a_read_only_root(broker, tmp_path):
    image, port = Image(tmp_path / "root"), free_port()
    image.build()
    for folder in ("/tmp", "/models", "/opt/streamlearn"):
        touch = subprocess.run([*image.read_only(), "touch", f"{folder}/file"], capture_output=True)
        assert b"Read-only file system" in touch.stderr
    built = image.compiled_kernels()
    assert built

    image.path("/models/mine.py").write_text(SHADOW)
    image.variables |= {
        "STREAMLEARN_BOOTSTRAP_SERVERS": broker.address,
        "STREAMLEARN_METRICS_HOST": "127.0.0.1",
        "STREAMLEARN_METRICS_PORT": str(port),
        "STREAMLEARN_SHADOW": "mine=mine:model",
        "STREAMLEARN_SNAPSHOT_INTERVAL": "2s",
    }

    def wait_for(worker, name, number):
        def reached():
            assert worker.poll() is None
            return samples(fetch(f"http://127.0.0.1:{port}/metrics")[1]).get(name) == number

        wait_until(reached, f"{name} to be {number}")

    run = image.command(*json.loads(IMAGE["CMD"]))
    with subprocess.Popen(run) as worker:
        try:
            wait_for(worker, "ready", 1)
            image.output("replay", "--generate", MAILS)
            wait_for(worker, "labels_total:joined", MAILS)
            wait_for(worker, "set_aside:mine", 0)
            assert image.compiled_kernels() == built
            assert f"{MAILS} joined" in image.output("status")
            image.output("export", "/scratch/model.bin")
            assert image.path("/scratch/model.bin").stat().st_size
            image.output("rollback", "--before", "1s", "--relearn", "--yes")
            wait_for(worker, "rollbacks_total", 1)
        finally:
            worker.kill()

    shutil.rmtree(image.path(IMAGE_VARIABLES["STREAMLEARN_STATE_DIR"]))
    with subprocess.Popen(run, stderr=subprocess.PIPE, text=True) as worker:
        try:
            wait_for(worker, "labels_total:joined", MAILS)
        finally:
            worker.kill()
        assert "restored the snapshot" in worker.stderr.read()
