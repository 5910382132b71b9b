"""What the compose file and the Dockerfile promise, checked without a container engine."""

from pathlib import Path

import pytest
import redis
import yaml

from memory_worker.local import RedisServer

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
WORKER = SERVICES["worker"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


@pytest.mark.parametrize(("store", "folder"), [("redis", "/data"), ("mongo", "/data/db")])
def test_a_store_keeps_its_data_and_workers_wait_for_it(store, folder):
    assert f"{store}-data:{folder}" in SERVICES[store]["volumes"]
    assert f"{store}-data" in COMPOSE["volumes"]
    assert SERVICES[store]["healthcheck"]["test"]
    assert WORKER["depends_on"][store] == {"condition": "service_healthy"}
    assert f"://{store}:" in WORKER["environment"][f"MEMORY_{store.upper()}_URL"]


def test_the_mounted_config_gives_a_real_redis_a_journal_and_no_eviction(tmp_path, redis_server):
    service = SERVICES["redis"]
    assert f"./settings/redis.conf:{service['command'][-1]}:ro" in service["volumes"]
    contrary = ["--appendonly", "no", "--maxmemory-policy", "allkeys-lru"]
    with (
        RedisServer(
            tmp_path, extra_args=[*contrary, "--include", str(ROOT / "settings/redis.conf")]
        ) as server,
        redis.Redis.from_url(server.url, decode_responses=True) as client,
    ):
        config = client.config_get()
    assert (config["appendonly"], config["maxmemory-policy"]) == ("yes", "noeviction")


def test_workers_scale_restart_and_get_time_to_finish():
    assert not {"ports", "container_name"} & WORKER.keys()
    assert WORKER["command"] == ["memory-store", "worker"]
    assert WORKER["restart"] == "unless-stopped"
    assert WORKER["stop_grace_period"] == "30s"


def test_llm_settings_are_passed_through():
    for name in ("MEMORY_LLM_MODEL", "MEMORY_LLM_BASE_URL", "MEMORY_LLM_API_KEY", "OPENAI_API_KEY"):
        assert WORKER["environment"][name] is None


def test_the_image_does_not_run_as_root():
    last_stage = (ROOT / WORKER["build"]["dockerfile"]).read_text().rpartition("\nFROM ")[2]
    (user,) = (line.split()[1] for line in last_stage.splitlines() if line.startswith("USER "))
    assert int(user) > 0
