import asyncio
from datetime import UTC, datetime, timedelta, timezone

import pytest
from openai.types.chat import ChatCompletionMessage

from memory_store import BacklogFull, Conflict, FlushTimeout, InvalidInput
from tests.support.chat import assistant, call, entries, result, rounds, transcript, user

AWKWARD = [
    user("half a pair \ud83d and a NUL \0 and 订单 🦜"),
    assistant("x", big=10**30, ratio=1.0, ref={"$ref": "a", "$id": 1}, **{"dotted.key\0": [None, {}]}),
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "user", "content": [{"type": "text", "text": ""}]},
    result("never-called", '{"a": 1}\n\t'),
    user("<|endoftext|>"),
]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


async def test_messages_come_back_as_given_before_and_after_archiving(memory, start_worker, raw_redis):
    at = datetime(2024, 2, 29, 23, 59, 1, 5, timezone(timedelta(hours=8)))
    appended = await memory.append("s", AWKWARD, at=at, metadata={"$set": "\0", "n": 2**70})
    waiting = await entries(memory, "s")
    assert [(e.id, e.seq, e.message) for e in waiting] == [
        *zip(appended.ids, range(1, 7), AWKWARD, strict=True)
    ]
    assert waiting[0].at.isoformat() == at.isoformat()
    assert waiting[0].metadata == {"$set": "\0", "n": 2**70}

    worker = await start_worker()
    await memory.flush("s")
    await worker.stopped()
    raw_redis.flushall()
    assert await entries(memory, "s") == waiting


async def test_an_sdk_object_is_stored_with_the_fields_it_was_given(memory):
    reply = {"role": "assistant", "content": None, "refusal": None, "annotations": [], "audio": None}
    reply["tool_calls"] = call("c1")["tool_calls"]
    await memory.append("s", [user("hi"), ChatCompletionMessage.model_validate(reply)])
    assert (await transcript(memory, "s"))[1] == reply
    assert (await memory.context("s")).messages[1] == call("c1")


@pytest.mark.parametrize(
    ("message", "place"),
    [
        ({"role": "wizard", "content": "x"}, r"messages\[1\]\.role"),
        ({"content": "x"}, r"messages\[1\]\.role"),
        ({"role": ["user"], "content": "x"}, r"messages\[1\]\.role"),
        ({"role": "user", "content": 5}, r"messages\[1\]\.content"),
        ({"role": "user"}, r"messages\[1\]\.content"),
        ({"role": "user", "content": ["x"]}, r"messages\[1\]\.content\[0\]"),
        ({"role": "assistant", "tool_calls": "x"}, r"messages\[1\]\.tool_calls"),
        (call("c", arguments={"a": 1}), r"messages\[1\]\.tool_calls\[0\]\.function\.arguments"),
        ({"role": "tool", "content": "x"}, r"messages\[1\]\.tool_call_id"),
        (user("x", extra=b"bytes"), r"messages\[1\]\.extra"),
        (user("x", extra=float("nan")), r"messages\[1\]\.extra"),
        (user("x", extra=nested(64)), "nested more than 64"),
        (user("é" * (4 << 20)), r"messages\[1\].*8 MiB"),
        ("hello", r"messages\[1\]"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
async def test_a_bad_message_is_named_and_nothing_is_stored(memory, raw_redis, message, place):
    with pytest.raises(InvalidInput, match=place):
        await memory.append("s", [user("fine"), message])
    assert raw_redis.keys() == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"messages": "hello"}, "list of messages"),
        ({"messages": user("one")}, "list of messages"),
        ({"messages": []}, "1 to 1,000"),
        ({"messages": [user("x")] * 1001}, "1 to 1,000"),
        ({"messages": [user("x" * (7 << 20))] * 5}, "32 MiB"),
        ({"session_id": ""}, "session_id"),
        ({"session_id": "x" * 257}, "session_id"),
        ({"session_id": 7}, "session_id"),
        ({"user_id": ""}, "user_id"),
        ({"idempotency_key": ""}, "idempotency_key"),
        ({"at": datetime.fromisoformat("2024-01-01")}, "time zone"),
        ({"importance": float("nan")}, "importance"),
        ({"metadata": ["x"]}, "metadata"),
        ({"if_version": "1"}, "if_version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_argument_is_named_and_nothing_is_stored(memory, raw_redis, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        await memory.append(**{"session_id": "s", "messages": [user("x")], **arguments})
    assert raw_redis.keys() == []


@pytest.mark.system
async def test_appends_at_the_limits_are_stored(memory, worker):
    messages = [user("x", extra=nested(63)), user("word " * ((8 << 20) // 5 - 10)), *rounds(499, 1)]
    await memory.append("界" * 256, messages)
    await memory.flush("界" * 256)
    assert await transcript(memory, "界" * 256) == messages


async def test_the_same_key_stores_once_and_the_same_text_twice(memory):
    first = await memory.append("s", [user("yes")], idempotency_key="a")
    again = await memory.append("s", [{"content": "yes", "role": "user"}], idempotency_key="a")
    other = await memory.append("s", [user("yes")], idempotency_key="b")
    assert (first.duplicate, again.duplicate, other.duplicate) == (False, True, False)
    assert again.ids == first.ids != other.ids
    with pytest.raises(Conflict):
        await memory.append("s", [user("no")], idempotency_key="a")
    assert await transcript(memory, "s") == [user("yes")] * 2
    assert not (await memory.append("t", [user("no")], idempotency_key="a")).duplicate


async def test_a_key_is_remembered_for_a_day(memory, raw_redis):
    await memory.append("s", [user("yes")], idempotency_key="a")
    (key,) = raw_redis.keys("*once*")
    assert raw_redis.ttl(key) > 24 * 3600


async def test_racing_retries_store_once(memory):
    replies = await asyncio.gather(*(memory.append("s", rounds(1), idempotency_key="k") for _ in range(20)))
    assert sorted(reply.duplicate for reply in replies) == [False] + [True] * 19
    assert await transcript(memory, "s") == rounds(1)


async def test_concurrent_writers_keep_every_append_whole_and_in_order(connect, start_worker):
    await start_worker()
    await start_worker()
    clients = [await connect() for _ in range(8)]

    async def write(writer):
        for turn in range(30):
            await clients[writer].append("s", [user(f"{writer} {turn}"), assistant(f"{writer} {turn}")])

    await asyncio.gather(*map(write, range(8)))
    await clients[0].flush("s")
    found = await entries(clients[0], "s")
    assert [entry.seq for entry in found] == list(range(1, 481))
    texts = [entry.message["content"] for entry in found]
    assert texts[::2] == texts[1::2]
    for writer in range(8):
        assert [t for t in texts[::2] if t.startswith(f"{writer} ")] == [f"{writer} {n}" for n in range(30)]


async def test_a_burst_of_calls_shares_a_bounded_number_of_connections(memory, raw_redis):
    await asyncio.gather(*(memory.append(f"s{index}", [user("hi")]) for index in range(600)))
    assert len(raw_redis.client_list()) < 140
    assert await transcript(memory, "s599") == [user("hi")]


async def test_a_cancelled_call_leaves_no_reply_for_the_next(memory):
    for name in "ab":
        await memory.append(name, [user(name)])
        await memory.context(name)
    for steps in range(1, 6):
        task = asyncio.create_task(memory.context("a"))
        for _ in range(steps):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        assert (await memory.context("b")).messages == [user("b")]


@pytest.mark.parametrize("limit", [{"max_backlog": 3}, {"max_backlog_bytes": 50}])
async def test_an_append_larger_than_the_backlog_limit_is_told_to_split(connect, limit):
    memory = await connect(**limit)
    with pytest.raises(BacklogFull, match="split it"):
        await memory.append("s", rounds(2))


async def test_a_full_backlog_refuses_appends_until_a_worker_runs(connect, start_worker):
    memory = await connect(max_backlog=4)
    await memory.append("s", rounds(2))
    with pytest.raises(BacklogFull, match="workers"):
        await memory.append("s", [user("more")])
    with pytest.raises(FlushTimeout, match="worker"):
        await memory.flush("s", timeout=0.05)
    await start_worker()
    await memory.flush("s")
    await memory.append("s", [user("more")])
    assert await transcript(memory, "s") == [*rounds(2), user("more")]


async def test_a_session_is_as_old_as_its_first_message(memory):
    started = datetime.now(UTC)
    dates = {"old": datetime(2024, 5, 1, tzinfo=UTC), "ancient": datetime(1950, 1, 1, tzinfo=UTC)}
    for name, at in (dates | {"ahead": datetime(2999, 1, 1, tzinfo=UTC)}).items():
        await memory.append(name, [{"role": "user", "content": "Hello"}], at=at)
    ahead, old, ancient = (await memory.sessions()).items
    assert (old.session_id, old.created_at) == ("old", dates["old"])
    assert (ancient.session_id, ancient.created_at.year) == ("ancient", 1970)
    assert started <= old.active_at
    assert started <= ahead.created_at <= datetime.now(UTC)


async def test_at_defaults_to_the_time_of_the_append(memory):
    before = datetime.now(UTC)
    await memory.append("s", [user("hi")])
    assert before <= (await entries(memory, "s"))[0].at <= datetime.now(UTC)
