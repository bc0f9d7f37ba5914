"""A real Exim with the files of deploy/exim. It has no router, so mail stays in its queue."""

import shutil
import subprocess

from tests.support.broker import free_port
from tests.support.corpora import CACHE
from tests.support.daemons import DEPLOYED_SPAMD, DOMAIN, Daemon, deployed, installed, smtp, submit

USER = "Debian-exim"
SITE = """
primary_hostname = mx.{domain}
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
queue_only
tls_advertise_hosts =
acl_smtp_rcpt = accept {no_dkim}
acl_smtp_data = data
{main}
begin acl
data:
{acl}
accept
begin authenticators
plain:
driver = plaintext
public_name = PLAIN
server_condition = yes
server_set_id = $auth2
"""


class Exim(Daemon):
    """Asks the socket `spamd` for verdicts. It checks signatures only if it has a `dns`."""

    def __init__(self, folder, spamd, dns=None):
        self._program = installed(CACHE / "exim/usr/sbin/exim4", "Exim into .cache/exim")
        super().__init__(folder, free_port())
        self._dns = dns
        self._spamd, self._config = spamd, self.folder / "exim.conf"

    def prepare(self):
        (self.folder / "spool").mkdir()
        shutil.chown(self.folder / "spool", USER, USER)
        main = deployed("exim/main.conf", {DEPLOYED_SPAMD: self._spamd})
        acl = deployed("exim/data-acl.conf", {})
        variables, no_dkim = [], "control = dkim_disable_verify"
        if self._dns:
            variables, no_dkim = [f"{k}={v}" for k, v in self._dns.environment.items()], ""
            main += "keep_environment = RESOLV_WRAPPER_CONF\n"
            for stage in "mail", "dkim":
                (self.folder / stage).write_text(deployed(f"exim/{stage}-acl.conf", {}))
                main += f"acl_smtp_{stage} = {self.folder / stage}\n"
        else:
            main += "keep_environment =\n"
        site = {"domain": DOMAIN, "folder": self.folder, "port": self.port, "no_dkim": no_dkim}
        self._config.write_text(SITE.format(**site, main=main, acl=acl))
        return ["env", *variables, self._program, "-C", self._config, "-bdf"]

    def receive(self, raw, *recipients, login=None):
        """Send it a mail, and give that mail as it would be delivered. Any password will do."""
        with smtp(self.port) as client:
            code, text = submit(client, raw, *recipients, login=login)
        assert code == 250, text
        show = [self._program, "-C", self._config, "-Mvc", text.rpartition("id=")[2]]
        return subprocess.run(show, check=True, capture_output=True).stdout
