"""`streamlearn serve` as a real process, on the embedded journal or on a test's Kafka service."""

import os
import subprocess

from tests.support.broker import free_port, wait_until
from tests.support.service import Service, Worker


class NoKafka:
    """Stands where a `Service` would, for a server that keeps its own journal."""

    command = Service.command

    def __init__(self, folder):
        self.folder = folder
        self.environment = dict(os.environ)
        self.environment.pop("STREAMLEARN_BOOTSTRAP_SERVERS", None)


class Server(Worker):
    """Runs inside `with`, and keeps its addresses when it is started again."""

    def __init__(self, service, name, *options, spamd=None):
        super().__init__(service, name, options)
        self.milter = f"127.0.0.1:{free_port()}"
        self.spamd = spamd or f"127.0.0.1:{free_port()}"

    def start(self):
        arguments = [
            *("--state-dir", self.state_dir, "--metrics-port", self.port),
            *("--milter", self.milter, "--spamd", self.spamd, *self.options),
        ]
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*self.program, "serve", *map(str, arguments)],
                env=self.service.environment,
                stderr=log,
            )
        return self

    def ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200, "the server to be ready", 180)
        return self

    def command(self, *arguments, **options):
        """Run an operator's command against this server, or against its Kafka service."""
        where = ["--state-dir", self.state_dir] if isinstance(self.service, NoKafka) else []
        return self.service.command(*arguments, *where, **options).stdout

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
