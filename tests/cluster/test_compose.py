"""docker-compose.yml as compose resolves it. No container runs."""

import json
import subprocess

import pytest

from followspot_service import ServerSettings
from tests.programs import DOCKER, find_program


def resolved_services(*options, **variables):
    compose = [find_program("docker-compose"), "--env-file", "/dev/null", *options]
    output = subprocess.check_output(
        [*compose, "config", "--format", "json"], cwd=DOCKER.parent, env=variables
    )
    return json.loads(output)["services"]


@pytest.fixture
def settings_of(monkeypatch):
    def read(replica):
        for name, value in replica["environment"].items():
            assert name.removeprefix("FOLLOWSPOT_").lower() in ServerSettings.model_fields
            monkeypatch.setenv(name, value)
        return ServerSettings(host="0.0.0.0")

    return read


def test_only_the_proxy_is_published_and_only_on_loopback():
    services = resolved_services()
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]
    assert published == [("proxy", "127.0.0.1", "8000")]
    assert all(service["read_only"] for service in services.values())


def test_replicas_start_with_no_set_up(settings_of):
    settings = settings_of(resolved_services()["replica"])
    assert (settings.store, settings.api_keys, settings.weights) == (
        "redis://valkey:6379",
        [],
        None,
    )


def test_keys_and_a_weights_folder_reach_the_replicas(settings_of, tmp_path):
    given = {"FOLLOWSPOT_WEIGHTS": str(tmp_path), "FOLLOWSPOT_API_KEYS": "old,new"}
    replica = resolved_services(**given)["replica"]
    settings = settings_of(replica)
    [mount] = [one for one in replica["volumes"] if one["type"] == "bind"]
    assert settings.api_keys == ["old", "new"]
    assert (mount["source"], mount["target"]) == (str(tmp_path), str(settings.weights))
    assert mount["read_only"]


def test_one_variable_and_a_profile_add_a_camera():
    address = "rtsp://admin:secret@camera/1"
    assert "camera" not in resolved_services(FOLLOWSPOT_CAMERA=address)
    services = resolved_services("--profile", "camera", FOLLOWSPOT_CAMERA=address)
    camera = services.pop("camera")
    assert camera["restart"] == "unless-stopped" and camera["read_only"]
    assert camera["environment"]["FOLLOWSPOT_CAMERA"] == address
    assert "secret" not in str((camera["command"], services))
    assert camera["networks"].keys() <= services["proxy"]["networks"].keys()


def test_each_replica_has_a_memory_limit_to_take_its_budget_from():
    assert int(resolved_services()["replica"]["mem_limit"]) == 4 * 2**30
    assert int(resolved_services(FOLLOWSPOT_REPLICA_MEMORY="1g")["replica"]["mem_limit"]) == 2**30
