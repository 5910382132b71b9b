"""A group has speakers and no owner, and a model can tell who said what."""

import json

import pytest

from memory_store import Forbidden, InvalidInput, Unavailable
from tests.groups.helpers import speak, who_said_what
from tests.support.chat import assistant, user


async def test_a_session_is_a_users_or_a_group(memory):
    await speak(memory, "ana", "Hello all.")
    await memory.append("own", [user("Hello.")], user_id="ana")

    with pytest.raises(InvalidInput, match="not both"):
        await speak(memory, "ana", "Hi.", "new", user_id="ana")
    with pytest.raises(InvalidInput, match="speaker_id"):
        await speak(memory, "", "Hi.")
    with pytest.raises(Forbidden, match="takes no speaker_id"):
        await speak(memory, "bob", "I have diabetes.", "own")
    with pytest.raises(Forbidden, match="give speaker_id"):
        await memory.append("own", [user("Hi.")], user_id="bob")
    for call in (memory.context, memory.history, memory.delete):
        with pytest.raises(Forbidden, match="is a group"):
            await call("g", user_id="ana")

    assert await who_said_what(memory) == [("ana", "Hello all.")]
    assert {info.session_id: info.user_id for info in (await memory.sessions()).items} == {
        "g": None,
        "own": "ana",
    }
    assert [info.user_id for info in (await memory.users()).items] == ["ana"]


async def test_a_session_that_has_left_redis_keeps_its_kind(memory, raw_redis, raw_mongo):
    await speak(memory, "ana", "Hello all.")
    await memory.append("own", [user("Hello.")], user_id="ana")
    await memory.sessions()  # archives both
    raw_redis.flushall()

    await memory.append("g", [user("Mine now.")], user_id="bob")
    await speak(memory, "bob", "I have diabetes.", "own")

    assert await who_said_what(memory) == [("ana", "Hello all.")]
    assert await who_said_what(memory, "own") == [(None, "Hello.")]
    assert raw_mongo.refused.count_documents({}) == 2
    await memory.delete_user("bob")
    assert raw_mongo.refused.count_documents({}) == 0


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic", "gemini"])
async def test_a_context_tells_speakers_apart_before_and_after_a_rebuild(memory, raw_redis, format):  # noqa: A002
    gemini = {"role": "user", "parts": [{"text": "Four."}]}
    await speak(memory, "u1", "One.", name="Alex")
    await speak(memory, "u2", "Two.", name="Alex")
    await memory.append("g", [user("Three."), assistant("Noted.")], speaker_id="cleo")
    await memory.append("g", [gemini], speaker_id="dan")

    context = await memory.context("g", format=format)
    sent = json.dumps(context.messages)
    labels = [word.strip('"[],') for word in sent.replace('"', " ").split() if "Alex" in word]
    assert len(set(labels)) == 2
    assert sent.count("cleo") == sent.count("dan") == 1
    assert "u1" not in sent

    history = (await memory.history("g")).items
    assert [entry.speaker_id for entry in history] == ["u1", "u2", "cleo", "cleo", "dan"]
    assert (history[0].message["name"], history[-1].message) == ("Alex", gemini)
    await memory.sessions()
    raw_redis.flushall()
    rebuilt = await memory.context("g", format=format)
    assert (rebuilt.messages, rebuilt.tokens) == (context.messages, context.tokens)


async def test_delete_user_takes_a_speaker_out_of_every_group_with_no_worker(connect, raw_mongo):
    memory = await connect()
    other = memory.with_namespace("other")
    opening = {"role": "system", "content": "Be brief."}
    await memory.append("g", [opening, user("Call 555-0142."), assistant("555-0142.")], speaker_id="ana")
    await speak(memory, "bob", "Lunch at noon?")
    await memory.fork("g", "fork")
    await speak(memory, "ana", "It is still 555-0142.", "h")
    await speak(other, "ana", "Another Ana.")

    await memory.delete_user("ana")

    for group in ("g", "fork"):
        assert await who_said_what(memory, group) == [(None, "Be brief."), ("bob", "Lunch at noon?")]
        assert "555" not in json.dumps((await memory.context(group)).messages)
    assert await who_said_what(memory, "h") == []
    assert "555-" not in str(list(raw_mongo.messages.find()))
    assert await who_said_what(other) == [("ana", "Another Ana.")]
    assert raw_mongo.messages.distinct("speaker") == ['"bob"']


async def test_delete_user_with_an_agent_leaves_other_agents_groups(memory):
    await speak(memory, "ana", "To one.", "g", agent_id="one")
    await speak(memory, "ana", "To two.", "h", agent_id="two")

    await memory.delete_user("ana", agent_id="one")

    assert (await who_said_what(memory, "g"), await who_said_what(memory, "h")) == ([], [("ana", "To two.")])


async def test_delete_user_says_so_if_a_group_cannot_be_read(memory, raw_redis):
    await speak(memory, "ana", "Fine.")
    await speak(memory, "ana", "Damaged.", "h")
    key = memory._caller("h", None).ref.key
    (pending,) = raw_redis.keys(f"*{key}:pending")
    raw_redis.execute_command("LSET", pending, 0, b"0" * 20)

    with pytest.raises(Unavailable, match=r'everything was erased except .* "h"'):
        await memory.delete_user("ana")

    assert await who_said_what(memory) == []
