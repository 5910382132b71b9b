"""What the compose file and the Dockerfile promise, checked without a container engine."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
import redis
import yaml

from memory_settings import Settings
from memory_worker.local import RedisServer
from memory_worker.local.servers import free_port
from tests.support.chat import eventually
from tests.worker.http.helpers import KEYS, Api, bearer, program, run

ROOT = Path(__file__).parents[3]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
WORKER, SERVER = SERVICES["worker"], SERVICES["server"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


@pytest.mark.parametrize(("store", "folder"), [("redis", "/data"), ("mongo", "/data/db")])
def test_a_store_keeps_its_data_and_the_service_waits_for_it(store, folder):
    assert f"{store}-data:{folder}" in SERVICES[store]["volumes"]
    assert f"{store}-data" in COMPOSE["volumes"]
    assert SERVICES[store]["healthcheck"]["test"]
    for service in (WORKER, SERVER):
        assert service["depends_on"][store] == {"condition": "service_healthy"}
        assert f"://{store}:" in service["environment"][f"MEMORY_{store.upper()}_URL"]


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


def test_mongodb_does_not_keep_the_images_setting_that_recent_kernels_refuse():
    assert SERVICES["mongo"]["environment"]["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"


def test_workers_scale_restart_and_get_time_to_finish():
    assert not {"ports", "container_name"} & WORKER.keys()
    assert WORKER["command"] == ["memory-store", "worker"]
    assert WORKER["restart"] == "unless-stopped"
    assert WORKER["stop_grace_period"] == "30s"


def test_every_setting_is_passed_through():
    names = (ROOT / "settings/compose.env").read_text().splitlines()
    assert set(names) >= {f"MEMORY_{name.upper()}" for name in Settings.model_fields} | {"OPENAI_API_KEY"}


async def test_another_env_file_adds_to_the_settings_and_switches_none_off(tmp_path):
    (tmp_path / "settings").symlink_to(ROOT / "settings")
    (tmp_path / ".env").write_text("MEMORY_LLM_MODEL=first\nMEMORY_LLM_WINDOW=4096\nMEMORY_HTTP_KEYS=key\n")
    (tmp_path / "other.env").write_text("MEMORY_LLM_WINDOW=9000\nMEMORY_EMBEDDER=openai\n")
    command = [program("docker-compose"), "-f", ROOT / "docker-compose.yml", "--project-directory", tmp_path]
    config = await run(*command, "--env-file", tmp_path / "other.env", "config", "--format", "json")
    wanted = {"LLM_MODEL": "first", "LLM_WINDOW": "9000", "EMBEDDER": "openai", "HTTP_KEYS": "key"}
    for service in ("worker", "server"):
        found = json.loads(config)["services"][service]["environment"]
        assert {name: found[f"MEMORY_{name}"] for name in wanted} == wanted


def test_the_image_does_not_run_as_root():
    last_stage = (ROOT / WORKER["build"]["dockerfile"]).read_text().rpartition("\nFROM ")[2]
    (user,) = (line.split()[1] for line in last_stage.splitlines() if line.startswith("USER "))
    assert int(user) > 0


async def test_compose_reads_the_file_with_and_without_settings(tmp_path):
    command = [program("docker-compose"), "-f", ROOT / "docker-compose.yml", "--project-directory", tmp_path]

    async def server():
        return json.loads(await run(*command, "config", "--format", "json"))["services"]["server"]

    assert [(port["published"], port["target"]) for port in (await server())["ports"]] == [("8300", 8300)]
    (tmp_path / ".env").write_text(
        "MEMORY_HTTP_PORT=9000\nMEMORY_HTTP_HOST=localhost\nMEMORY_NAMESPACE=shop\n"
    )
    changed = await server()
    assert [(port["published"], port["target"]) for port in changed["ports"]] == [("9000", 8300)]
    wanted = {"MEMORY_HTTP_HOST": "0.0.0.0", "MEMORY_HTTP_PORT": "8300", "MEMORY_NAMESPACE": "shop"}
    assert changed["environment"].items() >= wanted.items()


@asynccontextmanager
async def container(urls, **settings):
    """The server's command and health check as the file has them, but on a free port of loopback."""
    port = str(free_port())
    env = os.environ | {"MEMORY_REDIS_URL": urls[0], "MEMORY_MONGO_URL": urls[1], "MEMORY_HTTP_PORT": port}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", **settings}
    command = [word.replace("$$", "$") for word in SERVER["command"]]
    process = await asyncio.create_subprocess_exec(*command, env=env, stderr=asyncio.subprocess.PIPE)
    try:
        async with Api(f"http://127.0.0.1:{port}") as api:

            async def listening():
                assert process.returncode is None
                try:
                    return await api.get("/health")
                except httpx.ConnectError:
                    return None

            await eventually(listening, 60)
            await run(*(word.replace("8300", port) for word in SERVER["healthcheck"]["test"][1:]), env=env)
            yield api
    finally:
        if process.returncode is None:
            process.terminate()
        _, log = await process.communicate()
    assert process.returncode == 0
    assert b"server_stopped" in log
    assert (settings.get("MEMORY_HTTP_KEYS") or own_key()).encode() not in log


def own_key():
    return Path("key").read_text().strip()


async def test_the_server_makes_itself_a_key_and_keeps_it(urls, tmp_path):
    async with container(urls) as api:
        key = own_key()
        assert (await api.attempt("sessions")).status_code == 401
    async with container(urls) as api:
        await api.call("sessions", headers=bearer(key))
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    assert "server-home:/home/memory" in SERVER["volumes"]


async def test_the_server_makes_no_key_when_it_is_given_one(urls, tmp_path):
    async with container(urls, MEMORY_HTTP_KEYS=KEYS["shop"]) as api:
        await api.call("sessions", headers=bearer(KEYS["shop"]))
    assert not (tmp_path / "key").exists()
