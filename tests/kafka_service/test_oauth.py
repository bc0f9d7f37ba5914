"""OAUTHBEARER against the real broker, with a token endpoint on loopback."""

import base64
import json
import time
from threading import Thread
from urllib.parse import parse_qs
from wsgiref.simple_server import make_server

import pytest

from tests.support.broker import free_port
from tests.support.service import Service

pytestmark = pytest.mark.long

PORT, SECRET = free_port(), "s3cret/with+signs"


def token(lifetime=3600):
    """Unsigned, which is what the broker's built-in validator takes."""
    claims = {"sub": "filter", "iat": int(time.time()) - 7200, "exp": int(time.time()) + lifetime}
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)
    )
    return "".join(f"{part.decode().rstrip('=')}." for part in parts)


def endpoint(request, respond):
    form = parse_qs(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])).decode())
    client = base64.b64decode(request["HTTP_AUTHORIZATION"].removeprefix("Basic "))
    right = {"grant_type": ["client_credentials"], "scope": ["kafka"]}
    if (client, form) != (b"filter:s3cret%2Fwith%2Bsigns", right):
        respond("401 Unauthorized", [])
        return [b""]
    respond("200 OK", [])
    return [json.dumps({"access_token": token(), "expires_in": 3600}).encode()]


@pytest.fixture(scope="module")
def broker(new_broker):
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    settings = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl.oauthbearer.sasl.jaas.config": (
            f'{module} required unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    with new_broker(listeners={"SASL": ("SASL_PLAINTEXT", PORT)}, settings=settings) as running:
        yield running


@pytest.fixture
def service(broker, tmp_path):
    with Service(broker.address, tmp_path) as fresh:
        fresh.environment |= {
            "STREAMLEARN_BOOTSTRAP_SERVERS": f"127.0.0.1:{PORT}",
            "STREAMLEARN_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
            "STREAMLEARN_SASL_MECHANISM": "OAUTHBEARER",
            "no_proxy": "127.0.0.1",
        }
        yield fresh


def refusal(service, *options):
    return service.command("label", "spam", "m", *options, check=False).stderr


def test_a_worker_logs_in_with_tokens_from_an_endpoint(service):
    with make_server("127.0.0.1", 0, endpoint) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        service.environment |= {
            "STREAMLEARN_OAUTH_TOKEN_URL": f"http://127.0.0.1:{server.server_port}/token",
            "STREAMLEARN_OAUTH_SCOPE": "kafka",
            "STREAMLEARN_OAUTH_EXTENSION": "logicalCluster=one",
            "STREAMLEARN_SASL_USERNAME": "filter",
            "STREAMLEARN_SASL_PASSWORD": SECRET,
        }
        worker = service.worker()
        service.send("emails", [("m", b"Subject: Offer\n\nWatches")])
        worker.counted(1)
        assert SECRET not in worker.log
        assert "gave no token: HTTP Error 401" in refusal(service, "--sasl-password", "wrong")
        server.shutdown()
    assert "must be https" in refusal(service, "--oauth-token-url", "http://example.invalid/token")


def test_a_token_file_is_used_and_an_expired_or_missing_token_is_named(service):
    file = service.folder / "token"
    file.write_text(f"{token()}\r\n")
    assert refusal(service, "--oauth-token-file", file) == ""
    file.write_text(token(lifetime=-60))
    assert "token" in refusal(service, "--oauth-token-file", file)
    assert "goes with one of --oauth-token-url" in refusal(service)
    assert service.last_labels() == {"m": "spam"}
