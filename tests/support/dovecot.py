"""A real Dovecot with the files of deploy/dovecot, and a user's view of it over IMAP."""

import email
import imaplib
import re
import shutil
import smtplib
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.broker import free_port, wait_until
from tests.support.corpora import CACHE
from tests.support.daemons import (
    DEPLOY,
    DEPLOYED_SPAMD,
    DOMAIN,
    Daemon,
    deployed,
    installed,
    on_the_wire,
    write_settled,
)

SOCKET_GROUP = "mail"  # stands for the group streamlearn
VERSIONS = ("2.3", "2.4")
SITE = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
listen = 127.0.0.1
protocols = imap lmtp
ssl = no
hostname = mx.{domain}
postmaster_address = postmaster@{domain}
sendmail_path = /bin/false
mail_fsync = never
service imap-login {{
  inet_listener imap {{
    port = {imap_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
namespace inbox {{
  inbox = yes
  prefix = {prefix}
  separator = {separator}
  # As Debian ships it: the folder has this flag, but only if somebody makes it.
  mailbox Junk {{
    special_use = \\Junk
  }}
{flagged}
}}
!include {folder}/{version}/99-streamlearn.conf
"""
ACCOUNTS = {
    "2.3": """
auth_username_format = {login_format}
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/home/%n allow_all_users=yes
}}
""",
    "2.4": """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
auth_username_format = {login_format}
auth_allow_cleartext = yes
mail_driver = maildir
mail_path = ~/Maildir
passdb static {{
  password = secret
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = nobody
    gid = nogroup
    home = {folder}/home/%{{user | username}}
  }}
}}
""",
}
# Of a whole address, and of a bare login.
LOGIN_FORMATS = {"2.3": ("%Lu", "%Ln"), "2.4": ("%{user | lower}", "%{user | username | lower}")}
# The mounts are seen by this command alone, and end with it.
IN_ROOT = """
root=$1 shared=$2 && shift 2
for path in /dev /proc /etc "$shared"; do
    mkdir -p "$root$path" && mount --rbind "$path" "$root$path" || exit
done
exec chroot "$root" "$@"
"""


class Dovecot(Daemon):
    """Sends labels to the socket `spamd`.

    With `bare_logins`, user names have no domain. `prefix` is that of the folders' names, and
    `flagged` gives each user folders with a special use, as in {"Trash": "Trash"}.
    """

    def __init__(self, folder, spamd, bare_logins=False, version="2.3", prefix="", flagged=None):
        root = CACHE / "dovecot-2.4" if version == "2.4" else Path("/")
        for program in ("usr/sbin/dovecot", "usr/lib/dovecot/lmtp", "usr/bin/sievec"):
            installed(root / program, f"Dovecot {version}")
        super().__init__(folder, free_port())
        self._in_root = []
        if version == "2.4":
            shell = ["sh", "-c", IN_ROOT, "sh", root.resolve(), tempfile.gettempdir()]
            self._in_root = ["unshare", "--mount", *shell]
        self.lmtp_port, self._spamd, self.homes = free_port(), spamd, self.folder / "home"
        self._site = (ACCOUNTS[version] + SITE).format(
            folder=self.folder,
            version=version,
            domain=DOMAIN,
            login_format=LOGIN_FORMATS[version][bare_logins],
            imap_port=self.port,
            lmtp_port=self.lmtp_port,
            prefix=prefix,
            separator=prefix[-1:] or ".",
            flagged="\n".join(
                f'mailbox "{name}" {{\nauto = create\nspecial_use = \\{use}\n}}'
                for name, use in (flagged or {}).items()
            ),
        )

    def prepare(self):
        replacements = {
            "/etc/dovecot": self.folder,
            "/etc/mailname": self.folder / "mailname",
            "mail_access_groups = streamlearn": f"mail_access_groups = {SOCKET_GROUP}",
            "streamlearn = yes": f"{SOCKET_GROUP} = yes",
            "GESTURE_SECONDS = 5": "GESTURE_SECONDS = 0",
            "RETRY_SECONDS = 5": "RETRY_SECONDS = 0.1",
            DEPLOYED_SPAMD: self._spamd,
        }
        shutil.copytree(DEPLOY / "dovecot", self.folder, dirs_exist_ok=True)
        for source in filter(lambda path: path.is_file(), (DEPLOY / "dovecot").rglob("*")):
            copy = self.folder / source.relative_to(DEPLOY / "dovecot")
            write_settled(copy, deployed(source, replacements))
        (self.folder / "mailname").write_text(f"{DOMAIN}\n")
        self.homes.mkdir()
        shutil.chown(self.homes, "nobody")
        config = self.folder / "dovecot.conf"
        config.write_text(self._site)
        compiler = ["/usr/bin/sievec", "-c", config, self.folder / "streamlearn"]
        subprocess.run([*self._in_root, *compiler], check=True)
        return [*self._in_root, "/usr/sbin/dovecot", "-F", "-c", config]

    def __exit__(self, *_):
        super().__exit__()
        for label in self.queued():  # or its sender would go on trying
            label.unlink(missing_ok=True)

    def deliver(self, raw, user=f"sales@{DOMAIN}"):
        """Hand a mail over as a mail server would."""
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, "mx.example.net", timeout=90) as client:
            client.sendmail("news@example.net", user, on_the_wire(raw))

    def queued(self):
        """The files of the labels that have yet to reach the filter."""
        return sorted(self.homes.glob("*/streamlearn-labels/*/[0-9]*"))

    def settle(self):
        """Wait until the filter has taken every label."""
        wait_until(lambda: not self.queued(), "the labels to be sent")

    def login(self, user=f"sales@{DOMAIN}"):
        account = Account("127.0.0.1", self.port, timeout=90)
        account.login(user, "secret")
        account.user = user
        return account


def imap_name(folder):
    """A folder's name in quotes and in modified UTF-7."""

    def encoded(run):
        return "&" + run[0].encode("utf-7").decode()[1:].replace("/", ",")

    return '"' + re.sub(r"[^ -~]+", encoded, folder.replace("&", "&-")) + '"'


class Filed(NamedTuple):
    folder: str
    uid: str
    raw: bytes

    def headers(self, name):
        return email.message_from_bytes(self.raw).get_all(name, [])


class Account(imaplib.IMAP4):
    def find(self, message_id, folders=("INBOX", "Junk")):
        """Wait for the mail with this Message-ID."""

        def look():
            for folder in folders:
                if self.select(imap_name(folder))[0] != "OK":
                    continue
                if uids := self.uid("SEARCH", "HEADER", "Message-ID", f'"{message_id}"')[1][0]:
                    uid = uids.split()[-1].decode()
                    return Filed(folder, uid, self.uid("FETCH", uid, "BODY.PEEK[]")[1][0][1])
            return None

        return wait_until(look, f"{message_id} to be delivered")

    def make(self, *folders):
        for folder in folders:
            self.create(imap_name(folder))  # it may exist

    def move(self, mail, folder):
        """Give the mail in its new place, once Dovecot has run the hook."""
        self.make(folder)
        self.select(imap_name(mail.folder))
        assert self.uid("MOVE", mail.uid, imap_name(folder))[0] == "OK"
        return mail._replace(folder=folder, uid=self.response("COPYUID")[1][-1].split()[-1])

    def flag(self, mail, flags, change="+FLAGS"):
        self.select(imap_name(mail.folder))
        assert self.uid("STORE", mail.uid, change, f"({flags})")[0] == "OK"

    def upload(self, raw, folder, flags=None):
        self.make(folder)
        status, [text] = self.append(imap_name(folder), flags, None, on_the_wire(raw))
        assert status == "OK", text
        return Filed(folder, re.search(rb"APPENDUID \d+ (\d+)", text)[1].decode(), raw)

    def move_by_upload(self, mail, folder):
        """As Outlook and mbsync do."""
        moved = self.upload(mail.raw, folder)
        self.flag(mail, "\\Deleted")
        self.expunge()
        return moved
