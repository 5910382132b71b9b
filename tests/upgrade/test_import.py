"""A file that the release imported is imported again, though its messages are now read otherwise."""

from tests.support.chat import assistant, user
from tests.worker.conftest import Command
from tests.worker.transfer.test_readers import WITH_A_CALL

CHAT = [user("yes"), assistant("Done."), user("yes"), assistant("Done.")]
IMPORT_ALL = """
import sys
from memory_worker.cli.app import app
for file in sys.argv[1:]:
    app(["import", file], standalone_mode=False)
"""


def files(more):
    """By name, the lines of each file. `more` is added to one conversation in each."""
    chat = CHAT + more
    turns = [{"from": each["role"], "value": each["content"], "date": "2024-05-01"} for each in chat]
    return {
        "plain": chat,
        "fields": [each | {"session_id": "s", "model": "m", "created_at": "2024/05/01"} for each in chat],
        "timed": [each | {"conversation_id": "t", "at": 1714564800 + n} for n, each in enumerate(chat)],
        "threads": [
            each | {"thread_id": "ab"[n // 2 % 2], "userId": n // 2 % 2} for n, each in enumerate(chat)
        ],
        "dated": [{"id": "d", "created_at": "2024-05-01", "system": "Hi.", "tools": [{}], "messages": chat}],
        "named": [{"sessionId": "n", "messages": CHAT}, {"sessionId": "n", "messages": chat}],
        "request": [{"instructions": "Be kind.", "input": chat}],
        "vercel": [WITH_A_CALL["Vercel 4"] + more],
        "sharegpt": [{"conversations": turns}],
    }


async def test_nothing_is_doubled_and_what_a_file_gains_is_stored_once(
    release, urls, memory, raw_redis, tmp_path, monkeypatch
):
    def write(more):
        for name, values in files(more).items():
            Command.file(*values, name=tmp_path / f"{name}.jsonl")
        return sorted(tmp_path.glob("*.jsonl"))

    async def stored(paths):
        await memory.sessions()  # archives without a worker
        raw_redis.flushall()  # and the idempotency keys are gone, as after a day
        return {path.stem: (await Command().json("import", path))["stored"] for path in paths}

    monkeypatch.setenv("MEMORY_REDIS_URL", urls[0])
    monkeypatch.setenv("MEMORY_MONGO_URL", urls[1])
    await release.python(urls, "-c", IMPORT_ALL, *write([]))
    assert await stored(write([])) == dict.fromkeys(files([]), 0)
    assert await stored(write([user("yes")])) == dict.fromkeys(files([]), 1)
    assert await stored(write([user("yes")])) == dict.fromkeys(files([]), 0)
