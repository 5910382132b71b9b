import json
import os
import re
import signal

import httpx
import psutil
import pytest

from memory_worker.local import free_port
from tests.support.chat import rounds
from tests.worker.cli.processes import read_until, running
from tests.worker.local.helpers import alive

pytestmark = pytest.mark.system


def post(url, call, **arguments):
    return httpx.post(f"{url}/{call}", json=arguments, trust_env=False, timeout=60).raise_for_status()


async def test_dev_is_found_without_flags_and_keeps_its_data(lone_cli, redis_server, mongo_server):
    for number, stored in ((signal.SIGINT, 4), (signal.SIGTERM, 0)):
        with running("dev", "--redis-port", free_port(), "--mongo-port", free_port(), "--port", 0) as dev:
            api = re.search(r"HTTP API +(\S+)", read_until(dev.stdout, "Ready."))[1]
            assert await lone_cli.imports(rounds(2)) == stored
            post(api, "flush", session_id="chat")
            assert post(api, "context", session_id="chat").json()["messages"] == rounds(2)

            children = psutil.Process(dev.pid).children(recursive=True)
            os.killpg(dev.pid, number)
            assert "Stopped. The data stays in" in dev.communicate()[1]
            assert dev.returncode == 0
            assert not any(map(alive, children))
        assert "no stores" in await lone_cli.error("sessions")


async def test_serve_answers_until_it_is_stopped(cli, memory):
    await memory.append("chat", rounds(1))
    with running("serve", "--port", 0) as server:
        url = json.loads(read_until(server.stderr, "server_started").splitlines()[-1])["url"]
        assert post(f"{url}/v1", "context", session_id="chat").json()["messages"] == rounds(1)
        server.terminate()
        assert server.wait() == 0
