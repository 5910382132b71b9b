"""Media cost few tokens and many bytes, so the window and a page are bounded in bytes too."""

import asyncio
import json

import pytest

from memory_store import BacklogFull, InvalidInput, Policy
from memory_store.context import bulk
from memory_store.session import append, browse, trim
from memory_store.session import transcript as reading
from memory_store.session.archive import drain
from memory_store.storage.redis import keys
from tests.formats.rules import assert_accepted
from tests.formats.talk import FORMATS
from tests.support.chat import assert_sound, assistant, call, result, seqs, system, transcript, user
from tests.support.faults import key_of

LIMIT = 400_000
NAMES = keys.session(key_of("s"))


@pytest.fixture
def small_limits(monkeypatch):
    for module in (bulk, append, trim, reading):
        monkeypatch.setattr(module, "MAX_WINDOW_BYTES", LIMIT)
    monkeypatch.setattr(bulk, "_TRIMMED_BYTES", LIMIT * 3 // 4)
    monkeypatch.setattr(append, "FULL_WINDOW_BYTES", 3 * LIMIT)


@pytest.fixture
async def memory(connect):
    return await connect(policy=Policy(strategy="window", max_tokens=200_000))


def data(index, size=50_000):
    return f"img{index:05d}".ljust(size, "A")


def url(index, size=50_000):
    return f"data:image/png;base64,{data(index, size)}"


def photo(index, size=50_000):
    image = {"type": "image_url", "image_url": {"url": url(index, size), "detail": "low"}}
    return user([{"type": "text", "text": f"look {index}"}, image])


def block(index):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data(index)}}


def inline(index):
    return {"inlineData": {"mimeType": "image/png", "data": data(index)}}


def item(index):
    return {"type": "input_image", "image_url": url(index), "detail": "low"}


SHOWN = {
    "chat": lambda i: [photo(i), assistant("seen")],
    "responses": lambda i: [user([{"type": "input_text", "text": "look"}, item(i)]), assistant("seen")],
    "anthropic": lambda i: [user([block(i)]), assistant("seen")],
    "gemini": lambda i: [
        {"role": "user", "parts": [inline(i)]},
        {"role": "model", "parts": [{"text": "seen"}]},
    ],
    "chat result": lambda i: [call(f"c{i}"), result(f"c{i}", photo(i)["content"])],
    "responses result": lambda i: [
        {"type": "function_call", "call_id": f"c{i}", "name": "shot", "arguments": "{}"},
        {"type": "function_call_output", "call_id": f"c{i}", "output": [item(i)]},
    ],
    "anthropic result": lambda i: [
        assistant([{"type": "tool_use", "id": f"c{i}", "name": "shot", "input": {}}]),
        user([{"type": "tool_result", "tool_use_id": f"c{i}", "content": [block(i)]}]),
    ],
    "gemini result": lambda i: [
        {
            "role": "model",
            "parts": [{"functionCall": {"name": "shot", "args": {}}, "thoughtSignature": "c2ln"}],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "shot", "response": {"output": "ok"}, "parts": [inline(i)]}}
            ],
        },
    ],
}


def images_in(context, count):
    sent = json.dumps(context.request)
    return [index for index in range(count) if f"img{index:05d}" in sent]


@pytest.mark.parametrize("shape", SHOWN)
async def test_older_media_become_placeholders(small_limits, memory, raw_redis, shape):
    messages = [user("start")]
    await memory.append("s", messages)
    await memory.context("s")
    for index in range(20):
        messages += SHOWN[shape](index)
        await memory.append("s", messages[-2:])
        assert raw_redis.strlen(NAMES.window) <= LIMIT

    for _ in ("as trimmed", "as rebuilt"):
        for name in FORMATS:
            context = await memory.context("s", format=name)
            assert_accepted(name, context.request)
            shown = images_in(context, 20)
            assert 5 <= len(shown) <= 7
            assert shown == list(range(20 - len(shown), 20))
            assert json.dumps(context.request).count("[image]") >= 20 - len(shown)
            assert len(seqs(context.coverage.shortened)) == 20 - len(shown)
            assert context.coverage.omitted == []
        await drain(memory._stores, key_of("s"))
        raw_redis.flushall()
    assert await transcript(memory, "s") == messages


async def test_bulk_that_has_no_placeholder_takes_its_step_out(small_limits, memory, raw_redis):
    await memory.append("s", [system("Be brief."), user("think")])
    await memory.context("s")
    for index in range(30):
        thought = {"type": "reasoning", "id": f"r{index}", "summary": [], "encrypted_content": data(index)}
        await memory.append("s", [thought, *SHOWN["responses result"](index)[:1]])
        await memory.append("s", [{"type": "function_call_output", "call_id": f"c{index}", "output": "ok"}])
    for _ in ("as trimmed", "as rebuilt"):
        context = await memory.context("s", format="responses")
        assert raw_redis.strlen(NAMES.window) <= LIMIT
        assert_accepted("responses", context.request)
        assert context.messages[:2] == [system("Be brief."), user("think")]
        assert images_in(context, 30)[-5:] == list(range(25, 30))
        assert context.coverage.omitted[0][0] == 3
        await drain(memory._stores, key_of("s"))
        raw_redis.flushall()


async def test_a_burst_of_images_is_stored_once_and_trimmed(small_limits, memory, raw_redis):
    await memory.context("s")
    await asyncio.gather(*(memory.append("s", [photo(index)]) for index in range(60)))
    assert raw_redis.strlen(NAMES.window) <= LIMIT
    context = await memory.context("s")
    assert_sound(context, range(1, 61))
    assert (len(context.messages), len(await transcript(memory, "s"))) == (60, 60)


async def test_an_append_that_the_window_cannot_take_changes_nothing(small_limits, memory, raw_redis):
    huge = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": data(0, 2 * LIMIT)}
    await memory.append("s", [user("think"), huge])
    before = raw_redis.lrange(NAMES.pending, 0, -1), raw_redis.hgetall(keys.BACKLOG)
    with pytest.raises(BacklogFull, match="could not be trimmed"):
        await memory.append("s", [huge])
    assert (raw_redis.lrange(NAMES.pending, 0, -1), raw_redis.hgetall(keys.BACKLOG)) == before
    assert await transcript(memory, "s") == [user("think"), huge]


async def test_a_state_with_more_archived_than_appended_is_rebuilt(memory, raw_redis):
    await memory.append("s", [user("one"), user("two")])
    await drain(memory._stores, key_of("s"))
    raw_redis.set(NAMES.state, json.dumps(json.loads(raw_redis.get(NAMES.state)) | {"last": 1}))
    await memory.append("s", [user("three")])
    assert (await memory.context("s")).coverage.verbatim == [(1, 3)]


@pytest.mark.system
async def test_images_of_4_mib_at_the_real_limits(connect, raw_redis, monkeypatch):
    memory = await connect(max_backlog_bytes=64 << 30)  # on a cluster, a session has a 64th of it
    await memory.context("s")
    messages = [photo(index, 4 << 20) for index in range(12)]
    for message in messages:
        await memory.append("s", [message])
    assert raw_redis.strlen(NAMES.window) <= 33 << 20
    assert (await memory.context("s")).messages[-6:] == messages[-6:]

    await drain(memory._stores, key_of("s"))
    first = await memory.history("s")
    second = await memory.history("s", cursor=first.next)
    assert (len(first.items), second.next) == (7, None)
    assert [entry.message for entry in (*first.items, *second.items)] == messages
    monkeypatch.setattr(browse, "MAX_EXPAND_BYTES", 10 << 20)
    with pytest.raises(InvalidInput, match="ask up to seq 4"):
        await memory.expand("s", 3, 12)
