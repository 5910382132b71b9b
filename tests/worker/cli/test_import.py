import asyncio
import json
import random
from pathlib import Path

import pytest

from memory_store import Memory, Policy, Unavailable
from memory_worker.cli import importing
from memory_worker.transfer import overlap
from tests.support.chat import assistant, entries, eventually, rounds, system, transcript, user
from tests.support.seeds import seeds

CHAT = [system("Be brief."), *rounds(3), user("yes"), assistant("Done."), user("yes"), assistant("Done.")]
TO_CHAT = ("--session", "chat")


@pytest.fixture
def forget_keys(raw_redis, memory):
    """What a day does to Redis."""

    async def forget_keys():
        await memory.sessions()  # archives without a worker
        raw_redis.flushall()

    return forget_keys


async def test_a_file_becomes_a_session_named_after_it(cli, memory, worker):
    await eventually(lambda: _has_worker(cli))
    result = await cli.run("import", cli.file(CHAT, name="会话.json"), "--user", "u-7")
    assert (result.stdout, result.stderr) == ("Stored 11 messages in 1 session: 会话\n", "")
    assert await transcript(memory, "会话") == CHAT
    stats = await memory.stats("会话")
    assert (stats.user_id, stats.unarchived) == ("u-7", 0)


async def _has_worker(cli):
    return json.loads((await cli.run("status", "--json")).stdout)["workers"]


async def test_many_conversations_keep_their_sessions_as_the_file_grows(cli, memory):
    first, second = rounds(1), rounds(1, start=1)
    await cli.imports({"messages": first})
    file = cli.file({"messages": first}, {"id": 7, "messages": second}, {"messages": first})
    assert (await cli.json("import", file))["sessions"] == [
        {"session_id": "chat", "stored": 0, "skipped": 2},
        {"session_id": "7", "stored": 2, "skipped": 0},
        {"session_id": "chat-3", "stored": 2, "skipped": 0},
    ]
    renamed = await cli.json("import", file, "--session", "x", "--namespace", "other")
    assert [each["session_id"] for each in renamed["sessions"]] == ["x", "x-2", "x-3"]
    assert await transcript(memory.with_namespace("other"), "x-2") == second


async def test_standard_input_takes_a_policy(cli, memory):
    await cli.text("import", "-", *TO_CHAT, "--policy", '{"max_tokens": 900}', input=json.dumps(CHAT))
    assert (await memory.stats("chat")).policy == Policy(max_tokens=900)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"messages": [user("a"), user(7)]}, "chat.jsonl, line 2, message 2: content: expected a string"),
        ({"messages": [{"role": "robot"}]}, "line 2, message 1: role: expected one of"),
        ({"messages": [user("a", score=float("nan"))]}, "score: JSON can't hold this number"),
        ({"id": "x" * 257, "messages": CHAT}, "line 2: the session id must be a string of 1 to 256"),
        ({"id": "chat", "messages": CHAT}, "line 2: its session id 'chat' is also that of line 1"),
        ({"format": 1, "messages": CHAT, "policy": {"max_tokens": 0}}, "line 2: invalid policy: max_tokens"),
        ({"format": 1, "messages": CHAT, "pins": {"a": " "}}, "line 2: the pin 'a' must be"),
        ({"format": 1, "messages": CHAT, "notes": [{"origin": "person"}]}, "line 2: a note's section"),
        ({"format": 1, "messages": CHAT[:1], "details": [{"importance": -1}]}, "message 1: importance must"),
    ],
)
async def test_a_fault_anywhere_stores_nothing(cli, raw_redis, bad, cause):
    assert cause in await cli.error("import", cli.file({"messages": CHAT}, bad))
    assert not raw_redis.dbsize()


async def test_another_users_session_stops_the_import_before_it_begins(cli, memory):
    await memory.append("chat-2", [user("mine")], user_id="u-1")
    assert "'chat-2' belongs to another user" in await cli.error(
        "import", cli.file(CHAT, CHAT), "--user", "u-2"
    )
    assert await transcript(memory, "chat") == []


async def test_a_namesake_file_is_not_mixed_into_a_session(cli, memory):
    await cli.imports(CHAT)
    other = [CHAT[0], user("Something else")]
    assert "holds other messages" in await cli.error("import", cli.file(other))
    assert await transcript(memory, "chat") == CHAT


async def test_nothing_is_stored_twice_after_redis_has_forgotten(cli, memory, forget_keys):
    assert await cli.imports(CHAT[:9]) == 9
    assert await cli.imports(CHAT[:9]) == 0
    await forget_keys()
    assert await cli.imports(CHAT[:9]) == 0
    assert await cli.imports(CHAT) == 2
    await forget_keys()
    assert await cli.imports(CHAT[:4]) == 0
    assert await transcript(memory, "chat") == CHAT


async def test_a_new_file_adds_words_that_the_session_has_heard_before(cli, memory, forget_keys):
    await cli.imports(CHAT, flags=TO_CHAT)
    later = [user("yes"), assistant("Done.")]
    assert await cli.imports(later, flags=TO_CHAT) == 2
    await forget_keys()
    assert await cli.imports(later, flags=TO_CHAT) == 0
    assert await cli.imports(later * 2, flags=TO_CHAT) == 2
    assert await transcript(memory, "chat") == CHAT + later * 2


async def test_a_log_of_what_a_backend_appended_adds_only_its_end(cli, memory):
    for message in CHAT[:5]:
        await memory.append("chat", [message])
    assert await cli.imports(CHAT) == 6
    assert await transcript(memory, "chat") == CHAT


async def test_erased_messages_stay_erased(cli, memory):
    await cli.imports(CHAT)
    stored = await entries(memory, "chat")
    await memory.delete_messages("chat", [stored[0].id, stored[3].id, stored[4].id])
    assert await cli.imports([*CHAT, user("more")]) == 1
    assert await transcript(memory, "chat") == [*CHAT[1:3], *CHAT[5:], user("more")]


async def test_an_interrupted_import_goes_on_where_it_stopped(cli, memory, monkeypatch, forget_keys):
    chat, append, calls = rounds(250, size=1), Memory.append, []

    async def failing(*arguments, **options):
        calls.append(await append(*arguments, **options))
        if len(calls) == 2:
            raise Unavailable("the reply was lost")
        return calls[-1]

    monkeypatch.setattr(Memory, "append", failing)
    assert "the reply was lost" in await cli.error("import", cli.file(chat))
    await forget_keys()
    assert await cli.imports(chat) == 100
    assert await transcript(memory, "chat") == chat


@pytest.mark.parametrize("seed", seeds(4, quick=2))
async def test_a_growing_file_beside_a_live_backend(cli, memory, monkeypatch, forget_keys, seed):
    monkeypatch.setattr(overlap, "_APPEND_MESSAGES", 3)
    chance = random.Random(seed)
    file, expected = [], []
    for step in range(12):
        new = [chance.choice([user("yes"), user("no"), assistant("OK")]) for _ in range(chance.randrange(6))]
        file += new
        if file:
            assert await cli.imports(file, flags=TO_CHAT) == len(new)
        expected += new
        if chance.random() < 0.5:
            expected.append(user(f"live {step}"))
            await memory.append("chat", expected[-1:])
        if chance.random() < 0.5:
            await forget_keys()
    assert await transcript(memory, "chat") == expected


async def test_two_imports_at_once_store_one_copy(cli, memory):
    chat = rounds(300, size=1)
    incoming = importing.read_file(Path(cli.file(chat)), None, None, None)
    await asyncio.gather(importing._import(incoming, None), importing._import(incoming, None))
    assert await transcript(memory, "chat") == chat


async def test_with_no_worker_it_says_where_the_messages_are(cli):
    result = await cli.run("import", cli.file(CHAT))
    assert result.exit_code == 0
    assert "No worker is running" in result.stderr


async def test_a_full_backlog_needs_a_worker_and_then_waits_for_it(cli, memory, start_worker, monkeypatch):
    monkeypatch.setattr(importing, "MAX_BACKLOG_BYTES", 20_000)
    chat = rounds(400, size=1)
    policy = ("--policy", '{"strategy": "window"}')
    assert "backlog is full, and no worker is running" in await cli.error("import", cli.file(chat), *policy)
    await start_worker()
    await eventually(lambda: _has_worker(cli))
    assert await cli.imports(chat, flags=policy) == 600
    assert await transcript(memory, "chat") == chat
