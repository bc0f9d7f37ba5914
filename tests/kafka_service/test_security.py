"""TLS and SASL against the real broker."""

import pytest
import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from tests.support.broker import free_port
from tests.support.service import Service

pytestmark = pytest.mark.long

PASSWORD = "correct-horse-7731"
PORTS = {"TLS": free_port(), "SASL": free_port()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name, issuer in ("client", authority), ("stranger", trustme.CA()):
        issuer.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    server = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())
    return folder


@pytest.fixture(scope="module")
def broker(new_broker, files):
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    plain = f'{module} required user_filter="{PASSWORD}";'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca.pem",
        "listener.name.tls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
    }
    listeners = {"TLS": ("SSL", PORTS["TLS"]), "SASL": ("SASL_SSL", PORTS["SASL"])}
    with new_broker(listeners=listeners, settings=settings) as running:
        client = admin.AdminClient({"bootstrap.servers": running.address})
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            info = admin.ScramCredentialInfo(mechanism, 4096)
            user = admin.UserScramCredentialUpsertion("filter", info, PASSWORD.encode())
            client.alter_user_scram_credentials([user])["filter"].result(60)
        yield running


def secure(service, files, listener, **settings):
    """The product connects securely; the test's own clients keep the plain listener."""
    defaults = {"bootstrap_servers": f"127.0.0.1:{PORTS[listener]}", "tls_ca_file": "ca.pem"}
    if listener == "SASL":
        defaults |= {
            "security_protocol": "SASL_SSL",
            "sasl_username": "filter",
            "sasl_password": PASSWORD,
        }
    else:
        defaults |= {"security_protocol": "SSL", "tls_cert_file": "client.pem"}
    for name, value in (defaults | settings).items():
        text = str(files / value) if value.endswith(".pem") else value
        service.environment[f"STREAMLEARN_{name.upper()}"] = text


@pytest.mark.parametrize(
    ("listener", "mechanism"), [("TLS", "PLAIN"), ("SASL", "PLAIN"), ("SASL", "SCRAM-SHA-512")]
)
def test_the_service_runs_and_shows_its_password_nowhere(service, files, listener, mechanism):
    secure(service, files, listener, sasl_mechanism=mechanism)
    worker = service.worker()
    service.send("emails", [("m", b"Subject: Offer\n\nWatches")])
    service.command("label", "spam", "m")
    worker.counted(1, 1)
    shown = [worker.get("/metrics"), service.command("status", "--json"), worker.stop(), worker.log]
    shown += [message.value() for message in service.read(service.cluster.journal)]
    shown += [file.read_bytes() for file in worker.state_dir.iterdir()]
    shown += [service.command("run", "--help").stdout]
    assert PASSWORD not in str(shown)


def test_scram_with_sha_256(service, files):
    secure(service, files, "SASL", sasl_mechanism="SCRAM-SHA-256")
    service.command("label", "spam", "m")
    assert service.last_labels() == {"m": "spam"}


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("SASL", {"sasl_password": "wrong-secret"}, "user name or password"),
        ("SASL", {"sasl_password": "wrong-secret", "sasl_mechanism": "PLAIN"}, "or password"),
        ("SASL", {"tls_ca_file": "other-ca.pem"}, "certificate is not trusted"),
        ("TLS", {"bootstrap_servers": f"localhost:{PORTS['TLS']}"}, "certificate is not trusted"),
        ("TLS", {"tls_cert_file": "stranger.pem"}, "client's TLS certificate"),
        ("TLS", {"tls_cert_file": "ca.pem"}, "cannot be read"),
    ],
)
def test_a_wrong_password_or_certificate_is_named(
    broker, files, tmp_path, listener, settings, cause
):
    service = Service(broker.address, tmp_path)
    secure(service, files, listener, **settings)
    done = service.command("status", check=False)
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert "wrong-secret" not in line
