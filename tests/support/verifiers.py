"""A real OpenDKIM, OpenDMARC and Rspamd, a sender who signs, and the only DNS that they can ask."""

import base64
import hashlib
import os
import random
import signal
import socketserver
import struct
import subprocess
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path

from tests.support.broker import free_port
from tests.support.corpora import CACHE
from tests.support.daemons import DEPLOY, Daemon, deployed, installed

UNPACKED = CACHE / "milters"
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
SIGNER = "example.net"  # the one domain that has a key, and a DMARC policy
_TXT = 16


class Dns(socketserver.UDPServer):
    """Answers for SIGNER, and knows no other name. It runs inside `with`.

    The C library asks only on port 53, so this takes a loopback address of its own.
    """

    def __init__(self, folder):
        folder.mkdir()
        self._wrapper = installed(LIBRARIES / "libresolv_wrapper.so", "libresolv-wrapper")
        self._key, self._settings = folder / "key", folder / "resolv.conf"
        self._openssl("genrsa", "-out", self._key, "2048")
        public = base64.b64encode(self._openssl("rsa", "-in", self._key, "-pubout", "-outform=DER"))
        self._records = {
            f"test._domainkey.{SIGNER}": b"v=DKIM1; k=rsa; p=" + public,
            f"_dmarc.{SIGNER}": b"v=DMARC1; p=none",
            SIGNER: b"v=spf1 ip4:198.51.100.1 ?all",
        }
        self.address = "127.53.{}.{}".format(*random.SystemRandom().sample(range(1, 255), 2))
        self._settings.write_text(f"nameserver {self.address}\n")
        try:
            super().__init__((self.address, 53), None)
        except PermissionError:
            raise FileNotFoundError("run as root: DNS needs port 53") from None
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    @property
    def environment(self):
        """Makes a program that resolves through the C library ask here."""
        return {"LD_PRELOAD": self._wrapper, "RESOLV_WRAPPER_CONF": str(self._settings)}

    def _openssl(self, *arguments, given=b""):
        command = [installed("/usr/bin/openssl", "openssl"), *arguments]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    def signed(self, raw):
        """The mail, which has CRLF line ends and starts with From, signed by SIGNER."""
        digest = base64.b64encode(hashlib.sha256(raw.partition(b"\r\n\r\n")[2]).digest())
        tags = b"v=1; a=rsa-sha256; c=simple/simple; d=%b; s=test; h=From" % SIGNER.encode()
        header = b"DKIM-Signature: %b; bh=%b; b=" % (tags, digest)
        covered = raw.splitlines(keepends=True)[0] + header
        signature = self._openssl("dgst", "-sha256", "-sign", self._key, given=covered)
        return header + base64.b64encode(signature) + b"\r\n" + raw

    def finish_request(self, request, client):
        query, sock = request
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode(errors="replace").lower())
            at += 1 + size
        text, answer = self._records.get(".".join(labels)), b""
        if text and int.from_bytes(query[at + 1 : at + 3]) == _TXT:
            pieces = [text[start : start + 255] for start in range(0, len(text), 255)]
            data = b"".join(bytes([len(piece)]) + piece for piece in pieces)
            answer = struct.pack("!HHHIH", 0xC00C, _TXT, 1, 60, len(data)) + data
        head = struct.pack("!HHHHH", 0x8180 if text else 0x8183, 1, bool(answer), 0, 0)
        sock.sendto(query[:2] + head + query[12 : at + 5] + answer, client)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Milter(Daemon):
    def __init__(self, folder, dns):
        name = type(self).__name__.lower()
        where = "bin" if name == "rspamd" else "sbin"
        self.program = installed(UNPACKED / "usr" / where / name, f"{name} into .cache/milters")
        super().__init__(folder, free_port())
        self.dns, self.address = dns, f"127.0.0.1:{self.port}"

    def command(self, settings, *options, **environment):
        (self.folder / "conf").write_text(settings)
        variables = [f"{k}={v}" for k, v in (self.dns.environment | environment).items()]
        return ["env", *variables, self.program, "-f", "-c", self.folder / "conf", *options]

    def __exit__(self, *_):
        with suppress(ProcessLookupError):  # libmilter would take 5 s to stop in good order
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class OpenDkim(_Milter):
    """With the lines of deploy/opendkim, and otherwise its defaults."""

    def prepare(self):
        ours = deployed("opendkim/opendkim.conf", {"8891": self.port})
        command = self.command(f"{ours}Nameservers {self.dns.address}\n")
        command[command.index("-c")] = "-x"
        return command


class OpenDmarc(_Milter):
    """With the lines of deploy/opendkim. It appends the queue id to its name."""

    def prepare(self):
        (self.folder / "suffixes").write_text("net\norg\ncom\n")
        ours = deployed("opendkim/opendmarc.conf", {"8893": self.port})
        site = f"PublicSuffixList {self.folder}/suffixes\nAuthservIDWithJobID true\n"
        return self.command(ours + site)


# Rspamd's stock configuration downloads lists and asks public servers. This one loads only the
# modules that are named, and takes only the thresholds and the scores from the package.
RSPAMD = """
options {{
    filters = "dkim,regexp";
    url_tld = "{root}/usr/share/rspamd/effective_tld_names.dat";
    disable_hyperscan = true;
    disable_monitoring = true;
    dns {{ nameserver = ["{dns}"]; }}
}}
logging {{ type = "console"; level = "info"; }}
worker "rspamd_proxy" {{
    bind_socket = "{address}";
    milter = yes;
    count = 1;
    upstream "local" {{ default = yes; self_scan = yes; }}
}}
modules {{
    path = "{root}/usr/share/rspamd/plugins/spf.lua";
    path = "{root}/usr/share/rspamd/plugins/dmarc.lua";
    path = "{root}/usr/share/rspamd/plugins/milter_headers.lua";
    path = "{root}/usr/share/rspamd/plugins/force_actions.lua";
}}
.include "{root}/etc/rspamd/actions.conf"
group "policies" {{ .include "{root}/etc/rspamd/scores.d/policies_group.conf" }}
dkim {{ }}
spf {{ }}
dmarc {{ }}
milter_headers {{ .include "{deploy}/rspamd/milter_headers.conf" }}
force_actions {{ .include "{deploy}/rspamd/force_actions.conf" }}
regexp {{
    .include "{deploy}/rspamd/regexp.conf"
    # Stands for what Rspamd's other rules make of a mail.
    OTHER_RULES {{ re = 'Subject=/suspect/H'; score = 7.0; }}
    MORE_RULES {{ re = 'Subject=/dire/H'; score = 6.0; }}
    LAST_RULES {{ re = 'Subject=/vile/H'; score = 6.0; }}
}}
"""


class Rspamd(_Milter):
    """Checks SPF, DKIM and DMARC, with the files of deploy/rspamd and its default thresholds."""

    def prepare(self):
        root = UNPACKED.resolve()
        share = root / "usr/share/rspamd"
        folders = dict.fromkeys(["CONFDIR", "LOCAL_CONFDIR", "DBDIR", "RUNDIR"], self.folder)
        folders |= {"SHAREDIR": share, "LUALIBDIR": share / "lualib", "RULESDIR": share / "rules"}
        return self.command(
            RSPAMD.format(root=root, deploy=DEPLOY, dns=self.dns.address, address=self.address),
            "--insecure",  # as root
            *(f"--var={name}={path}" for name, path in folders.items()),
            LD_LIBRARY_PATH=root / "usr/lib/rspamd",
        )
