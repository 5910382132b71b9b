"""A Redis that is too old, installed from conda-forge."""

import os
import platform
import subprocess
import sys

import pytest

from memory_store import Memory, Unavailable
from memory_worker.local import RedisServer, conda
from tests.support.chat import user


@pytest.mark.skipif(platform.machine() != "x86_64", reason="conda-forge has Redis 6 only there")
async def test_redis_6_takes_no_append(tmp_path, monkeypatch, mongo_server):
    channel = os.environ.get("MEMORY_CONDA_CHANNEL") or "conda-forge"
    command = [sys.executable, "-P", conda.__file__, channel, "redis-server 6.2.*", "old", "downloads"]
    subprocess.run(command, check=True)  # noqa: ASYNC221
    monkeypatch.setattr(
        "memory_worker.local.servers.find_program", lambda _: tmp_path / "old/bin/redis-server"
    )
    with RedisServer(tmp_path / "redis") as server:
        async with Memory(server.url, mongo_server.url) as memory:
            for _ in range(2):
                with pytest.raises(Unavailable, match="needs Redis 7"):
                    await memory.append("s", [user("hello")])
