"""What the fixtures for real mail servers share: finding, configuring and running one."""

import contextlib
import os
import shutil
import smtplib
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
DOMAIN = "example.com"
# The addresses that the files in deploy/ name.
DEPLOYED_MILTER, DEPLOYED_SPAMD = "127.0.0.1:7830", "/run/streamlearn/spamd"


def installed(path, package):
    """The path of a program or plugin. If it is missing, the error says what to install."""
    if not Path(path).exists():
        raise FileNotFoundError(f"install {package}, as .ci/run does")
    return str(path)


def deployed(name, replacements):
    """The text of a file in deploy/, with a test's own paths and ports."""
    text = (DEPLOY / name).read_text()
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return text


def write_settled(path, text):
    """Postfix waits for a file that is under a second old, and Sieve compiles it again."""
    path.write_text(text)
    os.utime(path, (0, path.stat().st_mtime - 60))


@contextlib.contextmanager
def public_folder():
    """A temporary folder that a server can enter after giving up root, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="streamlearn-", ignore_cleanup_errors=True) as name:
        Path(name).chmod(0o755)
        yield Path(name)


def group_folder(path, group):
    """A folder whose sockets belong to `group`, like the unit's runtime folder."""
    path.mkdir()
    shutil.chown(path, group=group)
    path.chmod(0o2750)
    return path


def smtp(port):
    return smtplib.SMTP("127.0.0.1", port, "mx.example.net", timeout=90)


def on_the_wire(raw):
    """A stored mail as SMTP and IMAP carry it."""
    if raw.startswith(b"From "):
        raw = raw.partition(b"\n")[2]
    return b"\r\n".join(raw.splitlines()) + b"\r\n"


def submit(client, raw, *recipients, login=None, password="secret"):
    """Send a mail over an SMTP connection. Gives the reply's code and text."""
    client.ehlo_or_helo_if_needed()
    if login:
        client.login(login, password)
    client.mail(login or "news@example.net")
    for recipient in recipients or [f"sales@{DOMAIN}"]:
        assert client.rcpt(recipient)[0] == 250
    code, text = client.data(on_the_wire(raw))
    return code, text.decode()


class Daemon:
    """A server on loopback that runs inside `with`. A subclass writes its files in `prepare`."""

    def __init__(self, folder, port, needs_root=True):
        if needs_root and os.geteuid():
            raise FileNotFoundError("run as root: mail servers switch between users")
        self.folder, self.port = Path(folder), port
        self.log_file = self.folder / "log"

    def prepare(self):
        """Write the configuration, and give the command that runs in the foreground."""
        raise NotImplementedError

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def _accepts(self):
        assert self.process.poll() is None, f"{type(self).__name__} exited:\n{self.log[-2000:]}"
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def __enter__(self):
        self.folder.mkdir()
        self.folder.chmod(0o755)
        with self.log_file.open("a") as log:
            # In a session of its own, since Postfix signals its whole process group.
            self.process = subprocess.Popen(
                list(map(str, self.prepare())), stdout=log, stderr=log, start_new_session=True
            )
        try:
            wait_until(self._accepts, f"{type(self).__name__} to listen")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)
