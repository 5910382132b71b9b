from pathlib import Path
from tempfile import TemporaryDirectory

from memory_store import Memory
from memory_worker.local import RedisServer, WorkerProcess
from tests.support.chat import transcript, user


async def test_a_client_and_a_worker_reach_redis_through_a_unix_socket(tmp_path, urls):
    with TemporaryDirectory() as short:  # a socket's path has about 100 characters at most
        path = Path(short, "redis.sock")
        url = f"unix://{path}"
        with RedisServer(tmp_path / "redis", extra_args=["--unixsocket", str(path)]):
            async with Memory(url, urls[1]) as memory:
                with WorkerProcess(url, urls[1]):
                    await memory.append("chat", [user("My name is Ben.")], user_id="ben")
                    await memory.flush("chat", until="profiled")
                assert await transcript(memory, "chat") == [user("My name is Ben.")]
                assert "Ben" in (await memory.notes(user_id="ben"))[0].text
