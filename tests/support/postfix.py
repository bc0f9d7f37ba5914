"""A real Postfix with the settings of deploy/postfix. It has no way to send mail on."""

import email
import re
import shutil
import subprocess

from tests.support.broker import free_port
from tests.support.daemons import (
    DEPLOYED_MILTER,
    DOMAIN,
    Daemon,
    deployed,
    installed,
    on_the_wire,
    smtp,
    submit,
    write_settled,
)

# There is no SMTP client among these, and no local delivery.
SERVICES = """
cleanup  unix       n - n -   0 cleanup
pickup   unix       n - n  60 1 pickup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - n -   - trivial-rewrite
proxymap unix       - - n -   - proxymap
anvil    unix       - - n -   1 anvil
scache   unix       - - n -   1 scache
bounce   unix       - - n -   0 bounce
defer    unix       - - n -   0 bounce
trace    unix       - - n -   0 bounce
error    unix       - - n -   - error
retry    unix       - - n -   - error
discard  unix       - - n -   - discard
lmtp     unix       - - n -   2 lmtp
postlog  unix-dgram n - n -   1 postlogd
"""
HOLD = {"smtpd_data_restrictions": "check_client_access static:HOLD"}  # mail stays in the queue


def recipe(name, replacements):
    """The settings in a file of deploy/postfix, with a test's own paths and ports."""
    text = re.sub(r"\n[ \t]+", " ", deployed(f"postfix/{name}", replacements))
    return dict(re.findall(r"^(\w+) =\s*(.*)", text, re.M))


def _milter_list(milter):
    if milter is None or "inet:" in str(milter):
        return milter or ""
    return recipe("main.cf", {DEPLOYED_MILTER: milter})["smtpd_milters"]


class Postfix(Daemon):
    """Listens on one of `ports` for each of `milters`.

    Each is our milter's address, a whole value for smtpd_milters, or None for no milter.
    Mail for DOMAIN goes to the LMTP port, or is discarded if there is none.
    """

    def __init__(self, folder, milters, lmtp_port=None, **settings):
        self._master = installed("/usr/lib/postfix/sbin/master", "postfix")
        self.milters, self.ports = milters, [free_port() for _ in milters]
        super().__init__(folder, self.ports[0])
        self._settings = {
            "compatibility_level": 3.6,
            "queue_directory": self.folder / "queue",
            "data_directory": self.folder / "data",
            "maillog_file": self.log_file,
            "maillog_file_prefixes": self.folder,
            "myhostname": f"mx.{DOMAIN}",
            "inet_interfaces": "127.0.0.1",
            "inet_protocols": "ipv4",
            "smtpd_peername_lookup": "no",
            **dict.fromkeys(["mydestination", "alias_maps", "local_header_rewrite_clients"], ""),
            **dict.fromkeys(["default_transport", "relay_transport", "local_transport"], "error"),
            "virtual_mailbox_domains": DOMAIN,
            "virtual_transport": f"lmtp:inet:[127.0.0.1]:{lmtp_port}" if lmtp_port else "discard",
            "smtp_dns_support_level": "disabled",
            "lmtp_dns_support_level": "disabled",
            "default_process_limit": 300,
            "in_flow_delay": 0,
            "smtpd_authorized_xclient_hosts": "127.0.0.1",
            **settings,
        }

    def prepare(self):
        for name in ("etc", "queue", "data"):
            (self.folder / name).mkdir()
        shutil.chown(self.folder / "data", "postfix")
        etc = self.folder / "etc"
        lists = {f"milters_{n}": _milter_list(milter) for n, milter in enumerate(self.milters)}
        settings = recipe("main.cf", {}) | {"smtpd_milters": ""} | self._settings | lists
        write_settled(etc / "main.cf", "".join(f"{k} = {v}\n" for k, v in settings.items()))
        listeners = (
            f"127.0.0.1:{port} inet n - n - - smtpd -o smtpd_milters=${name}\n"
            for port, name in zip(self.ports, lists, strict=True)
        )
        write_settled(etc / "master.cf", "".join(listeners) + SERVICES)
        # This makes the queue's folders.
        subprocess.run(["/usr/sbin/postfix", "-c", etc, "check"], check=True, capture_output=True)
        return [self._master, "-c", etc, "-d"]

    def send(self, raw, *recipients, through=0):
        """Send a mail past the milter of that number. Gives its queue id."""
        with smtp(self.ports[through]) as client:
            code, text = submit(client, raw, *recipients)
        assert code == 250, text
        return text.split()[-1]

    def receive(self, raw, through=0, sender="news@example.net"):
        """Send a mail as if from another site, and give it as it would be delivered.

        It needs `HOLD` among the settings. None means that a milter refused the mail.
        """
        with smtp(self.ports[through]) as client:
            client.ehlo()
            # Verifiers pass over local mail. The address is only named, and never contacted.
            assert client.docmd("XCLIENT", "ADDR=192.0.2.1 NAME=mx.example.net")[0] == 220
            client.ehlo()
            assert client.docmd("MAIL", f"FROM:<{sender}>")[0] == 250
            assert client.rcpt(f"sales@{DOMAIN}")[0] == 250
            code, text = client.data(on_the_wire(raw))
        return self.held(text.split()[-1]) if code == 250 else None

    def held(self, queue_id):
        """A mail that `HOLD` has kept in the queue."""
        show = ["/usr/sbin/postcat", "-c", self.folder / "etc", "-bhq", queue_id]
        return email.message_from_bytes(subprocess.check_output(show))
