"""What can be said of the compose file and the manifests without running them."""

import re

import kubernetes_validate
import pytest
import yaml

from streamlearn.cli import streamlearn
from tests.deploy.files import (
    DASHBOARD_FILE,
    IMAGE,
    IMAGE_VARIABLES,
    MANIFESTS,
    POD,
    ROOT,
    WORKER,
    compose_config,
    compose_services,
)


@pytest.fixture(scope="module")
def services():
    return compose_services()


def read(path):
    return yaml.safe_load((ROOT / "deploy" / path).read_text())


@pytest.mark.parametrize("variables", [{}, {"GRAFANA_ADMIN_PASSWORD": ""}])
def test_compose_refuses_to_start_without_a_password(variables):
    done = compose_config(**variables)
    assert done.returncode != 0
    assert "GRAFANA_ADMIN_PASSWORD" in done.stderr


def test_ports_are_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_images_are_pinned(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    for image in [*images, IMAGE["FROM"], WORKER["image"]]:
        assert re.search(r":v?\d+\.\d+\.\d+", image), image


def test_generated_mail_is_sent_only_on_request(services):
    assert {name for name, service in services.items() if "profiles" in service} == {
        "server",
        "traffic",
        "web",
    }
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "traffic"
    ]


def test_replicas_share_nothing(services):
    worker = services["streamlearn"]
    assert not {"ports", "container_name", "hostname"} & worker.keys()
    assert not any("source" in volume for volume in worker["volumes"])


def test_all_that_is_written_lies_in_a_volume(services):
    names = ("STREAMLEARN_STATE_DIR", "NUMBA_CACHE_DIR", "TMPDIR", "HOME")
    written = {"/" + IMAGE_VARIABLES[name].split("/")[1] for name in names}
    assert {volume["target"] for volume in services["streamlearn"]["volumes"]} == written
    assert {mount["mountPath"] for mount in WORKER["volumeMounts"]} == written
    assert services["streamlearn"]["read_only"]
    assert WORKER["securityContext"]["readOnlyRootFilesystem"]
    kafka = services["kafka"]
    assert [(volume["source"], volume["target"]) for volume in kafka["volumes"]] == [
        ("kafka", kafka["environment"]["KAFKA_LOG_DIRS"])
    ]


def test_every_variable_is_one_that_the_command_reads(services):
    """The program would ignore a misspelt one."""
    given = [
        ("run", IMAGE_VARIABLES),
        ("run", services["streamlearn"]["environment"]),
        ("run", [variable["name"] for variable in WORKER["env"]]),
        ("serve", services["server"]["environment"]),
        ("run", services["web"]["environment"]),
        ("replay", services["traffic"]["environment"]),
    ]
    for command, names in given:
        known = {option.envvar for option in streamlearn.commands[command].params}
        assert {name for name in names if name.startswith("STREAMLEARN_")} <= known


def test_all_agree_on_the_metrics_port(services):
    (option,) = (o for o in streamlearn.commands["run"].params if o.name == "metrics_port")
    (job,) = read("prometheus/prometheus.yml")["scrape_configs"]
    (discovery,) = job["dns_sd_configs"]
    assert discovery["names"][:1] == [job["job_name"]] == [MANIFESTS["Service"]["metadata"]["name"]]
    assert job["job_name"] in services
    ports = {discovery["port"], int(IMAGE["EXPOSE"]), WORKER["ports"][0]["containerPort"]}
    assert ports == {option.default}


def test_grafana_is_given_the_dashboard_and_prometheus(services):
    grafana = services["grafana"]
    mounted = {volume["target"]: ROOT / volume["source"] for volume in grafana["volumes"]}
    (provider,) = read("grafana/provisioning/dashboards/streamlearn.yml")["providers"]
    folder = provider["options"]["path"]
    assert mounted[folder] == DASHBOARD_FILE.parent
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert home == f"{folder}/{DASHBOARD_FILE.name}"
    for kind in ("datasources", "dashboards"):
        assert any(mounted[f"/etc/grafana/provisioning/{kind}"].glob("*.yml"))
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    interval = read("prometheus/prometheus.yml")["global"]["scrape_interval"]
    assert source["jsonData"]["timeInterval"] == interval


@pytest.mark.parametrize("kind", MANIFESTS)
def test_manifest_fits_the_kubernetes_schema(kind):
    assert kubernetes_validate.validate(MANIFESTS[kind], "1.34", strict=True) == "1.34"


def test_pod_runs_as_the_images_user_without_service_links():
    context = POD["securityContext"]
    assert IMAGE["USER"] == f"{context['runAsUser']}:{context['runAsGroup']}" != "0:0"
    assert POD["enableServiceLinks"] is False
